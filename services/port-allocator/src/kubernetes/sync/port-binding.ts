// Renders a binding as a PortBinding, in the form that BCS writes and can read back.
import { createHash } from 'node:crypto';
import { labelKeyFault, labelValueFault } from '#libs/manifests/names';
import type { View } from '#libs/store';
import type { Binding } from '../../bindings/binding.js';
import { itemOf } from '../../bindings/hold.js';
import { isReleased } from '../../bindings/phase.js';
import { explanationOf, failureOf, portStateOf, stateOf } from '../../bindings/status.js';
import { timeOfDayAt } from '../../bindings/uptime.js';
import { type Labels, nameOf } from '../../names.js';
import { ANNOTATIONS, type PortBinding, TYPE_LABEL } from '../bcs.js';
import { completeEntriesOf, entryOf, keepMsIn } from '../entries.js';

const POOL_LABEL_PREFIX = 'portpool.';
/** Repeats a failure from the status, because BCS's CRD drops the status's message. */
const FAILURE_ANNOTATION = 'fleetport.io/failure';
const STATUSES = {
  ready: 'Ready',
  'partial-ready': 'PartialReady',
  'not-ready': 'NotReady',
  kept: 'Cleaned',
};

function poolLabelOf(pool: string): string {
  const { namespace, name } = nameOf(pool);
  const key = `${POOL_LABEL_PREFIX}${name}.${namespace}`;
  return key.length <= 63 ? key : key.slice(0, 50) + createHash('md5').update(key).digest('hex').slice(0, 13);
}

function labelsFor(binding: Binding, existing: Labels = {}): Labels {
  const others = Object.entries(existing).filter(([key]) => !key.startsWith(POOL_LABEL_PREFIX));
  const ours = binding.ports
    .map(({ pool, item }): [string, string] => [poolLabelOf(pool), labelValueFault(item) ? '' : item])
    .filter(([key]) => !labelKeyFault(key));
  return Object.fromEntries([...others, ...ours, [TYPE_LABEL, 'Pod']]);
}

function annotationsFor(view: View, binding: Binding, existing?: Record<string, string>): typeof existing {
  const [{ keepMs }, failure] = [binding, failureOf(view, binding)];
  if (keepMsIn(existing) === keepMs && existing?.[FAILURE_ANNOTATION] === failure) return existing;
  const { [ANNOTATIONS.keep]: oldKeep, [FAILURE_ANNOTATION]: oldFailure, ...others } = existing ?? {};
  return {
    ...others,
    ...(keepMs > 0 && { [ANNOTATIONS.keep]: `${keepMs / 1000}s` }),
    ...(failure !== undefined && { [FAILURE_ANNOTATION]: failure }),
  };
}

/** The wanted PortBinding, apart from its status. */
export function portBindingOf(view: View, binding: Binding, existing: PortBinding | undefined): PortBinding {
  const metadata = existing?.metadata ?? nameOf(binding.id);
  // The CRD would drop `passthrough`, which kept ports do not need, as the next pod asks for it anew.
  const ports = binding.ports.map(({ passthrough, ...port }) => port);
  const portBindingList =
    completeEntriesOf(view, ports) ??
    existing?.spec?.portBindingList ??
    ports.map((port) => entryOf(view, port));
  const labels = labelsFor(binding, existing?.metadata.labels);
  const annotations = annotationsFor(view, binding, existing?.metadata.annotations);
  return { ...existing, metadata: { ...metadata, labels, annotations }, spec: { portBindingList } };
}

export function portBindingStatusOf(
  view: View,
  binding: Binding,
  existing: PortBinding['status'],
  nowMs: number,
): PortBinding['status'] {
  const status = STATUSES[stateOf(view, binding)];
  // A keep window is counted from this time, by BCS and by our own recovery.
  const changedAtMs = isReleased(binding.phase)
    ? Math.min(timeOfDayAt(view, binding.phase.expiresAtMs - binding.keepMs), nowMs)
    : nowMs;
  const updateTime =
    existing?.status === status
      ? existing.updateTime
      : new Date(changedAtMs).toISOString().replace(/\.\d+/, '');
  const portPoolBindStatusList = binding.ports.map((port, position) => {
    const { poolName, poolNamespace, poolItemName, startPort, endPort } = entryOf(view, port);
    const state = portStateOf(binding, position, itemOf(view, port));
    return {
      portPoolName: poolName,
      portPoolNamespace: poolNamespace,
      poolItemName,
      startPort,
      endPort,
      status: STATUSES[state === 'partial-ready' ? 'not-ready' : state],
    };
  });
  const message = explanationOf(view, binding) || undefined;
  return { status, updateTime, message, portBindingType: 'Pod', portPoolBindStatusList };
}
