import path from 'node:path';
import { scratchFolder } from '#test/cleanup';
import { query, startPostgres } from '#test/postgres';
import { run } from '#test/processes';

async function outputOf(command: string, args: string[], input?: string) {
  const { code, stdout, stderr } = await run(command, args, { input });
  if (code !== 0) throw new Error(`${command} failed: ${stderr}`);
  return stdout;
}

const SQLITE_STRUCTURE = `
  SELECT t.name AS "table", c.name, c.type, c."notnull" || ' ' || c.pk || ' ' || coalesce(c.dflt_value, '') AS rules
    FROM sqlite_master t, pragma_table_info(t.name) c WHERE t.type = 'table'
  UNION SELECT tbl_name, name, type, sql FROM sqlite_master WHERE type <> 'table' ORDER BY 1, 2`;

const POSTGRES_STRUCTURE = `
  SELECT table_name::text AS table, column_name::text AS name, data_type || ' ' || is_nullable AS definition
    FROM information_schema.columns WHERE table_schema = 'public'
  UNION SELECT tablename, indexname, indexdef FROM pg_indexes WHERE schemaname = 'public' ORDER BY 1, 2`;

/** Each gives a new, empty database for a service: where it is, and how to dump, load and describe it. */
export const DATABASES = {
  async sqlite(service: string) {
    const folder = scratchFolder();
    const file = path.join(folder, `${service}.sqlite`);
    return {
      location: { file },
      args: ['--data-dir', folder],
      dump: () => outputOf('sqlite3', [file, '.dump']),
      load: (sql: string) => outputOf('sqlite3', ['-bail', file], sql),
      structure: async () => JSON.parse(await outputOf('sqlite3', ['-json', file, SQLITE_STRUCTURE])),
    };
  },

  async postgres() {
    const url = await (await (server ??= startPostgres())).createDatabase();
    return {
      location: { url },
      args: ['--database-url', url],
      async dump() {
        const sql = await outputOf('pg_dump', ['--no-owner', '--no-privileges', '--inserts', url]);
        // Settings and psql's own commands differ between releases of PostgreSQL.
        return sql.replace(/^(--.*|SET .*|\\.*|)\n/gm, '');
      },
      load: (sql: string) => query(url, sql),
      structure: () => query(url, POSTGRES_STRUCTURE),
    };
  },
};

let server: ReturnType<typeof startPostgres> | undefined;
