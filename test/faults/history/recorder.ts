import { setTimeout as delay } from 'node:timers/promises';
import { status } from '@grpc/grpc-js';
import { isCallError } from '#libs/contracts/call-error';
import { errorDetailsOf } from '#libs/contracts/error-details';
import type { Call, History, Item, Stream } from './history.js';
import type { Random } from './random.js';

/** Shorter than a pause, so that clients give up on calls which are then carried out. */
const CALL_TIMEOUT_MS = 700;
const GIVE_UP_MS = 90_000;
const RETRY_MS = 20;

/** Sends calls and watches to a service's replicas, and writes down all that happens. */
export class Recorder {
  readonly history: History = { calls: [], streams: [], finalLists: [] };

  constructor(
    private readonly clients: unknown[],
    private readonly nowMs: () => number,
  ) {}

  /** Repeats `send` on any replica until the answer is definite. `send` gives the fields to add to the record. */
  async call(client: number, random: Random, op: Call['op'], subject: string, send): Promise<Call> {
    const call: Call = { client, op, subject, startMs: this.nowMs(), endMs: 0, attempts: [] };
    while (this.nowMs() - call.startMs < GIVE_UP_MS) {
      const attempt = { replica: random.between(0, this.clients.length - 1), startMs: this.nowMs() };
      // Each attempt waits longer, so that a busy machine still gets an answer.
      const timeoutMs = CALL_TIMEOUT_MS * Math.min(call.attempts.push(attempt), 4);
      try {
        Object.assign(call, await send(this.clients[attempt.replica], { timeoutMs }));
      } catch (error) {
        if (!isCallError(error)) throw error;
        const reason = errorDetailsOf(error)?.reason;
        Object.assign(attempt, { error: reason ?? status[error.code] });
        if (reason && error.code !== status.UNAVAILABLE) call.refusal = reason;
        else {
          await delay(RETRY_MS);
          continue;
        }
      }
      call.endMs = this.nowMs();
      this.history.calls.push(call);
      return call;
    }
    throw new Error(`${op} ${subject} got no answer in ${GIVE_UP_MS} ms: ${call.attempts.at(-1).error}`);
  }

  /** Follows one watch until it fails or the signal aborts. */
  async watch(replica: number, open, itemOf: (binding) => Item, signal: AbortSignal) {
    const stream: Stream = { replica, events: [] };
    try {
      for await (const { type, binding } of open(this.clients[replica], { signal })) {
        if (!this.history.streams.includes(stream)) this.history.streams.push(stream);
        if (type === 'EVENT_TYPE_SYNCED') stream.syncedMs = this.nowMs();
        else
          stream.events.push({
            atMs: this.nowMs(),
            type: type.replace('EVENT_TYPE_', ''),
            item: itemOf(binding),
          });
      }
    } catch (error) {
      if (!isCallError(error)) throw error;
    }
  }
}
