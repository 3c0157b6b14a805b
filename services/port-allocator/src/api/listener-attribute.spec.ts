import { expect, it } from '@jest/globals';
import { refusalOf, startAllocator } from '../testing/allocator.js';

async function apply(listenerAttribute) {
  const { client } = await startAllocator();
  const items = [{ name: 'a', loadBalancerIds: ['ap-shanghai:lb-a'], startPort: 1000, endPort: 1009 }];
  return client.applyPool({ pool: { name: 'p', items, listenerAttribute } });
}

it.each([
  [{ sessiontime: 60 }, /no field "sessiontime". Use one of sessionTime, /],
  [{ healthCheck: { enable: true } }, /no field "healthCheck.enable". Use one of enabled, /],
  [{ awsAttributes: [{ key: 'a', val: 'b' }] }, /no field "awsAttributes\[0\].val". Use one of key, value/],
])('refuses the mistyped listenerAttribute %j', async (attribute, message) => {
  expect((await refusalOf(apply(attribute))).message).toMatch(message);
});

it("warns of the fields of BCS's that have no effect, if they are set", async () => {
  const pool = await apply({ maxRate: 5, priority: 0, sessionTime: 60, healthCheck: { httpCode: 2 } });
  expect(pool.warnings).toEqual([
    'listenerAttribute.maxRate is not supported, and has no effect.',
    'listenerAttribute.healthCheck.httpCode is not supported, and has no effect.',
  ]);
});
