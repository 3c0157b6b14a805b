import { refusal, type Request, success } from './replies.js';

export interface Size {
  workloads?: number;
  images?: number;
  enforcers?: number;
  /** In each of the three logs. */
  events?: number;
}

const times = <T>(count: number, make: (i: number) => T) => Array.from({ length: count }, (_, i) => make(i));
const digest = (i: number) => i.toString(16).padStart(64, '0');
const NEWEST_EVENT_SECONDS = 1_798_761_600;

function logsOf(count: number) {
  const event = (id: string, i: number) => ({
    id: `${id}-${i}`,
    reported_timestamp: NEWEST_EVENT_SECONDS - i,
    cluster_name: 'store',
  });
  return {
    threat: times(count, (i) => ({
      ...event('threat', i),
      name: 'Ping.Death',
      client_workload_name: 'scanner',
      client_workload_domain: 'tools',
      server_workload_name: 'web',
      server_workload_domain: 'shop',
    })),
    incident: times(count, (i) => ({
      ...event('incident', i),
      name: 'Container.Suspicious.Process',
      workload_id: 'w1',
      workload_name: 'web',
      workload_domain: 'shop',
      proc_name: 'nc',
      proc_path: '/usr/bin/nc',
      proc_cmd: 'nc -l 4444',
    })),
    violation: times(count, (i) => ({
      ...event('violation', i),
      client_id: 'w1',
      client_name: 'web',
      client_domain: 'shop',
      server_id: 'w2',
      server_name: 'db',
      server_domain: 'data',
    })),
  };
}

/** What the exporter reads, with records in every list. Tests change it in place. Each service has two workloads. */
export function inventoryOf({ workloads = 4, images = 2, enforcers = 2, events = 7 }: Size = {}) {
  return {
    summary: {
      services: Math.ceil(workloads / 2),
      policy_rules: 12,
      running_workloads: workloads,
      workloads: workloads + 1,
      running_pods: workloads - 1,
      hosts: enforcers,
      controllers: 1,
      enforcers,
      disconnected_enforcers: 0,
      cvedb_version: '4.012',
      cvedb_create_time: '2025-12-31T00:00:00Z',
    },
    conversations: [
      { from: 'w1', to: 'w2', bytes: 1000, ports: ['tcp/80', 'tcp/443'] },
      { from: 'w2', to: 'w3', bytes: 0, ports: ['tcp/80'] },
      { from: 'w3', to: 'w4', bytes: 500 },
    ],
    enforcer: times(enforcers, (i) => ({
      id: `e${i}`,
      host_name: `node-${i}`,
      display_name: `enforcer-${i}`,
    })),
    controller: [{ id: 'c0', host_name: 'node-0', display_name: 'controller-0' }],
    usage: { cpu: 0.21, memory: 214_547_968 },
    hosts: times(enforcers, (i) => ({ id: `h${i}`, name: `node-${i}`, memory: 8 * 2 ** 30 })),
    admission: { k8s_allowed_requests: 40, k8s_denied_requests: 2 },
    registries: {
      main: times(images, (i) => ({
        repository: `shop/app-${i}`,
        tag: '1.0',
        image_id: digest(i),
        critical: 1,
        high: 2,
        medium: i % 10,
      })),
    } as Record<string, object[]>,
    platforms: [{ platform: 'Kubernetes', critical: 1, high: 3, medium: 5 }],
    workloads: times(workloads, (i) => ({
      id: digest(i),
      name: `app-${i >> 1}-${i % 2}`,
      domain: 'shop',
      image: `shop/app-${i >> 1}:1.0`,
      service: `app-${i >> 1}.shop`,
      service_mesh_sidecar: false,
      scan_summary: { status: 'finished', critical: 1, high: 4 + (i % 2), medium: 6 },
    })),
    logs: logsOf(events),
  };
}

export type Inventory = ReturnType<typeof inventoryOf>;

/** A list that was never filled is null. */
const listOf = (records?: unknown[]) => (records?.length ? records : null);

function pageOf(records: unknown[], query: URLSearchParams) {
  const start = Number(query.get('start') ?? 0);
  return listOf(records.slice(start, start + (Number(query.get('limit')) || Infinity)));
}

/** Undefined for a path that is not one of the exporter's. */
export function readInventory(inventory: Inventory, { path, query }: Request) {
  const [, kind, id] = /^\/v1\/(enforcer|controller)(?:\/([^/]+)\/stats)?$/.exec(path) ?? [];
  if (kind && !id) return success({ [`${kind}s`]: listOf(inventory[kind]) });
  if (kind)
    return inventory[kind].some((each) => each.id === id)
      ? success({ id, stats: { span_1: inventory.usage } })
      : refusal(404, 7);

  const registry = /^\/v1\/scan\/registry\/([^/]+)\/images$/.exec(path)?.[1];
  const images = registry && inventory.registries[decodeURIComponent(registry)];
  if (registry) return images ? success({ images: pageOf(images, query) }) : refusal(404, 7);

  const log = /^\/v1\/log\/(threat|incident|violation)$/.exec(path)?.[1];
  if (log) return success({ [`${log}s`]: pageOf(inventory.logs[log], query) });

  switch (path) {
    case '/v1/system/summary':
      return success({ summary: inventory.summary });
    case '/v1/conversation':
      return success({ endpoints: null, conversations: listOf(inventory.conversations) });
    case '/v1/host':
      return success({ hosts: listOf(inventory.hosts) });
    case '/v1/debug/admission_stats':
    case '/v1/admission/stats':
      return inventory.admission ? success({ stats: inventory.admission }) : refusal(412, 30);
    case '/v1/scan/registry':
      return success({ summarys: listOf(Object.keys(inventory.registries).map((name) => ({ name }))) });
    case '/v1/scan/platform':
      return inventory.platforms.length > 0 ? success({ platforms: inventory.platforms }) : refusal(404, 7);
    case '/v1/workload':
      return success({ workloads: pageOf(inventory.workloads, query) });
    default:
      return undefined;
  }
}
