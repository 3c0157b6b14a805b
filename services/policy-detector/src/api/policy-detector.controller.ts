import { Controller } from '@nestjs/common';
import type * as api from '#libs/contracts/policy';
import { PolicyDetectorServiceService as SERVICE } from '#libs/contracts/policy';
import { Rpc, type RpcCall } from '#libs/service/rpc';
import { pause, resume, undo } from '../rollouts/control.js';
import { PolicyApi } from './policy-api.js';
import { RolloutApi } from './rollout-api.js';

@Controller()
export class PolicyDetectorController {
  constructor(
    private readonly policies: PolicyApi,
    private readonly rollouts: RolloutApi,
  ) {}

  @Rpc(SERVICE, 'write')
  apply(request: api.ApplyRequest): Promise<api.ApplyResponse> {
    return this.policies.apply(request);
  }

  @Rpc(SERVICE, 'write')
  delete(request: api.DeleteRequest): Promise<api.DeleteResponse> {
    return this.policies.delete(request);
  }

  @Rpc(SERVICE, 'write')
  reconcile(request: api.ReconcileRequest): Promise<api.ReconcileResponse> {
    return this.policies.reconcile(request);
  }

  @Rpc(SERVICE, 'read')
  explain(request: api.ExplainRequest): Promise<api.Explanation> {
    return this.policies.explain(request);
  }

  @Rpc(SERVICE, 'read')
  getPolicy(request: api.GetPolicyRequest): Promise<api.Policy> {
    return this.policies.getPolicy(request);
  }

  @Rpc(SERVICE, 'read')
  listPolicies(request: api.ListPoliciesRequest): Promise<api.ListPoliciesResponse> {
    return this.policies.listPolicies(request);
  }

  @Rpc(SERVICE, 'read')
  listResources(request: api.ListResourcesRequest): Promise<api.ListResourcesResponse> {
    return this.policies.listResources(request);
  }

  @Rpc(SERVICE, 'read')
  listBindings(request: api.ListBindingsRequest): Promise<api.ListBindingsResponse> {
    return this.policies.listBindings(request);
  }

  @Rpc(SERVICE, 'read')
  watchBindings(request: api.WatchBindingsRequest, call: RpcCall): AsyncGenerator<api.BindingEvent> {
    return this.policies.watchBindings(request, call.signal);
  }

  @Rpc(SERVICE, 'write')
  startRollout(request: api.StartRolloutRequest): Promise<api.StartRolloutResponse> {
    return this.rollouts.start(request);
  }

  @Rpc(SERVICE, 'read')
  getRollout(request: api.GetRolloutRequest): Promise<api.Rollout> {
    return this.rollouts.get(request);
  }

  @Rpc(SERVICE, 'read')
  listRollouts(request: api.ListRolloutsRequest): Promise<api.ListRolloutsResponse> {
    return this.rollouts.list(request);
  }

  @Rpc(SERVICE, 'write')
  pauseRollout(request: api.PauseRolloutRequest): Promise<api.Rollout> {
    return this.rollouts.control(request, pause);
  }

  @Rpc(SERVICE, 'write')
  resumeRollout(request: api.ResumeRolloutRequest): Promise<api.Rollout> {
    return this.rollouts.control(request, resume);
  }

  @Rpc(SERVICE, 'write')
  undoRollout(request: api.UndoRolloutRequest): Promise<api.Rollout> {
    return this.rollouts.control(request, undo);
  }

  @Rpc(SERVICE, 'write')
  reportHealth(request: api.ReportHealthRequest): Promise<api.ReportHealthResponse> {
    return this.rollouts.reportHealth(request);
  }
}
