// Parses gRPC requests into the core's types.
import { randomUUID } from 'node:crypto';
import { canonicalIp } from '#libs/addresses';
import * as api from '#libs/contracts/ports';
import { quote } from '#libs/service';
import type { Allocation } from '../bindings/allocate.js';
import type { BindingUpdate } from '../bindings/change.js';
import { MAX_DURATION_MS } from '../bindings/lifecycle.js';
import { MAX_REQUESTS, type PortRequest } from '../bindings/match-ports.js';
import { invalidPool, invalidRequest } from '../errors.js';
import { idOf, labelsFault, nameFault, namespaceFault, type ObjectName, textFault } from '../names.js';
import type { PoolInput } from '../pools/check-pool.js';
import type { ListenerAttribute, ProxyProtocol, ServiceTemplate, WantedProtocol } from '../pools/pool.js';

const PROTOCOL_ADVICE = 'Give PROTOCOL_TCP, PROTOCOL_UDP or PROTOCOL_TCP_UDP.';

const PROTOCOLS: Partial<Record<api.Protocol, WantedProtocol>> = {
  [api.Protocol.PROTOCOL_TCP]: 'TCP',
  [api.Protocol.PROTOCOL_UDP]: 'UDP',
  [api.Protocol.PROTOCOL_TCP_UDP]: 'TCP_UDP',
};

const PROXY_PROTOCOLS: Partial<Record<api.ProxyProtocol, ProxyProtocol>> = {
  [api.ProxyProtocol.PROXY_PROTOCOL_UNSPECIFIED]: null,
  [api.ProxyProtocol.PROXY_PROTOCOL_V1]: 'v1',
  [api.ProxyProtocol.PROXY_PROTOCOL_V2]: 'v2',
};

function check(field: string, fault: string | undefined): void {
  if (fault !== undefined) throw invalidRequest(field, fault);
}

function decodeGrowth({
  maxLoadBalancers,
  spareSlots,
  retireAfter,
}: api.Growth): PoolInput['items'][number]['growth'] {
  return {
    maxLoadBalancers,
    spareSlots,
    retireAfterMs: retireAfter && decodeDurationMs('growth.retireAfter', retireAfter),
  };
}

function decodeTemplate(pool: api.Pool): ServiceTemplate | null {
  if (!pool.serviceTemplate) return null;
  const { externalTrafficPolicy = 'Cluster', ipFamily = 'IPv4' } = pool.serviceTemplate;
  if (!['Cluster', 'Local'].includes(externalTrafficPolicy))
    throw invalidPool(idOf(pool), 'serviceTemplate', 'Give Cluster or Local as its externalTrafficPolicy.');
  if (!['IPv4', 'IPv6'].includes(ipFamily))
    throw invalidPool(idOf(pool), 'serviceTemplate', 'Give IPv4 or IPv6 as its ipFamily.');
  // A field that is not set must be absent, or it would hide the preset's value.
  const isSet = (value: unknown): boolean =>
    value instanceof Object ? Object.keys(value).length > 0 : value !== undefined;
  return Object.fromEntries(Object.entries(pool.serviceTemplate).filter(([, value]) => isSet(value)));
}

export function decodePool(pool: api.Pool | undefined): PoolInput {
  if (!pool) throw invalidRequest('pool', 'It is missing. Give the whole pool.');
  if (pool.allocatePolicy === api.AllocatePolicy.UNRECOGNIZED) {
    const advice = 'Give ALLOCATE_POLICY_DEFAULT or ALLOCATE_POLICY_AVERAGE.';
    throw invalidPool(idOf(pool), 'allocatePolicy', advice);
  }
  const proxyProtocol = PROXY_PROTOCOLS[pool.proxyProtocol];
  if (proxyProtocol === undefined)
    throw invalidPool(idOf(pool), 'proxyProtocol', 'Give PROXY_PROTOCOL_V1, PROXY_PROTOCOL_V2 or none.');
  const items = pool.items
    // A client may read a pool, edit it and send it back. That must not bring its draining items back into service.
    .filter(({ status }) => status?.state !== api.PoolItemState.POOL_ITEM_STATE_DRAINING)
    .filter(({ grownFrom }) => !grownFrom)
    .map((item, position) => ({
      ...item,
      growth: item.growth && decodeGrowth(item.growth),
      protocols: item.protocols.map((protocol) => {
        const known = PROTOCOLS[protocol];
        if (!known) throw invalidPool(idOf(pool), `items[${position}].protocols`, PROTOCOL_ADVICE);
        return known;
      }),
    }));
  const policy = pool.allocatePolicy === api.AllocatePolicy.ALLOCATE_POLICY_AVERAGE ? 'average' : 'default';
  // `uptimeCheck` is dropped, as it is from a PortPool. It has no effect, and it can hold a password that every reader
  // of the pool would see.
  const { uptimeCheck, ...attribute }: ListenerAttribute = pool.listenerAttribute ?? {};
  return {
    ...pool,
    items,
    policy,
    attribute,
    proxyProtocol,
    quotas: pool.namespaceQuotas,
    serviceTemplate: decodeTemplate(pool),
  };
}

/** The ID to look up. The name is not validated, because a malformed name is simply not found. */
export function decodeId(request: ObjectName): string {
  if (request.name === '') throw invalidRequest('name', 'It is missing. Give it.');
  return idOf(request);
}

export function decodeAddress(text: string): string | null {
  if (text.trim() === '') return null;
  const address = canonicalIp(text.trim());
  if (address !== undefined) return address;
  const fault = `${quote(text)} is not a host's IP address. Give one such as 10.0.0.7, without a port.`;
  throw invalidRequest('targetAddress', fault);
}

export function decodeDurationMs(field: string, duration: api.AllocateRequest['keep']): number {
  const ms = duration ? Math.ceil(duration.seconds * 1000 + duration.nanos / 1e6) : 0;
  if (ms >= 0 && ms <= MAX_DURATION_MS) return ms;
  throw invalidRequest(field, 'It is out of range. Give a duration from 0s to ten years, such as 60s.');
}

function decodePortRequest(port: api.PortRequest, position: number, namespace: string): PortRequest {
  const { pool, poolNamespace, item, targetPort } = port;
  const protocol = port.protocol === api.Protocol.PROTOCOL_UNSPECIFIED ? 'TCP' : PROTOCOLS[port.protocol];
  if (!protocol) throw invalidRequest(`ports[${position}].protocol`, PROTOCOL_ADVICE);
  if (pool === '') throw invalidRequest(`ports[${position}].pool`, "It is missing. Give a pool's name.");
  if (targetPort < 1 || targetPort > 65_535) {
    throw invalidRequest(`ports[${position}].targetPort`, `${targetPort} is not a port. Give 1 to 65535.`);
  }
  return { pool: idOf({ namespace: poolNamespace || namespace, name: pool }), item, protocol, targetPort };
}

export function decodeAllocation(request: api.AllocateRequest, coolDownMs: number): Allocation {
  const { name, ports, owner, labels } = request;
  const namespace = request.namespace || 'default';
  check('namespace', namespaceFault(namespace));
  check('name', nameFault(name));
  check('owner', textFault(owner, 256));
  check('labels', labelsFault(labels));
  if (ports.length === 0 || ports.length > MAX_REQUESTS) {
    throw invalidRequest('ports', `There are ${ports.length}. Ask for 1 to ${MAX_REQUESTS}.`);
  }
  return {
    id: idOf(request),
    uid: randomUUID(),
    owner,
    labels: Object.keys(labels).length > 0 ? labels : null,
    requests: ports.map((port, position) => decodePortRequest(port, position, namespace)),
    targetAddress: decodeAddress(request.targetAddress),
    keepMs: decodeDurationMs('keep', request.keep),
    ttlMs: decodeDurationMs('ttl', request.ttl),
    coolDownMs,
  };
}

export function decodeUpdate({
  labels,
  removeLabels,
  keep,
  sessions,
}: api.UpdateBindingRequest): BindingUpdate {
  const { SESSIONS_UNSPECIFIED, SESSIONS_OPEN, SESSIONS_CLOSED } = api.Sessions;
  if (sessions !== SESSIONS_UNSPECIFIED && sessions !== SESSIONS_OPEN && sessions !== SESSIONS_CLOSED)
    throw invalidRequest('sessions', 'Give SESSIONS_OPEN, SESSIONS_CLOSED or none.');
  const both = removeLabels.find((key) => Object.hasOwn(labels, key));
  if (both !== undefined)
    throw invalidRequest('removeLabels', `${quote(both)} is in labels too. Give it in one of them.`);
  return {
    labels,
    removeLabels,
    keepMs: keep && decodeDurationMs('keep', keep),
    isClosed: sessions === SESSIONS_UNSPECIFIED ? undefined : sessions === SESSIONS_CLOSED,
  };
}
