import type { Writable } from 'node:stream';
import type { Metadata, ServerUnaryCall, ServerWritableStream } from '@grpc/grpc-js';
import { Observable } from 'rxjs';
import { checkNamespaces } from '../security/permissions.js';
import type { Caller } from '../security/tokens.js';

export type RawCall = ServerUnaryCall<unknown, unknown> | ServerWritableStream<unknown, unknown>;

export interface RpcCall {
  /** Aborts when the client leaves or its deadline passes; for a stream, also when the service shuts down. */
  readonly signal: AbortSignal;
  /** How long the client will still wait; Infinity without a deadline. */
  readonly timeoutMs: number;
  /** The caller's name, as in the audit log. */
  readonly caller: string;
  /** Throws unless the caller may use each of these namespaces. */
  checkNamespaces(used: readonly string[]): void;
}

/** A call's metadata is the one object that both an interceptor and the handler get, so the caller is noted under it. */
export const CALLERS = new WeakMap<Metadata, Caller>();

/** Every call's signal aborts in the end, even after a reply. A new reason each time would cost a stack trace. */
const CALL_ENDED = new DOMException('The call has ended.', 'AbortError');

export class IncomingCall implements RpcCall {
  private controller: AbortController | undefined;

  constructor(
    readonly raw: RawCall,
    private readonly metadata: Metadata,
  ) {}

  get caller(): string {
    return CALLERS.get(this.metadata)?.name ?? '';
  }

  checkNamespaces(used: readonly string[]): void {
    const caller = CALLERS.get(this.metadata);
    if (caller) checkNamespaces(caller, used);
  }

  // The signal is made on demand, because it costs several microseconds and most unary calls do not need one.
  get signal(): AbortSignal {
    if (!this.controller) {
      this.controller = new AbortController();
      if (this.raw.cancelled) this.abort();
      else this.raw.once('cancelled', () => this.abort());
    }
    return this.controller.signal;
  }

  get timeoutMs(): number {
    return Math.max(0, Number(this.raw.getDeadline()) - Date.now());
  }

  abort(): void {
    this.controller?.abort(CALL_ENDED);
  }
}

/**
 * Nest would queue whatever an Observable emits, and the stream another sixteen messages of any size. So each message
 * is written directly, and the source is paused until it has been sent. The Observable only tells Nest how the call ends.
 */
export function streamWithBackPressure<T>(source: () => AsyncIterable<T>, call: IncomingCall): Observable<T> {
  const { signal } = call;
  const connection = call.raw as Writable;

  async function pump(): Promise<void> {
    let resume = (): void => undefined;
    signal.addEventListener('abort', () => resume());
    for await (const message of source()) {
      if (signal.aborted) return;
      await new Promise<void>((resolve) => {
        resume = resolve;
        connection.write(message, () => resolve());
      });
    }
  }

  return new Observable<T>((subscriber) => {
    pump().then(
      () => subscriber.complete(),
      (error: unknown) => (signal.aborted ? subscriber.complete() : subscriber.error(error)),
    );
    return () => call.abort();
  });
}
