import type { IncomingMessage } from 'node:http';
import { pipeline } from 'node:stream';
import { createGunzip, gunzipSync } from 'node:zlib';
import { errorCodeOf } from '#libs/retry';
import { KIB, messageOf } from '#libs/service';
import { ScrapeFailure } from '../exposition/failure.js';
import { STEP_BYTES } from '../exposition/page-parser.js';
import { admitted } from '../exposition/turns.js';

const GZIP_MAGIC = Buffer.of(0x1f, 0x8b);
/** Each chunk costs a trip to the thread pool and a turn of the event loop, so a chunk fills a step of the parser. */
const INFLATED_CHUNK_BYTES = STEP_BYTES;
/** A stream costs more time and memory than inflating a body of this size at once does. */
const SMALL_BODY = { compressedBytes: 16 * KIB, inflatedBytes: 256 * KIB };

/** Returns undefined if the body is too large for this. */
function inflateSmall(body: Buffer): Buffer | undefined {
  if (body.length > SMALL_BODY.compressedBytes) return undefined;
  try {
    return gunzipSync(body, { maxOutputLength: SMALL_BODY.inflatedBytes });
  } catch (error) {
    if (errorCodeOf(error) === 'ERR_BUFFER_TOO_LARGE') return undefined;
    throw error;
  }
}

/** Exporters mislabel their bodies in both directions, so the first bytes say whether a body is gzip, and no header does. */
async function* decoded(response: IncomingMessage, signal: AbortSignal): AsyncGenerator<Buffer, void> {
  const chunks = response[Symbol.asyncIterator]() as AsyncIterableIterator<Buffer>;
  let head: Buffer = Buffer.alloc(0);
  while (head.length < GZIP_MAGIC.length) {
    const next = await chunks.next();
    if (next.done) break;
    head = head.length === 0 ? next.value : Buffer.concat([head, next.value]);
  }
  async function* whole(): AsyncGenerator<Buffer, void> {
    yield head;
    yield* chunks;
  }
  if (!GZIP_MAGIC.equals(head.subarray(0, GZIP_MAGIC.length))) return yield* whole();

  await admitted('inflate', signal);
  const inflated = response.complete && response.readableLength === 0 ? inflateSmall(head) : undefined;
  if (inflated) return yield* [inflated];
  yield* pipeline(
    whole,
    createGunzip({ chunkSize: INFLATED_CHUNK_BYTES }),
    () => undefined,
  ) as AsyncIterable<Buffer>;
}

/** The body is inflated only as fast as it is read, so a gzip bomb reaches the size limit before it fills memory. */
export async function* chunksOf(
  response: IncomingMessage,
  signal: AbortSignal,
): AsyncGenerator<Buffer, void> {
  try {
    yield* decoded(response, signal);
  } catch (error) {
    throw new ScrapeFailure('BROKEN_BODY', `the answer breaks off or is damaged: ${messageOf(error)}`);
  }
}
