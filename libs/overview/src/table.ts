import type { ServiceReply } from './gather.js';

export type Tone = 'good' | 'warning' | 'bad';

export interface Cell {
  /** May come from users, so escape it when it is shown. */
  readonly text: string;
  readonly tone?: Tone | undefined;
  /** From 0 to 1, for a bar beside the text. */
  readonly share?: number;
  /** The text names a pool or a rollout, which has a view of its own. */
  readonly opens?: 'pool' | 'rollout';
}

export interface Row {
  /** The service that reported the row. */
  readonly source: string;
  readonly cells: readonly Cell[];
}

export interface Section {
  /** One word, for links. */
  readonly id: string;
  readonly title: string;
  /** Empty if several services reported, because each row then names its own. */
  readonly source: string;
  readonly headers: readonly string[];
  /** Every row, with those that need attention first. */
  readonly rows: readonly Row[];
  /** Why services that should have reported did not. */
  readonly failures: readonly string[];
  readonly whenEmpty: string;
}

export interface Field<T> {
  readonly header: string;
  readonly cell: (item: T) => Cell;
}

export interface Layout<Data, Item> {
  readonly id: string;
  readonly title: string;
  readonly itemsOf: (data: Data) => readonly Item[];
  readonly fields: readonly Field<Item>[];
  /** Rows with a bad cell come first, and then those with a warning. After that, the highest number comes first. */
  readonly urgencyOf?: (item: Item) => number;
  /** Without this, a table with no rows is left out. */
  readonly whenEmpty?: string;
}

const STATES: Readonly<Record<Tone, readonly string[]>> = {
  good: ['Up', 'Ready', 'Serving', 'Joined', 'Succeeded'],
  warning: ['Cordoned', 'Draining', 'Stopped', 'Joining', 'Retrying', 'Paused', 'Undoing', 'Undone'],
  bad: [
    'Down',
    'NotReady',
    'Failing',
    'Lost',
    'Failed',
    'Skipped',
    'Disconnected',
    'Missing',
    'NoAnswer',
    'Halted',
  ],
};

export function stateCell(text: string): Cell {
  return { text, tone: (['good', 'warning', 'bad'] as const).find((tone) => STATES[tone].includes(text)) };
}

export function textField<T>(header: string, valueOf: (item: T) => string | number | undefined): Field<T> {
  return { header, cell: (item) => ({ text: String(valueOf(item) ?? '') }) };
}

export function qualifiedName({ namespace, name }: { namespace: string; name: string }): string {
  return namespace === '' ? name : `${namespace}/${name}`;
}

/** The worst tone among a row's cells. Undefined if the row needs no attention. */
export function toneOf({ cells }: Row): 'bad' | 'warning' | undefined {
  return (['bad', 'warning'] as const).find((tone) => cells.some((cell) => cell.tone === tone));
}

export const isBad = (row: Row): boolean => toneOf(row) === 'bad';

/** Leaves out the services that failed, for a table whose service is already reported in another. */
export function answersIn<Data>(replies: readonly ServiceReply<Data>[]): ServiceReply<Data>[] {
  return replies.filter((reply) => 'data' in reply);
}

/** Makes one table of every service's reply. There is none if no such service is installed. */
export function sectionFor<Data, Item>(
  replies: readonly ServiceReply<Data>[],
  layout: Layout<Data, Item>,
): Section[] {
  const { id, title, itemsOf, fields, urgencyOf = () => 0, whenEmpty } = layout;
  const isFleet = replies.length > 1;
  const ranked = replies.flatMap(({ source, ...reply }) =>
    ('data' in reply ? itemsOf(reply.data) : []).map((item) => {
      const cells = fields.map(({ cell }) => cell(item));
      const row = { source, cells: isFleet ? [...cells, { text: source }] : cells };
      return { row, rank: ['bad', 'warning', undefined].indexOf(toneOf(row)), urgency: urgencyOf(item) };
    }),
  );
  const rows = ranked.sort((a, b) => a.rank - b.rank || b.urgency - a.urgency).map(({ row }) => row);
  const failures = replies.flatMap((reply) => ('error' in reply ? reply.error : []));
  if (replies.length === 0 || (rows.length + failures.length === 0 && whenEmpty === undefined)) return [];
  const headers = [...fields.map(({ header }) => header), ...(isFleet ? ['Source'] : [])];
  const source = isFleet ? '' : (replies[0]?.source ?? '');
  return [{ id, title, source, headers, rows, failures, whenEmpty: whenEmpty ?? '' }];
}
