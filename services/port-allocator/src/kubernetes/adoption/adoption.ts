import { Injectable } from '@nestjs/common';
import { pause, Wakeup } from '#libs/async';
import { Kube, type KubeObject, keyOf, MUTATING_WEBHOOKS, PODS } from '#libs/kube';
import { backoffDelayMs, KUBE_WATCH_BACKOFF } from '#libs/retry';
import { messageOf, quote } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import { changesOf, Store, type Term, type Transaction } from '#libs/store';
import { noteAlive } from '../../bindings/uptime.js';
import { DriverSet } from '../../drivers/driver-set.js';
import type { Settings } from '../../settings.js';
import { BCS_POD_WEBHOOK_PATH, type Pod, PORT_BINDINGS, PORT_POOLS } from '../bcs.js';
import { type PodFacts, podFactsOf } from '../pod-facts.js';
import type { ClusterTerm } from '../sync/caches.js';
import type { AdoptionStep, ClusterSnapshot } from '../sync/snapshot.js';
import { adoptCluster } from './adopt-cluster.js';
import { checkIdentity, CLUSTER_RECORDS, RECORD_ID } from './record.js';

const MAX_LOGGED = 100;
const REPORT_EVERY_MS = 1000;

interface WebhookConfiguration extends KubeObject {
  webhooks?: { clientConfig: { url?: string; service?: { path?: string } } }[];
}

/** Takes over the pools and ports that the cluster already has: at every start, and when migrating from BCS. */
@Injectable()
export class Adoption {
  constructor(
    private readonly kube: Kube,
    private readonly store: Store,
    private readonly drivers: DriverSet,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  /** What a start would do now. It reads the cluster afresh, and changes nothing. `obstacle` may be empty. */
  async plan(signal: AbortSignal): Promise<{ obstacle: string; steps: AdoptionStep[] }> {
    const { client } = this.kube;
    const byId = <T extends KubeObject>(objects: T[]): Map<string, T> =>
      new Map(objects.map((object) => [keyOf(object.metadata), object]));
    const pods = new Map<string, PodFacts>();
    for await (const { items } of client.pages<Pod>(PODS, { signal })) {
      for (const pod of items.flatMap((item) => podFactsOf(item) ?? [])) pods.set(pod.id, pod);
    }
    const cluster = {
      pods,
      pools: byId(await client.list(PORT_POOLS, { signal })),
      portBindings: byId(await client.list(PORT_BINDINGS, { signal })),
    };
    const clusterId = await this.kube.clusterId(signal);
    const decide = (tx: Transaction): AdoptionStep[] => {
      checkIdentity(tx, clusterId);
      return this.adopt(tx, cluster);
    };
    const steps = await this.store.write(decide, { dryRun: true });
    return { obstacle: (await this.bcsWebhookObstacle(signal)) ?? '', steps };
  }

  /** Waits until BCS gives out no more ports. An earlier list of pods could miss the last that BCS admitted. */
  async waitUntilBcsIsGone(term: Term): Promise<void> {
    await this.retryUntilDone(term, async () => {
      const obstacle = await this.bcsWebhookObstacle(term.signal);
      if (obstacle !== undefined) throw new Error(obstacle);
    });
  }

  /** Waits until the caches have listed their objects, and reports meanwhile what holds them up. */
  async waitForCaches(term: ClusterTerm): Promise<void> {
    const { caches, signal } = term;
    const listed = caches.whenSynced(signal).then(() => true);
    const tick = (): Promise<boolean> => pause(this.kube.clock, REPORT_EVERY_MS, signal).then(() => false);
    while (!(await Promise.race([listed, tick()]))) {
      signal.throwIfAborted();
      const obstacle = caches.obstacle();
      if (obstacle !== undefined) await this.report(term, obstacle);
    }
  }

  /** Brings the database in line with the cluster, and keeps trying until that has succeeded once. */
  async compare(term: ClusterTerm): Promise<void> {
    const { logger } = this.kube;
    const cluster = term.caches;
    await this.retryUntilDone(term, async () => {
      const obstacle = cluster.obstacle();
      if (obstacle !== undefined) throw new Error(obstacle);
      const steps = await term.write((tx) => {
        const record = tx.get(CLUSTER_RECORDS, RECORD_ID);
        if (record) tx.put(CLUSTER_RECORDS, { ...record, compared: record.asked, obstacle: null });
        return this.adopt(tx, cluster);
      });
      const troubles = steps.filter(({ action }) => action === 'refused' || action === 'evicted');
      for (const step of troubles.slice(0, MAX_LOGGED))
        logger.warn(step, 'the database and the cluster disagreed');
      logger.info({ changes: steps.length, troubles: troubles.length }, 'compared with the cluster');
    });
  }

  /** Compares again whenever another replica starts, until the term ends. */
  async compareOnRequest(term: ClusterTerm): Promise<void> {
    const wakeup = new Wakeup(this.kube.clock);
    const unsubscribe = this.store.subscribe((changes) => {
      if (changesOf(CLUSTER_RECORDS, changes).length > 0) wakeup.notify();
    });
    try {
      do {
        const record = await this.store.peek((view) => view.get(CLUSTER_RECORDS, RECORD_ID));
        if (record && record.asked > record.compared) await this.compare(term);
      } while (await wakeup.wait(term.signal));
    } finally {
      unsubscribe();
    }
  }

  private adopt(tx: Transaction, cluster: ClusterSnapshot): AdoptionStep[] {
    const { allowProtocolOverlap, coolDown: coolDownMs } = this.settings;
    const nowMs = noteAlive(tx, this.kube.clock.nowMs());
    return adoptCluster(tx, cluster, { rules: this.drivers, allowProtocolOverlap, nowMs, coolDownMs });
  }

  /** Stores why there is no comparison yet, so that every replica can give the reason. */
  private async report(term: Term, obstacle: string): Promise<void> {
    const stored = await this.store.peek((view) => view.get(CLUSTER_RECORDS, RECORD_ID)?.obstacle);
    if (stored === obstacle) return;
    this.kube.logger.warn({ obstacle }, 'cannot compare with the cluster yet');
    const written = term.write((tx) => {
      const record = tx.get(CLUSTER_RECORDS, RECORD_ID);
      if (record) tx.put(CLUSTER_RECORDS, { ...record, obstacle });
    });
    // The store has logged its outage, and the next try reports again.
    await written.catch(() => undefined);
  }

  private async retryUntilDone(term: Term, work: () => Promise<void>): Promise<void> {
    for (let failures = 0; ; failures++) {
      try {
        await work();
        return;
      } catch (error) {
        term.signal.throwIfAborted();
        await this.report(term, messageOf(error));
        await pause(this.kube.clock, backoffDelayMs(KUBE_WATCH_BACKOFF, failures), term.signal);
      }
    }
  }

  private async bcsWebhookObstacle(signal: AbortSignal): Promise<string | undefined> {
    const configurations = await this.kube.client.list<WebhookConfiguration>(MUTATING_WEBHOOKS, { signal });
    const bcs = configurations.find(({ webhooks = [] }) =>
      webhooks.some(({ clientConfig }) =>
        (clientConfig.service?.path ?? clientConfig.url)?.endsWith(BCS_POD_WEBHOOK_PATH),
      ),
    );
    if (!bcs) return undefined;
    return (
      `BCS's pod webhook is still active in the MutatingWebhookConfiguration ${quote(bcs.metadata.name ?? '')}, ` +
      'and would give out the same ports. Stop BCS and remove that webhook.'
    );
  }
}
