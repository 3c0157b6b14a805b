import { describe, expect, it } from '@jest/globals';
import { ingressWith } from './route-status.js';

const SETTINGS = { name: 'public', canonicalHostname: undefined };
const ADMITTED = { host: 'a.test', wildcard: false, message: '' };
const LATER_MS = 60_000;

describe("a Route's status", () => {
  const ingress = ingressWith(undefined, ADMITTED, SETTINGS, 0);

  it('is not written when it says so already', () => {
    expect(ingressWith({ ingress }, ADMITTED, SETTINGS, LATER_MS)).toBeUndefined();
  });

  it('gets a new time only when admission changes', () => {
    const timeFor = (change) =>
      ingressWith({ ingress }, { ...ADMITTED, ...change }, SETTINGS, LATER_MS)[0].conditions[0]
        .lastTransitionTime;
    expect([timeFor({ host: 'b.test' }), timeFor({ reason: 'InvalidHost' })]).toEqual([
      '1970-01-01T00:00:00Z',
      '1970-01-01T00:01:00Z',
    ]);
  });

  it("keeps other routers' entries, in their places, and others' conditions", () => {
    const [theirs, condition] = [
      { routerName: 'other', anything: 1 },
      { type: 'Other', status: 'True' },
    ];
    const before = [theirs, { routerName: 'public', conditions: [condition] }, theirs];
    expect(ingressWith({ ingress: before }, ADMITTED, SETTINGS, 0)).toEqual([
      theirs,
      { ...ingress[0], conditions: [...ingress[0].conditions, condition] },
      theirs,
    ]);
  });
});
