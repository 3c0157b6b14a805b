import { defineDriver } from '../definition.js';
import { ROUTER_MODEL } from './agents.js';

export const routerDriver = defineDriver({
  name: 'router',
  idForm: 'router:NAME',
  owns: (id) => /^router:/i.test(id),
  settings: {},
  model: ROUTER_MODEL,
  start: async (host) => (await import('./router-driver.module.js')).startRouterDriver(host),
});
