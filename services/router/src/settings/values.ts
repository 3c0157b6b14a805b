import { parseIp } from '#libs/addresses';
import {
  type Address,
  integerFrom,
  oneOf,
  parseAddress,
  parseDurationMs,
  type Parser,
  parseText,
  type Setting,
  setting,
} from '#libs/service';

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/**
 * Reads a time in milliseconds, capped at the longest that HAProxy accepts. Beyond the usual durations, it takes
 * HAProxy's two other forms: a bare number of milliseconds, and days such as `2d`.
 */
export function parseHaproxyTimeMs(text: string): number {
  const [, count, unit = 'ms'] = /^(\d+) ?(us|ms|s|m|h|d)?$/.exec(text.toLowerCase()) ?? [];
  const ms = count
    ? Number(count) * parseDurationMs(unit === 'd' ? '24h' : `1${unit}`)
    : parseDurationMs(text);
  if (ms > 0) return Math.min(Math.ceil(ms), LONGEST_TIMEOUT_MS);
  throw new Error('expected a time above 0, such as 500ms, 30s or 1h');
}

/** Makes a function that declares settings of one kind. Such a setting has no default. */
export function settingKind<T>(placeholder: string, parse: Parser<T>) {
  return (description: string, ...variables: string[]): Setting<T | undefined> =>
    setting({ description, placeholder, variables, parse });
}

export const fileSetting = settingKind('FILE', parseText);
export const nameSetting = settingKind('NAME', parseText);
export const parsePort = integerFrom(1, 65_535);

export interface HeaderAction {
  readonly name: string;
  /** The header's value, in HAProxy's log format. Undefined deletes the header. */
  readonly value: string | undefined;
}

export const HEADER_NAME = /^[-!#$%&'*+.^`|~\w]{1,255}$/;

export const parseIpMode = oneOf(['v4', 'v6', 'v4v6']);
export type IpMode = ReturnType<typeof parseIpMode>;

export function onEveryInterface(port: number | undefined, ipMode: IpMode = 'v4'): Address | undefined {
  return port === undefined ? undefined : { host: ipMode === 'v4' ? '0.0.0.0' : '::', port };
}

/**
 * The OpenShift router pastes some variables into its configuration, so their values come in quotes or with escaped
 * spaces. This gives the text that HAProxy would have read.
 */
export function parseConfigText(text: string): string {
  if (/\p{Cc}/u.test(text)) throw new Error('expected one line');
  if (/^'[^']+'$/.test(text)) return text.slice(1, -1);
  if (/^"(?:[^"\\]|\\.)+"$/.test(text)) return text.slice(1, -1).replace(/\\(["\\$ #'])/g, '$1');
  return text.replace(/\\([ "#'])/g, '$1');
}

export function parseListenAddress(text: string): Address {
  const { host, port } = parseAddress(text);
  if (port === 0) throw new Error('expected a port from 1 to 65535');
  return { host: host.toLowerCase() === 'localhost' ? '127.0.0.1' : parseIp(host), port };
}

export function parseCookieName(text: string): string {
  if (/^[\w-]{1,256}$/.test(text)) return text;
  throw new Error('expected letters, digits, "-" and "_"');
}

const AEAD_CIPHERS = 'ECDHE+AESGCM:ECDHE+CHACHA20';
const CIPHERS_BY_PROFILE = new Map([
  ['modern', `${AEAD_CIPHERS}:ECDHE+AES+SHA384:ECDHE+AES+SHA256`],
  ['intermediate', `${AEAD_CIPHERS}:DHE+aRSA+AESGCM:ECDHE+AES:DHE+aRSA+AES:RSA+AES:!AESCCM`],
  ['old', `${AEAD_CIPHERS}:HIGH:!aNULL:!PSK:!SRP:@SECLEVEL=0`],
]);

export function parseCiphers(text: string): string {
  return CIPHERS_BY_PROFILE.get(text.toLowerCase()) ?? text;
}
