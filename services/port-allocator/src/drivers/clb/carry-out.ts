import { hasSettings } from '../cloud/attribute.js';
import { groupBy, inBatches } from '../cloud/batches.js';
import type { Pass } from '../cloud/pass.js';
import type { Forward, Span } from '../cloud/plan.js';
import type { ClbRegion, Models } from './api.js';
import { type ListenerSettings, listenerSettings } from './attribute.js';
import { type ClbListener, listenerName, listenersOn } from './listeners.js';
import { setTargets } from './targets.js';

const MOST_PORTS_PER_CREATE = 49;
const MOST_IDS_PER_DELETE = 20;

interface Work {
  readonly api: ClbRegion;
  readonly lb: string;
  readonly pass: Pass<ClbListener>;
}

function settingsOf({ attribute, protocols: [protocol = 'TCP'] }: Forward): ListenerSettings {
  return listenerSettings(attribute, protocol);
}

async function removeListeners({ api, lb, pass }: Work): Promise<void> {
  // With an empty list this call would delete every listener on the CLB. `inBatches` never sends one.
  const refused = await inBatches(pass.plan.remove, MOST_IDS_PER_DELETE, (batch) =>
    api.write('DeleteLoadBalancerListeners', { LoadBalancerId: lb, ListenerIds: batch.map(({ id }) => id) }),
  );
  if (refused.size === 0) return;
  const remaining = new Set((await listenersOn(api, lb)).map(({ id }) => id));
  for (const [listener, { message }] of refused) if (remaining.has(listener.id)) pass.fail(listener, message);
}

/** What the listeners of one call have in common. A range listener has a call of its own. */
function commonPart(forward: Forward): Omit<Models.CreateListenerRequest, 'LoadBalancerId' | 'Ports'> {
  return {
    ...settingsOf(forward),
    Protocol: forward.protocols.join(),
    EndPort: forward.lastPort > forward.port ? forward.lastPort : undefined,
    // So that the sessions of a port's last holder end when it changes hands.
    DeregisterTargetRst: true,
  };
}

/** Gives the new listeners' IDs. */
async function createListeners({ api, lb, pass }: Work): Promise<Map<string, Forward>> {
  const failed = new Set<Forward>();
  for (const group of groupBy(pass.plan.create, (forward) => JSON.stringify(commonPart(forward))).values()) {
    const common = { ...commonPart(group[0]), LoadBalancerId: lb };
    const refused = await inBatches(group, MOST_PORTS_PER_CREATE, (batch) =>
      api.write('CreateListener', {
        ...common,
        Ports: batch.map(({ port }) => port),
        ListenerNames: batch.map(listenerName),
      }),
    );
    const hint =
      common.EndPort === undefined
        ? ''
        : ' A segment needs port-range listeners, which Tencent Cloud enables on request.';
    for (const [forward, { message }] of refused) {
      failed.add(forward);
      pass.fail(forward, message + hint);
    }
  }

  const created = new Map<string, Forward>();
  if (failed.size === pass.plan.create.length) return created;
  // The API does not promise that a reply's IDs are in the order of the ports, and a mix-up would cross two pods.
  const ours = (await listenersOn(api, lb)).filter(({ mark }) => mark === 'fleetport');
  const ids = new Map(ours.map((listener) => [listenerName(listener), listener.id]));
  for (const forward of pass.plan.create.filter((one) => !failed.has(one))) {
    const id = ids.get(listenerName(forward));
    if (id === undefined)
      pass.fail(forward, 'Tencent Cloud reported success, but the listener is not there.');
    else created.set(id, forward);
  }
  return created;
}

async function correctSettings({ api, lb, pass }: Work): Promise<void> {
  const outdated = pass.plan.keep.flatMap(({ present, forward }) =>
    forward && !hasSettings(present.settings, settingsOf(forward))
      ? [{ ListenerId: present.id, forward }]
      : [],
  );
  const refused = await inBatches(outdated, 1, async (batch) => {
    for (const { ListenerId, forward } of batch)
      await api.write('ModifyListener', { LoadBalancerId: lb, ListenerId, ...settingsOf(forward) });
  });
  for (const [{ forward }, { message }] of refused) pass.fail(forward, message);
}

/** Carries out a plan in as few writes as the API allows. Removals come first, as they make room. */
export async function carryOut(work: Work): Promise<void> {
  const { api, lb, pass } = work;
  await removeListeners(work);
  const created = await createListeners(work);
  const { keep } = pass.plan;
  const routes = new Map([...keep.map(({ present, forward }) => [present.id, forward] as const), ...created]);
  const spans = new Map<string, Span>([
    ...keep.map(({ present }) => [present.id, present] as const),
    ...created,
  ]);
  const reasons = await setTargets(api, lb, routes);
  for (const [id, span] of spans) {
    const reason = reasons.get(id);
    if (reason !== undefined) pass.fail(span, reason);
  }
  await correctSettings(work);
}
