import { connectKube, serveWebhooks } from '#libs/kube';
import type { ServiceContext } from '#libs/service';
import { runAsLeader, type Store } from '#libs/store';
import { PodWebhook } from '../admission/pod-webhook.js';
import { validatePool, warnOfNodeBinding } from '../admission/validation.js';
import type { StartedDrivers } from '../drivers/start-drivers.js';
import type { Gate } from '../gate.js';
import type { Settings } from '../settings.js';
import { Adoption } from './adoption.js';
import { COMPARING, openGateWhenCompared } from './identity.js';
import { leadCluster } from './loops/leader.js';
import { ClusterMetrics } from './metrics.js';

const DRY_RUN =
  'this is a dry run of adoption. See "fleetport get adoption", then start without --adopt-dry-run.';

/** Opens the Kubernetes door: the webhooks on every replica, and the loops on the leader. */
export async function startCluster(
  context: ServiceContext<Settings>,
  store: Store,
  { drivers, drive }: StartedDrivers,
  gate: Gate,
): Promise<Adoption> {
  const { settings } = context;
  const kube = await connectKube(context);
  const policy = { rules: drivers, allowProtocolOverlap: settings.allowProtocolOverlap };
  const adoption = new Adoption(kube, store, policy);
  const metrics = new ClusterMetrics(context.registry);
  gate.set(settings.adoptDryRun ? DRY_RUN : COMPARING);
  context.addReadinessCheck(() => gate.obstacle);

  const pods = new PodWebhook({ kube, store, gate, metrics, reservationTtlMs: settings.reservationTtl });
  await serveWebhooks(context, {
    '/mutate-pods': pods.mutate,
    '/validate-pools': validatePool(store, policy, context.clock),
    '/validate-nodes': warnOfNodeBinding,
  });
  if (!settings.adoptDryRun) {
    const leadership = { kube, store, adoption, policy, metrics, drive };
    await openGateWhenCompared(context, { kube, store, gate }, () =>
      runAsLeader(context, store, 'drivers', (term) => leadCluster(leadership, term)),
    );
  }
  return adoption;
}
