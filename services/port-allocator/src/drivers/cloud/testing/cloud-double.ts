import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { onCleanUp } from '#test/cleanup';

/** An error of the cloud's API. */
export class ApiError extends Error {
  constructor(
    readonly code: string,
    message = code,
    readonly status = 400,
  ) {
    super(message);
  }
}

export interface Exchange {
  action: string;
  region: string;
  input;
}

/** What the doubles of both clouds share: the server, a record of calls, a rate limit and scripted faults. */
export abstract class CloudDouble {
  url = '';
  readonly calls: (Exchange & { code: string })[] = [];
  /** Requests that broke a documented limit or rule. A driver must cause none. */
  readonly violations: string[] = [];
  /** Regions whose API hangs up on every call. */
  readonly regionsDown = new Set<string>();
  private readonly scripts: { action: string; script: (input) => unknown }[] = [];
  private readonly buckets = new Map<string, { tokens: number; atMs: number }>();

  protected abstract decode(request: http.IncomingMessage, body: string): Exchange;
  /** Checks the credentials and the rate. */
  protected abstract admit(exchange: Exchange, request: http.IncomingMessage, body: string): void;
  protected abstract perform(exchange: Exchange): object;
  protected abstract encode(response: http.ServerResponse, action: string, result: object): void;

  async start() {
    const server = http.createServer((request, response) => void this.serve(request, response));
    await once(server.listen(0, '127.0.0.1'), 'listening');
    this.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    onCleanUp(() => (server.closeAllConnections(), server.close()));
    return this;
  }

  /** Runs before the next call of the action. It may throw an ApiError, or give `lose-reply` to have the call take effect unanswered. */
  beforeNext(action: string, script: (input) => unknown) {
    this.scripts.push({ action, script });
  }

  failNext(action: string, code: string, status?: number) {
    this.beforeNext(action, () => {
      throw new ApiError(code, code, status);
    });
  }

  callsOf(action: string) {
    return this.calls.filter((call) => call.action === action);
  }

  get writes() {
    return this.calls.filter(({ action }) => !action.startsWith('Describe'));
  }

  protected rule(holds: unknown, code: string, rule: string) {
    if (holds) return;
    this.violations.push(rule);
    throw new ApiError(code, rule);
  }

  protected takeToken(key: string, perSecond: number, burst: number) {
    const atMs = performance.now();
    const last = this.buckets.get(key) ?? { tokens: burst, atMs };
    const tokens = Math.min(burst, last.tokens + ((atMs - last.atMs) * perSecond) / 1000);
    this.buckets.set(key, { tokens: tokens >= 1 ? tokens - 1 : tokens, atMs });
    return tokens >= 1;
  }

  private async serve(request: http.IncomingMessage, response: http.ServerResponse) {
    const body = await text(request).catch(() => undefined);
    if (body === undefined) return;
    const exchange = this.decode(request, body);
    let hangUp = this.regionsDown.has(exchange.region);
    let result = {};
    try {
      this.admit(exchange, request, body);
      const index = this.scripts.findIndex(({ action }) => action === exchange.action);
      const [scripted] = index === -1 ? [] : this.scripts.splice(index, 1);
      if (!hangUp) {
        hangUp = scripted?.script(exchange.input) === 'lose-reply';
        result = this.perform(exchange);
      }
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      result = error;
    }
    this.calls.push({ ...exchange, code: result instanceof ApiError ? result.code : 'ok' });
    if (hangUp) response.destroy();
    else this.encode(response, exchange.action, result);
  }
}
