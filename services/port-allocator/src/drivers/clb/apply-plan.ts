import { messageOf } from '#libs/service';
import { hasSettings } from '../cloud/attribute.js';
import { groupBy, inBatches } from '../cloud/batches.js';
import { isRefusal } from '../cloud/errors.js';
import type { DesiredListener, Kept, PortSpan } from '../cloud/plan.js';
import type { Models } from './api.js';
import { completeSettings, type ListenerSettings, listenerSettings } from './attribute.js';
import { type ClbListener, type ClbSync, listenerName, readListeners } from './listeners.js';
import { setTargets } from './targets.js';

const MAX_PORTS_PER_CREATE = 49;
const MAX_IDS_PER_DELETE = 20;
const SEGMENT_HINT = 'A segment needs port-range listeners, which Tencent Cloud enables on request.';

/** Fails the listener, and gives undefined, if this CLB cannot take its attribute. */
function settingsOf(
  { isIpv6, fail }: ClbSync,
  desired: DesiredListener,
  { present, keepsOthers = false }: { present?: Models.Listener; keepsOthers?: boolean } = {},
): ListenerSettings | undefined {
  try {
    const [protocol = 'TCP'] = desired.protocols;
    const settings = listenerSettings(desired.attribute, protocol, isIpv6);
    return keepsOthers ? settings : completeSettings(settings, protocol, present);
  } catch (error) {
    fail(desired, `This CLB cannot take listenerAttribute.${messageOf(error)}.`);
    return undefined;
  }
}

async function removeListeners({ call, lb, installation, remove, fail }: ClbSync): Promise<void> {
  // With an empty list this call would delete every listener on the CLB. `inBatches` never sends one.
  const refused = await inBatches(remove, MAX_IDS_PER_DELETE, (batch) =>
    call('DeleteLoadBalancerListeners', { LoadBalancerId: lb, ListenerIds: batch.map(({ id }) => id) }),
  );
  if (refused.size === 0) return;
  const remaining = new Set((await readListeners(call, lb, installation)).map(({ id }) => id));
  for (const [listener, { message }] of refused) if (remaining.has(listener.id)) fail(listener, message);
}

/**
 * The fields that all listeners in one CreateListener call must share. Each port-range listener has a different
 * EndPort, so it gets a call of its own.
 */
function sharedCreateFields(
  desired: DesiredListener,
  settings: ListenerSettings | undefined,
): Omit<Models.CreateListenerRequest, 'LoadBalancerId' | 'Ports'> {
  return {
    ...settings,
    Protocol: desired.protocols.join(),
    EndPort: desired.lastPort > desired.port ? desired.lastPort : undefined,
    // Resets open connections when a target is deregistered, so that they do not outlive the binding.
    DeregisterTargetRst: true,
  };
}

/** Returns the listeners that were created. */
async function createListeners(sync: ClbSync): Promise<Kept<ClbListener>[]> {
  const { call, lb, installation, create, fail } = sync;
  const nameOf = (span: PortSpan): string => listenerName(span, installation.current);
  const settings = new Map(create.map((desired) => [desired, settingsOf(sync, desired)]));
  const accepted = new Set(create.filter((desired) => settings.get(desired)));
  const fieldsOf = (desired: DesiredListener) => sharedCreateFields(desired, settings.get(desired));
  for (const group of groupBy(accepted, (desired) => JSON.stringify(fieldsOf(desired))).values()) {
    const common = { ...fieldsOf(group[0]), LoadBalancerId: lb };
    const refused = await inBatches(group, MAX_PORTS_PER_CREATE, (batch) =>
      call('CreateListener', {
        ...common,
        Ports: batch.map(({ port }) => port),
        ListenerNames: batch.map(nameOf),
      }),
    );
    for (const [desired, { message }] of refused) {
      accepted.delete(desired);
      fail(desired, common.EndPort === undefined ? message : `${message} ${SEGMENT_HINT}`);
    }
  }

  if (accepted.size === 0) return [];
  // The API does not promise that the IDs in its reply are in the order of the ports. A mix-up would send one pod's
  // traffic to another pod, so the IDs are read back and matched by name.
  const ours = (await readListeners(call, lb, installation)).filter(({ creator }) => creator === 'fleetport');
  const byName = new Map(ours.map((listener) => [nameOf(listener), listener]));
  return [...accepted].flatMap((desired) => {
    const listener = byName.get(nameOf(desired));
    if (!listener) fail(desired, 'Tencent Cloud reported success, but the listener is not there.');
    return listener ? [{ ...listener, desired }] : [];
  });
}

/**
 * A listener of BCS keeps the settings that the pool leaves out until it gets a new target, so that adopting a pool
 * changes nothing.
 */
async function syncSettings(sync: ClbSync, retargeted: ReadonlySet<string>): Promise<void> {
  const { call, lb, keep, fail } = sync;
  for (const { id, creator, settings, desired } of keep) {
    const wanted =
      desired &&
      settingsOf(sync, desired, { present: settings, keepsOthers: creator === 'bcs' && !retargeted.has(id) });
    if (!wanted || hasSettings(settings, wanted)) continue;
    try {
      await call('ModifyListener', { LoadBalancerId: lb, ListenerId: id, ...wanted });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      fail(desired, error.message);
    }
  }
}

/** Applies a plan in as few writes as the API allows. Removals come first, because they free ports and quota. */
export async function applyPlan(sync: ClbSync): Promise<void> {
  await removeListeners(sync);
  const created = await createListeners(sync);
  await syncSettings(sync, await setTargets(sync, [...sync.keep, ...created]));
}
