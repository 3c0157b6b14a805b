import { isIP } from 'node:net';
import type { Backoff } from '#libs/retry';
import {
  type Address,
  FleetError,
  integerFrom,
  messageOf,
  parseBoolean,
  parseDurationMs,
  type Parser,
  quote,
} from '#libs/service';
import { readCertificates } from '../neuvector/certificates.js';
import { type Credentials, parseApiKey } from '../neuvector/credentials.js';
import { parseStoreId } from '../stores/store-id.js';
import { joinSettings, type JoinSettings, nameOf } from './settings.js';
import type { TokenUrl } from './token-url.js';
import { decodeToken, type JoinToken } from './token.js';

const DEFAULT_PRIMARY_PORT = 443;
const STORE_ID_PLACEHOLDER = '{storeId}';

/** The validated settings of a join. */
export interface JoinPlan {
  readonly storeId: string;
  readonly token: JoinToken | TokenUrl;
  /** The configured host and port of the primary. They override those in the token. */
  readonly primary: Partial<Address>;
  /** This cluster's controller, as the primary will call it. */
  readonly joint: Address;
  readonly maxRetries: number;
  readonly backoff: Backoff;
  /** 0 if no join starts by itself after the first. */
  readonly rejoinIntervalMs: number;
}

export function invalidJoinSetting(message: string): FleetError {
  return new FleetError('FAILED_PRECONDITION', 'JOIN_SETTINGS_INVALID', message);
}

function optional<T>(settings: JoinSettings, key: keyof JoinSettings, parse: Parser<T>): T | undefined {
  const text = settings[key]?.trim();
  if (!text) return undefined;
  try {
    return parse(text);
  } catch (error) {
    if (error instanceof FleetError) throw invalidJoinSetting(error.message);
    // A token or a URL is hidden even if it was put in the wrong variable.
    const hidden = joinSettings[key].secret ?? /^["']?eyJ|[@?]/.test(text);
    throw invalidJoinSetting(`${nameOf(key)} is ${hidden ? 'not valid' : quote(text)}: ${messageOf(error)}.`);
  }
}

function required<T>(settings: JoinSettings, key: keyof JoinSettings, parse: Parser<T>): T {
  const value = optional(settings, key, parse);
  if (value === undefined) throw invalidJoinSetting(`${nameOf(key)} is not set.`);
  return value;
}

const parsePort = integerFrom(1, 65_535);

function hostFor(storeId: string): Parser<string> {
  return (text) => {
    const host = text.replaceAll(STORE_ID_PLACEHOLDER, storeId);
    const bare = host.replace(/^\[(.*)\]$/, '$1');
    // The controller puts the host into a URL unchanged, so an IPv6 address needs its brackets.
    if (isIP(bare) === 6) return `[${bare}]`;
    if (/^[\w.-]{1,253}$/.test(host)) return host;
    throw new Error(
      `expected a host name or IP address without scheme or port, which may hold ${STORE_ID_PLACEHOLDER}`,
    );
  };
}

function tokenUrlOf(settings: JoinSettings): TokenUrl | undefined {
  if (!settings.joinTokenUrl?.trim()) return undefined;
  const insecure = optional(settings, 'joinTokenUrlInsecure', parseBoolean) ?? false;
  const url = required(settings, 'joinTokenUrl', (text) => {
    const parsed = URL.canParse(text) ? new URL(text) : undefined;
    const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(parsed?.hostname ?? '');
    if (parsed?.protocol === 'https:' || (parsed?.protocol === 'http:' && (insecure || isLoopback)))
      return parsed;
    throw new Error('expected an https:// URL, or http:// together with JOIN_TOKEN_URL_INSECURE=true');
  });
  const certificates = optional(settings, 'joinTokenUrlCaFile', (file) =>
    readCertificates(nameOf('joinTokenUrlCaFile'), file),
  );
  return { url, certificates, insecure };
}

function primaryOf(settings: JoinSettings, storeId: string): Partial<Address> {
  const host =
    optional(settings, 'masterClusterAddress', hostFor(storeId)) ??
    optional(settings, 'masterClusterAddressTemplate', hostFor(storeId));
  const port = optional(settings, 'masterClusterPort', parsePort);
  // The default port applies only to a configured host. A token's host comes with its own port, usually 11443.
  return { host, port: port ?? (host === undefined ? undefined : DEFAULT_PRIMARY_PORT) };
}

/** The primary's address, if the settings alone give it. */
export function completeAddress({ host, port }: Partial<Address>): Address | undefined {
  return host === undefined || port === undefined ? undefined : { host, port };
}

/** Throws JOIN_SETTINGS_INVALID, naming the first setting that is missing or wrong. */
export function planJoin(settings: JoinSettings): JoinPlan {
  joinCredentialsOf(settings);
  const storeId = required(settings, 'paasStoreId', parseStoreId);
  const primary = primaryOf(settings, storeId);
  const token =
    optional(settings, 'joinToken', (text) => decodeToken(text, completeAddress(primary))) ??
    tokenUrlOf(settings);
  if (!token) throw invalidJoinSetting('Neither JOIN_TOKEN nor JOIN_TOKEN_URL is set.');
  return {
    storeId,
    token,
    primary,
    joint: {
      host: required(settings, 'jointRestServer', hostFor(storeId)),
      port: required(settings, 'jointRestPort', parsePort),
    },
    maxRetries: required(settings, 'maxJoinRetries', integerFrom(0, 1_000_000_000)),
    backoff: {
      initialMs: required(settings, 'joinInitialDelay', parseDelayMs),
      maxMs: required(settings, 'joinMaxDelay', parseDelayMs),
    },
    rejoinIntervalMs: optional(settings, 'rejoinInterval', parseIntervalMs) ?? 0,
  };
}

function parseDelayMs(text: string): number {
  const ms = parseDurationMs(text);
  if (ms >= 1 && ms <= 86_400_000) return ms;
  throw new Error('expected a duration from 1ms to 24h');
}

function parseIntervalMs(text: string): number {
  return /^0+[a-z]*$/i.test(text) ? 0 : parseDelayMs(text);
}

export function isJoinEnabled(settings: JoinSettings): boolean {
  return optional(settings, 'enableFedJoin', parseBoolean) ?? false;
}

/** Undefined if the join has no credentials of its own. */
export function joinCredentialsOf(settings: JoinSettings): Credentials | undefined {
  const apiKey = optional(settings, 'joinApiKey', parseApiKey);
  if (apiKey !== undefined) return { apiKey };
  const { joinUsername: username, joinPassword: password } = settings;
  if (username && password) return { username, password, previousPassword: settings.joinPreviousPassword };
  if (username ?? password)
    throw invalidJoinSetting('Set JOIN_USERNAME and JOIN_PASSWORD together, or neither.');
  return undefined;
}
