// From the core's types to gRPC replies.
import { formatPortSpan } from '#libs/addresses';
import { toDuration } from '#libs/contracts/duration';
import * as api from '#libs/contracts/ports';
import type { View } from '#libs/store';
import { addressFor, arrivalPortOf, type Binding } from '../bindings/binding.js';
import { itemOf } from '../bindings/hold.js';
import { targetOf } from '../bindings/phase.js';
import { balancersStillOpen, explanationOf, portStateOf, stateOf } from '../bindings/status.js';
import { timeOfDayAt } from '../bindings/uptime.js';
import { namespaceUsageOf } from '../bindings/usage.js';
import { nameOf } from '../names.js';
import { addressesOf, factsOf } from '../pools/balancer.js';
import type { Pool } from '../pools/pool.js';
import { type ItemStatus, statusOf } from '../pools/status.js';

export const PROTOCOLS = { TCP: api.Protocol.PROTOCOL_TCP, UDP: api.Protocol.PROTOCOL_UDP };
const ORIGINS = { api: api.Origin.ORIGIN_API, cluster: api.Origin.ORIGIN_CLUSTER };

const POLICIES = {
  default: api.AllocatePolicy.ALLOCATE_POLICY_DEFAULT,
  average: api.AllocatePolicy.ALLOCATE_POLICY_AVERAGE,
};

const PROXY_PROTOCOLS = {
  none: api.ProxyProtocol.PROXY_PROTOCOL_UNSPECIFIED,
  v1: api.ProxyProtocol.PROXY_PROTOCOL_V1,
  v2: api.ProxyProtocol.PROXY_PROTOCOL_V2,
};

const ITEM_STATES = {
  ready: api.PoolItemState.POOL_ITEM_STATE_READY,
  'not-ready': api.PoolItemState.POOL_ITEM_STATE_NOT_READY,
  draining: api.PoolItemState.POOL_ITEM_STATE_DRAINING,
};

const BINDING_STATES = {
  'not-ready': api.BindingState.BINDING_STATE_NOT_READY,
  'partial-ready': api.BindingState.BINDING_STATE_PARTIAL_READY,
  ready: api.BindingState.BINDING_STATE_READY,
  kept: api.BindingState.BINDING_STATE_KEPT,
};

export const POOL_ACTIONS = {
  created: api.PoolAction.POOL_ACTION_CREATED,
  updated: api.PoolAction.POOL_ACTION_UPDATED,
  unchanged: api.PoolAction.POOL_ACTION_UNCHANGED,
};

function encodeItem(view: View, { item, state, message, usage }: ItemStatus): api.PoolItem {
  const { name, startPort, endPort, segmentLength, external, growth } = item;
  return {
    name,
    loadBalancerIds: [...item.loadBalancerIds],
    startPort,
    endPort,
    segmentLength,
    protocols: item.protocols.map((protocol) => PROTOCOLS[protocol]),
    external,
    growth: growth && {
      maxLoadBalancers: growth.maxLoadBalancers,
      spareSlots: growth.spareSlots,
      retireAfter: toDuration(growth.retireAfterMs),
    },
    grownFrom: item.grownFrom?.item ?? '',
    status: {
      state: ITEM_STATES[state],
      message,
      loadBalancers: factsOf(view, item).map(({ id, facts }) => ({
        id,
        name: facts.name,
        region: facts.region,
        type: facts.type,
        addresses: [...addressesOf(facts)],
      })),
      usage: usage.map(({ protocol, ...counts }) => ({ ...counts, protocol: PROTOCOLS[protocol] })),
    },
  };
}

export function encodePool(view: View, pool: Pool): api.Pool {
  const { ready, items } = statusOf(view, pool);
  return {
    ...nameOf(pool.id),
    items: items.map((item) => encodeItem(view, item)),
    allocatePolicy: POLICIES[pool.policy],
    listenerAttribute: Object.keys(pool.attribute).length > 0 ? pool.attribute : undefined,
    allowedNamespaces: [...pool.allowedNamespaces],
    labels: pool.labels,
    ready,
    origin: ORIGINS[pool.origin],
    createTime: new Date(pool.createdAtMs),
    excludedPorts: pool.excludedPorts.map(formatPortSpan),
    namespaceQuotas: pool.quotas,
    proxyProtocol: PROXY_PROTOCOLS[pool.proxyProtocol ?? 'none'],
    serviceTemplate: pool.serviceTemplate ? api.ServiceTemplate.fromJSON(pool.serviceTemplate) : undefined,
    namespaceUsage: namespaceUsageOf(view, pool).map((usage) => ({
      ...usage,
      quota: usage.quota === Infinity ? -1 : usage.quota,
    })),
    warnings: [],
  };
}

function encodePorts(view: View, binding: Binding): api.BoundPort[] {
  const target = targetOf(binding.phase);
  return binding.ports.map((port, position) => {
    const item = itemOf(view, port);
    const balancers = item ? factsOf(view, item) : [];
    const pool = nameOf(port.pool);
    return {
      pool: pool.name,
      item: port.item,
      protocol: PROTOCOLS[port.protocol],
      startPort: port.port,
      endPort: port.port + (item?.segmentLength ?? 1) - 1,
      targetPort: arrivalPortOf(port),
      targetAddress: (target && addressFor(target, port, balancers[0]?.facts.targetFamily)) ?? '',
      addresses: balancers.flatMap(({ facts }) => addressesOf(facts, port)),
      poolNamespace: pool.namespace,
      state: BINDING_STATES[portStateOf(binding, position, item)],
      external: item?.external ?? '',
    };
  });
}

function sessionsOf(view: View, binding: Binding): api.Sessions {
  if (binding.closedBy === null) return api.Sessions.SESSIONS_OPEN;
  return balancersStillOpen(view, binding).length > 0
    ? api.Sessions.SESSIONS_CLOSING
    : api.Sessions.SESSIONS_CLOSED;
}

export function encodeBinding(view: View, binding: Binding): api.Binding {
  const { keepMs, phase } = binding;
  const { namespace, name } = nameOf(binding.id);
  const ports = encodePorts(view, binding);
  const [first] = ports;
  const hasOneTarget = ports.every(({ targetAddress }) => targetAddress === first?.targetAddress);
  return {
    namespace,
    name,
    uid: binding.uid,
    state: BINDING_STATES[stateOf(view, binding)],
    ports,
    targetAddress: (hasOneTarget ? first?.targetAddress : targetOf(phase)?.address) ?? '',
    owner: binding.owner,
    keep: keepMs > 0 ? toDuration(keepMs) : undefined,
    expireTime: phase.expiresAtMs === null ? undefined : new Date(timeOfDayAt(view, phase.expiresAtMs)),
    message: explanationOf(view, binding),
    labels: binding.labels ?? {},
    origin: ORIGINS[binding.origin],
    createTime: new Date(binding.createdAtMs),
    sessions: sessionsOf(view, binding),
    pod: binding.pod ?? undefined,
    warnings: [],
  };
}
