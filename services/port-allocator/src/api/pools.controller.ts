import { Clock } from '#libs/async';
import * as api from '#libs/contracts/ports';
import { unsupportedFieldsIn } from '#libs/manifests/listener-attribute';
import { MIB } from '#libs/service';
import {
  Access,
  GrpcController,
  InjectSettings,
  InNamespaces,
  LargeRequest,
  type RpcCall,
} from '#libs/service/nest';
import { Store, type Transaction } from '#libs/store';
import { takeMissingPortsOf } from '../bindings/missing.js';
import { DriverSet } from '../drivers/driver-set.js';
import { poolNotFound } from '../errors.js';
import { applyPools, deletePool, mapWithErrorIndex } from '../pools/apply-pools.js';
import { type Description, recordDescriptions } from '../pools/balancer.js';
import { checkPool } from '../pools/check-pool.js';
import { POOLS, POOLS_IN_ORDER, type PoolSpec } from '../pools/pool.js';
import { cautionsFor } from '../pools/status.js';
import type { Settings } from '../settings.js';
import { decodeId, decodePool } from './decode.js';
import { encodePool, POOL_ACTIONS } from './encode.js';
import { decodeScope, listedIn, namedIn, pageIn } from './listing.js';
import { watchPools } from './pool-watch.js';

/** Room for some 40,000 items. */
const POOLS_BYTES = 4 * MIB;

/** A pool claims ports of any load balancer, so a token that is limited to namespaces may only read pools. */
@GrpcController(api.PortAllocatorServiceService, api.descriptors)
export class PoolsController {
  constructor(
    private readonly store: Store,
    private readonly drivers: DriverSet,
    private readonly clock: Clock,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  @Access('write')
  @LargeRequest(POOLS_BYTES)
  async applyPools(request: api.ApplyPoolsRequest, call: RpcCall): Promise<api.ApplyPoolsResponse> {
    return { results: await this.apply(request.pools, request, call.signal) };
  }

  @Access('write')
  @LargeRequest(POOLS_BYTES)
  async applyPool(request: api.ApplyPoolRequest, call: RpcCall): Promise<api.Pool | undefined> {
    const [applied] = await this.apply([request.pool], request, call.signal);
    return applied?.pool;
  }

  @Access('write')
  @LargeRequest(POOLS_BYTES)
  async deletePools(request: api.DeletePoolsRequest, call: RpcCall): Promise<api.DeletePoolsResponse> {
    return { results: await this.delete(request.pools, request.dryRun, call.signal) };
  }

  @Access('write')
  async deletePool(
    request: api.DeletePoolRequest,
    call: RpcCall,
  ): Promise<api.DeletePoolResponse | undefined> {
    const [result] = await this.delete([request], request.dryRun, call.signal);
    return result;
  }

  @Access('read')
  @InNamespaces(namedIn)
  getPool(request: api.GetPoolRequest): Promise<api.Pool> {
    const id = decodeId(request);
    return this.store.read((view) => {
      const pool = view.get(POOLS, id);
      if (!pool) throw poolNotFound(id);
      return encodePool(view, pool);
    });
  }

  @Access('read')
  @InNamespaces(listedIn)
  listPools(request: api.ListPoolsRequest): Promise<api.ListPoolsResponse> {
    const scope = decodeScope('pools', request);
    return this.store.read((view) => {
      const { items, nextPageToken } = pageIn(view.index(POOLS_IN_ORDER), scope, request);
      return { pools: items.map((pool) => encodePool(view, pool)), nextPageToken };
    });
  }

  @Access('read')
  @InNamespaces(listedIn)
  watchPools(request: api.WatchPoolsRequest, { signal }: RpcCall): AsyncGenerator<api.PoolEvent> {
    return watchPools(this.store, decodeScope('pools', request), request.sendSynced, signal);
  }

  private async apply(
    pools: readonly (api.Pool | undefined)[],
    { dryRun, force }: Pick<api.ApplyPoolsRequest, 'dryRun' | 'force'>,
    signal: AbortSignal,
  ): Promise<api.AppliedPool[]> {
    const specs = mapWithErrorIndex(pools, (pool) => checkPool(decodePool(pool), this.drivers));
    const descriptions = await this.describeImmediate(specs, signal);
    const { allowProtocolOverlap, coolDown } = this.settings;
    const decide = (tx: Transaction): api.AppliedPool[] => {
      const nowMs = this.clock.nowMs();
      const results = applyPools(tx, specs, {
        origin: 'api',
        nowMs,
        allowProtocolOverlap,
        isForced: () => force,
      });
      recordDescriptions(tx, descriptions);
      for (const { id } of specs) takeMissingPortsOf(tx, id, { nowMs, coolDownMs: coolDown });
      return results.map(({ pool, action }, position) => {
        const cautions = new Set(pool.items.flatMap((item) => cautionsFor(tx, item)));
        const warnings = [...this.unusedAttributes(pools[position], pool), ...cautions];
        return { pool: { ...encodePool(tx, pool), warnings }, action: POOL_ACTIONS[action] };
      });
    };
    return this.store.write(decide, { dryRun, signal });
  }

  private unusedAttributes(given: api.Pool | undefined, { items, attribute }: PoolSpec): string[] {
    const warnings = given?.listenerAttribute?.uptimeCheck
      ? ['listenerAttribute.uptimeCheck is not supported, and was dropped.']
      : [];
    for (const path of unsupportedFieldsIn(attribute))
      warnings.push(`listenerAttribute.${path.join('.')} is not supported, and has no effect.`);
    const isRead = items.some(({ balancers }) => balancers.some((id) => this.drivers.readsAttributes(id)));
    if (!isRead && Object.keys(attribute).length > 0)
      warnings.push("listenerAttribute has no effect on this pool's load balancers.");
    return warnings;
  }

  private delete(
    names: readonly api.PoolName[],
    dryRun: boolean,
    signal: AbortSignal,
  ): Promise<api.DeletePoolResponse[]> {
    return this.store.write(
      (tx) => mapWithErrorIndex(names, (name) => ({ deleted: deletePool(tx, decodeId(name), 'api') })),
      { dryRun, signal },
    );
  }

  /** Looks up the load balancers of immediate drivers before the write, so that their items are ready in the reply. */
  private async describeImmediate(specs: PoolSpec[], signal: AbortSignal): Promise<Map<string, Description>> {
    const ids = [...new Set(specs.flatMap(({ items }) => items.flatMap((item) => item.balancers)))];
    const descriptions = new Map<string, Description>();
    for (const driver of this.drivers.all) {
      if (!driver.immediate) continue;
      const own = ids.filter((id) => driver.owns(id)).map((id) => ({ id, ranges: [] }));
      for (const [id, description] of await driver.describe(own, signal)) descriptions.set(id, description);
    }
    return descriptions;
  }
}
