import fs from 'node:fs';
import path from 'node:path';
import { connectPolicy } from '#libs/contracts/policy';
import { connectPorts } from '#libs/contracts/ports';
import { onCleanUp } from './cleanup.js';
import { PROJECT_ROOT } from './find-tool.js';
import { startNeuVector } from './neuvector.js';
import { freePorts } from './ports.js';
import { fleetport, serve } from './processes.js';

const deployments = (namespace: string, count: number) =>
  Array.from({ length: count }, (_, i) => ({
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { namespace, name: `app-${i}` },
    spec: { replicas: 1 },
  }));

const shopPolicy = (clusterNames: string[]) => ({
  apiVersion: 'policy.karmada.io/v1alpha1',
  kind: 'PropagationPolicy',
  metadata: { namespace: 'shop', name: 'storefront' },
  spec: {
    resourceSelectors: [{ apiVersion: 'apps/v1', kind: 'Deployment' }],
    placement: { clusterAffinity: { clusterNames } },
  },
});

/** `games/arena` has 9 of 10 slots bound, and `games/lobby` 3 of 20 reserved. */
async function fillPools(address: string) {
  const client = connectPorts(address);
  onCleanUp(client.close);
  const pools = [
    { name: 'arena', size: 10, taken: 9, targetAddress: '127.0.0.1' },
    { name: 'lobby', size: 20, taken: 3, targetAddress: '' },
  ];
  for (const { name, size, taken, targetAddress } of pools) {
    const startPort = await freePorts(size);
    const item = {
      name: 'eu-1',
      loadBalancerIds: ['local:127.0.0.1'],
      startPort,
      endPort: startPort + size,
      protocols: ['PROTOCOL_TCP'],
    };
    await client.applyPool({ pool: { namespace: 'games', name, items: [item] } });
    for (let i = 0; i < taken; i++) {
      const ports = [{ pool: name, protocol: 'PROTOCOL_TCP', targetPort: 7777 }];
      await client.allocate({ namespace: 'games', name: `${name}-${i}`, ports, targetAddress });
    }
  }
  return client;
}

/** `global` holds a change back from 12 resources, and `shop/storefront` has rolled one out to 4 of 10. */
async function fillPolicies(address: string) {
  const client = connectPolicy(address);
  onCleanUp(client.close);
  const example = (file: string) => fs.readFileSync(path.join(PROJECT_ROOT, 'deploy', file), 'utf8');
  const documents = (...objects: object[]) => objects.map((object) => JSON.stringify(object)).join('\n---\n');
  await client.apply({ manifests: documents(shopPolicy(['member1']), ...deployments('shop', 10)) });
  await client.apply({ manifests: example('examples/global-policy.yaml') });
  await client.apply({ manifests: documents(...deployments('default', 12)) });
  await client.apply({ manifests: example('edits/add-member3.yaml') });
  await client.startRollout({
    manifests: documents(shopPolicy(['member1', 'member2'])),
    options: { batchSize: 4 },
  });
}

/** The three services with known state, a NeuVector double, and a gateway that has them as `join`, `ports` and `policies`. */
export async function startFleet(gatewayArgs: string[] = []) {
  const neuvector = await startNeuVector();
  const [federation, allocator, detector] = await Promise.all([
    serve('federation-join', [], { env: { ...neuvector.joinEnv(), ENFORCER_STATS: 'true' } }),
    serve('port-allocator'),
    serve('policy-detector'),
  ]);
  const targets = Object.entries({ join: federation, ports: allocator, policies: detector }).map(
    ([name, { grpcAddress }]) => `--target=${name}=grpc://${grpcAddress}`,
  );
  const [gateway, ports] = await Promise.all([
    serve('metrics-gateway', [...targets, ...gatewayArgs]),
    fillPools(allocator.grpcAddress),
    fillPolicies(detector.grpcAddress),
  ]);
  const services = { federation, allocator, detector, gateway };
  const addressFlags = Object.entries(services).map(([flag, { grpcAddress }]) => `--${flag}=${grpcAddress}`);
  return { ...services, neuvector, ports, cli: (...args: string[]) => fleetport([...addressFlags, ...args]) };
}
