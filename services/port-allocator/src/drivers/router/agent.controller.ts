import { randomUUID } from 'node:crypto';
import { isIP } from 'node:net';
import { Clock } from '#libs/async';
import * as api from '#libs/contracts/router';
import { MIB } from '#libs/service';
import {
  Access,
  GrpcController,
  InjectSettings,
  LargeRequest,
  Readiness,
  type RpcCall,
} from '#libs/service/nest';
import { type Change, changesOf, Store, type View } from '#libs/store';
import { AllocationBarrier } from '../../bindings/allocation-barrier.js';
import type { Settings } from '../../settings.js';
import { wantedChangesOn, wantedOn } from '../wanted.js';
import { decodeConfirmation, decodeIdentity, decodeRegistration, encodeUpdate } from './agent-messages.js';
import { agentIdOf, AGENTS, ROUTERS } from './agents.js';
import { AgentLiveness } from './liveness.js';
import { confirm, depart, register, type Registration } from './membership.js';
import { NodeAddresses } from './node-addresses.js';

/** Room for a failure of every port, as an agent gives a short message for all but the first failures. */
const CONFIRMATION_BYTES = 4 * MIB;
const NODE_LOOKUP_MS = 2000;

@GrpcController(api.RouterAgentServiceService, api.descriptors)
export class AgentController {
  constructor(
    private readonly store: Store,
    private readonly barrier: AllocationBarrier,
    private readonly liveness: AgentLiveness,
    private readonly readiness: Readiness,
    private readonly nodes: NodeAddresses,
    private readonly clock: Clock,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  // A reader may not call this, because the address that the agent registers is given to pods.
  @Access('route')
  async *watchListeners(
    request: api.WatchListenersRequest,
    { signal }: RpcCall,
  ): AsyncGenerator<api.ListenerUpdate> {
    const { store } = this;
    const given = {
      ...decodeRegistration(request),
      connection: randomUUID(),
      leaseMs: this.settings.routerLease,
    };
    const { router, instance } = given;
    const id = agentIdOf(router, instance);
    const initial = (view: View): api.ListenerUpdate[] => [
      encodeUpdate(wantedOn(view, router), view.get(ROUTERS, router), view.get(AGENTS, id)),
    ];
    const onCommit = (changes: readonly Change[], view: View): api.ListenerUpdate[] => {
      const hasNewMode = changesOf(AGENTS, changes).some(
        (change) => change.id === id && change.before?.mode !== change.after?.mode,
      );
      const changed = hasNewMode ? wantedOn(view, router) : wantedChangesOn(changes, view, router);
      const withNewRound = changesOf(ROUTERS, changes).find(
        (change) => change.id === router && change.before?.round !== change.after?.round,
      );
      if (!changed && !withNewRound) return [];
      return [encodeUpdate(changed, withNewRound && view.get(ROUTERS, router), view.get(AGENTS, id))];
    };
    // Until the barrier opens, the database may lack the ports of live pods, and the agent would close them.
    await this.barrier.waitUntilOpen();
    const agent = request.advertiseNode ? { ...given, address: await this.nodeAddressOf(id, given) } : given;
    await store.write((tx) => register(tx, agent), { signal });
    try {
      yield* store.watch({ initial, onCommit }, signal);
    } finally {
      if (!this.readiness.draining.aborted) this.liveness.streamEnded(id, agent.connection);
    }
  }

  @Access('route')
  @LargeRequest(CONFIRMATION_BYTES)
  async confirmListeners(
    request: api.ConfirmListenersRequest,
    { signal }: RpcCall,
  ): Promise<api.ConfirmListenersResponse> {
    const [{ router, instance }, said] = [decodeIdentity(request), decodeConfirmation(request)];
    await this.store.write(
      (tx) => {
        const agent = confirm(tx, agentIdOf(router, instance), said);
        if (request.leaving) depart(tx, agent, 'stopped', this.clock.nowMs(), this.settings.nodePortRange);
      },
      { signal },
    );
    return {};
  }

  /** An agent that is known keeps its address while the API server is away, or it would lose its lease. */
  private async nodeAddressOf(id: string, { node, bindAddress }: Registration): Promise<string> {
    try {
      return await this.nodes.lookUp(node, isIP(bindAddress), AbortSignal.timeout(NODE_LOOKUP_MS));
    } catch (error) {
      const known = await this.store.peek((view) => view.get(AGENTS, id));
      if (known?.node !== node) throw error;
      return known.address;
    }
  }
}
