import { Controller } from '@nestjs/common';
import * as api from '#libs/contracts/ports';
import { Rpc, type RpcCall } from '#libs/service/rpc';
import { AdoptionApi } from './adoption-api.js';
import { BindingApi } from './binding-api.js';
import { PoolApi } from './pool-api.js';

const SERVICE = api.PortAllocatorServiceService;

@Controller()
export class PortsController {
  constructor(
    private readonly pools: PoolApi,
    private readonly bindings: BindingApi,
    private readonly adoption: AdoptionApi,
  ) {}

  @Rpc(SERVICE, 'write')
  async applyPools(request: api.ApplyPoolsRequest, call: RpcCall): Promise<api.ApplyPoolsResponse> {
    return { results: await this.pools.apply(request.pools, request.dryRun, call.signal) };
  }

  @Rpc(SERVICE, 'write')
  async applyPool(request: api.ApplyPoolRequest, call: RpcCall): Promise<api.Pool | undefined> {
    const [applied] = await this.pools.apply([request.pool], request.dryRun, call.signal);
    return applied?.pool;
  }

  @Rpc(SERVICE, 'read')
  getPool(request: api.GetPoolRequest): Promise<api.Pool> {
    return this.pools.get(request);
  }

  @Rpc(SERVICE, 'read')
  listPools(request: api.ListPoolsRequest): Promise<api.ListPoolsResponse> {
    return this.pools.list(request);
  }

  @Rpc(SERVICE, 'write')
  async deletePools(request: api.DeletePoolsRequest): Promise<api.DeletePoolsResponse> {
    return { results: await this.pools.delete(request.pools, request.dryRun) };
  }

  @Rpc(SERVICE, 'write')
  async deletePool(request: api.DeletePoolRequest): Promise<api.DeletePoolResponse | undefined> {
    const [result] = await this.pools.delete([request], request.dryRun);
    return result;
  }

  @Rpc(SERVICE, 'read')
  watchPools(request: api.WatchPoolsRequest, call: RpcCall): AsyncGenerator<api.PoolEvent> {
    return this.pools.watch(request, call.signal);
  }

  @Rpc(SERVICE, 'write')
  allocate(request: api.AllocateRequest): Promise<api.Binding> {
    return this.bindings.allocate(request);
  }

  @Rpc(SERVICE, 'write')
  setTarget(request: api.SetTargetRequest): Promise<api.Binding> {
    return this.bindings.setTarget(request);
  }

  @Rpc(SERVICE, 'write')
  release(request: api.ReleaseRequest): Promise<api.ReleaseResponse> {
    return this.bindings.release(request);
  }

  @Rpc(SERVICE, 'read')
  getBinding(request: api.GetBindingRequest): Promise<api.Binding> {
    return this.bindings.get(request);
  }

  @Rpc(SERVICE, 'read')
  listBindings(request: api.ListBindingsRequest): Promise<api.ListBindingsResponse> {
    return this.bindings.list(request);
  }

  @Rpc(SERVICE, 'read')
  watchBindings(request: api.WatchBindingsRequest, call: RpcCall): AsyncGenerator<api.BindingEvent> {
    return this.bindings.watch(request, call.signal);
  }

  @Rpc(SERVICE, 'read')
  planAdoption(_request: api.PlanAdoptionRequest, call: RpcCall): Promise<api.AdoptionPlan> {
    return this.adoption.plan(call.signal);
  }
}
