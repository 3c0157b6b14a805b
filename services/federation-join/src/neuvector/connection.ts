import { Agent } from 'node:https';
import { createSecureContext } from 'node:tls';
import { type Address, expectingServerName, FleetError, formatAddress } from '#libs/service';
import { isCertificateError } from './certificates.js';
import { type Answer, exchange, NoAnswer } from './http.js';

export const MAX_CALLS_IN_FLIGHT = 16;
const MAX_ANSWER_BYTES = 128 * 1024 * 1024;
const DEFAULT_TIMEOUT_MS = 30_000;

interface Trust {
  /** Without any, the controller is not verified. */
  readonly certificates: string[] | undefined;
  readonly serverName: string | undefined;
}

export interface Call {
  readonly method: 'GET' | 'POST' | 'DELETE';
  readonly path: string;
  readonly body?: object;
  readonly signal?: AbortSignal;
  readonly timeoutMs?: number;
}

/** The kept-alive HTTPS connections to the local controller, which the join and the exporter share. */
export class Connection {
  readonly address: string;
  private readonly agent: Agent;

  constructor(
    private readonly endpoint: Address,
    { certificates, serverName }: Trust,
  ) {
    this.address = formatAddress(endpoint);
    this.agent = new Agent({
      keepAlive: true,
      maxSockets: MAX_CALLS_IN_FLIGHT,
      // Idle connections outlast a usual scrape interval, and close before a load balancer would drop them silently.
      timeout: 90_000,
      secureContext: createSecureContext({ ca: certificates ?? [] }),
      rejectUnauthorized: certificates !== undefined,
      ...expectingServerName(serverName),
    });
  }

  /** Gives any answer, errors included. */
  async send(call: Call, authentication: Readonly<Record<string, string>> = {}): Promise<Answer> {
    const { method, path, body, signal, timeoutMs = DEFAULT_TIMEOUT_MS } = call;
    // The controller compresses only for exactly this value.
    const headers = { 'accept-encoding': 'gzip', 'content-type': 'application/json', ...authentication };
    const request = { ...this.endpoint, agent: this.agent, method, path, headers, signal };
    try {
      return await exchange({
        ...request,
        body: body && JSON.stringify(body),
        timeoutMs,
        maxBytes: MAX_ANSWER_BYTES,
      });
    } catch (error) {
      throw error instanceof NoAnswer ? this.unreachable(error) : error;
    }
  }

  close(): void {
    this.agent.destroy();
  }

  private unreachable(cause: NoAnswer): FleetError {
    const [reason, fix] = isCertificateError(cause)
      ? [
          'CONTROLLER_UNTRUSTED',
          "Check CTRL_CA_FILE and CTRL_TLS_SERVER_NAME; NeuVector's self-made certificate is named neuvector.",
        ]
      : ['CONTROLLER_UNREACHABLE', 'Check CTRL_API_SERVICE, and that the controller runs.'];
    const message = `Cannot call the controller at ${this.address}: ${cause.message.trim()}. ${fix}`;
    return new FleetError('UNAVAILABLE', reason, message, {}, { cause });
  }
}
