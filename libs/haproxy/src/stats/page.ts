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

function exportedColumns({ columnNumbers, fullBackends }: PageOptions): [RowKind, Column][] {
  const columnsOf = (kind: RowKind, letters: RegExp): [RowKind, Column][] =>
    COLUMNS.filter((column) => columnNumbers.has(column.number) && letters.test(column.exportedFor)).map(
      (column) => [kind, column],
    );
  return [
    ...columnsOf('frontend', /F/),
    ...columnsOf('backend', fullBackends ? /[Bb]/ : /B/),
    ...columnsOf('server', /S/),
  ];
}

/** The values are copied, because the next read of HAProxy changes them in the series. */
function linesOf(name: string, { slot, code }: Column, series: readonly Series[]): SampleLines {
  const present = series.filter(({ values }) => !Number.isNaN(values[slot]));
  return new SampleLines(
    name,
    code ? `code="${code}",` : '',
    present.map(({ labels }) => labels),
    present.map(({ values }) => String(values[slot])),
  );
}

function commentsOf(name: string, { help, isCounter }: Column): Buffer {
  return Buffer.from(`# HELP ${name} ${help}\n# TYPE ${name} ${isCounter ? 'counter' : 'gauge'}\n`);
}

function lengthOf(parts: PageParts): number {
  return parts.reduce((sum, { length }) => sum + length, 0);
}

export async function pagePartsOf(series: SeriesByKind, options: PageOptions): Promise<PageParts> {
  const parts: (Buffer | SampleLines)[] = [Buffer.from(options.head)];
  let lastName = '';
  await forEachYielding(exportedColumns(options), ([kind, column]) => {
    const name = `haproxy_${kind}_${column.suffix}`;
    const lines = linesOf(name, column, series[kind]);
    if (lines.count > 0 && name !== lastName) parts.push(commentsOf((lastName = name), column));
    if (lines.count > 0) parts.push(lines);
    if (lengthOf(parts) <= options.maxBytes) return;
    throw new HaproxyReadError(
      'too-large',
      `HAProxy's metrics are over the limit of ${options.maxBytes} bytes. Raise it, or lower --haproxy-server-threshold.`,
    );
  });
  return parts;
}

export async function writePage(parts: PageParts): Promise<Buffer> {
  const page = Buffer.allocUnsafe(lengthOf(parts));
  let at = 0;
  await forEachYielding(parts, (part) => (at += part.copy(page, at)));
  return page;
}
