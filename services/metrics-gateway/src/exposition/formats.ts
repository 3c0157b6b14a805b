import { type Escaping, ESCAPINGS } from './names.js';

/** The formats that are made of lines. Samples are kept as lines, also those that came as protobuf. */
export type Format = 'text' | 'openmetrics';
export type WireFormat = Format | 'protobuf';

/** How a page is to be written. */
export interface OutputFormat {
  readonly format: WireFormat;
  readonly escaping: Escaping;
  readonly contentType: string;
  /** The media types that the scraper takes, with its favourite first. */
  readonly accepted: readonly string[];
  /** The scraper's major version, if it is Prometheus. Version 3 respells `le` and `quantile`, and version 2 does not. */
  readonly prometheusVersion: number | undefined;
}

interface MediaType {
  readonly type: string;
  readonly parameters: ReadonlyMap<string, string>;
}

/** A supported entry of an Accept header. */
interface Offer {
  readonly format: WireFormat;
  readonly escaping: Escaping | undefined;
  /** The media type and the parameters that select the format. */
  readonly parts: readonly string[];
}

const TEXT = 'text/plain';
const OPENMETRICS = 'application/openmetrics-text';
const PROTOBUF = 'application/vnd.google.protobuf';
const PROTOBUF_MESSAGE = 'io.prometheus.client.MetricFamily';

/** If a request names no version, the first version listed is served. */
const MEDIA_TYPES = {
  text: { type: TEXT, versions: ['0.0.4', '1.0.0'] },
  openmetrics: { type: OPENMETRICS, versions: ['1.0.0', '0.0.1'] },
} as const;

const DEFAULT_OFFER: Offer = { format: 'text', escaping: undefined, parts: [TEXT, 'version=0.0.4'] };

function parseMediaType(text: string): MediaType {
  const [type = '', ...parameters] = text.toLowerCase().split(';');
  const pairs = parameters.map((parameter): [string, string] => {
    const [name = '', value = ''] = parameter.split('=');
    return [name.trim(), value.trim().replaceAll('"', '')];
  });
  return { type: type.trim(), parameters: new Map(pairs) };
}

function offerOf({ type, parameters }: MediaType): Offer | undefined {
  const escaping = ESCAPINGS.find((known) => known === parameters.get('escaping'));
  if (type === PROTOBUF) {
    const isOurs =
      parameters.get('proto') === PROTOBUF_MESSAGE.toLowerCase() &&
      parameters.get('encoding') === 'delimited';
    const parts = [PROTOBUF, `proto=${PROTOBUF_MESSAGE}`, 'encoding=delimited'];
    return isOurs ? { format: 'protobuf', escaping, parts } : undefined;
  }
  if (![OPENMETRICS, TEXT, 'text/*', '*/*'].includes(type)) return undefined;
  const format = type === OPENMETRICS ? 'openmetrics' : 'text';
  const media = MEDIA_TYPES[format];
  const version = parameters.get('version') ?? media.versions[0];
  if (!media.versions.some((known) => known === version)) return undefined;
  return { format, escaping, parts: [media.type, `version=${version}`] };
}

/** The supported entries, from the highest weight down. At equal weights, wildcards come last. */
function offersIn(accept: string): Offer[] {
  const weightOf = ({ parameters }: MediaType): number => Number(parameters.get('q') ?? 1);
  const wildcardRankOf = ({ type }: MediaType): number => Number(type.endsWith('*'));
  return accept
    .split(',')
    .map(parseMediaType)
    .filter((entry) => weightOf(entry) > 0)
    .sort((a, b) => weightOf(b) - weightOf(a) || wildcardRankOf(a) - wildcardRankOf(b))
    .flatMap((entry) => offerOf(entry) ?? []);
}

function escapingParameter({ escaping }: Offer): string[] {
  return escaping ? [`escaping=${escaping}`] : [];
}

/** Picks the format of a page from the request's Accept and User-Agent headers. */
export function negotiate(accept = '', userAgent = ''): OutputFormat {
  const [best = DEFAULT_OFFER, ...others] = offersIn(accept);
  const isProtobuf = best.format === 'protobuf';
  // Prometheus 3 says which names it takes only in its entries for text.
  const escaping =
    best.escaping ?? (isProtobuf ? others.find((offer) => offer.escaping)?.escaping : undefined);
  const accepted = [best, ...others].map((offer) => [...offer.parts, ...escapingParameter(offer)].join(';'));
  const version = /\bPrometheus\/(\d{1,3})\b/.exec(userAgent)?.[1];
  return {
    format: best.format,
    escaping: escaping ?? 'underscores',
    contentType: [...best.parts, ...(isProtobuf ? [] : ['charset=utf-8']), ...escapingParameter(best)].join(
      '; ',
    ),
    accepted: [...new Set(accepted)],
    prometheusVersion: version === undefined ? undefined : Number(version),
  };
}

/**
 * The Accept header for a source. It has the scraper's own preferences, because a source's series depend on the format:
 * Go's client, for one, writes le="1" in text and le="1.0" in OpenMetrics.
 */
export function acceptHeader({ format, accepted }: OutputFormat, prefersOpenMetrics = false): string {
  const added = MEDIA_TYPES.openmetrics.versions.map((version) => `${OPENMETRICS};version=${version}`);
  const types = new Set(prefersOpenMetrics && format === 'text' ? [...added, ...accepted] : accepted);
  const weighted = [...types].map((type, rank) =>
    rank === 0 ? type : `${type};q=${(100 - 2 * rank) / 100}`,
  );
  return [...weighted, '*/*;q=0.1'].join(',');
}

/** The format of a response. Small exporters often send no content type or a wrong one, and they all write text. */
export function formatOf(contentType: string): WireFormat {
  const { type } = parseMediaType(contentType);
  if (type === PROTOBUF) return 'protobuf';
  return type === OPENMETRICS ? 'openmetrics' : 'text';
}
