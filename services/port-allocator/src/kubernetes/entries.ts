// Converts between a binding's ports and the entries that pods and PortBindings carry.
import { z } from 'zod';
import { parseDurationMs } from '#libs/service';
import type { View } from '#libs/store';
import type { BoundPort } from '../bindings/binding.js';
import { itemOf } from '../bindings/hold.js';
import { MAX_DURATION_MS } from '../bindings/lifecycle.js';
import { MAX_REQUESTS } from '../bindings/match-ports.js';
import { idOf, nameOf } from '../names.js';
import { addressesOf, factsOf } from '../pools/balancer.js';
import type { Item } from '../pools/pool.js';
import { ANNOTATIONS, type LoadBalancerEntry, type PortEntry } from './bcs.js';

/** With a port, only the addresses that serve it are given. */
export function loadBalancerEntriesOf(view: View, item: Item, port?: BoundPort): LoadBalancerEntry[] {
  return factsOf(view, item).map(({ facts }) => {
    const { name, providerId, region, type, ips, dnsName, scheme, awsLBType } = facts;
    const serving = addressesOf(facts, port);
    return {
      loadbalancerName: name,
      loadbalancerID: providerId,
      region,
      type,
      ips: ips.filter((ip) => serving.includes(ip)),
      dnsName: serving.find((address) => address === dnsName),
      scheme,
      awsLBType,
    };
  });
}

export function entryOf(view: View, port: BoundPort): PortEntry {
  const item = itemOf(view, port);
  const pool = nameOf(port.pool);
  return {
    poolName: pool.name,
    poolNamespace: pool.namespace,
    loadBalancerIDs: item?.loadBalancerIds ?? [],
    listenerAttribute: port.attribute,
    poolItemLoadBalancers: item ? loadBalancerEntriesOf(view, item, port) : [],
    poolItemName: port.item,
    protocol: port.protocol,
    startPort: port.port,
    endPort: item && item.segmentLength > 1 ? port.port + item.segmentLength - 1 : 0,
    rsStartPort: port.targetPort,
    hostPort: port.hostPort === undefined ? undefined : true,
    passthrough: port.passthrough,
    external: item?.external === '' ? undefined : item?.external,
  };
}

/** Undefined until every port is held and every load balancer has been found, as the entries would lack addresses that still work. */
export function completeEntriesOf(view: View, ports: readonly BoundPort[]): PortEntry[] | undefined {
  if (ports.some(({ missing }) => missing)) return undefined;
  const entries = ports.map((port) => entryOf(view, port));
  const isComplete = entries.every(
    (entry) => entry.poolItemLoadBalancers?.length === entry.loadBalancerIDs?.length,
  );
  return isComplete ? entries : undefined;
}

const PORT = z.int().min(1).max(65_535);

const ENTRIES = z
  .array(
    z.object({
      poolName: z.string(),
      poolNamespace: z.string(),
      poolItemName: z.string(),
      protocol: z.enum(['TCP', 'UDP']),
      startPort: PORT,
      rsStartPort: PORT,
      hostPort: z.boolean().optional(),
      passthrough: z.boolean().optional(),
      listenerAttribute: z.record(z.string(), z.unknown()).nullish(),
    }),
  )
  .min(1)
  .max(2 * MAX_REQUESTS);

/** Parses entries into ports. Returns undefined if the value is not a list of TCP and UDP entries. */
export function portsIn(
  entries: unknown,
  hostPortOf: (protocol: string, containerPort: number) => number | undefined = () => undefined,
): BoundPort[] | undefined {
  return ENTRIES.safeParse(entries).data?.map((entry) => {
    const hostPort = entry.hostPort ? hostPortOf(entry.protocol, entry.rsStartPort) : undefined;
    const { uptimeCheck, ...attribute } = entry.listenerAttribute ?? {};
    return {
      pool: idOf({ namespace: entry.poolNamespace, name: entry.poolName }),
      item: entry.poolItemName,
      protocol: entry.protocol,
      port: entry.startPort,
      targetPort: entry.rsStartPort,
      ...(hostPort === undefined ? {} : { hostPort }),
      ...(entry.passthrough === true && { passthrough: true }),
      ...(Object.keys(attribute).length === 0 ? {} : { attribute }),
    };
  });
}

/** The keep duration in the annotations: 0 if there is none, and undefined if it is malformed. */
export function keepMsIn(annotations: Readonly<Record<string, string>> | undefined): number | undefined {
  const text = annotations?.[ANNOTATIONS.keep]?.trim() ?? '';
  try {
    const keepMs = text === '' ? 0 : Math.ceil(parseDurationMs(text));
    return keepMs <= MAX_DURATION_MS ? keepMs : undefined;
  } catch {
    return undefined;
  }
}
