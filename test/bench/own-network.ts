import path from 'node:path';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { findTool, PROJECT_ROOT } from '#test/find-tool';
import { inOwnNetwork, NAMESPACE_ADVICE } from '#test/network';
import { run } from '#test/processes';
import type { Result } from './benchmark.js';

/** Runs a benchmark of the router again, in a network namespace where pods can have addresses. */
export async function runInOwnNetwork(name: string, scale: number): Promise<Result[]> {
  const missing = ['haproxy', ...CONTROL_PLANE_TOOLS].filter((tool) => !findTool(tool));
  if (missing.length > 0) throw new Error(`It needs ${missing.join(', ')}. Run scripts/install-tools.sh.`);
  const harness = [process.execPath, ...process.execArgv, path.join(import.meta.dirname, 'main.ts')];
  const command = inOwnNetwork([...harness, name, '--json', '--scale', String(scale)]);
  if (!command) throw new Error(`It needs a network namespace of its own. ${NAMESPACE_ADVICE}`);
  const { stdout, stderr } = await run(command[0], command.slice(1), { cwd: PROJECT_ROOT });
  if (!stdout.includes('"work"')) throw new Error(stderr);
  return JSON.parse(stdout).results;
}
