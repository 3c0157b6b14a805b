import { urlToHttpOptions } from 'node:url';
import { isJsonObject, parseJson, textAt } from '#libs/json';
import { isCertificateError } from '#libs/retry';
import { type Address, FleetError, messageOf } from '#libs/service';
import { HttpClient } from '../neuvector/http.js';
import { decodeToken, type JoinToken, MAX_TOKEN_BYTES } from './token.js';

export interface TokenUrl {
  readonly url: URL;
  /** If undefined, Node's own list of CAs is trusted. */
  readonly certificates: string[] | undefined;
  readonly insecure: boolean;
}

function tokenIn(body: string): string {
  const answer = parseJson(body.trim());
  if (!isJsonObject(answer)) return body;
  const token = textAt(answer, 'context') || textAt(answer, 'join_token');
  if (token !== '') return token;
  throw new Error('its JSON has no text in "context" or "join_token"');
}

/** No error repeats the URL's path or the response, because either may be a secret. */
async function fetchText(tokenUrl: TokenUrl, signal: AbortSignal): Promise<string> {
  const { url, certificates, insecure } = tokenUrl;
  const { auth } = urlToHttpOptions(url);
  const headers = {
    accept: 'application/json, text/plain',
    ...(auth && { authorization: `Basic ${Buffer.from(auth).toString('base64')}` }),
  };
  const request = { method: 'GET', path: url.pathname + url.search, headers, signal } as const;
  const http = new HttpClient(url.origin, MAX_TOKEN_BYTES, {
    ca: certificates,
    rejectUnauthorized: !insecure,
  });
  try {
    const { status, text } = await http.send(request);
    if (status >= 300 && status < 400)
      throw new Error(`it redirects (HTTP ${status}), so give the final URL`);
    if (status !== 200) throw new Error(`it answered HTTP ${status}`);
    return tokenIn(text);
  } catch (error) {
    if (!isCertificateError(error)) throw error;
    throw new Error(`${messageOf(error)}, so give its CA in JOIN_TOKEN_URL_CA_FILE`, { cause: error });
  } finally {
    await http.close();
  }
}

/** `primary` is the address for a token that names none. */
export async function fetchToken(
  tokenUrl: TokenUrl,
  primary: Address | undefined,
  signal: AbortSignal,
): Promise<JoinToken> {
  try {
    return decodeToken(await fetchText(tokenUrl, signal), primary);
  } catch (error) {
    const message = `JOIN_TOKEN_URL at ${tokenUrl.url.host} gave no usable token: ${messageOf(error)}.`;
    throw new FleetError('UNAVAILABLE', 'TOKEN_UNAVAILABLE', message);
  }
}
