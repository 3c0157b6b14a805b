// What the port commands share: the allocator's client, and how its objects are selected and printed.
import { formatEnum } from '#libs/contracts/enums';
import {
  connectPorts,
  type EventType,
  type ListBindingsRequest,
  type PortsClient,
} from '#libs/contracts/ports';
import type { Selection } from '../commands/get.js';
import { type Column, formatTable } from '../output/table.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';

export function allocatorOf(session: Session): PortsClient {
  return session.client('port-allocator', connectPorts);
}

export interface NamespacedName {
  readonly namespace: string;
  readonly name: string;
}

export function namesIn({ names, namespace = 'default', labelSelector }: Selection): NamespacedName[] {
  if (names.length > 0 && labelSelector !== '') throw usageError('Give names or -l, not both.');
  return names.map((name) => ({ namespace, name }));
}

/** The namespace and the label selector of a list or watch request. */
export function scopeOf({
  names,
  namespace,
  labelSelector,
}: Selection): Pick<Selection, 'namespace' | 'labelSelector'> {
  return { namespace: namespace ?? (names.length > 0 ? 'default' : ''), labelSelector };
}

/** Reads `NAME` or `NAMESPACE/NAME`. */
export function parsePoolName(text: string): { poolNamespace: string; pool: string } {
  const slash = text.indexOf('/');
  return { poolNamespace: text.slice(0, Math.max(slash, 0)), pool: text.slice(slash + 1) };
}

/** The fields of a request that select by pool, item and port. */
export function slotFilterOf({
  filters: { pool = '', item, port } = {},
}: Selection): Partial<Pick<ListBindingsRequest, 'pool' | 'poolNamespace' | 'item' | 'port'>> {
  return { ...parsePoolName(pool), item, port };
}

/** How objects are shown in a table. One object may take several rows. */
export interface Layout<T, Row> {
  readonly plural: string;
  readonly columns: readonly Column<Row>[];
  readonly rowsOf: (object: T) => Row[];
}

export function tableOf<T, Row>(layout: Layout<T, Row>, objects: readonly T[]): string {
  return formatTable(layout.columns, objects.flatMap(layout.rowsOf));
}

/** In JSON and YAML, a selection of one name prints the object itself, and any other selection prints `{ items }`. */
export function printFound<T, Row>(
  { printer }: Session,
  selection: Selection,
  layout: Layout<T, Row>,
  items: readonly T[],
): void {
  const { names, namespace, labelSelector } = selection;
  const which = Object.values(slotFilterOf(selection)).some(Boolean) ? ' that match' : '';
  const where = namespace === undefined ? '' : ` in namespace ${namespace}`;
  const whenEmpty = `There are no ${layout.plural}${where}${labelSelector === '' ? '' : ' with these labels'}${which}.`;
  if (items.length === 0 && printer.format === 'table') printer.note(whenEmpty);
  else printer.result(names.length === 1 ? items[0] : { items }, () => tableOf(layout, items));
}

/** Prints a watch's events. In the table format, the events form one table, whose columns widen as needed. */
export async function printEvents<T extends NamespacedName, Row, Event extends { type: EventType }>(
  { printer }: Session,
  { names }: Selection,
  layout: Layout<T, Row>,
  events: AsyncIterable<Event>,
  objectOf: (event: Event) => T | undefined,
): Promise<void> {
  let columns: Column<[string, Row]>[] = [
    { header: 'EVENT', cell: ([type]) => type.padEnd('Modified'.length) },
    ...layout.columns.map(({ header, cell }) => ({ header, cell: ([, row]: [string, Row]) => cell(row) })),
  ];
  let linesToSkip = 0;
  for await (const event of events) {
    const object = objectOf(event);
    if (!object || (names.length > 0 && !names.includes(object.name))) continue;
    printer.event(event, () => {
      const type = formatEnum(event.type, 'EVENT_TYPE_');
      const rows = layout.rowsOf(object).map((row): [string, Row] => [type, row]);
      columns = columns.map(({ header, cell }) => ({
        header: header.padEnd(Math.max(...rows.map((row) => String(cell(row) ?? '').length))),
        cell,
      }));
      const lines = formatTable(columns, rows).trimEnd().split('\n').slice(linesToSkip);
      linesToSkip = 1;
      return lines.join('\n');
    });
  }
}
