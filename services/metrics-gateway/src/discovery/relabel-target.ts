// Makes a target of labels, as Prometheus does: relabeling decides whether it is read, where, and under which labels.
import { messageOf, parseDurationMs, quote } from '#libs/service';
import { escapeName, LABEL_ALPHABET } from '../exposition/names.js';
import type { Relabeling } from '../exposition/read-rules.js';
import type { Label } from '../exposition/sample.js';
import { instanceNameOf } from '../scraping/endpoints.js';
import { parseLocation } from '../targets/target-url.js';
import { checkRelabeledTarget, InvalidTargetError, type TargetSpec } from '../targets/target.js';
import { applyAnnotations } from './annotations.js';
import type { Job } from './job.js';

type Labels = Map<string, string>;

export const SCHEMES = ['http', 'https', 'grpc', 'grpcs', 'haproxy+http', 'haproxy+https'] as const;
/** A name or an address, and perhaps a port. With anything more, an address could bring a path or a user of its own. */
const ADDRESS = /^(?:\[[\da-f:.]+\]|[\w.-]+)(?::\d{1,5})?$/i;
const PARAM = '__param_';

function present(labels: Iterable<Label>): Labels {
  const map = new Map(labels);
  for (const [name, value] of map) if (value === '') map.delete(name);
  return map;
}

function paramLabels(params: Job['params']): Label[] {
  return Object.entries(params).map(([name, [first = '']]) => [PARAM + name, first]);
}

function queryOf(labels: Labels, params: Job['params']): string {
  const values = new Map(Object.entries(params));
  for (const [label, value] of labels) {
    const name = label.slice(PARAM.length);
    if (label.startsWith(PARAM)) values.set(name, [value, ...(values.get(name) ?? []).slice(1)]);
  }
  const query = new URLSearchParams(
    [...values].flatMap(([name, all]) => all.map((value): [string, string] => [name, value])),
  );
  query.sort();
  return query.size === 0 ? '' : `?${query.toString()}`;
}

function urlOf(labels: Labels, params: Job['params']): string {
  const [scheme = '', address = '', path = ''] = ['__scheme__', '__address__', '__metrics_path__'].map(
    (name) => labels.get(name),
  );
  if (!SCHEMES.some((known) => known === scheme.replace(/^dns\+/, '')))
    throw new InvalidTargetError(
      'url',
      `the scheme is ${quote(scheme)}; expected one of ${SCHEMES.join(', ')}`,
    );
  // The address is not quoted, as a mistaken one may hold a password.
  if (!ADDRESS.test(address))
    throw new InvalidTargetError(
      'url',
      'expected an address of the form HOST:PORT, with no scheme, user or path',
    );
  if (scheme.includes('grpc')) return `${scheme}://${address}`;
  const escapedPath = path.replace(/[?#\s\\]/g, encodeURIComponent).replace(/^\/?/, '/');
  return `${scheme}://${address}${escapedPath}${queryOf(labels, params)}`;
}

function timeoutOf(labels: Labels, otherwise: number | undefined): number | undefined {
  const text = labels.get('__scrape_timeout__');
  try {
    return text === undefined ? otherwise : parseDurationMs(text);
  } catch (error) {
    throw new InvalidTargetError('timeoutMs', `__scrape_timeout__ is not valid: ${messageOf(error)}`);
  }
}

/** The labels that go on the target's series. Those that begin with two underscores are only for relabeling. */
function servedLabels(labels: Labels): Record<string, string> {
  const served = [...labels].map(([name, value]): Label => [
    escapeName(name, LABEL_ALPHABET, 'underscores'),
    value,
  ]);
  return Object.fromEntries(
    served.filter(([name]) => !name.startsWith('__')).sort(([a], [b]) => (a < b ? -1 : 1)),
  );
}

/** Returns undefined if the candidate is dropped, and throws an InvalidTargetError if it cannot be read. */
export function targetOfCandidate(
  job: Job,
  candidate: readonly Label[],
  usesAnnotations: boolean,
): TargetSpec | undefined {
  const labels = new Map([
    ...present([
      ['job', job.name],
      ['__scheme__', job.scheme],
      ['__metrics_path__', job.metricsPath],
      ...paramLabels(job.params),
    ]),
    ...present(candidate),
  ]);
  if (usesAnnotations && !applyAnnotations(labels)) return undefined;
  if (job.relabeling && !job.relabeling.apply(labels)) return undefined;
  const url = urlOf(labels, job.params);
  const instance = labels.get('instance') ?? labels.get('__address__') ?? '';
  // With dns+ each address is an instance, which is known only when the target is read.
  if (!url.startsWith('dns+')) labels.set('instance', instance);
  return checkRelabeledTarget({
    ...job.settings,
    // One job may have targets with and without TLS. On grpc://, the settings turn TLS on.
    tls: /http:/.test(url.slice(0, url.indexOf('/'))) ? undefined : job.settings.tls,
    name: `${job.name}/${instance}`,
    url,
    labels: { job: job.name, ...servedLabels(labels) },
    timeoutMs: timeoutOf(labels, job.settings.timeoutMs),
  });
}

/** Applies `relabel_configs` to an entry of `targets`. Returns undefined if the rules drop it. */
export function relabelListedTarget(spec: TargetSpec, relabeling: Relabeling): TargetSpec | undefined {
  const location = parseLocation(spec.url);
  const { pathname, searchParams } = location.url;
  const params = Object.fromEntries(
    [...searchParams.keys()].map((name) => [name, searchParams.getAll(name)]),
  );
  const before = present([
    ['job', spec.name],
    ['__address__', instanceNameOf(location)],
    ['__scheme__', spec.url.slice(0, spec.url.indexOf(':')).toLowerCase()],
    ['__metrics_path__', pathname],
    ...paramLabels(params),
    ...Object.entries(spec.labels ?? {}),
  ]);
  const labels = new Map(before);
  if (!relabeling.apply(labels)) return undefined;
  const hasMoved = [...before.keys(), ...labels.keys()].some(
    (name) =>
      /^__(address__|scheme__|metrics_path__|param_)/.test(name) && before.get(name) !== labels.get(name),
  );
  return checkRelabeledTarget({
    ...spec,
    url: hasMoved ? urlOf(labels, params) : spec.url,
    labels: servedLabels(labels),
    timeoutMs: timeoutOf(labels, spec.timeoutMs),
  });
}
