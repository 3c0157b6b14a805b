import fs from 'node:fs';
import path from 'node:path';
import { expect } from '@jest/globals';
import { scratchFolder } from './cleanup.js';
import { PROJECT_ROOT } from './find-tool.js';
import { codeBlocksOf } from './markdown.js';
import { startShell } from './shell.js';
import { eventually } from './wait.js';

/** These commands change nothing, so they can be repeated until a service has caught up, as it has for a reader. */
const READS = /^curl |^(fleetport|kubectl.*) get |^fleetport rollout status | --(dry-run|refresh)$/;

/** Masks what differs from run to run, and with it the widths of a table's columns. */
const masked = (output: string) =>
  output
    .replace(/^Joining \(attempt 1 of 11\): .*\n/gm, '')
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, 'TIME')
    .replace(/\b\d+s\b/g, 'AGE')
    .replace(/^(Controller: +127\.0\.0\.1):\d+$/m, '$1:PORT')
    .replace(/^(Cluster: +s1042b)[a-z0-9]{6}$/m, '$1RANDOM')
    .replace(/( Up +1\/1 +)[1-9]\d*/g, '$1SAMPLES')
    .replace(/ +/g, ' ');

/** Starts a server in a terminal of its own. It is up once it logs that, or has written the file of its `>`. */
async function startServer(script: string, terminal) {
  // With exec, the signal at clean-up reaches the server and not only its shell.
  const server = startShell(script.replace(/.+\n$/, 'exec $&'), terminal);
  const [, file] = / > (\S+)\n$/.exec(script) ?? [];
  await server.until(
    () =>
      file
        ? fs.readFileSync(path.join(terminal.cwd, file), 'utf8').endsWith('\n')
        : server.output.stderr.includes('"msg":"started"'),
    `it had started: ${script}`,
  );
}

async function replay(transcript: string, terminal) {
  const steps = transcript.split(/^\$ /m).slice(1);
  for (const step of steps) {
    const [command, ...lines] = step.split('\n');
    // Each command has a shell of its own, so the terminal keeps what the reader exports.
    const [, name, value] = /^export (\w+)=(\S+)$/.exec(command) ?? [];
    if (name) terminal.env[name] = value;
    const check = async () => {
      const { code, stdout } = await startShell(`exec 2>&1; ${command}`, terminal).exited;
      expect({ command, code, output: masked(stdout) }).toEqual({
        command,
        code: 0,
        output: masked(lines.join('\n')),
      });
    };
    await (READS.test(command) ? eventually(check, 30_000) : check());
  }
  return steps.length;
}

/** Types a page's commands in a folder that looks like a checkout, and expects the output that the page shows. */
export async function followTutorial(page: string, { tools, env = {}, cwd = scratchFolder() }) {
  for (const name of ['deploy', 'test']) fs.symlinkSync(path.join(PROJECT_ROOT, name), path.join(cwd, name));
  const terminal = { cwd, tools, env: { ...env } };
  let commands = 0;
  for (const { language, text } of codeBlocksOf(`docs/${page}`)) {
    if (language === 'sh') await startServer(text, terminal);
    if (language === 'console') commands += await replay(text, terminal);
  }
  expect(commands).toBeGreaterThan(3);
}
