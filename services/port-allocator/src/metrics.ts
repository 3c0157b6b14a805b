import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import type { ServiceContext } from '#libs/service';
import type { Store, View } from '#libs/store';
import { waitingIn } from './bindings/waiting.js';
import { nameOf } from './names.js';
import { POOLS } from './pools/pool.js';
import { statusOf } from './pools/status.js';

const SLOT_STATES = ['free', 'reserved', 'bound', 'kept'] as const;

/** How full each pool is, under our names and under BCS's. They are read from memory at each scrape. */
export function addPoolMetrics({ registry, addMetricsSource }: ServiceContext, store: Store): void {
  const gauge = (name: string, help: string, labelNames: string[]): Gauge =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  const ours = ['namespace', 'pool', 'item', 'protocol'];
  const theirs = ['poolkey', 'itemname', 'protocol'];
  const gauges = {
    slots: gauge('fleetport_pool_slots', 'Slots by state: free, reserved, bound or kept.', [
      ...ours,
      'state',
    ]),
    size: gauge('fleetport_pool_size_slots', "Slots in the item's range.", ours),
    capacity: gauge(
      'fleetport_pool_capacity_slots',
      'Slots that can really be used, given readiness and quotas.',
      ours,
    ),
    ready: gauge('fleetport_pool_item_ready', '1 if the item gives out slots for the protocol.', ours),
    waiting: gauge(
      'fleetport_pool_waiting_bindings',
      'Bindings with a target that have failed or are not forwarded yet.',
      ['namespace', 'pool'],
    ),
    oldestWaiting: gauge(
      'fleetport_pool_oldest_waiting_binding_timestamp_seconds',
      'When the oldest of the waiting bindings was made. Absent while none waits.',
      ['namespace', 'pool'],
    ),
    total: gauge('bkbcs_ingressctrl_cache_poolitem_portitem_total', "Slots in the item's range.", theirs),
    used: gauge(
      'bkbcs_ingressctrl_cache_poolitem_portitem_used',
      'Slots that are reserved, bound or kept.',
      theirs,
    ),
  };

  const refresh = (view: View): string => {
    for (const each of Object.values(gauges)) each.reset();
    for (const pool of view.rows(POOLS)) {
      const { namespace, name } = nameOf(pool.id);
      const { count, oldestCreatedAtMs } = waitingIn(view, pool.id);
      gauges.waiting.set({ namespace, pool: name }, count);
      if (oldestCreatedAtMs !== undefined)
        gauges.oldestWaiting.set({ namespace, pool: name }, oldestCreatedAtMs / 1000);
      for (const { item, usage: usages } of statusOf(view, pool).items) {
        for (const usage of usages) {
          const labels = { namespace, pool: name, item: item.name, protocol: usage.protocol };
          for (const state of SLOT_STATES) gauges.slots.set({ ...labels, state }, usage[state]);
          gauges.size.set(labels, usage.total);
          gauges.capacity.set(labels, usage.capacity);
          gauges.ready.set(labels, Number(usage.ready));
          const bcsLabels = {
            poolkey: `${name}/${namespace}`,
            itemname: item.name,
            protocol: usage.protocol,
          };
          gauges.total.set(bcsLabels, usage.total);
          gauges.used.set(bcsLabels, usage.capacity - usage.free);
        }
      }
    }
    return '';
  };
  addMetricsSource(() => store.peek(refresh));
}

export class DriverMetrics {
  private readonly durations: Histogram;
  private readonly failures: Counter;

  constructor(registry: Registry) {
    this.durations = new Histogram({
      name: 'fleetport_driver_call_duration_seconds',
      help: 'How long drivers took to describe or update load balancers.',
      labelNames: ['driver', 'call', 'result'],
      buckets: [0.01, 0.1, 1, 5, 30, 120],
      registers: [registry],
    });
    this.failures = new Counter({
      name: 'fleetport_driver_listener_failures_total',
      help: 'Listeners that a driver could not set up or remove. Each is tried again.',
      labelNames: ['driver'],
      registers: [registry],
    });
  }

  async timed<T>(driver: string, call: 'describe' | 'sync', work: () => Promise<T>): Promise<T> {
    const end = this.durations.startTimer({ driver, call });
    try {
      const result = await work();
      end({ result: 'ok' });
      return result;
    } catch (error) {
      end({ result: 'error' });
      throw error;
    }
  }

  listenersFailed(driver: string, count: number): void {
    this.failures.inc({ driver }, count);
  }
}
