import path from 'node:path';
import { describe, test } from '@jest/globals';
import { PROJECT_ROOT } from './find-tool.js';
import { inOwnNetwork, isInOwnNetwork, NAMESPACE_ADVICE } from './network.js';
import { run } from './processes.js';
import { describeWithTools } from './tools.js';

const JEST = path.join(PROJECT_ROOT, 'node_modules/jest/bin/jest.js');
const LONGEST_SUITE_MS = 900_000;

/**
 * A suite that may change the network. A process cannot move to another namespace, so this is one test, which runs
 * Jest on the same file in a new one. It must be the file's only suite. `NETWORK_TESTS=PATTERN` picks tests by name.
 */
export function describeInOwnNetwork(specFile: string, tools: string[], name: string, suite: () => void) {
  if (isInOwnNetwork) return describe(name, suite);
  describeWithTools(['unshare', 'nsenter', 'ip', ...tools], name, () => {
    const filter = process.env.NETWORK_TESTS ? ['-t', process.env.NETWORK_TESTS] : [];
    const jest = [process.execPath, '--experimental-vm-modules', JEST, '-i', '--verbose', ...filter];
    const command = inOwnNetwork([...jest, '--runTestsByPath', specFile]);
    const advice = `"${name}" needs a network namespace of its own. ${NAMESPACE_ADVICE}`;
    if (!command && process.env.FLEETPORT_REQUIRE_TOOLS !== '1') {
      process.stderr.write(`Skipped: ${advice}\n`);
      return test.skip('passes in a network namespace of its own', () => undefined);
    }
    const runInside = async () => {
      if (!command) throw new Error(advice);
      const { FLEETPORT_REQUIRE_TOOLS, FLEETPORT_CONFORMANCE_DIR } = process.env;
      const env = { FLEETPORT_REQUIRE_TOOLS, FLEETPORT_CONFORMANCE_DIR };
      const { code, stderr } = await run(command[0], command.slice(1), { cwd: PROJECT_ROOT, env });
      if (code !== 0) throw new Error(stderr);
    };
    test('passes in a network namespace of its own', runInside, LONGEST_SUITE_MS);
  });
}
