// The writes that any detector must make in the karmada benchmark, and nothing else: it decides nothing, keeps no
// cache current and survives no conflict. So it takes the API server's own time. It takes the path of a kubeconfig.
// With --watch it also reads the events that its writes cause, as any real detector must, and throws them away.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { Pool } from 'undici';

const IN_FLIGHT = 48;
const POLICY_ID = 'clusterpropagationpolicy.karmada.io/permanent-id';
const POLICY_NAME = 'clusterpropagationpolicy.karmada.io/name';

const { clusters, users } = JSON.parse(fs.readFileSync(process.argv[2], 'utf8'));
const { server, 'certificate-authority-data': ca } = clusters[0].cluster;
const pool = new Pool(server, { connect: { secureContext: createSecureContext({ ca: atob(ca) }) } });

async function send(method, path, object) {
  const { statusCode, body } = await pool.request({
    method,
    path,
    headers: {
      authorization: `Bearer ${users[0].user.token}`,
      'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
    },
    body: object && JSON.stringify(object),
    bodyTimeout: 0,
  });
  if (statusCode < 300) return body;
  const refusal = await body.text();
  // The first watch of a custom kind is turned away while the server fills its cache.
  if (statusCode !== 429) throw new Error(refusal);
  await sleep(100);
  return send(method, path, object);
}

async function write(method, path, object) {
  const written = await (await send(method, `${path}?fieldValidation=Ignore`, object)).json();
  // A write that cleared them would be much cheaper for the API server, and would break server-side apply.
  if (!written.metadata.managedFields?.length) throw new Error(`${path} has lost its managedFields.`);
  return written;
}

async function* watch(path) {
  for await (const line of createInterface({ input: await send('GET', `${path}?watch=1&resourceVersion=0`) }))
    yield JSON.parse(line).object;
}

const deploymentsIn = (namespace) => `/apis/apps/v1/namespaces/${namespace}/deployments`;
const bindingsIn = (namespace) => `/apis/work.karmada.io/v1alpha2/namespaces/${namespace}/resourcebindings`;

function createBinding({ metadata, spec }, { labels, annotations }, { placement, schedulerName }) {
  const { namespace, name, uid, resourceVersion } = metadata;
  const template = { apiVersion: 'apps/v1', kind: 'Deployment', name, uid };
  return write('POST', bindingsIn(namespace), {
    apiVersion: 'work.karmada.io/v1alpha2',
    kind: 'ResourceBinding',
    metadata: {
      name: `${name}-deployment`,
      labels: { ...labels, 'resourcebinding.karmada.io/permanent-id': randomUUID() },
      annotations,
      finalizers: ['karmada.io/binding-controller'],
      ownerReferences: [{ ...template, controller: true, blockOwnerDeletion: true }],
    },
    spec: {
      resource: { ...template, namespace, resourceVersion },
      replicas: spec.replicas,
      replicaRequirements: { resourceRequest: spec.template.spec.containers[0].resources.requests },
      placement,
      schedulerName,
    },
  });
}

function updateBinding(binding, change) {
  // As the detector does, this leaves the managed fields out, which keeps them.
  const metadata = { ...binding.metadata, managedFields: undefined };
  const path = `${bindingsIn(metadata.namespace)}/${metadata.name}`;
  return write('PUT', path, { ...binding, metadata, spec: { ...binding.spec, ...change } });
}

async function claimAndBind({ namespace, name }, { metadata, spec }) {
  const marks = {
    labels: { [POLICY_ID]: metadata.labels[POLICY_ID] },
    annotations: { [POLICY_NAME]: metadata.name },
  };
  const claimed = await write('PATCH', `${deploymentsIn(namespace)}/${name}`, { metadata: marks });
  return createBinding(claimed, marks, spec);
}

async function followPolicy(templates) {
  const bindings = [];
  for await (const policy of watch('/apis/policy.karmada.io/v1alpha1/clusterpropagationpolicies')) {
    const waiting = templates.entries();
    const work = async () => {
      for (const [i, template] of waiting) {
        bindings[i] = await (bindings[i]
          ? updateBinding(bindings[i], { placement: policy.spec.placement })
          : claimAndBind(template, policy));
      }
    };
    await Promise.all(Array.from({ length: IN_FLIGHT }, work));
  }
}

/** The benchmark starts once the binding of this Deployment has followed its replicas. */
async function followCanary() {
  let binding;
  for await (const canary of watch(deploymentsIn('canary'))) {
    const { replicas } = canary.spec;
    binding = await (binding ? updateBinding(binding, { replicas }) : createBinding(canary, {}, {}));
  }
}

const { items } = await (await send('GET', '/apis/apps/v1/deployments')).json();
const templates = items.map(({ metadata }) => metadata).filter(({ namespace }) => namespace !== 'canary');
const watched = process.argv.includes('--watch')
  ? ['/apis/apps/v1/deployments', '/apis/work.karmada.io/v1alpha2/resourcebindings']
  : [];
for (const path of watched) (await send('GET', `${path}?watch=1&resourceVersion=0`)).resume();
await Promise.all([followPolicy(templates), followCanary()]);
