import { defineDriver } from '../definition.js';

export const localDriver = defineDriver({
  name: 'local',
  idForm: 'local:IP',
  owns: (id) => /^local:/i.test(id),
  settings: {},
  immediate: true,
  async start({ context }) {
    const { LocalDriver } = await import('./local-driver.js');
    return { driver: new LocalDriver(context.clock) };
  },
});
