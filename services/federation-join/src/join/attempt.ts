import { FleetError, messageOf } from '#libs/service';
import { Refusal } from '../neuvector/errors.js';
import type { Membership } from '../neuvector/membership.js';
import { type Failure, failureOf, failureOfJoin } from './failure.js';
import type { Federation } from './federation.js';
import { type JoinPlan, wholeTarget } from './plan.js';
import { joinBody, primaryAddressOf } from './request.js';
import { standingOf } from './standing.js';
import { fetchToken } from './token-url.js';
import { decodeToken, type JoinToken } from './token.js';

export type Outcome =
  | { readonly kind: 'joined' | 'member'; readonly name: string }
  | { readonly kind: 'left' }
  | { readonly kind: 'failed'; readonly failure: Failure };

export interface Attempt {
  readonly plan: JoinPlan;
  readonly name: string;
  readonly federation: Federation;
  readonly logStep: (step: 'token' | 'request', fields: object, message: string) => void;
  readonly onMembership: (membership: Membership) => void;
}

async function tokenOf({ plan, logStep }: Attempt, signal: AbortSignal): Promise<JoinToken> {
  const { token } = plan;
  if (!('url' in token)) {
    logStep('token', { source: 'direct' }, 'using the join token that was given');
    return token;
  }
  logStep('token', { source: 'url', host: token.url.host }, 'fetching the join token');
  try {
    return decodeToken(await fetchToken(token, signal), wholeTarget(plan.primary));
  } catch (error) {
    const message = `JOIN_TOKEN_URL at ${token.url.host} gave no usable token: ${messageOf(error)}.`;
    throw new FleetError('UNAVAILABLE', 'TOKEN_UNAVAILABLE', message);
  }
}

/** The outcome, if the membership settles it without a request. */
async function settledOutcome(
  { plan, federation, onMembership }: Attempt,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  const membership = await federation.membership(signal);
  onMembership(membership);
  const standing = standingOf(membership, plan);
  if (standing.kind === 'conflict') return { kind: 'failed', failure: standing.failure };
  return standing.kind === 'member' ? standing : undefined;
}

async function sendJoin(attempt: Attempt, signal: AbortSignal): Promise<Outcome> {
  const { plan, name, federation, logStep } = attempt;
  const token = await tokenOf(attempt, signal);
  const primaryAddress = primaryAddressOf(plan, token) ?? '';
  const joint = `${plan.joint.host}:${plan.joint.port}`;
  logStep(
    'request',
    { controller: federation.controller, primary: primaryAddress, joint },
    'sending the join request',
  );
  try {
    await federation.join(joinBody(plan, name, token), token.ticket, signal);
    return { kind: 'joined', name };
  } catch (error) {
    const failure =
      error instanceof Refusal ? failureOfJoin(error, { plan, name, primaryAddress }) : failureOf(error);
    // These are also the answers to a cluster that has joined meanwhile, by a request whose answer was lost.
    const mayBeMember = ['NOT_ALLOWED_NOW', 'NAME_TAKEN', 'CONTROLLER_UNREACHABLE'].includes(failure.reason);
    const settled = mayBeMember ? await settledOutcome(attempt, signal).catch(() => undefined) : undefined;
    if (!settled && failure.reason === 'NAME_TAKEN') await federation.forgetName();
    return settled ?? { kind: 'failed', failure };
  }
}

/** One try. It reads the membership first, since even a join that fails renames the cluster. Throws only on abort. */
export async function attemptJoin(attempt: Attempt, signal: AbortSignal): Promise<Outcome> {
  const { federation } = attempt;
  try {
    return await federation.exclusively(async (turn): Promise<Outcome> => {
      if ((await federation.record()).lastChange === 'left') return { kind: 'left' };
      return (await settledOutcome(attempt, turn)) ?? sendJoin(attempt, turn);
    }, signal);
  } catch (error) {
    signal.throwIfAborted();
    return { kind: 'failed', failure: failureOf(error) };
  }
}
