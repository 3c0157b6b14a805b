import path from 'node:path';
import { expect, it } from '@jest/globals';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { standaloneCommand, toolsFolder } from '#test/karmada';
import { freePorts } from '#test/ports';
import { run } from '#test/processes';
import { describeWithConformanceData, describeWithTools } from '#test/tools';

describeWithTools([...CONTROL_PLANE_TOOLS, 'kubectl'], 'standalone mode', () => {
  describeWithConformanceData('scenarios recorded from Karmada', (folder) => {
    it('have the same outcomes', async () => {
      const data = path.join(folder, 'data/karmada');
      const { code, stdout, stderr } = await run(process.execPath, [
        path.join(folder, 'tools/karmada/scenarios.mjs'),
        ...['--tools', toolsFolder(), '--crds', data, '--in', path.join(data, 'scenarios.json')],
        ...['--port', String(await freePorts(5)), '--quiet-ms', '300'],
        ...[
          '--controller',
          `${standaloneCommand()} --feature-gates PropagationPolicyPreemption={preemption}`,
        ],
      ]);
      const differences = stdout.split('\n').filter((line) => line !== '' && !line.startsWith('same '));
      expect({ code, differences, stderr }).toEqual({ code: 0, differences: [], stderr: '' });
      expect(stdout.match(/^same /gm)).toHaveLength(18);
    }, 600_000);
  });
});
