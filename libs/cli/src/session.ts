import { type Command, InvalidArgumentError } from 'commander';
import { unreachableCause } from '#libs/contracts/call-error';
import type { ConnectOptions } from '#libs/contracts/client';
import { secured } from '#libs/contracts/security';
import { messageOf, type Parser, portsOf, type ServiceName } from '#libs/service';
import { usageError } from './extension.js';
import { type Format, Printer, type Streams } from './output/printer.js';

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

export const ADDRESS_FLAGS = {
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
      return secured({ ...this.flags, token: process.env.FLEETPORT_TOKEN?.trim() });
    } catch (error) {
      throw usageError(`Cannot use the token or certificates: ${messageOf(error)}.`);
    }
  }
}
