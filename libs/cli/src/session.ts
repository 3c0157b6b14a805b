import type { Command } from 'commander';
import { unreachableCause } from '#libs/contracts/call-error';
import type { ConnectOptions } from '#libs/contracts/client';
import { type ClientSecurity, secured } from '#libs/contracts/security';
import { messageOf, portsOf, type ServiceName } from '#libs/service';
import { type Format, Printer, type Streams } from './output/printer.js';
import { usageError } from './usage-error.js';

export const ADDRESS_FLAGS = {
  'federation-join': 'federation',
  'port-allocator': 'allocator',
  'policy-detector': 'detector',
  'metrics-gateway': 'gateway',
} as const satisfies Record<ServiceName, string>;

interface GlobalFlags extends ClientSecurity, Partial<Record<(typeof ADDRESS_FLAGS)[ServiceName], string>> {
  readonly portBase: number;
  readonly output: Format;
  readonly requestTimeout: number;
}

/** The state of one run of a command: the global flags, the printer and the gRPC clients. */
export class Session {
  /** A command sets this when it prints its result but must still exit with a failure. */
  exitCode = 0;
  /** If false, clients connect to the services at the port base, whatever flags such as --detector say. */
  usesAddressFlags = true;

  private readonly clients: { close(): void }[] = [];
  private readonly contacted = new Set<ServiceName>();

  constructor(
    private readonly program: Command,
    readonly streams: Streams,
  ) {}

  /** These are known only once a command's action runs. */
  get flags(): GlobalFlags {
    return this.program.opts();
  }

  get printer(): Printer {
    return new Printer(this.flags.output, this.streams);
  }

  addressOf(service: ServiceName): string {
    const given = this.usesAddressFlags ? this.flags[ADDRESS_FLAGS[service]] : undefined;
    return given ?? `127.0.0.1:${portsOf(service, this.flags.portBase).grpc}`;
  }

  /** A client that is closed when the command ends: `session.client('port-allocator', connectPorts)`. */
  client<C extends { close(): void }>(
    service: ServiceName,
    connect: (address: string, options: ConnectOptions) => C,
  ): C {
    const options = { ...this.security(), timeoutMs: this.flags.requestTimeout };
    const client = connect(this.addressOf(service), options);
    this.clients.push(client);
    this.contacted.add(service);
    return client;
  }

  /** The message for a call that could not reach its service. `details` is the message from gRPC. */
  explainUnreachable(details: string): string {
    const named = [...this.contacted].filter((service) => details.includes(this.addressOf(service)));
    const services = named.length > 0 ? named : [...this.contacted];
    const where = services.map((service) => `${service} at ${this.addressOf(service)}`).join(' or ');
    const flags = services.map((service) => `--${ADDRESS_FLAGS[service]}`).join(' or ');
    const cause = unreachableCause(details);
    // An HTTP/1 server's answer makes grpc-js report a protocol error.
    const fix = cause.includes('Protocol error')
      ? `That may be an HTTP port, so give the service's gRPC port in ${flags}`
      : `Start it with "fleetport up", or give --port-base or ${flags}`;
    const tlsFix = 'if the service uses TLS, check --ca-file, --cert-file and --server-name too';
    return `Cannot reach ${where} (${cause}). ${fix}; ${tlsFix}.`;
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
