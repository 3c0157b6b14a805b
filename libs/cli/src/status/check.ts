import type { Command } from 'commander';
import { connectTelemetry } from '#libs/contracts/telemetry';
import { sectionsOf } from '#libs/overview';
import { SERVICE_NAMES, type ServiceName, VERSION } from '#libs/service';
import { describeFailure } from '../failure.js';
import type { Session } from '../session.js';
import { diagnoseNode, diagnoseService, diagnoseOverview, type CheckResult } from './diagnose.js';
import { readOverview, servicesArgument, STATUS_TIMEOUT_MS } from './status.js';

const HELP = `
It checks that each service answers, accepts your credentials, is ready, has its database and is of this
release, that NeuVector's metrics arrive, and that no config file, target, pool, router, policy, rollout or
store has failed. It exits with 1 if it finds a problem.

Examples:
  fleetport check
  fleetport check port-allocator --allocator ports.example.com:7402 --tls --token-file admin.token`;

const COLUMNS = (['subject', 'result', 'message'] as const).map((field) => ({
  header: field.toUpperCase(),
  cell: (row: CheckResult) => row[field],
}));

/** Returns the service's metrics page, or the problem if the service does not answer. */
async function scrape(session: Session, service: ServiceName): Promise<string | CheckResult> {
  const signal = AbortSignal.timeout(STATUS_TIMEOUT_MS);
  const chunks: Buffer[] = [];
  try {
    for await (const { data } of session.client(service, connectTelemetry).scrape({}, { signal }))
      chunks.push(data);
    return Buffer.concat(chunks).toString();
  } catch (error) {
    const message = signal.aborted
      ? `Nothing came from ${session.addressOf(service)} in ${STATUS_TIMEOUT_MS / 1000} s. Check the address, and the service's log.`
      : describeFailure(error, session);
    return { subject: service, result: 'problem', message };
  }
}

async function check(session: Session, services: readonly ServiceName[]): Promise<void> {
  const replies = await Promise.all(
    services.map(async (service) => ({ service, page: await scrape(session, service) })),
  );
  // A service that did not answer is not asked again: it would be reported twice, and could hang twice.
  const answering = replies.filter(({ page }) => typeof page === 'string').map(({ service }) => service);
  const checks = [
    diagnoseNode(process.versions.node),
    ...replies.flatMap(({ service, page }) =>
      typeof page === 'string' ? diagnoseService(service, page, VERSION, Date.now()) : page,
    ),
    ...diagnoseOverview(sectionsOf(await readOverview(session, answering))),
  ];
  session.printer.list(checks, COLUMNS, '');
  session.exitCode = checks.some(({ result }) => result === 'problem') ? 1 : 0;
}

export function addCheck(program: Command, session: Session): void {
  program
    .command('check')
    .description('tell what is wrong with an installation')
    .addArgument(servicesArgument())
    .addHelpText('after', HELP)
    .action((services: ServiceName[]) => check(session, services.length > 0 ? services : SERVICE_NAMES));
}
