import type { TargetGroup } from '@aws-sdk/client-elastic-load-balancing-v2';
import { inParallel } from '#libs/retry';
import { CloudError, isRefusal } from '../cloud/errors.js';
import type { Pass } from '../cloud/pass.js';
import { type Forward, isOurs, type Span } from '../cloud/plan.js';
import type { Wanted } from '../driver.js';
import { allPages, type NlbCall } from './api.js';
import type { NlbId } from './id.js';
import type { NlbListener } from './listeners.js';
import { groupNameFor, markOf, protocolsIn } from './names.js';
import { awsProtocolOf, correctSettings, ensureGroup, setTarget } from './target-groups.js';

/** No call spans ports, so several ports are worked on at once. */
const PORTS_AT_ONCE = 5;

interface Work {
  readonly call: NlbCall;
  readonly id: NlbId;
  readonly vpcId: string;
  readonly wanted: Wanted;
  readonly pass: Pass<NlbListener>;
}

function unlessGone(error: unknown): void {
  if (!isRefusal(error, /NotFound/)) throw error;
}

/** A refusal fails only the port that it is about. So does a target group that someone else keeps in use. */
function forEachPort<T>(
  { pass }: Work,
  items: readonly T[],
  spanOf: (item: T) => Span,
  work: (item: T) => Promise<void>,
): Promise<void> {
  return inParallel(items, PORTS_AT_ONCE, (item) =>
    work(item).catch((error: unknown) => {
      const concernsOnePort =
        error instanceof CloudError && (error.fault === 'refused' || error.code.startsWith('ResourceInUse'));
      if (!concernsOnePort) throw error;
      pass.fail(spanOf(item), error.message);
    }),
  );
}

async function removeListener({ call }: Work, { id, groupArn }: NlbListener): Promise<void> {
  await call('DeleteListener', { ListenerArn: id }).catch(unlessGone);
  await call('DeleteTargetGroup', { TargetGroupArn: groupArn }).catch(unlessGone);
}

/** The listener comes last, so that one which exists has all the rest. */
async function createListener({ call, id, vpcId }: Work, forward: Forward): Promise<void> {
  const group = await ensureGroup(call, groupNameFor(id, forward), vpcId, forward);
  if (group?.TargetGroupArn === undefined)
    throw new Error('AWS created a target group, but did not name it.');
  const { TargetGroupArn } = group;
  await correctSettings(call, group, forward, false);
  await setTarget(call, TargetGroupArn, forward);
  const DefaultActions = [{ Type: 'forward' as const, TargetGroupArn }];
  await call('CreateListener', {
    LoadBalancerArn: id.arn,
    Protocol: awsProtocolOf(forward),
    Port: forward.port,
    DefaultActions,
  });
}

/** A full pass reads all the region's groups, since one that has lost its listener is tied to no load balancer. */
async function readGroups({ call, id, wanted, pass }: Work): Promise<TargetGroup[]> {
  if (wanted.ports !== 'all' && !pass.plan.keep.some(({ forward }) => forward)) return [];
  const LoadBalancerArn = wanted.ports === 'all' ? undefined : id.arn;
  const pages = await allPages((paging) => call('DescribeTargetGroups', { LoadBalancerArn, ...paging }));
  return pages.flatMap(({ TargetGroups = [] }) => TargetGroups);
}

function spanOfGroup({ Protocol, Port: port = 0 }: TargetGroup): Span {
  return { protocols: protocolsIn(Protocol), port, lastPort: port };
}

/** Groups that we made, which no listener uses or is about to. */
function orphansAmong(groups: readonly TargetGroup[], { id, wanted, pass }: Work): TargetGroup[] {
  const { create, keep } = pass.plan;
  const needed = new Set([
    ...create.map((forward) => groupNameFor(id, forward)),
    ...keep.map(({ present }) => present.groupName),
  ]);
  return groups.filter((group) => {
    const { TargetGroupName = '', LoadBalancerArns = [] } = group;
    if (LoadBalancerArns.length > 0 || needed.has(TargetGroupName)) return false;
    const span = spanOfGroup(group);
    const mark = markOf(id, span, TargetGroupName);
    return mark === 'fleetport' && isOurs({ ...span, mark }, wanted.ranges);
  });
}

/** Removals come first, as they make room. */
export async function carryOut(work: Work): Promise<void> {
  const { call, pass } = work;
  const { remove, create, keep } = pass.plan;
  const groups = await readGroups(work);
  const byArn = new Map(groups.map((group) => [group.TargetGroupArn, group]));

  await forEachPort(
    work,
    remove,
    (listener) => listener,
    (listener) => removeListener(work, listener),
  );
  await forEachPort(work, orphansAmong(groups, work), spanOfGroup, async ({ TargetGroupArn }) => {
    await call('DeleteTargetGroup', { TargetGroupArn }).catch(unlessGone);
  });
  await forEachPort(
    work,
    create,
    (forward) => forward,
    (forward) => createListener(work, forward),
  );
  await forEachPort(
    work,
    keep,
    ({ present }) => present,
    async ({ present, forward }) => {
      await setTarget(call, present.groupArn, forward);
      const group = byArn.get(present.groupArn);
      if (forward && group) await correctSettings(call, group, forward, present.mark === 'bcs');
    },
  );
}
