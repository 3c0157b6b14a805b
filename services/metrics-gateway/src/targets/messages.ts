// Converts targets to and from gRPC messages. No credential is ever copied into a reply.
import { X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { Instance, Target, TargetHealth, TargetOrigin, type Tls } from '#libs/contracts/metrics';
import type { Credential } from '#libs/manifests';
import { FleetError, quote } from '#libs/service';
import type { ActiveTarget, InstanceStatus } from './active-target.js';
import { displayUrl } from './target-url.js';
import {
  checkReachableFromApi,
  checkTarget,
  inline,
  type Origin,
  InvalidTargetError,
  type TargetSpec,
  type TlsSpec,
} from './target.js';

const MAX_TARGET_BYTES = 512 * 1024;

const ORIGINS = {
  flag: TargetOrigin.TARGET_ORIGIN_FLAG,
  file: TargetOrigin.TARGET_ORIGIN_FILE,
  api: TargetOrigin.TARGET_ORIGIN_API,
  file_sd: TargetOrigin.TARGET_ORIGIN_FILE_SD,
  kubernetes: TargetOrigin.TARGET_ORIGIN_KUBERNETES,
} satisfies Record<Origin, TargetOrigin>;

/** Keeps only the certificates. People often send one PEM file, with the key in it, as both `cert` and `key`. */
function certificatesIn(credential: Credential | undefined): string {
  const pem = credential && 'text' in credential ? credential.text : '';
  const blocks = pem.match(/-----BEGIN CERTIFICATE-----[^-]*-----END CERTIFICATE-----/g) ?? [];
  return blocks.map((block) => `${block}\n`).join('');
}

function tlsOf({ ca, cert, key, serverName, insecureSkipVerify }: Tls): TlsSpec {
  try {
    if (ca !== '') new X509Certificate(ca);
    if (cert !== '' && key !== '') createSecureContext({ cert, key });
  } catch {
    throw new InvalidTargetError(
      'tls',
      'expected PEM text, not the name of a file, and a key that fits its certificate',
    );
  }
  return {
    ca: inline(ca),
    cert: inline(cert),
    key: inline(key),
    serverName: serverName.trim() || undefined,
    insecureSkipVerify,
  };
}

function decode(target: Target): TargetSpec {
  const { scrapeTimeout: timeout, basicAuth, tls } = target;
  return {
    name: target.name.trim(),
    url: target.url.trim(),
    labels: target.labels,
    honorLabels: target.honorLabels,
    honorTimestamps: target.honorTimestamps,
    preferOpenMetrics: target.preferOpenmetrics,
    ownMetricsOnly: target.ownMetricsOnly || undefined,
    timeoutMs: timeout && timeout.seconds * 1000 + timeout.nanos / 1e6,
    limits: target.limits,
    tls: tls && tlsOf(tls),
    bearerToken: inline(target.bearerToken.trim()),
    basicAuth: basicAuth && { username: basicAuth.username, password: inline(basicAuth.password) },
  };
}

/** Returns a target that the API may store, or throws a FleetError that names the invalid field. */
export function specOf(target: Target = Target.create()): TargetSpec {
  try {
    if (JSON.stringify(target).length > MAX_TARGET_BYTES) {
      throw new FleetError(
        'INVALID_ARGUMENT',
        'INVALID_TARGET',
        `A target may take ${MAX_TARGET_BYTES} bytes. Send fewer certificates.`,
      );
    }
    const spec = checkTarget(decode(target));
    checkReachableFromApi(spec);
    return spec;
  } catch (error) {
    if (!(error instanceof InvalidTargetError)) throw error;
    const field = error.field === 'timeoutMs' ? 'scrapeTimeout' : error.field;
    const message = `Target ${quote(displayUrl(target.name))} has a bad ${field}: ${error.message}.`;
    throw new FleetError('INVALID_ARGUMENT', 'INVALID_TARGET', message, { field });
  }
}

function healthOf(statuses: readonly InstanceStatus[]): TargetHealth {
  if (statuses.length === 0) return TargetHealth.TARGET_HEALTH_UNKNOWN;
  return statuses.some(({ failure }) => failure)
    ? TargetHealth.TARGET_HEALTH_DOWN
    : TargetHealth.TARGET_HEALTH_UP;
}

function instanceOf(status: InstanceStatus): Instance {
  return Instance.create({
    instance: status.instance,
    health: healthOf([status]),
    lastError: status.failure?.message,
    lastErrorReason: status.failure?.reason,
    lastScrapeTime: new Date(status.endedMs),
    lastScrapeSeconds: status.seconds,
    samples: status.samples,
  });
}

export function messageOfTarget({
  spec,
  origin,
  statuses,
}: Pick<ActiveTarget, 'spec' | 'origin' | 'statuses'>): Target {
  const { tls, timeoutMs } = spec;
  const url = displayUrl(spec.url);
  return Target.create({
    name: spec.name,
    url,
    labels: spec.labels,
    honorLabels: spec.honorLabels,
    honorTimestamps: spec.honorTimestamps,
    preferOpenmetrics: spec.preferOpenMetrics,
    ownMetricsOnly: spec.ownMetricsOnly,
    scrapeTimeout:
      timeoutMs === undefined
        ? undefined
        : { seconds: Math.floor(timeoutMs / 1000), nanos: Math.floor((timeoutMs % 1000) * 1e6) },
    limits: spec.limits,
    tls: tls && {
      ca: certificatesIn(tls.ca),
      cert: certificatesIn(tls.cert),
      serverName: tls.serverName,
      insecureSkipVerify: tls.insecureSkipVerify,
    },
    origin: ORIGINS[origin],
    hasCredentials: Boolean(spec.bearerToken ?? spec.basicAuth ?? tls?.key) || url !== spec.url,
    health: healthOf(statuses),
    lastError: statuses.find(({ failure }) => failure)?.failure?.message,
    instances: statuses.map(instanceOf),
  });
}
