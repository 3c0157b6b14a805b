import { isIP } from 'node:net';
import { canonicalIp } from '#libs/addresses';
import { parseJson } from '#libs/json';
import { keyOf } from '#libs/kube/resources';
import type { BoundPort } from '../bindings/binding.js';
import { matchesExactly } from '../bindings/match-ports.js';
import type { Addresses } from '../bindings/phase.js';
import { type Labels, MAX_LABELS } from '../names.js';
import { parsePodRequest } from './admission/annotations.js';
import { ANNOTATIONS, isTrue, type Pod, READY_CONDITION } from './bcs.js';
import { declaredPort } from './container-ports.js';
import { keepMsIn, portsIn } from './entries.js';

/** Links a pod to its reservation. At admission the pod has no UID, and perhaps no name, to link it by. */
export const RESERVATION_LABEL = 'fleetport.io/reservation';

/** "true" closes a pod's ports to new sessions. */
const CLOSED_ANNOTATION = 'fleetport.io/closed';
/** The controllers that give a new pod the name of an earlier one. */
const NAME_KEEPERS = ['StatefulSet', 'CloneSet'];

/** The part of a pod that concerns ports. Only this is kept in memory. */
export interface PodFacts {
  /** `namespace/name`, which is its binding's ID too. */
  readonly id: string;
  readonly uid: string;
  readonly createdAt: string;
  /** The annotation that asks for ports: `on` if it is "true". BCS also gave ports to a pod with any `other` value. */
  readonly optIn: 'on' | 'other' | 'absent';
  readonly isFinished: boolean;
  readonly token: string | undefined;
  /** The ports in the pod's annotation, which the webhook wrote at admission. */
  readonly ports: readonly BoundPort[] | undefined;
  readonly entriesText: string | undefined;
  readonly status: string | undefined;
  /** The annotation that asks for ports no longer agrees with the ports that the pod was given. */
  readonly isRequestEdited: boolean;
  readonly keepMs: number;
  readonly labels: Labels | null;
  readonly isReady: boolean;
  readonly isTerminating: boolean;
  readonly isClosed: boolean;
  readonly address: string | null;
  readonly hostAddress: string | null;
  /** A dual-stack pod's addresses in the other IP version. */
  readonly otherAddresses: Addresses | null;
  /** The pod has our readiness gate, and the gate's condition is not true yet. */
  readonly awaitsReadinessGate: boolean;
  readonly gateMessage: string | undefined;
}

function optInOf(value: string | undefined): PodFacts['optIn'] {
  if (value === undefined) return 'absent';
  return isTrue(value) ? 'on' : 'other';
}

/** The API server ends a generated name with five random characters, so no later pod has that name. */
function hasGeneratedName({ metadata: { name = '', generateName, ownerReferences = [] } }: Pod): boolean {
  if (!generateName || ownerReferences.some(({ kind }) => NAME_KEEPERS.includes(kind))) return false;
  return name.slice(0, -5) === generateName.slice(0, 58);
}

function labelsOf({ metadata }: Pod): Labels | null {
  const labels = Object.entries(metadata.labels ?? {}).filter(([key]) => key !== RESERVATION_LABEL);
  return labels.length > 0 ? Object.fromEntries(labels.slice(0, MAX_LABELS)) : null;
}

function otherAddressesOf({ status }: Pod): Addresses | null {
  const inOtherVersion = (ips: readonly { ip: string }[] = []): string | undefined =>
    canonicalIp(ips.find(({ ip }) => isIP(ip) !== isIP(status?.podIP ?? ''))?.ip ?? '');
  const address = inOtherVersion(status?.podIPs);
  return address === undefined ? null : { address, hostAddress: inOtherVersion(status?.hostIPs) ?? null };
}

function isRequestEdited(pod: Pod, ports: readonly BoundPort[] | undefined): boolean {
  // Without the label, the pod was admitted by BCS, whose reading of the annotation may differ from ours.
  if (!ports || pod.metadata.labels?.[RESERVATION_LABEL] === undefined) return false;
  try {
    return !matchesExactly(ports, parsePodRequest(pod, pod.metadata.namespace ?? 'default').requests);
  } catch {
    return true;
  }
}

export function podFactsOf(pod: Pod): PodFacts | undefined {
  const { metadata, spec, status } = pod;
  const annotations = metadata.annotations ?? {};
  if (!(ANNOTATIONS.enabled in annotations || ANNOTATIONS.status in annotations)) return undefined;
  const entriesText = annotations[ANNOTATIONS.entries];
  const hasGate =
    spec?.readinessGates?.some(({ conditionType }) => conditionType === READY_CONDITION) ?? false;
  const [gate, ready] = [READY_CONDITION, 'Ready'].map((type) =>
    status?.conditions?.find((condition) => condition.type === type),
  );
  const hostPortOf = (protocol: string, port: number): number | undefined =>
    declaredPort(pod, port, protocol)?.hostPort ?? declaredPort(pod, port)?.hostPort;
  const ports = portsIn(parseJson(entriesText ?? ''), hostPortOf);
  return {
    id: keyOf(metadata),
    uid: metadata.uid ?? '',
    createdAt: metadata.creationTimestamp ?? '',
    optIn: optInOf(annotations[ANNOTATIONS.enabled]),
    isFinished: status?.phase === 'Failed' || status?.phase === 'Succeeded',
    token: metadata.labels?.[RESERVATION_LABEL],
    ports,
    entriesText,
    status: annotations[ANNOTATIONS.status],
    isRequestEdited: isRequestEdited(pod, ports),
    keepMs: hasGeneratedName(pod) ? 0 : (keepMsIn(annotations) ?? 0),
    labels: labelsOf(pod),
    isReady: ready?.status === 'True',
    isTerminating: metadata.deletionTimestamp !== undefined,
    isClosed: isTrue(annotations[CLOSED_ANNOTATION]),
    address: canonicalIp(status?.podIP ?? '') ?? null,
    hostAddress: canonicalIp(status?.hostIP ?? '') ?? null,
    otherAddresses: otherAddressesOf(pod),
    awaitsReadinessGate: hasGate && gate?.status !== 'True',
    gateMessage: gate?.message,
  };
}
