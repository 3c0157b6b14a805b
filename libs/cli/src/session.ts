import { type Command, InvalidArgumentError, Option } from 'commander';
import { unreachableCause } from '#libs/contracts/call-error';
import type { ConnectOptions } from '#libs/contracts/client';
import { secured } from '#libs/contracts/security';
import {
  DEFAULT_PORT_BASE,
  formatAddress,
  integerFrom,
  messageOf,
  oneOf,
  parseAddress,
  parseDurationMs,
  type Parser,
  portsOf,
  SERVICE_NAMES,
  type ServiceName,
} from '#libs/service';
import { usageError } from './extension.js';
import { type Format, FORMATS, Printer, type Streams } from './output/printer.js';

/** Makes one of our parsers check a flag or an argument. */
export function checked<T>(parse: Parser<T>): Parser<T> {
  return (text) => {
    try {
      return parse(text.trim());
    } catch (error) {
      throw new InvalidArgumentError(`${messageOf(error).replace(/^./, (first) => first.toUpperCase())}.`);
    }
  };
}

/** For a flag that may be repeated. */
export function collect(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

const ADDRESS_FLAGS = {
  'federation-join': 'federation',
  'port-allocator': 'allocator',
  'policy-detector': 'detector',
  'metrics-gateway': 'gateway',
} as const satisfies Record<ServiceName, string>;

type GlobalFlags = Partial<Record<(typeof ADDRESS_FLAGS)[ServiceName], string>> & {
  readonly portBase: number;
  readonly output: Format;
  readonly requestTimeout: number;
  readonly tokenFile?: string;
  readonly tls?: boolean;
  readonly caFile?: string;
  readonly certFile?: string;
  readonly keyFile?: string;
  readonly serverName?: string;
};

const SECURITY_FLAGS = [
  ['--token-file <file>', 'a file with the bearer token; or put the token in FLEETPORT_TOKEN'],
  ['--tls', "use TLS, trusting the system's authorities; the flags below imply it"],
  ['--ca-file <file>', "the authority that signed the services' certificates"],
  ['--cert-file <file>', 'a client certificate, for mutual TLS'],
  ['--key-file <file>', 'the key of --cert-file'],
  ['--server-name <name>', "the name in the services' certificates, where it is not the address's"],
] as const;

export function addGlobalFlags(program: Command): void {
  program
    .addOption(
      new Option('-o, --output <format>', `how to print results: ${FORMATS.join(', ')}`)
        .argParser(checked(oneOf(FORMATS)))
        .default('table', 'table'),
    )
    .addOption(
      new Option('--port-base <port>', 'the services are on this host, at this port plus 1 to 4')
        .env('FLEETPORT_PORT_BASE')
        .argParser(checked(integerFrom(1, 65_520)))
        .default(DEFAULT_PORT_BASE),
    )
    .addOption(
      new Option('--request-timeout <duration>', 'how long to wait for one call; 0 sets no limit')
        .argParser(checked((text) => parseDurationMs(text) || Infinity))
        .default(60_000, '60s'),
    );
  for (const service of SERVICE_NAMES) {
    const flag = ADDRESS_FLAGS[service];
    program.addOption(
      new Option(`--${flag} <addr>`, `the gRPC address of ${service}, in place of --port-base`)
        .env(`FLEETPORT_${flag.toUpperCase()}`)
        .argParser(checked((text) => formatAddress(parseAddress(text)))),
    );
  }
  for (const [flags, description] of SECURITY_FLAGS) {
    const option = new Option(flags, description);
    // Commander would read any value of a switch's variable, even "false", as on.
    if (option.required) option.env(`FLEETPORT_${option.name().replace('-', '_').toUpperCase()}`);
    program.addOption(option);
  }
}

/** What one run of a command works with. */
export class Session {
  readonly printer: Printer;
  readonly portBase: number;
  /** Set it when a command prints its result and must still report failure. */
  exitCode = 0;

  private readonly flags: GlobalFlags;
  private usesAddressFlags = true;
  private readonly clients: { close(): void }[] = [];
  private readonly contacted = new Set<ServiceName>();

  constructor(command: Command, streams: Streams) {
    this.flags = command.optsWithGlobals<GlobalFlags>();
    this.portBase = this.flags.portBase;
    this.printer = new Printer(this.flags.output, streams);
  }

  addressOf(service: ServiceName): string {
    const given = this.usesAddressFlags ? this.flags[ADDRESS_FLAGS[service]] : undefined;
    return given ?? `127.0.0.1:${portsOf(service, this.portBase).grpc}`;
  }

  /** From now on, only the services at the port base are called. */
  ignoreAddressFlags(): void {
    this.usesAddressFlags = false;
  }

  /** A client that is closed when the command ends: `session.client('port-allocator', connectPorts)`. */
  client<C extends { close(): void }>(
    service: ServiceName,
    connect: (address: string, options: ConnectOptions) => C,
  ): C {
    const client = connect(this.addressOf(service), {
      ...this.security(),
      timeoutMs: this.flags.requestTimeout,
    });
    this.clients.push(client);
    this.contacted.add(service);
    return client;
  }

  /** What to tell a user whose call found nobody; `details` is gRPC's own account. */
  explainUnreachable(details: string): string {
    const named = [...this.contacted].filter((service) => details.includes(this.addressOf(service)));
    const services = named.length > 0 ? named : [...this.contacted];
    const where = services.map((service) => `${service} at ${this.addressOf(service)}`).join(' or ');
    const flags = services.map((service) => `--${ADDRESS_FLAGS[service]}`).join(' or ');
    const cause = unreachableCause(details);
    const fix = /ECONNREFUSED|resolution/.test(details)
      ? `Start it with "fleetport up", or give --port-base or ${flags}.`
      : `Check ${flags}; if the service uses TLS, check --ca-file, --cert-file and --server-name too.`;
    return `Cannot reach ${where} (${cause}). ${fix}`;
  }

  close(): void {
    for (const client of this.clients) client.close();
  }

  private security(): ConnectOptions {
    try {
      return secured({ ...this.flags, token: process.env.FLEETPORT_TOKEN });
    } catch (error) {
      throw usageError(`Cannot use the token or certificates: ${messageOf(error)}.`);
    }
  }
}
