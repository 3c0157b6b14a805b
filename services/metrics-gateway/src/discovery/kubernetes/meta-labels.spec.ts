import { expect, test } from '@jest/globals';
import { candidatesOfSlice, sliceInfoOf } from './meta-labels.js';

test('a slice of names gives no target, as a name could lead to loopback', () => {
  const countFor = (addressType, address) => {
    const slice = {
      metadata: { namespace: 'a', name: 'b' },
      addressType,
      endpoints: [{ addresses: [address] }],
      ports: [{ port: 80 }],
    };
    return [...candidatesOfSlice(sliceInfoOf(slice), undefined, [undefined])].length;
  };
  expect([countFor('IPv4', '10.0.0.1'), countFor('FQDN', 'own.example')]).toEqual([1, 0]);
});
