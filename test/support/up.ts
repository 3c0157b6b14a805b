import { scratchFolder } from './cleanup.js';
import { freePorts } from './ports.js';
import { FLEETPORT, run, start } from './processes.js';

/** Runs `fleetport up` on free ports until it says that it is ready. `command` is the entry and what runs it. */
export async function startUp(
  args: string[] = [],
  { command = [process.execPath, FLEETPORT], ...options } = {},
) {
  const portBase = await freePorts(15);
  const [program, ...entry] = command;
  const dataDir = scratchFolder();
  const up = start(
    program,
    [...entry, 'up', '--port-base', String(portBase), '--data-dir', dataDir, ...args],
    options,
  );
  await up.until(() => up.output.stdout.includes('Fleetport is ready'), 'fleetport up was ready');
  const cli = (...words: string[]) =>
    run(program, [...entry, ...words, '--port-base', String(portBase)], options);
  return { ...up, portBase, dataDir, cli };
}
