// What a group of agents amounts to as one load balancer: its addresses, and which ports work.
import { isIP } from 'node:net';
import { formatPortSpan, parseRouterName, type PortSpan, spansOf } from '#libs/addresses';
import type { View } from '#libs/store';
import { PROTOCOLS } from '../../pools/pool.js';
import type {
  Description,
  ListenerFailure,
  LoadBalancerFacts,
  Protocol,
  Wanted,
  WithheldPorts,
} from '../driver.js';
import { type Agent, agentsOf, problemOf, ROUTERS } from './agents.js';

export const PREFIX = 'router:';
export const NO_ADDRESS =
  'Give the router --advertise-address, or a specific --bind-address. With --advertise-node, its node needs an ExternalIP.';
const ALL_PORTS: PortSpan = [1, 65_535];

export function routerIdOf(name: string): string {
  return PREFIX + parseRouterName(name.trim());
}

function noAgent(id: string): string {
  return `No agent is connected. Start one with "fleetport serve router --name ${id.slice(PREFIX.length)} --allocator ADDR".`;
}

export const isFailing = (agent: Agent): boolean =>
  PROTOCOLS.every((protocol) => problemOf(agent, protocol) !== '');

/** The agents whose addresses clients are told. If none is in service, clients still use those that are connected. */
function advertisedAmong(present: readonly Agent[]): Agent[] {
  const known = present.filter(({ address }) => address !== '');
  const serving = known.filter((agent) => agent.mode === 'serving' && !isFailing(agent));
  return serving.length > 0 ? serving : known;
}

/** Agents may share an address, and a client cannot choose among those. So an address works only if they all do. */
function faultAtEveryAddress(
  agents: readonly Agent[],
  faultOf: (agent: Agent) => string | undefined,
): string | undefined {
  const failing = agents.filter((agent) => faultOf(agent));
  const [first] = failing;
  if (!first || !agents.every(({ address }) => failing.some((other) => other.address === address)))
    return undefined;
  return `Agent ${first.instance}: ${faultOf(first) ?? ''}`;
}

function whyUnavailable(id: string, advertised: readonly Agent[], protocol: Protocol): string | undefined {
  if (advertised.length === 0) return noAgent(id);
  if (advertised.every(({ mode }) => mode !== 'serving'))
    return 'Every agent is cordoned or draining. Uncordon one.';
  return faultAtEveryAddress(
    advertised,
    (agent) => problemOf(agent, protocol) || (agent.mode === 'serving' ? '' : `It is ${agent.mode}.`),
  );
}

function withheldFor({ instance, stalePorts, report, absence, mode }: Agent): WithheldPorts[] {
  return PROTOCOLS.flatMap((protocol) => [
    {
      protocol,
      ports: stalePorts?.[protocol] ?? [],
      reason: `agent ${instance} has been away, and may still forward them to their last holder. See "fleetport get routers".`,
    },
    {
      protocol,
      ports: absence || mode !== 'serving' ? [] : report.held[protocol],
      reason: `agent ${instance} cannot have them, as another program does. Stop it, or exclude the ports.`,
    },
  ]).filter(({ ports }) => ports.length > 0);
}

function unservedBy(agent: Agent): NonNullable<LoadBalancerFacts['unserved']> {
  return PROTOCOLS.map((protocol) => {
    const failed = agent.failures.flatMap((failure) => (failure.protocol === protocol ? failure.port : []));
    return {
      address: agent.address,
      protocol,
      ports: problemOf(agent, protocol) ? [ALL_PORTS] : spansOf(failed),
    };
  }).filter(({ ports }) => ports.length > 0);
}

export function descriptionOf(view: View, id: string, nodePorts: PortSpan): Description {
  const router = view.get(ROUTERS, id);
  if (!router) return { problem: noAgent(id) };
  const agents = agentsOf(view, id);
  const present = agents.filter(({ absence }) => absence === null);
  const advertised = advertisedAmong(present);
  const addresses = [
    ...new Set((present.length > 0 ? advertised : [router.lastAgent]).map(({ address }) => address)),
  ]
    .filter(Boolean)
    .sort();
  if (addresses.length === 0) return { problem: `No agent knows its address. ${NO_ADDRESS}` };
  const name = id.slice(PREFIX.length);
  const dnsName = addresses.find((address) => isIP(address) === 0);
  const unavailable = PROTOCOLS.flatMap((protocol) => {
    const cause = whyUnavailable(id, advertised, protocol);
    return cause === undefined ? [] : [[protocol, cause] as const];
  });
  const [withheld, unserved] = [
    agents.flatMap(withheldFor),
    addresses.length > 1 ? advertised.flatMap(unservedBy) : [],
  ];
  const [family, ...otherFamilies] = new Set(advertised.map(({ bindAddress }) => isIP(bindAddress)));
  const message = `Ports ${formatPortSpan(nodePorts)} are NodePorts, and ${id} runs on its node's network, where a Service can take them over. Use other ports.`;
  return {
    facts: {
      name,
      providerId: name,
      region: '',
      type: 'router',
      ips: addresses.filter((address) => isIP(address) !== 0),
      ...(dnsName && { dnsName }),
      segments: 'one-listener',
      portSpace: 'separate',
      canClose: true,
      confirmsRemoval: true,
      ...((family === 4 || family === 6) && otherFamilies.length === 0 && { targetFamily: family }),
      ...(unavailable.length > 0 && { unavailable: Object.fromEntries(unavailable) }),
      ...(withheld.length > 0 && { withheld }),
      ...(unserved.length > 0 && { unserved }),
      ...(agents.some(({ node }) => node !== '') && { caution: { ports: nodePorts, message } }),
    },
  };
}

/** A listener has failed if no address serves it. A removal has failed if any agent says so. */
export function failuresOf(
  id: string,
  present: readonly Agent[],
  { ports, listeners }: Wanted,
): ListenerFailure[] {
  const keyOf = ({ protocol, port }: Omit<ListenerFailure, 'message'>): string => `${protocol} ${port}`;
  const advertised = advertisedAmong(present);
  const messages = new Map(
    present.map((agent) => [agent, new Map(agent.failures.map((one) => [keyOf(one), one.message]))]),
  );
  const unserved = listeners.flatMap(({ protocol, port }) => {
    const faultOf = (agent: Agent): string | undefined =>
      problemOf(agent, protocol) ||
      (agent.mode === 'draining' ? 'It is draining.' : messages.get(agent)?.get(keyOf({ protocol, port })));
    const message = advertised.length === 0 ? noAgent(id) : faultAtEveryAddress(advertised, faultOf);
    return message === undefined ? [] : [{ protocol, port, message }];
  });
  const [asked, wanted] = [ports === 'all' ? undefined : new Set(ports), new Set(listeners.map(keyOf))];
  const unremoved = present.flatMap(({ instance, failures }) =>
    failures
      .filter((failure) => (asked?.has(failure.port) ?? true) && !wanted.has(keyOf(failure)))
      .map((failure) => ({ ...failure, message: `Agent ${instance}: ${failure.message}` })),
  );
  return [...unserved, ...unremoved];
}
