import { Injectable } from '@nestjs/common';
import {
  ENDPOINT_SLICES,
  keyOf,
  Kube,
  type KubeObject,
  PODS,
  type Resource,
  SERVICES,
  WatchCache,
} from '#libs/kube';
import { BackgroundTasks } from '#libs/service/nest';
import { ClusterGroups } from '../cluster-groups.js';
import type { KubernetesConfig, SelectorRole, TargetGroup } from '../job.js';
import {
  candidatesOfPod,
  candidatesOfSlice,
  type PodInfo,
  podInfoOf,
  type ServiceInfo,
  serviceInfoOf,
  type SliceInfo,
  sliceInfoOf,
} from './meta-labels.js';

type Cache<Info> = Pick<WatchCache<KubeObject, Info>, 'get' | 'values' | 'synced' | 'fault'>;

/** The caches behind one config in one namespace, or in all of them. */
interface Scope {
  readonly pods: Cache<PodInfo>;
  readonly endpoints?: { readonly slices: Cache<SliceInfo>; readonly services: Cache<ServiceInfo> };
  /** The group of each pod or slice, and the other objects that it was made from. */
  readonly groups: WeakMap<object, { readonly group: TargetGroup; readonly inputs: readonly unknown[] }>;
}

interface Watch {
  readonly cache: Cache<unknown>;
  readonly stop: AbortController;
}

function remembered(
  { groups }: Scope,
  owner: object,
  inputs: readonly unknown[],
  group: TargetGroup,
): TargetGroup {
  const last = groups.get(owner);
  if (last?.inputs.every((input, index) => input === inputs[index])) return last.group;
  groups.set(owner, { group, inputs });
  return group;
}

function* groupsIn(scope: Scope): Generator<TargetGroup, void> {
  const { pods, endpoints } = scope;
  for (const pod of endpoints ? [] : [...pods.values()]) {
    const candidates = (): ReturnType<TargetGroup['candidates']> => candidatesOfPod(pod);
    yield remembered(scope, pod, [], { source: `pod ${keyOf(pod)}`, namespace: pod.namespace, candidates });
  }
  for (const slice of endpoints ? [...endpoints.slices.values()] : []) {
    const { namespace } = slice;
    const service = endpoints?.services.get(keyOf({ namespace, name: slice.serviceName }));
    // A slice may name a pod of any namespace, whose labels would let its series pass for those of another tenant.
    const members = (slice.endpoints ?? []).map(
      ({ targetRef: { kind, name, namespace: other = namespace } = {} }) =>
        kind === 'Pod' && other === namespace ? pods.get(keyOf({ namespace, name })) : undefined,
    );
    const candidates = (): ReturnType<TargetGroup['candidates']> =>
      candidatesOfSlice(slice, service, members);
    yield remembered(scope, slice, [service, ...members], {
      source: `EndpointSlice ${keyOf(slice)}`,
      namespace,
      candidates,
    });
  }
}

/** Watches the pods, Services and EndpointSlices that the jobs ask for. Configs that ask for the same objects share a watch. */
@Injectable()
export class ClusterWatcher extends ClusterGroups {
  private watches = new Map<string, Watch>();
  private scopes = new Map<KubernetesConfig, Scope[]>();
  private onChange = (): void => undefined;

  constructor(
    private readonly kube: Kube,
    private readonly tasks: BackgroundTasks,
  ) {
    super();
  }

  watch(configs: readonly KubernetesConfig[], onChange: () => void): void {
    const earlier = this.watches;
    this.watches = new Map();
    this.onChange = onChange;
    this.scopes = new Map(
      configs.map((config) => {
        const names = new Set([...config.namespaces, ...(config.ownNamespace ? [this.kube.namespace] : [])]);
        return [
          config,
          [...(names.size > 0 ? names : [''])].map((name) => this.scopeOf(config, name, earlier)),
        ];
      }),
    );
    for (const [key, { stop }] of earlier) if (!this.watches.has(key)) stop.abort();
  }

  *groupsOf(config: KubernetesConfig): Generator<TargetGroup, void> {
    for (const scope of this.scopes.get(config) ?? []) yield* groupsIn(scope);
  }

  stateOf(config: KubernetesConfig): ReturnType<ClusterGroups['stateOf']> {
    const caches = (this.scopes.get(config) ?? []).flatMap(({ pods, endpoints }): Cache<unknown>[] =>
      endpoints ? [pods, endpoints.slices, endpoints.services] : [pods],
    );
    if (caches.some(({ fault }) => fault !== undefined)) return 'failing';
    return caches.every(({ synced }) => synced) ? 'current' : 'listing';
  }

  private scopeOf(config: KubernetesConfig, namespace: string, earlier: ReadonlyMap<string, Watch>): Scope {
    const cacheOf = <T extends KubeObject, Info>(
      role: SelectorRole,
      resource: Resource<T>,
      transform: (object: T) => Info,
    ): Cache<Info> => {
      const { label: labelSelector, field: fieldSelector } =
        config.selectors.find((each) => each.role === role) ?? {};
      const key = JSON.stringify([role, namespace, labelSelector, fieldSelector]);
      const options = { namespace: namespace || undefined, labelSelector, fieldSelector, transform };
      const watch =
        this.watches.get(key) ?? earlier.get(key) ?? this.start(new WatchCache(this.kube, resource, options));
      this.watches.set(key, watch);
      // The key has the role, and each role has one transform.
      return watch.cache as Cache<Info>;
    };
    const scope = { pods: cacheOf('pod', PODS, podInfoOf), groups: new WeakMap() };
    if (config.role === 'pod') return scope;
    const slices = cacheOf('endpointslice', ENDPOINT_SLICES, sliceInfoOf);
    return { ...scope, endpoints: { slices, services: cacheOf('service', SERVICES, serviceInfoOf) } };
  }

  private start<T extends KubeObject, Info>(cache: WatchCache<T, Info>): Watch {
    const stop = new AbortController();
    cache.onChange(() => this.onChange());
    this.tasks.run(`cache of ${cache.resourceName}`, (signal) =>
      cache.run(AbortSignal.any([signal, stop.signal])),
    );
    return { cache, stop };
  }
}
