// Loaded only with a cluster.
import { connectKube, serveWebhooks } from '#libs/kube';
import type { ServiceContext } from '#libs/service';
import type { Door } from '../fleet.js';
import { rulesOf, type Settings } from '../settings.js';
import { Cluster } from './cluster.js';
import { ClusterFleet } from './cluster-fleet.js';
import { Companion } from './roles/companion.js';
import { KarmadaGuard } from './roles/karmada-guard.js';
import { Loops } from './loops.js';
import { Standalone } from './roles/standalone.js';
import { together } from './together.js';
import { policyWebhook, WEBHOOK_PATH } from './webhook.js';

export async function openCluster(context: ServiceContext<Settings>): Promise<Door> {
  const { settings } = context;
  const mode = settings.mode ?? 'companion';
  const kube = await connectKube(context);
  const guard = mode === 'standalone' ? new KarmadaGuard(kube) : undefined;
  if (guard) {
    await guard.refuseToStartBesideKarmada();
    context.background("Karmada's lease", (signal) => guard.run(signal));
    context.addReadinessCheck(() => guard.obstacle);
  }
  const cluster = new Cluster(kube, rulesOf(settings, mode), settings.stateNamespace);
  context.background('templates', (signal) => cluster.watches.run(signal));
  context.addReadinessCheck(() => cluster.obstacle());
  await serveWebhooks(context, { [WEBHOOK_PATH]: policyWebhook(cluster.rules) });

  const role = guard ? new Standalone(cluster, guard) : new Companion(cluster);
  const loops = new Loops(cluster, role);
  return {
    fleet: new ClusterFleet(mode, cluster, role),
    isRead: () => cluster.obstacle() === undefined,
    async lead(term, alongside) {
      if (!(await cluster.whenRead(term.signal))) return;
      await together(term.signal, [
        (signal) => loops.run(signal),
        (signal) => alongside({ ...term, signal }),
      ]);
    },
  };
}
