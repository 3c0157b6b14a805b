import fs from 'node:fs';
import path from 'node:path';
import { scratchFolder } from './cleanup.js';
import { findTool } from './find-tool.js';
import { FLEETPORT, start } from './processes.js';

/** Starts commands from a page as a reader would, with `fleetport` and the named tools on PATH. */
export function startShell(script: string, { cwd, env = {}, tools = [] }) {
  const bin = scratchFolder();
  fs.symlinkSync(FLEETPORT, path.join(bin, 'fleetport'));
  for (const tool of tools) fs.symlinkSync(findTool(tool), path.join(bin, tool));
  const PATH = [bin, path.dirname(process.execPath), process.env.PATH].join(path.delimiter);
  return start('bash', ['--norc', '-euo', 'pipefail', '-c', script], { cwd, env: { ...env, PATH } });
}
