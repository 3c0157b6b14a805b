import { type Escaping, ESCAPINGS } from './names.js';

export type Format = 'text' | 'openmetrics';

/** How a page is to be written. */
export interface Dialect {
  readonly format: Format;
  readonly escaping: Escaping;
  readonly contentType: string;
}

interface MediaType {
  readonly type: string;
  readonly parameters: ReadonlyMap<string, string>;
}

const TEXT = 'text/plain';
const OPENMETRICS = 'application/openmetrics-text';

/** The first version of each is the one served when none is named. */
const MEDIA_TYPES = {
  text: { type: TEXT, versions: ['0.0.4', '1.0.0'] },
  openmetrics: { type: OPENMETRICS, versions: ['1.0.0', '0.0.1'] },
} as const;

function parseMediaType(text: string): MediaType {
  const [type = '', ...parameters] = text.toLowerCase().split(';');
  const pairs = parameters.map((parameter): [string, string] => {
    const [name = '', value = ''] = parameter.split('=');
    return [name.trim(), value.trim().replaceAll('"', '')];
  });
  return { type: type.trim(), parameters: new Map(pairs) };
}

function dialectOf({ type, parameters }: MediaType): Dialect | undefined {
  if (![OPENMETRICS, TEXT, 'text/*', '*/*'].includes(type)) return undefined;
  const format = type === OPENMETRICS ? 'openmetrics' : 'text';
  const media = MEDIA_TYPES[format];
  const version = parameters.get('version') ?? media.versions[0];
  if (!media.versions.some((known) => known === version)) return undefined;
  const escaping = ESCAPINGS.find((known) => known === parameters.get('escaping'));
  const contentType = `${media.type}; version=${version}; charset=utf-8${escaping ? `; escaping=${escaping}` : ''}`;
  return { format, escaping: escaping ?? 'underscores', contentType };
}

const DEFAULT_DIALECT: Dialect = {
  format: 'text',
  escaping: 'underscores',
  contentType: `${TEXT}; version=0.0.4; charset=utf-8`,
};

/** The supported entry of an Accept header with the highest weight; among equals, the first that is no wildcard. */
export function negotiate(accept = ''): Dialect {
  const weightOf = ({ parameters }: MediaType): number => Number(parameters.get('q') ?? 1);
  const vaguenessOf = ({ type }: MediaType): number => Number(type.endsWith('*'));
  const entries = accept
    .split(',')
    .map(parseMediaType)
    .filter((entry) => weightOf(entry) > 0)
    .sort((a, b) => weightOf(b) - weightOf(a) || vaguenessOf(a) - vaguenessOf(b));
  return entries.map(dialectOf).find(Boolean) ?? DEFAULT_DIALECT;
}

/** What we send to sources. It lists only what we parse, and never depends on what our own scraper asked for. */
export function acceptHeader(preferred: Format): string {
  const text = `${TEXT};version=0.0.4;escaping=allow-utf-8`;
  const openMetrics = `${OPENMETRICS};version=1.0.0;escaping=allow-utf-8`;
  return preferred === 'text' ? `${text},${openMetrics};q=0.5` : `${openMetrics},${text};q=0.5`;
}

/** The parser for a response. Small exporters often send no type, and mean text. */
export function formatOf(contentType: string): Format | undefined {
  const { type } = parseMediaType(contentType);
  if (type === OPENMETRICS) return 'openmetrics';
  return type === TEXT || type === '' ? 'text' : undefined;
}
