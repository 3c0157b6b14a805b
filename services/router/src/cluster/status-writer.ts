import { isDeepStrictEqual } from 'node:util';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { forEachYielding } from '#libs/async';
import { type ControlLoop, Kube, type ReconcileResult } from '#libs/kube';
import { Logger } from '#libs/service';
import { BackgroundTasks, InjectSettings } from '#libs/service/nest';
import { AgentMetrics } from '../metrics/agent-metrics.js';
import type { RouteDecision } from '../routes/route-table.js';
import type { RouterSettings } from '../settings/settings.js';
import { ClusterCaches } from './caches.js';
import { Contention } from './contention.js';
import { ROUTES } from './objects.js';
import { ingressWith } from './route-status.js';

/** Reports each Route's verdict in the log, in the metrics, and in the Route's status if the status differs. */
@Injectable()
export class StatusWriter implements OnApplicationBootstrap {
  /** Undefined with `--update-status=false`. */
  private loop: ControlLoop | undefined;
  private verdicts: RouteDecision['verdicts'] = new Map();
  private readonly contention = new Contention(this.kube.clock);

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly kube: Kube,
    private readonly caches: ClusterCaches,
    private readonly metrics: AgentMetrics,
    private readonly tasks: BackgroundTasks,
    private readonly logger: Logger,
  ) {}

  onApplicationBootstrap(): void {
    if (!this.settings.updateStatus) return;
    const reconcile = this.reconcile.bind(this);
    const loop = this.kube.loop({ name: 'route-status', concurrency: 4, reconcile });
    this.loop = loop.watch(this.caches.routes.watch);
    this.tasks.run('status of Routes', (signal) => loop.run(signal));
  }

  async publish({ verdicts }: RouteDecision): Promise<void> {
    const before = this.verdicts;
    this.verdicts = verdicts;
    this.metrics.countRoutes(verdicts.values());
    await forEachYielding(verdicts, ([key, { input, verdict }]) => {
      if (input.ingress) return;
      const known = before.get(key);
      if (known?.input !== input || !isDeepStrictEqual(known.verdict, verdict)) this.loop?.enqueue(key);
      const { reason, message } = verdict;
      if (message === '' || message === known?.verdict.message) return;
      this.logger.warn(
        { route: key, reason, problem: message },
        reason ? 'a Route is rejected' : 'a Route has a mistake',
      );
    });
  }

  private async reconcile(key: string, signal: AbortSignal): Promise<ReconcileResult | undefined> {
    const [cached, decided] = [this.caches.routes.get(key), this.verdicts.get(key)];
    if (!cached) this.contention.forget(key);
    // A verdict on an earlier version of the Route is not written. The next `publish` brings the right verdict.
    if (!cached || !decided || !isDeepStrictEqual(cached.input, decided.input)) return undefined;
    const { input, resourceVersion, status } = cached;
    const { verdict } = decided;
    const ingress = ingressWith(status, verdict, this.settings, this.kube.clock.nowMs());
    if (!ingress) return undefined;
    const patch = { metadata: { resourceVersion }, status: { ingress } };
    return this.contention.write(key, [input.uid, verdict], async () =>
      this.caches.routes.watch.remember(
        await this.kube.client.mergePatch(ROUTES, input, patch, { subresource: 'status', signal }),
      ),
    );
  }
}
