import { Injectable } from '@nestjs/common';
import { Gauge, Registry } from 'prom-client';
import { Store } from '#libs/store';
import { AGENT_STATES, stateOf } from './agent-status.js';
import { agentsOf, ROUTERS } from './agents.js';
import { PREFIX } from './description.js';

@Injectable()
export class RouterMetrics {
  constructor(registry: Registry, store: Store) {
    new Gauge({
      name: 'fleetport_pool_routers',
      help: `Routers that serve pools, by state: ${AGENT_STATES.join(', ')}.`,
      labelNames: ['router', 'state'],
      registers: [registry],
      async collect() {
        const groups = await store.peek((view) =>
          Array.from(view.rows(ROUTERS), ({ id }) => [id, agentsOf(view, id).map(stateOf)] as const),
        );
        this.reset();
        for (const [id, states] of groups) {
          for (const state of AGENT_STATES)
            this.set(
              { router: id.slice(PREFIX.length), state },
              states.filter((other) => other === state).length,
            );
        }
      },
    });
  }
}
