import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { pipeline, type Readable } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { expectingServerName, messageOf, quote, VERSION } from '#libs/service';
import { ScrapeFailure } from '../exposition/failure.js';
import { acceptHeader } from '../exposition/formats.js';
import { loadCredentials } from './credentials.js';
import { type Answer, type Attempt, requireFormat } from './transport.js';

const INFLATED_CHUNK_BYTES = 64 * 1024;

function fixedLookup(addresses: readonly string[]): LookupFunction {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_host, { all }, answer) => {
    // Node attaches its error listeners after it asks.
    process.nextTick(() =>
      all ? answer(null, found) : answer(null, found[0]?.address ?? '', found[0]?.family),
    );
  };
}

function refuseStatus({ statusCode = 0 }: IncomingMessage): never {
  const isRedirect = statusCode >= 300 && statusCode < 400;
  const advice = isRedirect ? '; redirects are not followed, so give the final URL' : '';
  throw new ScrapeFailure(
    'BAD_STATUS',
    `the answer is HTTP ${statusCode} ${http.STATUS_CODES[statusCode] ?? ''}`.trim() + advice,
  );
}

/** GETs on a connection of its own, which sees rotated certificates and new DNS records at once. */
export async function get(
  url: URL,
  accept: string,
  { spec, endpoint, signal, timeoutMs }: Attempt,
): Promise<IncomingMessage> {
  const { authorization, ca, cert, key } = await loadCredentials(spec);
  const options: RequestOptions = {
    agent: false,
    signal,
    lookup: fixedLookup(endpoint.addresses),
    headers: {
      accept,
      'accept-encoding': 'gzip',
      'user-agent': `fleetport/${VERSION}`,
      'x-prometheus-scrape-timeout-seconds': String(Math.round(timeoutMs) / 1000),
      ...(authorization && { authorization }),
    },
    ca,
    cert,
    key,
    ...expectingServerName(spec.tls?.serverName),
    rejectUnauthorized: !spec.tls?.insecureSkipVerify,
  };
  const client = url.protocol === 'https:' ? await import('node:https') : http;
  // Once there is a response, it reports the connection's errors too.
  const request = client.get(url, options).on('error', () => undefined);
  const [response] = (await once(request, 'response', { signal })) as [IncomingMessage];
  response.on('error', () => undefined);
  return response.statusCode === 200 ? response : refuseStatus(response);
}

function decompressed(response: IncomingMessage): Readable {
  const encoding = response.headers['content-encoding']?.trim().toLowerCase() ?? '';
  if (encoding === '' || encoding === 'identity') return response;
  if (encoding === 'gzip')
    return pipeline(response, createGunzip({ chunkSize: INFLATED_CHUNK_BYTES }), () => undefined);
  throw new ScrapeFailure(
    'UNSUPPORTED_FORMAT',
    `the answer is compressed as ${quote(encoding)}, and only gzip was asked for`,
  );
}

/** It is inflated only as fast as it is read, so a body that would explode meets its limit first. */
export async function* chunksOf(response: IncomingMessage): AsyncGenerator<Buffer, void> {
  const stream = decompressed(response);
  try {
    yield* stream as AsyncIterable<Buffer>;
  } catch (error) {
    throw new ScrapeFailure('BROKEN_BODY', `the answer breaks off or is damaged: ${messageOf(error)}`);
  }
}

export async function readHttp(attempt: Attempt): Promise<Answer> {
  const accept = acceptHeader(attempt.spec.preferOpenMetrics ? 'openmetrics' : 'text');
  const response = await get(attempt.location.url, accept, attempt);
  const { headers } = response;
  return {
    format: requireFormat(headers['content-type'] ?? ''),
    chunks: chunksOf(response),
    mayBeCut: !('content-length' in headers || 'transfer-encoding' in headers),
  };
}
