import { sameJson } from '#libs/json';
import { keyOf } from '#libs/kube/resources';
import { matchesSelector } from '#libs/manifests/selectors';
import {
  BINDINGS,
  CLUSTER_POLICIES,
} from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { follow, repeat } from './follow.js';

export const AS_KARMADA = { fieldManager: 'karmada-controller-manager' };
export const POLICY_ID = 'clusterpropagationpolicy.karmada.io/permanent-id';
const POLICY_NAME = 'clusterpropagationpolicy.karmada.io/name';
const POLICY_FIELDS = [
  'placement',
  'propagateDeps',
  'schedulerName',
  'failover',
  'conflictResolution',
  'preserveResourcesOnDeletion',
  'suspension',
];

export const bindingNameOf = ({ kind, metadata: { namespace, name } }) => ({
  namespace,
  name: `${name}-${kind}`.toLowerCase(),
});

export function resourceOf({ apiVersion, kind, metadata: { namespace, name, uid, resourceVersion } }) {
  return { apiVersion, kind, namespace, name, uid, resourceVersion };
}

const selects = ({ spec }, { kind, metadata }) =>
  spec.resourceSelectors.some(
    (one) =>
      one.kind === kind &&
      one.namespace === metadata.namespace &&
      matchesSelector(one.labelSelector ?? {}, metadata.labels),
  );

function userPartOf({ metadata: { labels = {}, annotations = {} }, spec, data }) {
  return [
    spec,
    data,
    [labels, annotations].map((keys) => Object.entries(keys).filter(([key]) => !key.includes('.karmada.io'))),
  ];
}

/**
 * Writes claims and bindings as Karmada's detector does, for ClusterPropagationPolicies. Like Karmada it acts on events,
 * remembers a Lazy hold only in its queue, applies every policy anew when it starts, and backs off after a failed write.
 */
export async function startStandInDetector(client, resources) {
  const queue = new Map<string, { isByUser: boolean; failures: number; dueMs: number }>();
  const templates = new Map();
  let isRunning = true;
  const enqueue = (key: string, isByUser: boolean) =>
    queue.set(key, {
      isByUser: isByUser || Boolean(queue.get(key)?.isByUser),
      failures: queue.get(key)?.failures ?? 0,
      dueMs: 0,
    });

  const policies = await follow(client, CLUSTER_POLICIES, (after, before) => {
    if (after?.metadata.generation === before?.metadata.generation) return;
    for (const [key, { template }] of templates)
      if ([after, before].some((policy) => policy && selects(policy, template))) enqueue(key, false);
  });
  for (const resource of resources) {
    await follow(client, resource, (after, before) => {
      const key = `${resource.kind} ${keyOf((after ?? before).metadata)}`;
      if (!after) return void templates.delete(key);
      templates.set(key, { resource, template: after });
      if (!before || !sameJson(userPartOf(before), userPartOf(after))) enqueue(key, true);
    });
  }

  const claimPatchOf = (policy) => ({
    metadata: {
      labels: { [POLICY_ID]: policy ? policy.metadata.labels[POLICY_ID] : null },
      annotations: { [POLICY_NAME]: policy?.metadata.name ?? null },
    },
  });

  async function reconcile({ resource, template: known }, isByUser: boolean) {
    let template = await client.get(resource, known.metadata);
    const claimedId = template.metadata.labels?.[POLICY_ID];
    const matching = [...policies.values()]
      .filter((policy) => selects(policy, template))
      .sort((a, b) => b.spec.priority - a.spec.priority);
    const claimant = matching.find((policy) => policy.metadata.labels[POLICY_ID] === claimedId);
    const policy = claimant ?? matching[0];
    if (!claimant && (policy || claimedId))
      template = await client.mergePatch(resource, template.metadata, claimPatchOf(policy), AS_KARMADA);
    const name = bindingNameOf(template);
    if (claimedId && !claimant) await client.mergePatch(BINDINGS, name, claimPatchOf(undefined), AS_KARMADA);
    // A template that has just lost its policy gets its next one at once, even a Lazy one.
    if (!policy || (policy.spec.activationPreference === 'Lazy' && !isByUser && (claimant || !claimedId)))
      return;
    const live = await client.get(BINDINGS, name);
    const { labels, annotations } = claimPatchOf(policy).metadata;
    const binding = {
      metadata: {
        ...live?.metadata,
        ...name,
        labels: { ...live?.metadata.labels, ...labels },
        annotations: { ...live?.metadata.annotations, ...annotations },
      },
      spec: {
        ...live?.spec,
        ...Object.fromEntries(POLICY_FIELDS.map((field) => [field, policy.spec[field]])),
        resource: resourceOf(template),
        replicas: template.spec?.replicas || undefined,
        replicaRequirements: template.spec?.template && { resourceRequest: { cpu: '100m' } },
      },
    };
    await (live
      ? client.replace(BINDINGS, binding, AS_KARMADA)
      : client.create(BINDINGS, binding, AS_KARMADA));
  }

  repeat(10, async () => {
    for (const [key, item] of [...queue]) {
      if (!isRunning || item.dueMs > Date.now()) continue;
      const { isByUser } = queue.get(key);
      queue.delete(key);
      if (!templates.has(key)) continue;
      await reconcile(templates.get(key), isByUser).catch((error) => {
        // A conflict is retried at once. After a refusal, Karmada's backoff soon grows to many minutes.
        const dueMs = error.kubeStatus === 409 ? 0 : Date.now() + 10 ** (item.failures + 1);
        if (queue.has(key)) enqueue(key, isByUser);
        else queue.set(key, { isByUser, failures: item.failures + Number(dueMs > 0), dueMs });
      });
    }
  });

  return {
    templates,
    stop: () => void (isRunning = false),
    start() {
      for (const key of templates.keys()) enqueue(key, true);
      isRunning = true;
    },
  };
}
