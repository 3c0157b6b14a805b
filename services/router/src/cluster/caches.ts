import { EventEmitter } from 'node:events';
import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { textAt } from '#libs/json';
import {
  type CacheOptions,
  CONFIG_MAPS,
  ENDPOINT_SLICES,
  Kube,
  type KubeObject,
  NAMESPACES,
  type Resource,
  SERVICES,
  WatchCache,
} from '#libs/kube';
import { BackgroundTasks, InjectSettings } from '#libs/service/nest';
import { SERVICE_LABEL } from '../routes/endpoints.js';
import type { IngressClass } from '../routes/ingress.js';
import type { RouteInput } from '../routes/route.js';
import type { RouterSettings } from '../settings/settings.js';
import {
  INGRESS_CLASSES,
  ingressClassOf,
  INGRESSES,
  routeInputOf,
  type RouteObject,
  ROUTES,
  type Service,
  serviceOf,
  type Slice,
  sliceOf,
} from './objects.js';

/** The ConfigMap in which routers record when Ingresses claimed their hosts. Each router's name is a key. */
export const CLAIMS_CONFIG_MAP = 'fleetport-router-claims';

/** A Route or an Ingress. */
export interface CachedRoute {
  readonly input: RouteInput;
  readonly resourceVersion: string | undefined;
  readonly status: unknown;
}

type AnyCache = Pick<
  WatchCache<KubeObject>,
  'resourceName' | 'run' | 'obstacle' | 'synced' | 'whenSynced' | 'fault' | 'faultStatus'
>;

function cachedRouteOf(object: RouteObject): CachedRoute {
  return {
    input: routeInputOf(object),
    resourceVersion: object.metadata.resourceVersion,
    status: object.status,
  };
}

/** The watch caches. They start after every `onModuleInit`, so a listener that is added in that hook misses nothing. */
@Injectable()
export class ClusterCaches implements OnApplicationBootstrap {
  /** `progress` means that `isListed` or `isFailing` may have changed. */
  readonly events = new EventEmitter<{ progress: [] }>();
  readonly routes: WatchCache<RouteObject, CachedRoute>;
  readonly slices: WatchCache<KubeObject, Slice>;
  /** The namespaces that match `--namespace-labels`. Undefined without that setting. */
  readonly namespaces: WatchCache<KubeObject, true> | undefined;
  readonly services: WatchCache<KubeObject, Service>;
  readonly ingresses: WatchCache<RouteObject, CachedRoute>;
  /** The IngressClasses of this router. */
  readonly classes: WatchCache<KubeObject, IngressClass>;
  /** This router's part of the ConfigMap of claims. */
  readonly claims: WatchCache<KubeObject, string>;

  private readonly required: readonly AnyCache[];
  /** A router that may not list these still serves Routes. */
  private readonly optional: readonly AnyCache[];
  private readonly forbidden = new Set<AnyCache>();

  constructor(
    @InjectSettings() settings: RouterSettings,
    kube: Kube,
    private readonly tasks: BackgroundTasks,
  ) {
    const { namespace, routeLabels, namespaceLabels, allowLoopback } = settings;
    const cacheOf = <T extends KubeObject, Cached>(
      resource: Resource<T>,
      options: CacheOptions<T, Cached>,
    ): WatchCache<T, Cached> => {
      const cache: WatchCache<T, Cached> = new WatchCache(kube, resource, {
        namespace: resource.namespaced ? namespace : undefined,
        onFault: () => this.noteFault(cache),
        ...options,
      });
      return cache;
    };
    const byNamespace = ({ input }: CachedRoute): string[] => [input.namespace];
    this.routes = cacheOf(ROUTES, {
      labelSelector: routeLabels,
      transform: cachedRouteOf,
      indexes: { namespace: byNamespace },
    });
    this.slices = cacheOf<KubeObject, Slice>(ENDPOINT_SLICES, {
      labelSelector: SERVICE_LABEL,
      transform: (object) => sliceOf(object, allowLoopback),
    });
    if (namespaceLabels !== undefined)
      this.namespaces = cacheOf<KubeObject, true>(NAMESPACES, {
        labelSelector: namespaceLabels,
        metadataOnly: true,
        transform: () => true,
      });
    this.services = cacheOf<KubeObject, Service>(SERVICES, { transform: serviceOf });
    this.ingresses = cacheOf(INGRESSES, { transform: cachedRouteOf, indexes: { namespace: byNamespace } });
    this.classes = cacheOf(INGRESS_CLASSES, {
      transform: (object) => ingressClassOf(object, settings.ingressClass),
    });
    this.claims = cacheOf<KubeObject, string>(CONFIG_MAPS, {
      namespace: kube.namespace,
      fieldSelector: `metadata.name=${CLAIMS_CONFIG_MAP}`,
      transform: (object) => textAt(object, 'data', settings.name) || undefined,
    });
    this.required = [this.routes, this.slices, this.namespaces].filter((cache) => cache !== undefined);
    this.optional = [this.services, this.ingresses, this.classes, this.claims];
  }

  get isListed(): boolean {
    return this.obstacle() === undefined;
  }

  get isFailing(): boolean {
    return this.required.some((cache) => cache.fault !== undefined);
  }

  /** Says what has not been listed yet. */
  obstacle(): string | undefined {
    const awaited = [...this.required, ...this.optional.filter((cache) => !this.forbidden.has(cache))];
    return awaited.find((cache) => !cache.synced)?.obstacle();
  }

  onApplicationBootstrap(): void {
    for (const cache of [...this.required, ...this.optional]) {
      this.tasks.run(`cache of ${cache.resourceName}`, (signal) => cache.run(signal));
      void cache.whenSynced().then(() => this.events.emit('progress'));
    }
  }

  /**
   * An API server that has just started refuses everything for a moment. A refusal therefore counts only while the
   * required caches have no fault, or the router would go on without its Ingresses and give their hosts away.
   */
  private noteFault(cache: AnyCache): void {
    if (this.isFailing) this.forbidden.clear();
    else if (cache.faultStatus === 403) this.forbidden.add(cache);
    else this.forbidden.delete(cache);
    this.events.emit('progress');
  }
}
