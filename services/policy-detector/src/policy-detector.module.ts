import { descriptors, PolicyDetectorServiceService } from '#libs/contracts/policy';
import { wantsCluster } from '#libs/kube/settings';
import { type Composition, invalidSetting, type ServiceContext } from '#libs/service';
import { openStore, runAsLeader, type Store } from '#libs/store';
import { PolicyApi } from './api/policy-api.js';
import { PolicyDetectorController } from './api/policy-detector.controller.js';
import { RolloutApi } from './api/rollout-api.js';
import { DatabaseFleet } from './database/database-fleet.js';
import { SCHEMA } from './database/schema.js';
import type { Door } from './fleet.js';
import { policyGauges } from './metrics.js';
import { RolloutRunner } from './rollouts/runner.js';
import { rulesOf, type Settings } from './settings.js';

async function openDatabase({ settings }: ServiceContext<Settings>, store: Store): Promise<Door> {
  if (settings.mode !== undefined || settings.webhookAddr !== undefined) {
    const flag = settings.mode === undefined ? '--webhook-addr' : '--mode';
    throw invalidSetting(`${flag} needs a cluster. Give --kubeconfig or --in-cluster too, or leave it out.`);
  }
  const fleet = await DatabaseFleet.open(store, rulesOf(settings, 'database'));
  return { fleet, isRead: () => true, lead: (term, alongside) => alongside(term) };
}

export async function compose(context: ServiceContext<Settings>): Promise<Composition> {
  const { settings, clock, logger, registry } = context;
  // With a cluster the database only chooses the leader.
  const store = await openStore(context, SCHEMA);
  const door = wantsCluster(settings)
    ? await (await import('./cluster/open.js')).openCluster(context)
    : await openDatabase(context, store);
  const { fleet } = door;

  const runner = new RolloutRunner(fleet, clock, logger);
  runAsLeader(context, store, 'detector', (term) => door.lead(term, (same) => runner.run(same)));
  const updateGauges = policyGauges(registry, fleet.rules);
  context.addMetricsSource(async () => {
    if (door.isRead()) await fleet.peek(updateGauges);
    return '';
  });

  return {
    apis: [{ service: PolicyDetectorServiceService, descriptors }],
    controllers: [PolicyDetectorController],
    providers: [
      { provide: PolicyApi, useValue: new PolicyApi(fleet) },
      { provide: RolloutApi, useValue: new RolloutApi(fleet, clock) },
    ],
  };
}
