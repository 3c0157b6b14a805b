import { createReadStream } from 'node:fs';
import type { Command } from 'commander';
import {
  connectFederation,
  type FederationClient,
  JoinState,
  type JoinStatus,
} from '#libs/contracts/federation';
import { messageOf, quote } from '#libs/service';
import { decodeText, isText, NOT_TEXT } from '#libs/text';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import { describeStatus, summarizeStatus } from './describe-status.js';
import { showStores } from './stores.js';

const MAX_TOKEN_BYTES = 64 * 1024;
const RUNNING = [JoinState.JOIN_STATE_JOINING, JoinState.JOIN_STATE_RETRYING];
const BROKEN = [JoinState.JOIN_STATE_FAILED, JoinState.JOIN_STATE_SKIPPED];

interface JoinFlags extends Partial<Record<'refresh' | 'watch' | 'wait' | 'force' | 'dryRun' | 'all', true>> {
  readonly joinTokenFile?: string;
}

const clientOf = (session: Session): FederationClient => session.client('federation-join', connectFederation);

function print({ printer }: Session, status: JoinStatus): void {
  printer.result(status, () => describeStatus(status));
}

/** The token comes from a file, because other users of the host could read it in an argument. */
async function readToken({ streams }: Session, file: string): Promise<string> {
  const input: AsyncIterable<Uint8Array> =
    file === '-' ? (streams.stdin ?? process.stdin) : createReadStream(file);
  let bytes = Buffer.alloc(0);
  try {
    for await (const chunk of input) {
      bytes = Buffer.concat([bytes, chunk]);
      if (bytes.length > MAX_TOKEN_BYTES) throw new Error(`it is longer than ${MAX_TOKEN_BYTES} bytes`);
    }
    const token = decodeText(bytes).trim();
    if (!isText(token)) throw new Error(`it ${NOT_TEXT}`);
    if (token === '') throw new Error('it is empty');
    return token;
  } catch (error) {
    throw usageError(`Cannot read a token from ${quote(file)}: ${messageOf(error).replace(/\.?$/, '.')}`);
  }
}

async function showStatus(session: Session, flags: JoinFlags): Promise<void> {
  const client = clientOf(session);
  const status = await client.getStatus({ refresh: flags.refresh });
  if (flags.watch) {
    for await (const change of client.watchStatus({}))
      session.printer.event(change, () => summarizeStatus(change));
    return;
  }
  print(session, status);
  const isLost = status.state === JoinState.JOIN_STATE_LEFT && status.membershipWanted;
  if (BROKEN.includes(status.state) || isLost) session.exitCode = 1;
}

/**
 * The service reports a successful join before it has read the new membership. If that read fails, the join has still
 * succeeded, so its status is shown as it is.
 */
async function withMembership(client: FederationClient, status: JoinStatus): Promise<JoinStatus> {
  if (status.state !== JoinState.JOIN_STATE_JOINED || status.membership) return status;
  return client.getStatus({ refresh: true }).catch(() => status);
}

async function waitForResult({ printer }: Session, client: FederationClient): Promise<JoinStatus> {
  let shown = '';
  for await (const status of client.watchStatus({})) {
    if (!RUNNING.includes(status.state)) return status;
    const line = summarizeStatus(status);
    if (line !== shown && status.attempts > 0) printer.note(line);
    shown = line;
  }
  throw new Error('The service stopped before the join had ended.');
}

async function start(session: Session, flags: JoinFlags): Promise<void> {
  const joinToken = flags.joinTokenFile === undefined ? '' : await readToken(session, flags.joinTokenFile);
  const client = clientOf(session);
  const started = await client.join({ joinToken, dryRun: flags.dryRun });
  const waits = flags.wait && !flags.dryRun;
  const status = waits ? await withMembership(client, await waitForResult(session, client)) : started;
  print(session, status);
  const isMember = status.state === JoinState.JOIN_STATE_JOINED;
  if (waits && !isMember) session.exitCode = 1;
  const plan = isMember ? 'there is nothing to do' : 'the settings are valid, and a join would start';
  if (flags.dryRun) session.printer.note(`Dry run: ${plan}.`);
}

async function leave(session: Session, flags: JoinFlags): Promise<void> {
  const status = await clientOf(session).leave({ force: flags.force, dryRun: flags.dryRun });
  print(session, status);
  const { printer } = session;
  if (!flags.dryRun)
    printer.note('To stay out even if the service loses its data folder, also set ENABLE_FED_JOIN=false.');
  else if (status.membership?.linkStatus)
    printer.note('Dry run: the cluster would leave, and lose its federated rules and registries.');
  else printer.note('Dry run: the cluster is no member; only a running join would stop.');
}

export function addJoin(program: Command, session: Session): void {
  const join = program
    .command('join')
    .description("show or change this cluster's place in a NeuVector federation");
  join
    .command('status', { isDefault: true })
    .description('show where the join stands; exits 1 if it failed or was skipped, or the membership is lost')
    .option('--refresh', 'ask the controller first')
    .option('-w, --watch', 'print each change')
    .allowExcessArguments()
    .action((flags: JoinFlags, { args: [mistyped] }: Command) => {
      // `status` is the default subcommand, so it also receives a mistyped subcommand as its argument.
      if (mistyped === undefined) return showStatus(session, flags);
      throw usageError(
        `There is no command ${quote(mistyped)}. Use status, start, leave, stores, retry-login or trust-certificate.`,
      );
    });
  join
    .command('start')
    .description("join with the service's settings, or retry a running join now")
    .option('--wait', 'wait for the result; exits 1 unless the cluster has joined')
    .option(
      '--join-token-file <file>',
      'use this join token in place of the configured one; - is standard input',
    )
    .option('--dry-run', 'only check the settings and the membership')
    .action((flags: JoinFlags) => start(session, flags));
  join
    .command('leave')
    .description('leave the federation, which deletes the federated rules and registries on this cluster')
    .option('--force', 'leave even if the primary cannot be reached')
    .option('--dry-run', 'only show the membership that would end')
    .action((flags: JoinFlags) => leave(session, flags));
  join
    .command('stores')
    .description(
      'on the primary, list the expected stores that are missing or disconnected; exits 1 if any is',
    )
    .option('--all', 'list the connected stores too')
    .action((flags: JoinFlags) => showStores(session, clientOf(session), flags.all));
  join
    .command('retry-login')
    .description(
      'send one login although logins are suspended; a wrong password counts toward locking the account',
    )
    .action(async () => print(session, await clientOf(session).retryLogin({})));
  join
    .command('trust-certificate')
    .description("accept the controller's new certificate in place of the one seen first")
    .argument('<fingerprint>', 'its SHA-256 fingerprint, as the error shows it')
    .action(async (fingerprint: string) =>
      print(session, await clientOf(session).trustCertificate({ fingerprint })),
    );
}
