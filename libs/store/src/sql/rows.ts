import type { ColumnType, Row, Table } from '../memory/table.js';
import { type Column, columnNameOf } from './database.js';

type Fields = Readonly<Record<string, unknown>>;

function decode(type: ColumnType, value: unknown): unknown {
  if (value === null) return null;
  // PostgreSQL gives a bigint as text, and SQLite a boolean as a number.
  if (type === 'bigint') return Number(value);
  if (type === 'boolean') return Boolean(value);
  return type === 'json' ? JSON.parse(value as string) : value;
}

/** Converts between a table's rows and what SQL holds. */
export class RowCodec {
  readonly columns: readonly (Column & { field: string })[];
  /** Quoted, for a statement. */
  readonly columnList: string;

  constructor(table: Table) {
    const fields = Object.entries<ColumnType>({ id: 'text', ...table.columns });
    this.columns = fields.map(([field, type]) => ({ field, type, name: columnNameOf(field) }));
    this.columnList = this.columns.map(({ name }) => `"${name}"`).join(', ');
  }

  toValues(row: Row): unknown[] {
    return this.columns.map(({ field, type }) => {
      const value = (row as Row & Fields)[field] ?? null;
      return type === 'json' && value !== null ? JSON.stringify(value) : value;
    });
  }

  toRow(record: Fields): Row {
    const row: Record<string, unknown> = {};
    for (const { field, name, type } of this.columns) row[field] = decode(type, record[name]);
    return row as Row & Fields;
  }
}
