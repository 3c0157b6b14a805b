// Takes a port from the pool "demo", prints where it can be reached, and gives it back.
// Usage: node allocate.mjs [ALLOCATOR_ADDRESS]
import { errorDetailsOf, ports } from 'fleetport';

const allocator = ports.connectPorts(process.argv[2] ?? '127.0.0.1:7402');
try {
  const { name, uid } = await allocator.allocate({
    name: 'match-42',
    ports: [{ pool: 'demo', protocol: ports.Protocol.PROTOCOL_UDP, targetPort: 7777 }],
    targetAddress: '127.0.0.1',
  });
  for await (const { binding } of allocator.watchBindings({ namespace: 'default', name })) {
    if (binding?.state !== ports.BindingState.BINDING_STATE_READY) continue;
    for (const { addresses, startPort } of binding.ports)
      console.log(`Players join ${addresses[0]}:${startPort}`);
    break;
  }
  await allocator.release({ name, uid });
} catch (error) {
  if (errorDetailsOf(error)?.reason !== 'POOL_NOT_FOUND') throw error;
  console.error('There is no pool "demo". Run: fleetport apply -f deploy/examples/port-pool.yaml');
  process.exitCode = 1;
} finally {
  allocator.close();
}
