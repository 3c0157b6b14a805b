import { forEachYielding } from '#libs/async';
import { type Column, COLUMNS, type RowKind } from './columns.js';
import { HaproxyReadError } from './errors.js';
import { SampleLines } from './sample-lines.js';
import type { Series, SeriesByKind } from './totals.js';

export interface PageOptions {
  /** The text at the top of the page. */
  readonly head: string;
  readonly columnNumbers: ReadonlySet<number>;
  readonly fullBackends: boolean;
  readonly maxBytes: number;
}

/** A page in Prometheus text 0.0.4, split so that a reader need not parse HAProxy's samples. */
export type PageParts = readonly (Buffer | SampleLines)[];

function exportedColumns(kind: RowKind, { columnNumbers, fullBackends }: PageOptions): Column[] {
  const letters = { frontend: /F/, backend: fullBackends ? /[Bb]/ : /B/, server: /S/ }[kind];
  return COLUMNS.filter((column) => columnNumbers.has(column.number) && letters.test(column.exportedFor));
}

function commentsOf(name: string, { help, isCounter }: Column): Buffer {
  return Buffer.from(`# HELP ${name} ${help}\n# TYPE ${name} ${isCounter ? 'counter' : 'gauge'}\n`);
}

function lengthOf(parts: PageParts): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

/** The values are copied, because the next read of HAProxy changes them in the series. */
async function partsOfKind(
  kind: RowKind,
  series: readonly Series[],
  options: PageOptions,
): Promise<PageParts> {
  const labels = series.map((each) => each.labels);
  const columns = exportedColumns(kind, options).map((column) => ({
    column,
    lines: new SampleLines(
      `haproxy_${kind}_${column.suffix}`,
      column.code ? `code="${column.code}",` : '',
      labels,
    ),
  }));
  // One pass serves every column, because tens of thousands of series do not fit in the processor's cache.
  await forEachYielding(series.entries(), ([row, { values }]) => {
    for (const { column, lines } of columns) {
      const value = values[column.slot] ?? NaN;
      if (!Number.isNaN(value)) lines.set(row, value);
    }
  });
  const filled = columns.filter(({ lines }) => lines.count > 0);
  return filled.flatMap(({ column, lines }, index) =>
    lines.name === filled[index - 1]?.lines.name ? [lines] : [commentsOf(lines.name, column), lines],
  );
}

export async function pagePartsOf(series: SeriesByKind, options: PageOptions): Promise<PageParts> {
  const parts: (Buffer | SampleLines)[] = [Buffer.from(options.head)];
  for (const kind of ['frontend', 'backend', 'server'] as const)
    parts.push(...(await partsOfKind(kind, series[kind], options)));
  if (lengthOf(parts) <= options.maxBytes) return parts;
  throw new HaproxyReadError(
    'too-large',
    `HAProxy's metrics are over the limit of ${options.maxBytes} bytes. Raise it, or lower --haproxy-server-threshold.`,
  );
}

export async function writePage(parts: PageParts): Promise<Buffer> {
  const page = Buffer.allocUnsafe(lengthOf(parts));
  let at = 0;
  await forEachYielding(parts, (part) => (at += part.copy(page, at)));
  return page;
}
