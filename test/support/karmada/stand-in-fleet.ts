import { sameJson } from '#libs/json';
import { keyOf, SECRETS } from '#libs/kube/resources';
import {
  APPLIED_PLACEMENT,
  readStoredBinding,
} from '#services/policy-detector/src/backends/kubernetes/stored/binding-object';
import { BINDINGS } from '#services/policy-detector/src/backends/kubernetes/stored/resources';
import { appliedOf } from '#services/policy-detector/src/core/model/policy';
import { factsOf } from '#services/policy-detector/src/core/objects/read-facts';
import { referencesOf } from '#services/policy-detector/src/core/objects/references';
import { schedule } from '#services/policy-detector/src/core/scheduling/schedule';
import { definitionOf } from '#services/policy-detector/src/testing/objects';
import { CLUSTERS, clusterOf, DEPLOYMENTS, startPolicyPlane, VOLUME_CLAIMS } from '../karmada.js';
import { follow, repeat } from './follow.js';
import { copyOf, MEMBERS, Members } from './members.js';
import type { Fleet } from './real-fleet.js';
import {
  AS_KARMADA,
  bindingNameOf,
  POLICY_ID,
  resourceOf,
  startStandInDetector,
} from './stand-in-detector.js';

const AS_SCHEDULER = { fieldManager: 'karmada-scheduler' };

/** Takes the first of the results that a forecast allows. */
function choiceFrom({ shares, count }, replicas: number, isDivided: boolean) {
  const chosen = shares.toSorted((a, b) => a.isOptional - b.isOptional).slice(0, count.most);
  let left = replicas - chosen.reduce((sum, share) => sum + share.replicas.least, 0);
  return chosen.flatMap(({ name, replicas: { least, most } }) => {
    const extra = isDivided ? Math.min(left, most - least) : 0;
    left -= extra;
    return most > 0 && least + extra === 0 ? [] : { name, replicas: least + extra || undefined };
  });
}

/**
 * A real API server on which stand-ins make Karmada's writes. Its scheduler is our own model, so it cannot show that the
 * model is right: `recorded-decisions.spec.ts` does that.
 */
export async function startStandInFleet(): Promise<Fleet> {
  const plane = await startPolicyPlane('companion');
  const { client } = plane;
  const overrides = {
    apiVersion: 'policy.karmada.io/v1alpha1',
    kind: 'ClusterOverridePolicy',
    plural: 'clusteroverridepolicies',
  };
  await plane.apply([CLUSTERS, overrides].map((type) => definitionOf(type, { scope: 'Cluster' })));
  await plane.apply(MEMBERS.map((name) => clusterOf(name)));
  const detector = await startStandInDetector(client, [DEPLOYMENTS, SECRETS, VOLUME_CLAIMS]);
  const [clusters, bindings] = [await follow(client, CLUSTERS), await follow(client, BINDINGS)];
  const members = new Members();
  const shipped = new Map<string, Map<string, { copy; ready: number }>>();
  const templateOf = ({ kind, namespace, name }) =>
    detector.templates.get(`${kind} ${namespace}/${name}`)?.template;
  const patchStatus = ({ metadata }, status, manager) =>
    client.mergePatch(BINDINGS, metadata, { status }, { ...manager, subresource: 'status' });

  async function scheduleOne(object, fleet) {
    const { metadata, spec, status } = object;
    if (!spec.placement || !metadata.labels?.[POLICY_ID]) return;
    const { applied, resource, workload, clusters: current } = readStoredBinding(object).binding;
    const last = metadata.annotations?.[APPLIED_PLACEMENT];
    const scheduledFor = last ? appliedOf({ placement: JSON.parse(last) }) : null;
    const forecast = schedule(
      { applied, resource, workload, current, scheduledFor, affinityName: '', evicting: [] },
      fleet,
    );
    const chosen = choiceFrom(
      forecast,
      spec.replicas ?? 0,
      spec.placement.replicaScheduling?.replicaSchedulingType === 'Divided',
    );
    const condition = {
      type: 'Scheduled',
      status: forecast.failure ? 'False' : 'True',
      message: forecast.failure ?? '',
    };
    if (
      JSON.stringify(chosen) !== JSON.stringify(current) ||
      !last ||
      !sameJson(JSON.parse(last), spec.placement)
    ) {
      const annotations = { [APPLIED_PLACEMENT]: JSON.stringify(spec.placement) };
      await client.mergePatch(
        BINDINGS,
        metadata,
        { metadata: { annotations, resourceVersion: metadata.resourceVersion }, spec: { clusters: chosen } },
        AS_SCHEDULER,
      );
    } else if (
      !sameJson(status?.conditions, [condition]) ||
      (!forecast.failure && status.schedulerObservedGeneration !== metadata.generation)
    ) {
      await patchStatus(
        object,
        {
          conditions: [condition],
          ...(!forecast.failure && { schedulerObservedGeneration: metadata.generation }),
        },
        AS_SCHEDULER,
      );
    }
  }

  async function attachDependencies({ metadata: { namespace, name }, spec }) {
    const template = spec.propagateDeps && templateOf(spec.resource);
    for (const dependency of ((template && referencesOf(spec.resource, template)) || [])
      .map(templateOf)
      .filter(Boolean)) {
      const attached = bindings.get(keyOf(bindingNameOf(dependency)));
      const [entry, entries] = [
        { namespace, name, clusters: spec.clusters ?? [] },
        attached?.spec.requiredBy ?? [],
      ];
      if (entries.some((one) => one.name === name && sameJson(one.clusters ?? [], entry.clusters))) continue;
      const requiredBy = [...entries.filter((one) => one.name !== name), entry];
      const binding = {
        metadata: attached?.metadata ?? bindingNameOf(dependency),
        spec: { ...attached?.spec, resource: resourceOf(dependency), requiredBy },
      };
      await (attached
        ? client.replace(BINDINGS, binding, AS_KARMADA)
        : client.create(BINDINGS, binding, AS_KARMADA));
    }
  }

  /** The status is written before the members are brought up to date, so that it lags by a pass, as a real one does. */
  async function ship(object) {
    const { metadata, spec, status } = object;
    const template = templateOf(spec.resource);
    const before = shipped.get(keyOf(metadata)) ?? new Map();
    const aggregatedStatus = [...before].map(([clusterName, { copy, ready, generation }]) => {
      if (copy.kind === 'PersistentVolumeClaim')
        return { clusterName, health: 'Unhealthy', status: { phase: 'Pending' } };
      if (copy.kind !== 'Deployment') return { clusterName, health: 'Healthy' };
      const counts = {
        replicas: copy.replicas,
        readyReplicas: ready,
        generation: 1,
        observedGeneration: 1,
        resourceTemplateGeneration: generation,
      };
      return { clusterName, health: ready === copy.replicas ? 'Healthy' : 'Unhealthy', status: counts };
    });
    if (!sameJson(aggregatedStatus, status?.aggregatedStatus ?? []))
      await patchStatus(object, { aggregatedStatus }, AS_KARMADA);
    const after = new Map();
    for (const { name, replicas = 0 } of [
      ...(spec.clusters ?? []),
      ...(spec.requiredBy ?? []).flatMap((entry) => entry.clusters ?? []),
    ]) {
      if (after.has(name)) continue;
      const copy = {
        ...copyOf(name, template),
        replicas: template.kind === 'Deployment' ? replicas : undefined,
      };
      members.put(copy);
      after.set(name, {
        copy,
        ready: members.readyReplicasOf(copy, before.get(name)?.ready ?? 0),
        generation: template.metadata.generation,
      });
    }
    for (const [name, { copy }] of before) if (!after.has(name)) members.remove(copy);
    shipped.set(keyOf(metadata), after);
  }

  let isRunning = true;
  repeat(50, async () => {
    const known = [...clusters.values()].map((cluster) => {
      const { name, labels } = cluster.metadata;
      return { ...factsOf({ ...cluster, name }, cluster, String), name, labels, deleting: false };
    });
    const fleet = { clusters: known, overrides: [] };
    for (const key of isRunning ? [...bindings.keys()] : []) {
      for (const step of [scheduleOne, attachDependencies, ship])
        await step(bindings.get(key), fleet).catch(() => undefined);
    }
  });
  return {
    isReal: false,
    plane,
    members,
    stopKarmada: async () => ((isRunning = false), detector.stop(), []),
    startKarmada: async () => ((isRunning = true), detector.start()),
  };
}
