import { expect, it } from '@jest/globals';
import { matchesSelector, parseSelector } from './selectors.js';

const LABELS = { app: 'web', 'example.com/tier': 'a', size: '5', empty: '' };

it.each([
  ['', true],
  ['app=web', true],
  [' app == web , size ', true],
  ['app=db', false],
  ['app!=db', true],
  ['other!=db', true],
  ['example.com/tier in (a, b),app', true],
  ['app NotIn (web)', false],
  ['other notin (a)', true],
  ['!app', false],
  ['!other', true],
  ['empty=', true],
  ['size>4', true],
  ['size<5', false],
  ['app>1', false],
  ['constructor', false],
])('matches %j: %s', (text, want) => {
  expect(matchesSelector(parseSelector(text), LABELS)).toBe(want);
});

it.each(['app=a b', '=web', 'app in (a', 'app: web', 'a,,b', 'a,', 'size>x', '!a=b', 'a'.repeat(20_000)])(
  'refuses %#',
  (text) => {
    expect(() => parseSelector(text)).toThrow(expect.objectContaining({ reason: 'INVALID_SELECTOR' }));
  },
);

it('needs both halves of the object form to match', () => {
  const matchExpressions = [{ key: 'size', operator: 'Exists' }];
  expect(matchesSelector({ matchLabels: { app: 'web' }, matchExpressions }, LABELS)).toBe(true);
  expect(matchesSelector({ matchLabels: { app: 'db' }, matchExpressions }, LABELS)).toBe(false);
  expect(matchesSelector({ matchLabels: { app: 'web' }, matchExpressions }, { app: 'web' })).toBe(false);
});
