import * as api from '#libs/contracts/ports';
import { FleetError, pageOf, quote } from '#libs/service';
import { Access, GrpcController, type RpcCall } from '#libs/service/nest';
import { Store, type Transaction } from '#libs/store';
import { invalidRequest } from '../../errors.js';
import { messageOf, stateOf } from './agent-status.js';
import { type Agent, agentIdOf, AGENTS } from './agents.js';
import { PREFIX } from './description.js';

const MODES = {
  serving: api.RouterMode.ROUTER_MODE_SERVING,
  cordoned: api.RouterMode.ROUTER_MODE_CORDONED,
  draining: api.RouterMode.ROUTER_MODE_DRAINING,
};

const STATES = {
  serving: api.RouterState.ROUTER_STATE_SERVING,
  cordoned: api.RouterState.ROUTER_STATE_CORDONED,
  draining: api.RouterState.ROUTER_STATE_DRAINING,
  failing: api.RouterState.ROUTER_STATE_FAILING,
  stopped: api.RouterState.ROUTER_STATE_STOPPED,
  lost: api.RouterState.ROUTER_STATE_LOST,
};

function sessionsOf({ absence, stalePorts, mode, report }: Agent): number | null {
  if (absence) return absence.kind === 'stopped' && !stalePorts ? 0 : null;
  return mode === 'draining' ? report.sessions : null;
}

function encodeRouter(agent: Agent): api.Router {
  const { instance, address, node, mode } = agent;
  return {
    name: agent.router.slice(PREFIX.length),
    instance,
    address,
    state: STATES[stateOf(agent)],
    mode: MODES[mode],
    message: messageOf(agent),
    sessions: sessionsOf(agent) ?? -1,
    node,
  };
}

function decodeId({ name, instance }: { name: string; instance: string }): string {
  if (name === '' || instance === '')
    throw invalidRequest(
      name === '' ? 'name' : 'instance',
      'It is missing. Give it as ListRouters shows it.',
    );
  return agentIdOf(PREFIX + name.toLowerCase(), instance);
}

/** What operators do with single routers. Routers serve every namespace, so a token limited to some may not call these. */
@GrpcController(api.PortAllocatorServiceService, api.descriptors)
export class RoutersController {
  constructor(private readonly store: Store) {}

  @Access('read')
  listRouters(request: api.ListRoutersRequest): Promise<api.ListRoutersResponse> {
    const router = request.name && PREFIX + request.name.toLowerCase();
    return this.store.read((view) => {
      const agents = [...view.rows(AGENTS)].filter((agent) => router === '' || agent.router === router);
      const { items, nextPageToken } = pageOf(request, {
        scope: `routers ${router}`,
        after: (key = '') => agents.filter(({ id }) => id > key).sort((a, b) => (a.id < b.id ? -1 : 1)),
        keyOf: ({ id }) => id,
      });
      return { routers: items.map(encodeRouter), nextPageToken };
    });
  }

  @Access('write')
  setRouterMode(request: api.SetRouterModeRequest, { signal }: RpcCall): Promise<api.Router> {
    const id = decodeId(request);
    const mode = (['serving', 'cordoned', 'draining'] as const).find(
      (known) => MODES[known] === request.mode,
    );
    if (!mode)
      throw invalidRequest('mode', 'Give ROUTER_MODE_SERVING, ROUTER_MODE_CORDONED or ROUTER_MODE_DRAINING.');
    const decide = (tx: Transaction): api.Router => {
      const agent = tx.get(AGENTS, id);
      if (!agent) {
        const message = `There is no router ${quote(id.slice(PREFIX.length))}. See "fleetport get routers".`;
        throw new FleetError('NOT_FOUND', 'ROUTER_NOT_FOUND', message);
      }
      if (agent.mode === mode) return encodeRouter(agent);
      const changed = { ...agent, mode, report: { ...agent.report, sessions: null } };
      // Its mode was all that was left of an agent whose lease has ended.
      if (mode === 'serving' && agent.absence?.untilMs === null) tx.delete(AGENTS, id);
      else tx.put(AGENTS, changed);
      return encodeRouter(changed);
    };
    return this.store.write(decide, { dryRun: request.dryRun, signal });
  }

  @Access('write')
  deleteRouter(request: api.DeleteRouterRequest, { signal }: RpcCall): Promise<api.DeleteRouterResponse> {
    const id = decodeId(request);
    const decide = (tx: Transaction): api.DeleteRouterResponse => {
      const agent = tx.get(AGENTS, id);
      if (agent?.absence === null) {
        const message = `Router ${quote(id.slice(PREFIX.length))} is connected. Drain it and stop it first.`;
        throw new FleetError('FAILED_PRECONDITION', 'ROUTER_CONNECTED', message);
      }
      if (agent) tx.delete(AGENTS, id);
      return { deleted: agent !== undefined };
    };
    return this.store.write(decide, { dryRun: request.dryRun, signal });
  }
}
