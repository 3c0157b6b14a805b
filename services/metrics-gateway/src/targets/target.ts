import querystring from 'node:querystring';
import { isForbiddenAddress } from '#libs/addresses';
import type { Credential } from '#libs/manifests';
import { messageOf } from '#libs/service';
import { LABEL_ALPHABET } from '../exposition/names.js';
import type { Limits, Relabeling } from '../exposition/read-rules.js';
import { type Location, parseLocation, withoutUser } from './target-url.js';

export type Origin = 'flag' | 'file' | 'api' | 'file_sd' | 'kubernetes';

export interface TlsSpec {
  readonly ca?: Credential | undefined;
  readonly cert?: Credential | undefined;
  readonly key?: Credential | undefined;
  readonly serverName?: string | undefined;
  readonly insecureSkipVerify?: boolean | undefined;
}

/** The definition of a target. The database stores it as JSON, so never change a field's name or meaning. */
export interface TargetSpec {
  readonly name: string;
  readonly url: string;
  readonly labels?: Readonly<Record<string, string>> | undefined;
  readonly honorLabels?: boolean | undefined;
  readonly honorTimestamps?: boolean | undefined;
  readonly preferOpenMetrics?: boolean | undefined;
  /** Of another gateway, read only its own metrics and not its targets. */
  readonly ownMetricsOnly?: boolean | undefined;
  /** Only the config file can give this, so it is never stored. */
  readonly metricRelabeling?: Relabeling | undefined;
  readonly timeoutMs?: number | undefined;
  /** Zero means no limit. An absent limit takes the gateway's default. */
  readonly limits?: { readonly [Name in keyof Limits]?: number | undefined } | undefined;
  readonly tls?: TlsSpec | undefined;
  readonly bearerToken?: Credential | undefined;
  readonly basicAuth?: { readonly username: string; readonly password?: Credential | undefined } | undefined;
}

/** Says what is wrong with one field of a target. The message never contains a secret. */
export class InvalidTargetError extends Error {
  constructor(
    readonly field: 'name' | 'url' | 'labels' | 'timeoutMs' | 'limits' | 'tls' | 'bearerToken' | 'basicAuth',
    message: string,
  ) {
    super(message);
  }
}

const MAX_TIMEOUT_MS = 3_600_000;
const MAX_URL_LENGTH = 4096;
/** A rule such as `labelmap` may give a target all the labels of its pod. */
const LABEL_LIMITS = { given: { count: 32, bytes: 1024 }, relabeled: { count: 128, bytes: 8192 } };
type LabelSource = keyof typeof LABEL_LIMITS;

/** An empty text counts as no credential. */
export function inline(text: string | undefined): Credential | undefined {
  return text ? { text } : undefined;
}

export function isToken(text: string): boolean {
  return /^[!-~]+$/.test(text);
}

function locationOf({ url }: TargetSpec): Location {
  if (url.length > MAX_URL_LENGTH)
    throw new InvalidTargetError('url', `expected at most ${MAX_URL_LENGTH} characters`);
  try {
    return parseLocation(url);
  } catch (error) {
    throw new InvalidTargetError('url', messageOf(error));
  }
}

function checkLabels({ labels = {} }: TargetSpec, source: LabelSource): void {
  const { count, bytes } = LABEL_LIMITS[source];
  const entries = Object.entries(labels);
  if (entries.length > count || Buffer.byteLength(entries.flat().join('')) > bytes) {
    throw new InvalidTargetError('labels', `expected at most ${count} labels, of ${bytes} bytes in all`);
  }
  for (const [name] of entries) {
    if (!LABEL_ALPHABET.name.test(name) || name.startsWith('__') || name === 'le' || name === 'quantile') {
      const rule = 'letters, digits and _, not starting with a digit or __, and not le or quantile';
      throw new InvalidTargetError('labels', `expected a name of ${rule}; found ${JSON.stringify(name)}`);
    }
  }
}

function checkBounds({ timeoutMs, limits = {} }: TargetSpec): void {
  if (timeoutMs !== undefined && !(timeoutMs > 0 && timeoutMs <= MAX_TIMEOUT_MS)) {
    throw new InvalidTargetError('timeoutMs', 'expected a duration above 0 and up to 1h');
  }
  if (Object.values(limits).some((limit) => limit < 0)) {
    throw new InvalidTargetError('limits', 'expected 0 for no limit, or more');
  }
}

function checkSecurity({ tls, bearerToken, basicAuth }: TargetSpec, { protocol, isSecure }: Location): void {
  if (tls && !isSecure && protocol !== 'grpc')
    throw new InvalidTargetError('tls', 'expected an https URL, or no TLS settings');
  if (!tls?.cert !== !tls?.key)
    throw new InvalidTargetError('tls', 'expected both a client certificate and its key');
  if (bearerToken && basicAuth)
    throw new InvalidTargetError('basicAuth', 'expected a bearer token or a user, not both');
  if (basicAuth && protocol === 'grpc')
    throw new InvalidTargetError('basicAuth', 'expected a bearer token for gRPC, not a user');
  if (basicAuth?.username.includes(':'))
    throw new InvalidTargetError('basicAuth', 'expected a user without a colon');
  if ((bearerToken ?? basicAuth) && protocol === 'haproxy+unix')
    throw new InvalidTargetError('url', 'expected no credentials for a socket');
  if (bearerToken && 'text' in bearerToken && !isToken(bearerToken.text)) {
    throw new InvalidTargetError('bearerToken', 'expected one token of printable ASCII');
  }
}

/** Moves a user and a password out of the URL, so that credentials are kept in one place only. */
function withBasicAuthOf({ url }: Location, spec: TargetSpec): TargetSpec {
  if (url.username === '' && url.password === '') return spec;
  if (spec.basicAuth)
    throw new InvalidTargetError('basicAuth', 'expected a user here or in the URL, not both');
  const basicAuth = {
    username: querystring.unescape(url.username),
    password: { text: querystring.unescape(url.password) },
  };
  return { ...spec, url: withoutUser(spec.url), basicAuth };
}

/** Returns the target in its normal form, or throws an InvalidTargetError. */
export function checkTarget(given: TargetSpec): TargetSpec {
  if (!/^[a-z\d][\w.-]{0,127}$/i.test(given.name)) {
    throw new InvalidTargetError(
      'name',
      'expected a name of up to 128 letters, digits, ".", "_" and "-", starting with a letter or digit',
    );
  }
  return checkAllButName(given, 'given');
}

/** Like `checkTarget`, for a target that relabeling made. The gateway names such a target itself. */
export function checkRelabeledTarget(given: TargetSpec): TargetSpec {
  return checkAllButName(given, 'relabeled');
}

function checkAllButName(given: TargetSpec, labelSource: LabelSource): TargetSpec {
  const location = locationOf(given);
  const spec = withBasicAuthOf(location, given);
  checkLabels(spec, labelSource);
  checkBounds(spec);
  checkSecurity(spec, location);
  return spec;
}

/** Refuses what callers of the API must not reach through the gateway. The API has no field for naming a file. */
export function checkReachableFromApi(spec: TargetSpec): void {
  const { protocol, host } = locationOf(spec);
  const fix = 'only a flag or the config file may name one';
  if (protocol === 'haproxy+unix') throw new InvalidTargetError('url', `it names a socket, and ${fix}`);
  if (isForbiddenAddress(host))
    throw new InvalidTargetError('url', `it names a link-local or metadata address, and ${fix}`);
}

/** Reads `NAME=URL`. */
export function parseTargetFlag(text: string): TargetSpec {
  const [, name, url] = /^([^=/]*)=(.*)$/s.exec(text) ?? [];
  if (name === undefined || url === undefined)
    throw new Error('expected NAME=URL, such as node=http://127.0.0.1:9100');
  return checkTarget({ name: name.trim(), url: url.trim() });
}
