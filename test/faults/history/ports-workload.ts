import { connectPorts } from '#libs/contracts/ports';
import type { Item } from './history.js';

const NAMES_PER_CLIENT = 4;
/** Fewer than the clients want, so that each freed port is soon given out again. With no target, none is opened. */
const SLOTS = 16;

const itemOf = ({ name, uid, ports }): Item => ({ name, id: uid, port: ports[0].startPort });

const list = async (api, options?) => ({
  items: (await api.listBindings({ namespace: 'default', pageSize: 1000 }, options)).bindings.map(itemOf),
});

async function count(api, options) {
  const { total, free, reserved } = (await api.getPool({ name: 'edge' }, options)).items[0].status.usage[0];
  return { usage: { total, free, reserved } };
}

/** Gives the step of a client that takes and frees ports under a few names of its own. */
function newClient(client: number, random, call) {
  const uidsByName = new Map<string, string>();
  let allocations = 0;

  const release = (name: string, uid: string) =>
    call('remove', uid, async (api, options) => void (await api.release({ name, uid }, options)));

  async function allocate(name: string) {
    const request = { name, owner: `call-${++allocations}`, ports: [{ pool: 'edge', targetPort: 80 }] };
    const { items, refusal } = await call('create', name, async (api, options) => ({
      items: [itemOf(await api.allocate(request, options))],
    }));
    if (items) uidsByName.set(name, items[0].id);
    if (refusal !== 'BINDING_EXISTS') return;
    // A late copy of an earlier call has taken the name.
    const stray = (await call('list', '', list)).items.find((item) => item.name === name);
    if (stray) await release(name, stray.id);
  }

  return async () => {
    const choice = random.between(1, 10);
    if (choice === 1) return call('count', 'edge', count);
    if (choice <= 3) return call('list', '', list);
    const name = `server-${client}-${random.between(1, NAMES_PER_CLIENT)}`;
    const uid = uidsByName.get(name);
    uidsByName.delete(name);
    return uid ? release(name, uid) : allocate(name);
  };
}

export const portsWorkload = {
  service: 'port-allocator',
  connect: connectPorts,
  prepare(api) {
    const item = {
      name: 'a',
      loadBalancerIds: ['local:127.0.0.1'],
      startPort: 40_000,
      endPort: 40_000 + SLOTS,
    };
    return api.applyPool({ pool: { name: 'edge', items: [item] } });
  },
  newClient,
  finish: (call) => call('count', 'edge', count),
  list,
  watch: (api, options) => api.watchBindings({ namespace: 'default', sendSynced: true }, options),
  itemOf,
};
