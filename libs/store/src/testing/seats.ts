import { defineTable, groupIndex, openStoreAt, orderedIndex, type Schema } from '#libs/store';
import { onCleanUp } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';

export const seats = defineTable<{
  id: string;
  seat: number | null;
  takenAtMs: number | null;
  paid: boolean | null;
  note: string | null;
  extras: unknown;
}>(
  'test_seats',
  { seat: 'integer', takenAtMs: 'bigint', paid: 'boolean', note: 'text', extras: 'json' },
  { holder: 'note' },
);

export const inOrder = orderedIndex(seats);
export const byNote = groupIndex(seats, ({ note }) => (note === null ? [] : [note]));

export const schema: Schema = {
  prefix: 'test',
  tables: [seats],
  indexes: [inOrder, byNote],
  migrations: [
    {
      name: 'CreateSeats',
      async up(migrator) {
        await migrator.createTable('test_seats', {
          seat: 'integer',
          takenAtMs: 'bigint',
          paid: 'boolean',
          note: 'text',
        });
        await migrator.addColumn('test_seats', 'extras', 'json');
        await migrator.addUniqueIndex('test_seats', ['seat']);
      },
    },
  ],
};

export const aSeat = (id: string, fields = {}) => ({
  id,
  seat: null,
  takenAtMs: null,
  paid: null,
  note: null,
  extras: null,
  ...fields,
});

export async function openSeats(location, options = {}, withSchema = schema) {
  const store = await openStoreAt(location, withSchema, { logger: capturedLogger().logger, ...options });
  onCleanUp(() => store.close());
  return store;
}

export const put = (store, id: string, fields = {}) => store.write((tx) => tx.put(seats, aSeat(id, fields)));
export const allSeats = (store) => store.read((view) => [...view.index(inOrder).range()]);
export const idsIn = async (store) => (await allSeats(store)).map(({ id }) => id);
