// node --import ./test/support/typescript-loader.js test/support/neuvector/main.ts [--port N] [--workloads N] …
// Prints the variables for federation-join as a shell command, and its load as a line of JSON when it is stopped.
import { once } from 'node:events';
import { parseArgs } from 'node:util';
import { cleanUp } from '../cleanup.js';
import { startNeuVector } from '../neuvector.js';

const FLAGS = ['port', 'latency-ms', 'workloads', 'images', 'enforcers', 'events'];

const { values } = parseArgs({
  options: Object.fromEntries(FLAGS.map((flag) => [flag, { type: 'string' }])),
});
const options = Object.entries(values).map(([flag, text]) => [flag.replace('-ms', 'Ms'), Number(text)]);
const controller = await startNeuVector(Object.fromEntries(options));
const variables = Object.entries(controller.joinEnv()).map(([name, value]) => `${name}=${value}`);
console.log(`export ${variables.join(' ')}`);

await Promise.race([once(process, 'SIGTERM'), once(process, 'SIGINT')]);
console.log(
  JSON.stringify({ calls: controller.requests.length, mostInFlight: controller.load.mostInFlight }),
);
await cleanUp();
