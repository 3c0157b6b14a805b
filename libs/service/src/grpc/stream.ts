import { once } from 'node:events';
import type { Writable } from 'node:stream';
import { Observable, type Subscriber } from 'rxjs';
import type { IncomingCall } from './incoming-call.js';

/** Nest queues whatever an Observable emits, so the source is paused while the connection is full. */
export function streamWithBackPressure<T>(source: () => AsyncIterable<T>, call: IncomingCall): Observable<T> {
  const { signal } = call;
  const connection = call.raw as Writable;

  async function pump(subscriber: Subscriber<T>): Promise<void> {
    for await (const message of source()) {
      if (signal.aborted) return;
      subscriber.next(message);
      if (connection.writableNeedDrain) await once(connection, 'drain', { signal });
    }
  }

  return new Observable<T>((subscriber) => {
    pump(subscriber).then(
      () => subscriber.complete(),
      (error: unknown) => (signal.aborted ? subscriber.complete() : subscriber.error(error)),
    );
    return () => call.abort();
  });
}
