// Converts between the agents' gRPC messages and the core's types.
import { mergeSpans, parseAdvertisedAddress, parseIp, type PortSpan, spanOfRange } from '#libs/addresses';
import * as api from '#libs/contracts/router';
import { dnsSubdomainFault } from '#libs/manifests/names';
import { FleetError, messageOf, type Parser } from '#libs/service';
import type { Wanted } from '../driver.js';
import type { Agent, Router } from './agents.js';
import { routerIdOf } from './description.js';
import type { Registration } from './membership.js';

const MAX_MESSAGE_LENGTH = 1000;
const MAX_FAILURES = 2 * 65_535;
const PROXY_VERSIONS = { none: 0, v1: 1, v2: 2 };

const abridged = (text: string): string => text.slice(0, MAX_MESSAGE_LENGTH);

function parseField<T>(name: string, text: string, parse: Parser<T>): T {
  try {
    return parse(text);
  } catch (error) {
    const message = `The agent's ${name} is not valid: ${messageOf(error)}.`;
    throw new FleetError('INVALID_ARGUMENT', 'INVALID_AGENT', message);
  }
}

function parseInstanceId(text: string): string {
  if (/^[\w.-]{1,128}$/.test(text)) return text;
  throw new Error('expected 1 to 128 letters, digits, "-", "_" or "."');
}

function parseNode(text: string): string {
  if (dnsSubdomainFault(text) === undefined) return text;
  throw new Error("expected a node's name");
}

export function decodeIdentity({
  name,
  instanceId,
}: {
  name: string;
  instanceId: string;
}): Pick<Agent, 'router' | 'instance'> {
  return {
    router: parseField('name', name, routerIdOf),
    instance: parseField('instance_id', instanceId, parseInstanceId),
  };
}

export function decodeRegistration(
  request: api.WatchListenersRequest,
): Omit<Registration, 'connection' | 'leaseMs'> {
  const { address, bindAddress, node, advertiseNode } = request;
  return {
    ...decodeIdentity(request),
    address: address && parseField('address', address, parseAdvertisedAddress),
    bindAddress: bindAddress && parseField('bind_address', bindAddress, parseIp),
    node: node === '' && !advertiseNode ? '' : parseField('node', node, parseNode),
    network: abridged(request.network),
    udpProblem: abridged(request.udpProblem),
  };
}

function decodeRanges(ranges: readonly api.PortRange[]): PortSpan[] {
  return mergeSpans(ranges.map(spanOfRange).filter(([first, last]) => first <= last));
}

export function decodeConfirmation(
  request: api.ConfirmListenersRequest,
): Pick<Agent, 'round' | 'failures' | 'report'> {
  return {
    round: abridged(request.round),
    failures: request.failures.slice(0, MAX_FAILURES).map(({ protocol, port, message }) => ({
      protocol: protocol === api.Protocol.PROTOCOL_UDP ? 'UDP' : 'TCP',
      port,
      message: abridged(message),
    })),
    report: {
      problems: { TCP: abridged(request.tcpProblem), UDP: abridged(request.udpProblem) },
      held: { TCP: decodeRanges(request.heldTcpPorts), UDP: decodeRanges(request.heldUdpPorts) },
      sessions: request.drain?.sessions ?? null,
    },
  };
}

export function encodeUpdate(
  wanted: Wanted | undefined,
  withNewRound: Router | undefined,
  agent: Agent | undefined,
): api.ListenerUpdate {
  const { ports = [], ranges = [], listeners = [] } = wanted ?? {};
  const full = ports === 'all';
  const live = full ? ranges.filter(({ retired }) => !retired) : [];
  return api.ListenerUpdate.create({
    full,
    tcpRanges: live.filter(({ protocols }) => protocols.includes('TCP')),
    udpRanges: live.filter(({ protocols }) => protocols.includes('UDP')),
    ports: full ? [] : [...ports],
    listeners: listeners.map(({ protocol, proxyProtocol, ...listener }) => ({
      ...listener,
      protocol: protocol === 'UDP' ? api.Protocol.PROTOCOL_UDP : api.Protocol.PROTOCOL_TCP,
      proxyVersion: PROXY_VERSIONS[proxyProtocol ?? 'none'],
    })),
    round: withNewRound?.round,
    repair: withNewRound?.repair,
    draining: full && agent?.mode === 'draining',
    leaseSeconds: full && agent ? agent.leaseMs / 1000 : 0,
  });
}
