import { randomInt } from 'node:crypto';
import fs from 'node:fs';
import { parseArgs } from 'node:util';
import { cleanUp } from '#test/cleanup';
import { findTool } from '#test/find-tool';
import { violationsIn } from './checkers.js';
import { wasRepeated } from './history.js';
import { ALL_FAULTS } from './nemesis.js';
import { FAULT_TOOLS, runFaults } from './run.js';

const USAGE = `Usage: npm run faults -- [--seed N] [--minutes N]
       npm run faults -- --check FOLDER/history.json

Runs port-allocator, two routers and policy-detector under faults for at least N minutes (10), or checks a saved history again.`;

function refuse(message: string): never {
  console.error(`error: ${message}\n\n${USAGE}`);
  process.exit(2);
}

function readFlags() {
  const text = { type: 'string' } as const;
  try {
    return parseArgs({ options: { seed: text, minutes: text, check: text, help: { type: 'boolean' } } })
      .values;
  } catch (error) {
    refuse(error.message);
  }
}

async function runAfresh({ seed = String(randomInt(1e9)), minutes = '10' }) {
  if (!/^\d+$/.test(seed) || !(Number(minutes) > 0))
    refuse('--seed takes a whole number, and --minutes one above 0.');
  const missing = FAULT_TOOLS.filter((tool) => !findTool(tool));
  if (missing.length > 0) refuse(`This needs ${missing.join(', ')}. Run scripts/install-tools.sh.`);
  console.error(`Seed ${seed}`);
  process.on('SIGINT', () => cleanUp().finally(() => process.exit(130)));
  const onFault = (name: string, replica: number) => console.error(`replica ${replica}: ${name}`);
  return runFaults({
    seed: Number(seed),
    faults: ALL_FAULTS,
    withRouters: true,
    forMs: Number(minutes) * 60_000,
    onFault,
  }).finally(cleanUp);
}

function checkAgain(file: string) {
  const record = JSON.parse(fs.readFileSync(file, 'utf8'));
  return { ...record, violations: violationsIn(record.histories) };
}

const flags = readFlags();
if (flags.help) {
  console.log(USAGE);
  process.exit(0);
}
const { seed, faults, histories, violations, evidence } = flags.check
  ? checkAgain(flags.check)
  : await runAfresh(flags);
for (const [service, { calls, streams }] of Object.entries(histories)) {
  const repeated = calls.filter(wasRepeated).length;
  console.log(`${service}: ${calls.length} calls (${repeated} repeated), ${streams.length} watches`);
}
for (const [guarantee, violation] of Object.entries(violations))
  console.log(`FAILED ${guarantee}: ${violation}`);
console.log(`Seed ${seed}, ${faults.length} faults, ${Object.keys(violations).length} guarantees broken.`);
if (evidence) console.log(`The history, the logs and the database are in ${evidence}`);
process.exit(Object.keys(violations).length > 0 ? 1 : 0);
