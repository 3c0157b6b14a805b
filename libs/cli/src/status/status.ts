import { Argument, type Command } from 'commander';
import { isCallError, unreachableCause } from '#libs/contracts/call-error';
import { connectFederation, type FederationClient, JoinState } from '#libs/contracts/federation';
import type { CallOptions } from '#libs/contracts/client';
import { connectMetrics } from '#libs/contracts/metrics';
import { connectPolicy } from '#libs/contracts/policy';
import { connectPorts } from '#libs/contracts/ports';
import {
  type FederationReport,
  type Overview,
  readJoin,
  readPorts,
  readPropagation,
  readTargets,
  rolloutProgressOf,
  sectionsOf,
  type ServiceReply,
} from '#libs/overview';
import { quote, SERVICE_NAMES, type ServiceName } from '#libs/service';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';
import { formatSections } from './format-sections.js';

const PAGE_SIZE = 100;
const MEMBERSHIP_TIMEOUT_MS = 3000;

const EXAMPLES = `
It asks each service itself, and exits with 1 if any gave no answer.

Examples:
  fleetport status
  fleetport status federation-join --search store-0042
  fleetport status -o json`;

/** Shorter than --request-timeout, so that one hung service does not delay the report on the others for long. */
export const STATUS_TIMEOUT_MS = 10_000;

export const servicesArgument = (): Argument =>
  new Argument('[services...]', 'the services that are installed, if not all').choices(SERVICE_NAMES);

/** The service polls its membership once a minute, so a member is asked to read it now. */
async function readCurrentJoin(client: FederationClient, options: CallOptions): Promise<FederationReport> {
  const report = await readJoin(client, options);
  if (report.status.state !== JoinState.JOIN_STATE_JOINED) return report;
  // A controller that does not answer shows in the service's metrics, so the last known status is enough here.
  const status = await client
    .getStatus({ refresh: true }, { timeoutMs: MEMBERSHIP_TIMEOUT_MS })
    .catch(() => report.status);
  return { ...report, status };
}

export async function readOverview(
  session: Session,
  services: readonly ServiceName[] = SERVICE_NAMES,
): Promise<Overview> {
  const options = { signal: AbortSignal.timeout(STATUS_TIMEOUT_MS) };
  const ask = async <T>(service: ServiceName, read: () => Promise<T>): Promise<ServiceReply<T>[]> => {
    if (!services.includes(service)) return [];
    const source = session.addressOf(service);
    try {
      return [{ source, data: await read() }];
    } catch (error) {
      if (!isCallError(error)) throw error;
      session.exitCode = 1;
      const cause = options.signal.aborted
        ? `nothing came in ${STATUS_TIMEOUT_MS / 1000} s`
        : unreachableCause(error.details);
      return [{ source, error: `No answer from ${service}: ${cause}` }];
    }
  };
  const [targets, pools, propagation, join] = await Promise.all([
    ask('metrics-gateway', () => readTargets(session.client('metrics-gateway', connectMetrics), options)),
    ask('port-allocator', () => readPorts(session.client('port-allocator', connectPorts), options)),
    ask('policy-detector', () => readPropagation(session.client('policy-detector', connectPolicy), options)),
    ask('federation-join', () =>
      readCurrentJoin(session.client('federation-join', connectFederation), options),
    ),
  ]);
  return { targets, pools, propagation, join };
}

/** The pools and the join keep the keys that they had before namespaces, routers and stores were added beside them. */
function dataOf({ targets, pools, propagation, join }: Overview): object {
  const part = <Data>([reply]: readonly ServiceReply<Data>[], pick: (data: Data) => unknown): unknown =>
    reply && 'data' in reply ? { source: reply.source, data: pick(reply.data) } : reply;
  return {
    targets: targets[0],
    pools: part(pools, ({ items }) => items),
    namespaces: part(pools, ({ namespaces }) => namespaces),
    routers: part(pools, ({ routers }) => routers),
    propagation: propagation[0],
    join: part(join, ({ status }) => status),
    stores: part(join, ({ stores }) => stores),
    storesError: join.flatMap((reply) => ('data' in reply ? reply.data.storesError : []))[0],
  };
}

export function addStatus(program: Command, session: Session): void {
  program
    .command('status')
    .description('show stores, pools, routers, held changes, rollouts and targets, with problems first')
    .addArgument(servicesArgument())
    .option('--search <words>', 'only the rows of a table that contain these words', '')
    .option('--page <number>', `that page of each table, of ${PAGE_SIZE} rows`, '1')
    .addHelpText('after', EXAMPLES)
    .action(async (services: ServiceName[], flags: { search: string; page: string }) => {
      if (!/^[1-9]\d*$/.test(flags.page))
        throw usageError(`--page is ${quote(flags.page)}. Give a number from 1.`);
      const selection = { search: flags.search, state: '', page: Number(flags.page), pageSize: PAGE_SIZE };
      const overview = await readOverview(session, services.length > 0 ? services : SERVICE_NAMES);
      session.printer.result(dataOf(overview), () =>
        formatSections([...sectionsOf(overview), ...rolloutProgressOf(overview.propagation)], selection),
      );
    });
}
