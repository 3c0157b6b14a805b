// An agent may be connected to any replica, but only the leader runs the driver. The replicas talk through these
// tables.
import type { PortSpan } from '#libs/addresses';
import { sameJson } from '#libs/json';
import { defineTable, groupIndex, type View } from '#libs/store';
import type { ListenerFailure, Protocol } from '../driver.js';

export interface AgentInfo {
  /** The address that clients connect to, or empty if the agent does not know it. */
  readonly address: string;
  /** Why the agent cannot forward UDP, or empty if it can. */
  readonly udpProblem: string;
}

/** A group of agents that serve as one load balancer. Its ID is that load balancer's ID. */
export interface Router {
  readonly id: string;
  /**
   * A random marker that is sent to the agents after all earlier changes. An agent that confirms the round has
   * therefore applied those changes.
   */
  readonly round: string;
  /** Whether the round is a full pass, in which the agents also repair drift. */
  readonly repair: boolean;
  /** Gives the address while no agent is connected, as bindings go on showing one. */
  readonly lastAgent: AgentInfo;
}

export type PortsByProtocol = Readonly<Record<Protocol, readonly PortSpan[]>>;

/** What an agent last said of its state. */
export interface Report {
  /** Why it forwards nothing of a protocol at present, or empty if it does. */
  readonly problems: Readonly<Record<Protocol, string>>;
  /** The ports of pools that it cannot have. */
  readonly held: PortsByProtocol;
  /** The sessions that are still open, while it drains. */
  readonly sessions: number | null;
}

export const NO_REPORT: Report = {
  problems: { TCP: '', UDP: '' },
  held: { TCP: [], UDP: [] },
  sessions: null,
};

export interface Agent extends AgentInfo {
  readonly id: string;
  readonly router: string;
  readonly instance: string;
  /** A random ID of the agent's current stream. */
  readonly connection: string;
  /** Counts the agent's calls, so that each replica can detect silence by its own clock. */
  readonly beats: number;
  readonly round: string;
  readonly failures: readonly ListenerFailure[];
  readonly bindAddress: string;
  /** Identifies its network namespace among those of all machines, or empty. */
  readonly network: string;
  /** The node on whose network it runs, or empty. */
  readonly node: string;
  readonly mode: 'serving' | 'cordoned' | 'draining';
  readonly report: Report;
  /** For how long it takes new sessions without hearing from the allocator. */
  readonly leaseMs: number;
  /** Null while it is connected. `untilMs` is the end of its lease, or null once that has passed. */
  readonly absence: { readonly kind: 'stopped' | 'lost'; readonly untilMs: number | null } | null;
  /** The ports that it may still forward as they were when it went away. They are not given to a new holder. */
  readonly stalePorts: PortsByProtocol | null;
}

export const ROUTERS = defineTable<Router>('ports_routers');

export const AGENTS = defineTable<Agent>('ports_router_agents');

export const AGENTS_BY_ROUTER = groupIndex(AGENTS, ({ router }) => [router]);

export function agentIdOf(router: string, instance: string): string {
  return `${router}/${instance}`;
}

export function agentsOf(view: View, router: string): Agent[] {
  return [...view.index(AGENTS_BY_ROUTER).get(router)].sort().flatMap((id) => view.get(AGENTS, id) ?? []);
}

export function presentAgentsOf(view: View, router: string): Agent[] {
  return agentsOf(view, router).filter(({ absence }) => absence === null);
}

/** Why the agent forwards nothing of this protocol, or empty if it does. */
export function problemOf(agent: Agent, protocol: Protocol): string {
  return (protocol === 'UDP' ? agent.udpProblem : '') || agent.report.problems[protocol];
}

/** The slots that must be synced again after an agent's row has changed, or undefined if nothing of note has changed. */
export function portsAffected(
  before: Agent | undefined,
  after: Agent | undefined,
): number[] | 'all' | undefined {
  const standingOf = (agent: Agent): unknown => [
    agent.address,
    agent.mode,
    agent.absence === null,
    problemOf(agent, 'TCP'),
    problemOf(agent, 'UDP'),
  ];
  if (!before || !after || !sameJson(standingOf(before), standingOf(after))) return 'all';
  const keyOf = ({ protocol, port, message }: ListenerFailure): string => `${protocol} ${port} ${message}`;
  const onlyIn = (one: Agent, other: Agent): number[] => {
    const shared = new Set(other.failures.map(keyOf));
    return one.failures.filter((failure) => !shared.has(keyOf(failure))).map(({ port }) => port);
  };
  const ports = [...onlyIn(before, after), ...onlyIn(after, before)];
  const isSame =
    ports.length === 0 &&
    sameJson([before.report.held, before.stalePorts], [after.report.held, after.stalePorts]);
  return isSame ? undefined : ports;
}
