// The allocator's decisions on memory alone.
import { MemoryState, modelOf } from '#libs/store';
import { allocate } from '../bindings/allocate.js';
import { BINDINGS } from '../bindings/binding.js';
import { release } from '../bindings/change.js';
import { applyPools } from '../pools/apply-pools.js';
import { recordDescriptions } from '../pools/balancer.js';
import { checkPool } from '../pools/check-pool.js';
import { POOLS } from '../pools/pool.js';
import { statusOf } from '../pools/status.js';
import { SCHEMA } from './schema.js';

export const ANY_ID = {
  canonicalId: (id: string) => id,
  checkAttribute() {},
  checkProxyProtocol() {},
  canCreate: () => true,
  itemFault() {},
};

export const COOL_DOWN_MS = 60_000;

export function anItem(item: object = {}) {
  const range = { startPort: 1000, endPort: 1004, segmentLength: 0 };
  return { name: 'a', loadBalancerIds: ['lb-1'], ...range, protocols: [], external: '', ...item };
}

export function aPool(pool: object = {}) {
  const settings = {
    policy: 'default',
    attribute: {},
    allowedNamespaces: [],
    labels: {},
    excludedPorts: [],
    quotas: {},
    proxyProtocol: null,
    serviceTemplate: null,
  };
  return checkPool({ namespace: 'default', name: 'p', items: [anItem()], ...settings, ...pool }, ANY_ID);
}

export function aRequest(request: object = {}) {
  return { pool: 'default/p', item: '', protocol: 'TCP', targetPort: 80, ...request };
}

export function someFacts(id: string, facts: object = {}) {
  const abilities = { segments: 'one-listener', portSpace: 'separate' };
  return { name: id, providerId: id, region: '', type: 'OPEN', ips: ['192.0.2.1'], ...abilities, ...facts };
}

export class World {
  readonly state = new MemoryState(modelOf(SCHEMA));
  nowMs = 1_000_000;
  private uids = 0;

  /** Applies pools, whose load balancers are found at once with these facts. */
  apply(pools: ReturnType<typeof aPool>[], { facts = {}, ...options }: Record<string, unknown> = {}) {
    return this.state.transact((tx) => {
      const results = applyPools(tx, pools, {
        origin: 'api',
        nowMs: this.nowMs,
        allowProtocolOverlap: false,
        ...options,
      });
      const ids = pools.flatMap(({ items }) => items.flatMap((item) => item.balancers));
      if (facts) recordDescriptions(tx, new Map(ids.map((id) => [id, { facts: someFacts(id, facts) }])));
      return results;
    });
  }

  allocate(name: string, requests = [aRequest()], rest: object = {}, dryRun = false) {
    const defaults = {
      uid: `uid-${++this.uids}`,
      owner: '',
      labels: null,
      targetAddress: null,
      keepMs: 0,
      ttlMs: 0,
      coolDownMs: COOL_DOWN_MS,
    };
    const allocation = { id: `default/${name}`, requests, ...defaults, ...rest };
    return this.state.transact((tx) => allocate(tx, allocation, this.nowMs), { dryRun });
  }

  /** The ports that a new binding gets. */
  ports(name: string, requests = [aRequest()], rest: object = {}) {
    return this.allocate(name, requests, rest).ports.map(({ port }) => port);
  }

  release(name: string, { uid = '', skipKeep = false } = {}) {
    return this.state.transact((tx) => release(tx, { id: `default/${name}`, uid }, skipKeep, this.nowMs));
  }

  binding(name: string) {
    return this.state.get(BINDINGS, `default/${name}`);
  }

  status(name = 'p') {
    return statusOf(this.state, this.state.get(POOLS, `default/${name}`));
  }
}

/** The reason of the refusal, or undefined if there is none. */
export function reasonOf(work: () => unknown) {
  try {
    work();
    return undefined;
  } catch (error) {
    if (!error.reason) throw error;
    return error.reason as string;
  }
}
