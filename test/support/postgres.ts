import { execFileSync, type SpawnOptions } from 'node:child_process';
import fs from 'node:fs';
import pg from 'pg';
import { onCleanUp, scratchFolder } from './cleanup.js';
import { findTool } from './find-tool.js';
import { freePorts } from './ports.js';
import { start } from './processes.js';

export const POSTGRES_TOOLS = ['initdb', 'postgres'];

/** In the network namespace of a developer who is not root, root is the only user. */
const rootIsOnlyUser =
  fs.existsSync('/proc/self/uid_map') &&
  /^\s*0\s+\d+\s+1\s*$/.test(fs.readFileSync('/proc/self/uid_map', 'utf8'));

/** PostgreSQL refuses to run as root. */
function unprivileged() {
  if (process.getuid?.() !== 0 || rootIsOnlyUser) return {};
  const idOf = (flag: string) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: idOf('-u'), gid: idOf('-g') };
}

function launch(program: string, args: string[], options: SpawnOptions) {
  if (!rootIsOnlyUser) return start(program, args, options);
  return start('unshare', ['--map-user=1', findTool(program), ...args], options);
}

export async function query(url: string, sql: string, parameters: unknown[] = []) {
  const client = new pg.Client(url).on('error', () => undefined);
  await client.connect();
  try {
    return (await client.query(sql, parameters)).rows;
  } finally {
    await client.end();
  }
}

/** A real server on loopback, for this test file alone. */
export async function startPostgres() {
  const folder = scratchFolder();
  const user = { ...unprivileged(), cwd: folder };
  if (user.uid !== undefined) fs.chownSync(folder, user.uid, user.gid);
  const made = await launch(
    'initdb',
    ['-D', 'data', '-U', 'fleetport', '-A', 'trust', '-E', 'UTF8', '--no-sync'],
    user,
  ).exited;
  if (made.code !== 0) throw new Error(`initdb failed: ${made.stderr}`);
  const port = await freePorts();
  const urlOf = (database: string) => `postgres://fleetport@127.0.0.1:${port}/${database}`;

  let server: ReturnType<typeof start>;
  const resume = async () => {
    server = launch('postgres', ['-D', 'data', '-p', String(port), '-h', '127.0.0.1', '-k', ''], user);
    // SIGTERM would wait for every client to leave.
    onCleanUp(stop);
    await server.until(() => query(urlOf('postgres'), 'SELECT 1'), 'PostgreSQL answered');
  };
  const stop = () => server.stop('SIGINT');
  await resume();

  let databases = 0;
  /** Gives the URL of a new, empty database. */
  const createDatabase = async () => {
    const name = `test_${++databases}`;
    await query(urlOf('postgres'), `CREATE DATABASE ${name}`);
    return urlOf(name);
  };
  return { port, createDatabase, stop, resume };
}
