import { descriptors, RouterAgentServiceService } from '#libs/contracts/router';
import { changesOf } from '#libs/store';
import type { DriverHost, StartedDriver } from '../definition.js';
import { AgentApi } from './agent-api.js';
import { AgentController } from './agent.controller.js';
import { AGENTS, portsAffected } from './agents.js';
import { Liveness } from './liveness.js';
import { RouterDriver } from './router-driver.js';

export function startRouterDriver(host: DriverHost): StartedDriver {
  const { store, context } = host;
  const liveness = new Liveness(store, context.clock, context.logger);
  context.background('router agents', (signal) => liveness.run(signal));
  store.subscribe((changes) => {
    for (const { before, after } of changesOf(AGENTS, changes)) {
      const router = (after ?? before)?.router;
      const ports = portsAffected(before, after);
      if (router && (ports === 'all' || ports.length > 0)) host.changed(router, ports);
    }
  });
  return {
    driver: new RouterDriver(store, context.clock),
    composition: {
      apis: [{ service: RouterAgentServiceService, descriptors }],
      controllers: [AgentController],
      providers: [{ provide: AgentApi, useValue: new AgentApi(host, liveness) }],
    },
  };
}
