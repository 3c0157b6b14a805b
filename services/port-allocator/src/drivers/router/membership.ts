// How agents come and go. One that goes may still forward as it last did, so its row stays until its lease has ended.
import { mergeSpans, type PortSpan, spanOfRange, spansInclude, spansOf } from '#libs/addresses';
import { STOPPED_UDP_MS } from '#libs/contracts/router';
import { FleetError } from '#libs/service';
import type { Transaction, View } from '#libs/store';
import { BALANCERS, recordDescriptions } from '../../pools/balancer.js';
import { itemsOn } from '../../pools/pool.js';
import { freeSlotsOf, itemKeyOf } from '../../pools/slots.js';
import type { Protocol } from '../driver.js';
import {
  type Agent,
  agentIdOf,
  AGENTS,
  agentsOf,
  NO_REPORT,
  type PortsByProtocol,
  presentAgentsOf,
  ROUTERS,
} from './agents.js';
import { descriptionOf } from './description.js';

export type Registration = Pick<
  Agent,
  | 'router'
  | 'instance'
  | 'address'
  | 'udpProblem'
  | 'connection'
  | 'bindAddress'
  | 'network'
  | 'node'
  | 'leaseMs'
>;

function byProtocol(spansFor: (protocol: Protocol) => Iterable<PortSpan>): PortsByProtocol | null {
  const ports = { TCP: mergeSpans(spansFor('TCP')), UDP: mergeSpans(spansFor('UDP')) };
  return ports.TCP.length + ports.UDP.length > 0 ? ports : null;
}

/** Whether two agents listen on the same address of the same machine, so that one replaces the other's rules. */
function hasSamePlace(a: Registration, b: Registration): boolean {
  // The address alone proves nothing, as machines share one under anycast or with a floating address.
  const shares = (field: 'node' | 'network'): boolean => a[field] !== '' && a[field] === b[field];
  return a.bindAddress === b.bindAddress && (shares('node') || shares('network'));
}

export function register(tx: Transaction, agent: Registration): void {
  const { router, instance, address, udpProblem } = agent;
  const id = agentIdOf(router, instance);
  const earlier = tx.get(AGENTS, id);
  const atSamePlace = agentsOf(tx, router).filter((other) => other.id !== id && hasSamePlace(agent, other));
  // One that still counts as connected may really be so. If it is not, `depart` removes it.
  const replaced = atSamePlace.filter(({ absence }) => absence !== null);
  for (const other of replaced) tx.delete(AGENTS, other.id);
  const forerunners = earlier ? [earlier, ...replaced] : replaced;
  tx.put(AGENTS, {
    ...agent,
    id,
    beats: 0,
    round: '',
    failures: earlier?.failures ?? [],
    mode: (earlier ?? atSamePlace[0])?.mode ?? 'serving',
    report: earlier?.report ?? NO_REPORT,
    absence: null,
    stalePorts: byProtocol((protocol) =>
      forerunners.flatMap(({ stalePorts }) => stalePorts?.[protocol] ?? []),
    ),
  });
  const stored = tx.get(ROUTERS, router) ?? { id: router, round: '', repair: false };
  tx.put(ROUTERS, { ...stored, lastAgent: { address, udpProblem } });
}

/** Records a confirmation. An agent that has caught up forwards nothing stale, except where it says that it failed. */
export function confirm(
  tx: Transaction,
  id: string,
  said: Pick<Agent, 'round' | 'failures' | 'report'>,
): Agent {
  const agent = tx.get(AGENTS, id);
  if (agent?.absence !== null)
    throw new FleetError(
      'NOT_FOUND',
      'AGENT_NOT_REGISTERED',
      `Agent ${id} is not registered. Call WatchListeners first.`,
    );
  let { stalePorts } = agent;
  if (stalePorts && said.round === tx.get(ROUTERS, agent.router)?.round) {
    const stale = stalePorts;
    const failing = said.failures.filter(({ protocol, port }) => spansInclude(stale[protocol], port));
    stalePorts = byProtocol((protocol) =>
      spansOf(failing.flatMap((one) => (one.protocol === protocol ? one.port : []))),
    );
  }
  const confirmed = { ...agent, ...said, stalePorts, beats: agent.beats + 1 };
  tx.put(AGENTS, confirmed);
  return confirmed;
}

/** Every port that is held, or whose closing the router has not confirmed. */
function portsInUse(view: View, router: string, protocol: Protocol): PortSpan[] {
  const held = itemsOn(view, router).flatMap(({ pool, item: { name, startPort, segmentLength } }) =>
    Array.from(freeSlotsOf(view, itemKeyOf(pool.id, name))[protocol].heldSlots(), (slot): PortSpan => {
      const first = startPort + slot * segmentLength;
      return [first, first + segmentLength - 1];
    }),
  );
  const retired =
    view.get(BALANCERS, router)?.retired.filter(({ protocols }) => protocols.includes(protocol)) ?? [];
  return [...held, ...retired.map(spanOfRange)];
}

/** Records that an agent has gone. Its ports are withheld in the same commit, as no sync waits for it any more. */
export function depart(
  tx: Transaction,
  agent: Agent,
  kind: 'stopped' | 'lost',
  nowMs: number,
  nodePorts: PortSpan,
): void {
  const { router, address, udpProblem } = agent;
  const isReplaced = presentAgentsOf(tx, router).some(
    (other) => other.id !== agent.id && hasSamePlace(agent, other),
  );
  if (isReplaced) return tx.delete(AGENTS, agent.id);
  const isRemoved = kind === 'stopped' && agent.mode === 'draining';
  const mayForward = { TCP: kind === 'lost', UDP: udpProblem === '' && !isRemoved };
  const stalePorts = byProtocol((protocol) =>
    mayForward[protocol]
      ? [...(agent.stalePorts?.[protocol] ?? []), ...portsInUse(tx, router, protocol)]
      : [],
  );
  const untilMs = nowMs + (kind === 'lost' ? agent.leaseMs : Math.min(agent.leaseMs, STOPPED_UDP_MS));
  tx.put(AGENTS, { ...agent, absence: { kind, untilMs }, stalePorts });
  // The agent that left last is a better guess than the one that registered last, which may have left long ago.
  const stored = tx.get(ROUTERS, router);
  if (stored && address !== '') tx.put(ROUTERS, { ...stored, lastAgent: { address, udpProblem } });
  recordDescriptions(tx, new Map([[router, descriptionOf(tx, router, nodePorts)]]));
}

/** Forgets an absent agent whose lease has ended. One that an operator took out of service stays so until it is deleted. */
export function endLease(tx: Transaction, agent: Agent): void {
  if (agent.mode === 'serving' || !agent.absence) tx.delete(AGENTS, agent.id);
  else tx.put(AGENTS, { ...agent, absence: { ...agent.absence, untilMs: null }, stalePorts: null });
}
