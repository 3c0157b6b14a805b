// What needs no cluster. The conformance suite and test/e2e/service-pools.netns.spec.ts have the rest.
import { beforeAll, describe, expect, it } from '@jest/globals';
import { readPortPoolObject } from '#libs/manifests';
import { eventually } from '#test/wait';
import { refusalOf, startAllocator } from '../../testing/allocator.js';
import { aPortPool } from '../../testing/pods.js';

describe('a pool of Services', () => {
  let client;
  beforeAll(async () => void ({ client } = await startAllocator()));
  const anItem = (item = {}) => ({
    name: 'a',
    loadBalancerIds: ['service:edge'],
    startPort: 7000,
    endPort: 7010,
    ...item,
  });
  const apply = (item, serviceTemplate, others = []) =>
    client.applyPool({ pool: { name: 'p', items: [anItem(item), ...others], serviceTemplate } });
  const growth = { maxLoadBalancers: 3 };

  it.each([
    [
      { loadBalancerIds: ['service:9lives'] },
      undefined,
      'items[0].loadBalancerIds[0]',
      'start with a letter',
    ],
    [
      { loadBalancerIds: ['service:kube-system/kube-dns'] },
      undefined,
      'items[0].loadBalancerIds[0]',
      "pool's own namespace",
    ],
    [{}, { preset: 'gcp' }, 'serviceTemplate', 'gke, aks, eks, ack, metallb'],
    [{}, { preset: 'ack' }, 'serviceTemplate', 'zone-maps'],
    [{}, { preset: 'metallb', externalTrafficPolicy: 'Local' }, 'serviceTemplate', 'Use Cluster'],
    [{}, { ipFamily: '6' }, 'serviceTemplate', 'IPv4 or IPv6'],
    [{}, { preset: 'eks' }, 'items[0].protocols', 'one protocol'],
    [{ endPort: 7051, protocols: ['PROTOCOL_UDP'] }, { preset: 'eks' }, 'items[0].endPort', 'at most 7050'],
    [{ segmentLength: 2 }, { maxPorts: 19 }, 'items[0].endPort', 'at most 7008'],
    [{ endPort: 7101, segmentLength: 101 }, undefined, 'items[0].segmentLength', '100 ports'],
    [{ growth, loadBalancerIds: ['local:127.0.0.1'] }, undefined, 'items[0].growth', 'service:NAME'],
    [{ growth, loadBalancerIds: [`service:${'a'.repeat(62)}`] }, undefined, 'items[0].growth', 'up to 63'],
    [{ growth: { ...growth, spareSlots: 0 } }, undefined, 'items[0].growth', '1 or more'],
    [{ growth: { maxLoadBalancers: 4_000_000_000 } }, undefined, 'items[0].growth', '1 to 1000'],
  ])('is refused with the item %j and the template %j', async (item, template, field, text) => {
    expect(await refusalOf(apply(item, template))).toMatchObject({
      metadata: { field },
      message: expect.stringContaining(text),
    });
  });

  it('is refused if an item has the name that another grows to', async () => {
    const other = anItem({ name: 'a--2', loadBalancerIds: ['service:other'] });
    expect((await refusalOf(apply({ growth }, undefined, [other]))).message).toContain('Rename it');
  });

  it('says that it needs a cluster, and is unchanged when a grown pool is read and sent back', async () => {
    await apply({ growth: { ...growth, spareSlots: 11 } }, { preset: 'gke', mixedProtocols: true });
    await eventually(async () => {
      const { items } = await client.getPool({ name: 'p' });
      expect(items.map(({ name, grownFrom }) => [name, grownFrom])).toEqual([
        ['a', ''],
        ['a--2', 'a'],
      ]);
      expect(items[1].status.message).toContain('--kubeconfig');
    });
    const { results } = await client.applyPools({ pools: [await client.getPool({ name: 'p' })] });
    expect(results).toMatchObject([{ action: 'POOL_ACTION_UNCHANGED' }]);
  });
});

describe("a PortPool's annotations", () => {
  const read = (key, text) =>
    readPortPoolObject(
      aPortPool({ name: 'p', annotations: { [`fleetport.io/${key}`]: text } }, { startPort: 1, endPort: 2 }),
    );

  it('are read as people type them', () => {
    expect(
      read('service-template', 'preset: " EKS "\r\nmaxPorts: "20"\r\nexternalTrafficPolicy: local\r\n')
        .serviceTemplate,
    ).toEqual({
      preset: 'eks',
      maxPorts: 20,
      externalTrafficPolicy: 'Local',
    });
    expect(read('growth', 'item1: { maxLoadBalancers: 6, retireAfter: 5m }').items[0].growth).toEqual({
      maxLoadBalancers: 6,
      retireAfterMs: 300_000,
    });
  });

  it.each([
    ['service-template', 'maxports: 3', 'maxports'],
    ['service-template', 'preset: [', 'not valid YAML'],
    ['service-template', { preset: 'eks' }, 'Put "|"'],
    ['growth', 'main: { maxLoadBalancers: 6 }', "not one of the pool's items"],
    ['growth', 'item1: { spareSlots: 6 }', 'maxLoadBalancers'],
  ])('refuse the %s %j', (key, text, message) => {
    expect(() => read(key, text)).toThrow(message);
  });
});
