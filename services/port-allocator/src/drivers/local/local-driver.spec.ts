import { ask, occupyTcp, startBackends } from '../../testing/traffic.js';
import { describeDriverConformance } from '../testing/conformance.js';

const hostOf = (id: string) => id.slice('local:'.length);

describeDriverConformance('local', async () => {
  const port = await startBackends(4, '127.0.0.1');
  await startBackends(4, '127.0.0.2', port);
  return {
    loadBalancers: ['local:127.0.0.1', 'local:127.0.0.2'],
    targets: { addresses: ['127.0.0.1', '127.0.0.2'], port },
    probe: (id, protocol, probed) => ask(protocol, hostOf(id), probed),
    occupy: (id, taken) => occupyTcp(hostOf(id), taken),
  };
});
