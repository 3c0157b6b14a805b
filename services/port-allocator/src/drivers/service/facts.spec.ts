import { describe, expect, it } from '@jest/globals';
import { serviceFactsOf } from './facts.js';

describe('why a Service has no address', () => {
  const name = { namespace: 'games', name: 'edge' };
  const reasonAfter = (...events) =>
    serviceFactsOf(name, [], { service: { metadata: name }, refusal: undefined, events }).unavailable.TCP;
  const anEvent = (type, reason, second) => ({ type, reason, eventTime: `2026-01-01T00:00:0${second}Z` });
  const failure = anEvent('Warning', 'SyncLoadBalancerFailed', 2);

  it('is the latest warning, even after a normal event', () => {
    const others = [anEvent('Warning', 'Throttled', 1), anEvent('Normal', 'EnsuringLoadBalancer', 3)];
    expect(reasonAfter(failure, ...others)).toContain('SyncLoadBalancerFailed');
  });

  it.each(['ClusterIPNotAllocated', 'PortNotAllocated'])("is never the API server's %s", (reason) => {
    const repair = anEvent('Warning', reason, 3);
    expect(reasonAfter(failure, repair)).toContain('SyncLoadBalancerFailed');
    expect(reasonAfter(repair)).toContain('check that a controller serves its loadBalancerClass');
  });
});
