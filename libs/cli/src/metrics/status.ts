import type { Command } from 'commander';
import { isCallError, unreachableCause } from '#libs/contracts/call-error';
import { connectFederation } from '#libs/contracts/federation';
import { connectPolicy } from '#libs/contracts/policy';
import { connectPorts } from '#libs/contracts/ports';
import {
  type Cell,
  type Finding,
  type Overview,
  readJoin,
  readPools,
  readPropagation,
  readTargets,
  type Section,
  sectionsOf,
} from '#libs/overview';
import { SERVICE_NAMES, type ServiceName } from '#libs/service';
import { formatTable, printable } from '../output/table.js';
import type { Session } from '../session.js';
import { gatewayOf } from './targets.js';

const BAR_WIDTH = 10;
/** Whoever asks for the status of a hung service should not wait a minute to hear of the others. */
export const PATIENCE_MS = 10_000;

const EXAMPLES = `
It asks each service itself, and exits with 1 if any gave no answer.

Examples:
  fleetport status
  fleetport status -o json`;

/** A bar looks full only when it is. */
function textOf({ text, share }: Cell): string {
  if (share === undefined) return text;
  return `[${'#'.repeat(Math.floor(share * BAR_WIDTH)).padEnd(BAR_WIDTH, '.')}] ${text}`;
}

function formatSection({ title, source, headers, rows, note }: Section): string {
  const columns = headers.map((header, index) => ({
    header: header.toUpperCase(),
    cell: (row: readonly string[]) => row[index],
  }));
  const table =
    rows.length > 0
      ? formatTable(
          columns,
          rows.map((row) => row.map(textOf)),
        )
      : '';
  return `${title} (${source})\n${table}${note ? `${printable(note.text)}\n` : ''}`;
}

export async function gather(
  session: Session,
  services: readonly ServiceName[] = SERVICE_NAMES,
): Promise<Overview> {
  const options = { signal: AbortSignal.timeout(PATIENCE_MS) };
  const ask = async <T>(service: ServiceName, read: () => Promise<T>): Promise<Finding<T>[]> => {
    if (!services.includes(service)) return [];
    const source = session.addressOf(service);
    try {
      return [{ source, data: await read() }];
    } catch (error) {
      if (!isCallError(error)) throw error;
      session.exitCode = 1;
      const cause = options.signal.aborted
        ? `nothing came in ${PATIENCE_MS / 1000} s`
        : unreachableCause(error.details);
      return [{ source, error: `No answer from ${service}: ${cause}` }];
    }
  };
  const [targets, pools, propagation, join] = await Promise.all([
    ask('metrics-gateway', () => readTargets(gatewayOf(session), options)),
    ask('port-allocator', () => readPools(session.client('port-allocator', connectPorts), options)),
    ask('policy-detector', () => readPropagation(session.client('policy-detector', connectPolicy), options)),
    ask('federation-join', () => readJoin(session.client('federation-join', connectFederation), options)),
  ]);
  return { targets, pools, propagation, join };
}

export function addStatus(program: Command, sessionOf: () => Session): void {
  program
    .command('status')
    .description('show targets, how full the pools are, held changes, rollouts and the join')
    .addHelpText('after', EXAMPLES)
    .action(async () => {
      const session = sessionOf();
      const overview = await gather(session);
      const { targets, pools, propagation, join } = overview;
      const data = { targets: targets[0], pools: pools[0], propagation: propagation[0], join: join[0] };
      session.printer.result(data, () => sectionsOf(overview).map(formatSection).join('\n'));
    });
}
