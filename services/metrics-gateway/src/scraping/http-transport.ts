// This uses node:http where the rest of the project uses undici. Prometheus takes answers that undici refuses, such as
// those of shell scripts that end their headers with a bare line feed, and only node:http can be as lenient.
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { isIP, type LookupFunction } from 'node:net';
import { expectingServerName, KIB, quote } from '#libs/service';
import { ScrapeFailure } from '../exposition/failure.js';
import { acceptHeader, formatOf } from '../exposition/formats.js';
import { type Credentials, loadCredentials } from './credentials.js';
import { loopFailure } from './failures.js';
import { chunksOf } from './http-body.js';
import { userAgentFor, VIA_HEADER } from './requester.js';
import type { InstanceResponse, InstanceRequest } from './transport.js';

const MAX_REDIRECTS = 10;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
export const LOOP_DETECTED = 508;

/** A DNS lookup that gives only the addresses which have been checked. */
function fixedLookup(addresses: readonly string[]): LookupFunction {
  const found = addresses.map((address) => ({ address, family: isIP(address) }));
  return (_host, { all }, answer) => {
    // Answer in a later tick, because the socket gets its error listeners only after the lookup has begun.
    process.nextTick(() =>
      all ? answer(null, found) : answer(null, found[0]?.address ?? '', found[0]?.family),
    );
  };
}

/** Sends a GET on a new connection, so that rotated certificates and new DNS records take effect at once. */
function send(
  url: URL,
  accept: string,
  { authorization, ca, cert, key }: Credentials,
  { target: { spec, location }, endpoint, requester, signal, timeoutMs }: InstanceRequest,
): Promise<IncomingMessage> {
  signal.throwIfAborted();
  const options: https.RequestOptions = {
    host: location.host,
    port: location.port,
    path: url.pathname + url.search,
    agent: false,
    lookup: fixedLookup(endpoint.addresses),
    // A connection carries one answer, so a loosely framed answer cannot be taken for a part of another.
    insecureHTTPParser: true,
    maxHeaderSize: 64 * KIB,
    ca,
    cert,
    key,
    ...expectingServerName(spec.tls?.serverName),
    rejectUnauthorized: !spec.tls?.insecureSkipVerify,
    headers: {
      accept,
      'accept-encoding': 'gzip',
      'user-agent': userAgentFor(requester),
      'x-prometheus-scrape-timeout-seconds': String(Math.round(timeoutMs) / 1000),
      [VIA_HEADER]: requester.via.join(),
      ...(authorization !== undefined && { authorization }),
    },
  };
  return new Promise((resolve, reject) => {
    const request = (location.isSecure ? https : http).get(options, resolve).on('error', reject);
    signal.addEventListener('abort', () => request.destroy(), { once: true });
  });
}

/** Where a redirect leads. Only the target's own origin has had its addresses checked, and may be sent its credentials. */
function redirectOf({ statusCode = 0, headers: { location } }: IncomingMessage, from: URL): URL {
  if (statusCode === LOOP_DETECTED) throw loopFailure();
  const status = `the answer is HTTP ${statusCode} ${http.STATUS_CODES[statusCode] ?? ''}`.trim();
  const to = REDIRECTS.has(statusCode) && location ? URL.parse(location, from.href) : null;
  if (!to) throw new ScrapeFailure('BAD_STATUS', status);
  if (to.origin === from.origin && to.protocol === from.protocol) return to;
  const advice = 'Redirects to another scheme, host or port are not followed, so give that URL as the target';
  throw new ScrapeFailure('BAD_STATUS', `${status}, to ${quote(to.origin)}. ${advice}`);
}

/** Returns the answer with status 200, after any redirects within the URL's origin. */
export async function get(first: URL, accept: string, request: InstanceRequest): Promise<IncomingMessage> {
  const credentials = await loadCredentials(request.target.spec);
  for (let url = first, redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await send(url, accept, credentials, request);
    if (response.statusCode === 200) return response;
    response.destroy();
    url = redirectOf(response, url);
  }
  throw new ScrapeFailure('BAD_STATUS', `there are more than ${MAX_REDIRECTS} redirects`);
}

export async function readHttp(request: InstanceRequest): Promise<InstanceResponse> {
  const { target, requester, signal } = request;
  const response = await get(
    target.location.url,
    acceptHeader(requester.output, target.spec.preferOpenMetrics),
    request,
  );
  return { format: formatOf(response.headers['content-type'] ?? ''), chunks: chunksOf(response, signal) };
}
