import { Argument, type Command } from 'commander';
import { connectTelemetry } from '#libs/contracts/telemetry';
import { sectionsOf } from '#libs/overview';
import { SERVICE_NAMES, type ServiceName, VERSION } from '#libs/service';
import { describeFailure } from '../failure.js';
import type { Session } from '../session.js';
import { diagnoseNode, diagnoseService, diagnoseWork, type Verdict } from './diagnose.js';
import { gather, PATIENCE_MS } from './gather.js';

const HELP = `
It checks that each service answers, accepts your credentials, is ready, has its database and is of this
release, that NeuVector's metrics arrive, and that no config file, target, pool, policy, rollout or join
has failed. It exits with 1 if it finds a problem.

Examples:
  fleetport check
  fleetport check port-allocator --allocator ports.example.com:7402 --tls --token-file admin.token`;

const COLUMNS = (['subject', 'result', 'message'] as const).map((field) => ({
  header: field.toUpperCase(),
  cell: (verdict: Verdict) => verdict[field],
}));

interface Examination {
  readonly service: ServiceName;
  readonly answered: boolean;
  readonly verdicts: readonly Verdict[];
}

async function examine(session: Session, service: ServiceName): Promise<Examination> {
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const chunks: Buffer[] = [];
  try {
    const scrape = session.client(service, connectTelemetry).scrape({}, { signal });
    for await (const { data } of scrape) chunks.push(data);
  } catch (error) {
    const message = signal.aborted
      ? `Nothing came from ${session.addressOf(service)} in ${PATIENCE_MS / 1000} s. Check the address, and the service's log.`
      : describeFailure(error, session);
    return { service, answered: false, verdicts: [{ subject: service, result: 'problem', message }] };
  }
  const page = Buffer.concat(chunks).toString();
  return { service, answered: true, verdicts: diagnoseService(service, page, VERSION, Date.now()) };
}

async function check(session: Session, services: readonly ServiceName[]): Promise<void> {
  const examined = await Promise.all(services.map((service) => examine(session, service)));
  // Asking the others again would report them twice, and wait twice for one that hangs.
  const answering = examined.filter(({ answered }) => answered).map(({ service }) => service);
  const verdicts = [
    diagnoseNode(process.versions.node),
    ...examined.flatMap((examination) => examination.verdicts),
    ...diagnoseWork(sectionsOf(await gather(session, answering))),
  ];
  session.printer.list(verdicts, COLUMNS, '');
  session.exitCode = verdicts.some(({ result }) => result === 'problem') ? 1 : 0;
}

export function addCheck(program: Command, sessionOf: () => Session): void {
  program
    .command('check')
    .description('tell what is wrong with an installation')
    .addArgument(
      new Argument('[services...]', 'the services that are installed, if not all').choices(SERVICE_NAMES),
    )
    .addHelpText('after', HELP)
    .action((services: ServiceName[]) => check(sessionOf(), services.length > 0 ? services : SERVICE_NAMES));
}
