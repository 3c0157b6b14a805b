import { descriptors, PolicyDetectorServiceService } from '#libs/contracts/policy';
import { wantsCluster } from '#libs/kube/settings';
import { type Composition, invalidSetting, type ServiceContext } from '#libs/service';
import { openStore, runAsLeader, type Store } from '#libs/store';
import { PolicyApi } from './api/policy-api.js';
import { PolicyDetectorController } from './api/policy-detector.controller.js';
import { RolloutApi } from './api/rollout-api.js';
import { DatabaseFleet } from './database/database-fleet.js';
import { SCHEMA } from './database/schema.js';
import type { Door, Term } from './fleet.js';
import { policyGauges } from './metrics.js';
import { RolloutRunner } from './rollouts/runner.js';
import { rulesOf, type Settings } from './settings.js';

async function openDoor(
  context: ServiceContext<Settings>,
): Promise<{ door: Door; store: Store | undefined }> {
  const { settings } = context;
  if (wantsCluster(settings)) {
    // The database then only chooses the leader, which a lone replica does not need.
    const store = settings.databaseUrl === undefined ? undefined : await openStore(context, SCHEMA);
    return { door: await (await import('./cluster/open.js')).openCluster(context), store };
  }
  if (settings.mode !== undefined || settings.webhookAddr !== undefined) {
    const flag = settings.mode === undefined ? '--webhook-addr' : '--mode';
    throw invalidSetting(`${flag} needs a cluster. Give --kubeconfig or --in-cluster too, or leave it out.`);
  }
  const store = await openStore(context, SCHEMA);
  const fleet = await DatabaseFleet.open(store, rulesOf(settings, 'database'));
  return { door: { fleet, isRead: () => true, lead: (term, alongside) => alongside(term) }, store };
}

export async function compose(context: ServiceContext<Settings>): Promise<Composition> {
  const { clock, logger, registry } = context;
  const { door, store } = await openDoor(context);
  const { fleet } = door;

  const runner = new RolloutRunner(fleet, clock, logger);
  const lead = (term: Term): Promise<void> => door.lead(term, (same) => runner.run(same));
  if (store) runAsLeader(context, store, 'detector', (term) => lead({ signal: term.signal, writer: term }));
  else context.background('detector', (signal) => lead({ signal }));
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
