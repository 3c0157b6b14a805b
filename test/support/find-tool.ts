import fs from 'node:fs';
import path from 'node:path';

export const PROJECT_ROOT = path.resolve(import.meta.dirname, '../..');

function debianPostgresFolders() {
  const root = '/usr/lib/postgresql';
  return fs.existsSync(root) ? fs.readdirSync(root).map((version) => path.join(root, version, 'bin')) : [];
}

/** The path of a program: on PATH, or else where scripts/install-tools.sh and Debian put it. */
export function findTool(name: string) {
  if (path.isAbsolute(name)) return name;
  const onPath = (process.env.PATH ?? '').split(path.delimiter);
  return [...onPath, path.join(PROJECT_ROOT, '.tools/bin'), '/usr/sbin', ...debianPostgresFolders()]
    .map((folder) => path.join(folder, name))
    .find((file) => fs.existsSync(file));
}
