import { expect, test } from '@jest/globals';
import { canonicalJson, filterKeys, valueAt } from './json.js';

test('canonical JSON sorts keys as texts, and drops null members but not null items', () => {
  const value = { b: [1, null, { z: undefined }], a: null, 10: '"\n', 9: { y: false, x: 0 }, '': {} };
  expect(canonicalJson(value)).toBe('{"":{},"10":"\\"\\n","9":{"x":0,"y":false},"b":[1,null,{}]}');
});

test('__proto__ is a key like any other', () => {
  const kept = filterKeys(JSON.parse('{"__proto__":{"a":1},"b":2}'), (key) => key !== 'b');
  expect(canonicalJson(kept)).toBe('{"__proto__":{"a":1}}');
  expect(kept.a).toBeUndefined();
  expect(valueAt({}, '__proto__')).toBeUndefined();
});
