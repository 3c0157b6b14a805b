import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { MetricsPage } from '#libs/service/nest';
import { Store, type View } from '#libs/store';
import { namespaceUsageOf } from '../bindings/usage.js';
import { waitingIn } from '../bindings/waiting.js';
import { nameOf } from '../names.js';
import { standbySlotsOf } from './growth.js';
import { POOLS } from './pool.js';
import { statusOf } from './status.js';

const SLOT_STATES = ['free', 'reserved', 'bound', 'kept', 'withheld'] as const;
const POOL_LABELS = ['namespace', 'pool'];
const ITEM_LABELS = [...POOL_LABELS, 'item', 'protocol'];
const STATE_LABELS = [...ITEM_LABELS, 'state'];
const NAMESPACE_LABELS = [...POOL_LABELS, 'user_namespace'];
const BCS_LABELS = ['poolkey', 'itemname', 'protocol'];

type Gauges = ReturnType<typeof createGauges>;

function createGauges(registry: Registry) {
  const gauge = (name: string, help: string, labelNames = ITEM_LABELS): Gauge =>
    new Gauge({ name, help, labelNames, registers: [registry] });
  return {
    slots: gauge(
      'fleetport_pool_slots',
      'Slots by state: free, reserved, bound, kept or withheld.',
      STATE_LABELS,
    ),
    size: gauge('fleetport_pool_size_slots', "Slots in the item's range."),
    capacity: gauge(
      'fleetport_pool_capacity_slots',
      'Slots that can really be used, given readiness and quotas.',
    ),
    standby: gauge(
      'fleetport_pool_standby_slots',
      'Slots that the item can add by growing. Absent if it does not grow.',
    ),
    ready: gauge('fleetport_pool_item_ready', '1 if the item gives out slots for the protocol.'),
    waiting: gauge(
      'fleetport_pool_waiting_bindings',
      'Bindings with a target that have failed or are not forwarded yet.',
      POOL_LABELS,
    ),
    oldestWaiting: gauge(
      'fleetport_pool_oldest_waiting_binding_timestamp_seconds',
      'When the oldest of the waiting bindings was made. Absent while none waits.',
      POOL_LABELS,
    ),
    held: gauge('fleetport_pool_namespace_slots', 'Slots that a namespace holds or keeps.', NAMESPACE_LABELS),
    quota: gauge('fleetport_pool_namespace_quota_slots', 'The most that it may have.', NAMESPACE_LABELS),
    total: gauge('bkbcs_ingressctrl_cache_poolitem_portitem_total', "Slots in the item's range.", BCS_LABELS),
    used: gauge(
      'bkbcs_ingressctrl_cache_poolitem_portitem_used',
      'Slots that are reserved, bound or kept.',
      BCS_LABELS,
    ),
  };
}

function refresh(gauges: Gauges, view: View): void {
  for (const each of Object.values(gauges)) each.reset();
  for (const pool of view.rows(POOLS)) {
    const { namespace, name } = nameOf(pool.id);
    const { count, oldestCreatedAtMs } = waitingIn(view, pool.id);
    gauges.waiting.set({ namespace, pool: name }, count);
    if (oldestCreatedAtMs !== undefined)
      gauges.oldestWaiting.set({ namespace, pool: name }, oldestCreatedAtMs / 1000);
    for (const { namespace: user, reserved, bound, kept, quota } of namespaceUsageOf(view, pool)) {
      const labels = { namespace, pool: name, user_namespace: user };
      gauges.held.set(labels, reserved + bound + kept);
      if (quota !== Infinity) gauges.quota.set(labels, quota);
    }
    for (const { item, usage: usages } of statusOf(view, pool).items) {
      for (const usage of usages) {
        const labels = { namespace, pool: name, item: item.name, protocol: usage.protocol };
        for (const state of SLOT_STATES) gauges.slots.set({ ...labels, state }, usage[state]);
        gauges.size.set(labels, usage.total);
        gauges.capacity.set(labels, usage.capacity);
        if (item.growth) gauges.standby.set(labels, standbySlotsOf(view, pool, item, usage.protocol));
        gauges.ready.set(labels, Number(usage.ready));
        const bcsLabels = { poolkey: `${name}/${namespace}`, itemname: item.name, protocol: usage.protocol };
        gauges.total.set(bcsLabels, usage.total);
        gauges.used.set(bcsLabels, usage.capacity - usage.free);
      }
    }
  }
}

/** Reports how full each pool is, under our metric names and under BCS's. The values are computed at each scrape. */
@Injectable()
export class PoolMetrics implements OnModuleInit {
  constructor(
    private readonly registry: Registry,
    private readonly page: MetricsPage,
    private readonly store: Store,
  ) {}

  onModuleInit(): void {
    const gauges = createGauges(this.registry);
    this.page.addSource(async () => {
      await this.store.peek((view) => refresh(gauges, view));
      return '';
    });
  }
}
