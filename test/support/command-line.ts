import { Readable } from 'node:stream';
import { execute } from '../../libs/cli/src/program.js';

/** Runs a `fleetport` command in this process, which spares a start of Node: `{ code, stdout, stderr }`. */
export async function command(args: string[], input = '') {
  const output = { stdout: '', stderr: '' };
  const sink = (name: keyof typeof output) => ({ write: (text: string) => (output[name] += text) });
  const streams = {
    stdin: Readable.from([Buffer.from(input)]),
    stdout: sink('stdout'),
    stderr: sink('stderr'),
  };
  return { code: await execute(args, streams), ...output };
}
