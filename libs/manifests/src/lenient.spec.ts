import { expect, it } from '@jest/globals';
import { z } from 'zod';
import { lenient, parseDocuments } from './index.js';

const SCHEMA = z.strictObject({
  kind: lenient.text.optional(),
  port: lenient.integer(1, 65_535),
  protocol: lenient.word(['TCP', 'UDP']).default('UDP'),
  open: lenient.boolean.optional(),
  selector: lenient.labelSelector.optional(),
});
const check = (text) => parseDocuments(text, 'f')[0].check(SCHEMA);

it('takes quotes, any letter case, stray spaces and empty fields', () => {
  expect(check('port: " 80"\nprotocol: "tcp "\nopen: "False"\nselector:')).toEqual({
    port: 80,
    protocol: 'TCP',
    open: false,
  });
  expect(check('port: 80')).toEqual({ port: 80, protocol: 'UDP' });
});

it.each([
  ['open: true', 'f:1: port: is required. Add it.'],
  ['port: 1.5', 'f:1: port: must be a whole number from 1 to 65535. Found 1.5.'],
  ['port: [80]', 'f:1: port: must be a whole number from 1 to 65535.'],
  ['port: 0\nprotocol: sctp', /^f:1: port: .*\nf:2: protocol: must be one of TCP, UDP. Found "sctp".$/],
  ['port: 1\nProtocol: tcp', /f:2: Protocol: is not a known field.*port, protocol/],
  ['port: 1\nselector:\n  matchLabels:\n    a.b/c: 1.10', /f:4: selector.matchLabels\["a.b\/c"\]: .*quotes/],
  ['port: 1\nselector: {matchLabels: {__proto__: a}}', 'selector.matchLabels.__proto__: the key must be'],
  [
    'port: 1\nselector:\n  matchExpressions:\n  - key: a\n    operator: in',
    'f:4: selector.matchExpressions[0].values: must list',
  ],
  ['kind: Secret\nport: hunter2', /65535\.$/],
])('locates and words the fault in %j', (text, message) => {
  expect(() => check(text)).toThrow(message);
});

it('a label is blamed for its key or its value, whichever is wrong', () => {
  const [document] = parseDocuments('{ "a b": fine, ok: "c d" }', 'f.yaml');
  expect(() => document.check(lenient.labels)).toThrow(/the key must .*"example.com\/"\.\n.*Found "c d"\.$/);
});
