import { connectPolicy } from '#libs/contracts/policy';
import { deployment, manifestsOf, policy } from '#services/policy-detector/src/testing/objects';
import type { Item } from './history.js';

const APPS_PER_CLIENT = 4;

function itemOf({ resource, clusterNames, pending, pendingClusterNames }): Item {
  const name = `${resource.namespace}/${resource.name}`;
  return {
    name,
    id: name,
    cluster: clusterNames.join(),
    wanted: (pending ? pendingClusterNames : clusterNames).join(),
  };
}

const listIn = (namespace: string) => async (api, options?) => ({
  items: (await api.listBindings({ namespace, pageSize: 1000 }, options)).bindings.map(itemOf),
});

/** Gives the step of a client that edits its namespace's policy, and adds, reconciles and deletes Deployments. */
function newClient(client: number, random, call, strategy: string) {
  const namespace = `shop-${client}`;
  const apps: string[] = [];
  let [edits, created] = [0, 0];

  const idOf = (name: string) => `${namespace}/${name}`;
  const manifestOf = (name: string) => ({ manifests: manifestsOf(deployment(name, { namespace })) });
  const send = (op: string, subject: string, method: string, request: object, record?: object) =>
    call(op, subject, (api, options) => api[method](request, options).then(() => record));

  function edit() {
    const cluster = `member${++edits}`;
    return send('edit', cluster, 'apply', {
      manifests: manifestsOf(policy('own', [cluster], { namespace, strategy })),
    });
  }

  function replaceOldest() {
    if (apps.length === APPS_PER_CLIENT) {
      const oldest = apps.shift();
      return send('remove', idOf(oldest), 'delete', manifestOf(oldest));
    }
    const name = `app-${++created}`;
    apps.push(name);
    return send('create', idOf(name), 'apply', manifestOf(name), {
      items: [{ name: idOf(name), id: idOf(name) }],
    });
  }

  return async () => {
    const choice = random.between(1, 10);
    if (edits === 0 || choice <= 2) return edit();
    if (apps.length === 0 || choice <= 5) return replaceOldest();
    const name = random.oneOf(apps);
    if (choice === 6) return send('reconcile', idOf(name), 'reconcile', { namespace, names: [name] });
    // The same manifest again is no edit, on either replica and after a restart.
    if (choice === 7) return send('reapply', idOf(name), 'apply', manifestOf(name));
    return call('list', namespace, listIn(namespace));
  };
}

export const policyWorkload = (strategy = 'incremental') => ({
  service: 'policy-detector',
  connect: connectPolicy,
  newClient: (client, random, call) => newClient(client, random, call, strategy),
  list: listIn(''),
  watch: (api, options) => api.watchBindings({}, options),
  itemOf,
});
