import { descriptors, PolicyDetectorServiceService } from '#libs/contracts/policy';
import type { Composition, ServiceContext } from '#libs/service';
import { openStore, runAsLeader } from '#libs/store';
import { PolicyApi } from './api/policy-api.js';
import { PolicyDetectorController } from './api/policy-detector.controller.js';
import { RolloutApi } from './api/rollout-api.js';
import { DatabaseFleet } from './database/database-fleet.js';
import { SCHEMA } from './database/schema.js';
import { policyGauges } from './metrics.js';
import { RolloutRunner } from './rollouts/runner.js';
import { rulesOf, type Settings } from './settings.js';

export async function compose(context: ServiceContext<Settings>): Promise<Composition> {
  const { settings, clock, logger, registry } = context;
  const store = await openStore(context, SCHEMA);
  const fleet = await DatabaseFleet.open(store, rulesOf(settings, 'database'));

  const runner = new RolloutRunner(fleet, clock, logger);
  runAsLeader(context, store, 'rollouts', (term) => runner.run(term));
  const updateGauges = policyGauges(registry, fleet.rules);
  context.addMetricsSource(() => fleet.peek(updateGauges).then(() => ''));

  return {
    apis: [{ service: PolicyDetectorServiceService, descriptors }],
    controllers: [PolicyDetectorController],
    providers: [
      { provide: PolicyApi, useValue: new PolicyApi(fleet) },
      { provide: RolloutApi, useValue: new RolloutApi(fleet, clock) },
    ],
  };
}
