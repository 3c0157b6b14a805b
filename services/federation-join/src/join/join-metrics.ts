import { Counter, Gauge, type Registry } from 'prom-client';
import { isBrokenLink, linkStatusOf } from '../neuvector/membership.js';
import { isMembershipWanted, JOIN_STATES, type Status } from './status.js';

export class JoinMetrics {
  private readonly attempts: Counter<'result'>;
  private readonly lastFailure: Gauge<'reason'>;

  constructor(registry: Registry, statusNow: () => Status) {
    const addGauge = (
      name: string,
      help: string,
      labelNames: string[],
      fill: (gauge: Gauge, status: Status) => void,
    ): Gauge =>
      new Gauge({
        name,
        help,
        labelNames,
        registers: [registry],
        collect() {
          this.reset();
          fill(this, statusNow());
        },
      });
    addGauge(
      'fleetport_federation_join_state',
      "1 for the join's present state, 0 for the others.",
      ['state'],
      (gauge, status) => {
        for (const state in JOIN_STATES) gauge.set({ state }, Number(state === status.state));
      },
    );
    addGauge(
      'fleetport_federation_join_info',
      "Always 1; the labels give the store's ID and its cluster's name.",
      ['store_id', 'cluster_name'],
      (gauge, { storeId, clusterName }) => gauge.set({ store_id: storeId, cluster_name: clusterName }, 1),
    );
    addGauge(
      'fleetport_federation_join_wanted',
      '1 if a join was asked for, and nobody has since told the cluster to leave.',
      [],
      (gauge, status) => gauge.set(Number(isMembershipWanted(status))),
    );
    addGauge(
      'fleetport_federation_join_disconnected',
      '1 if the cluster has joined, and was out of touch with its primary when the join last looked.',
      [],
      (gauge, { state, membership }) =>
        gauge.set(Number(state === 'joined' && !!membership && isBrokenLink(linkStatusOf(membership)))),
    );
    this.lastFailure = new Gauge({
      name: 'fleetport_federation_join_last_failure_timestamp_seconds',
      help: 'When the join last failed, with the reason. It stays after a later success.',
      labelNames: ['reason'],
      registers: [registry],
    });
    this.attempts = new Counter({
      name: 'fleetport_federation_join_attempts_total',
      help: 'Attempts to join, by result: joined, member (it was one already), left, or the reason of the failure.',
      labelNames: ['result'],
      registers: [registry],
    });
    this.attempts.inc({ result: 'joined' }, 0);
  }

  countAttempt(result: string): void {
    this.attempts.inc({ result: result.toLowerCase() });
  }

  noteFailure(reason: string, nowMs: number): void {
    this.lastFailure.reset();
    this.lastFailure.set({ reason: reason.toLowerCase() }, nowMs / 1000);
  }
}
