import { isIPv6 } from 'node:net';
import type { LoadBalancer } from '@aws-sdk/client-elastic-load-balancing-v2';
import { inBatches } from '../cloud/batches.js';
import { allWithProblem, type Asked, describeByRegion, describeEach } from '../cloud/describe.js';
import type { CloudError } from '../cloud/errors.js';
import { Pass } from '../cloud/pass.js';
import { type Forward, quotaLeft } from '../cloud/plan.js';
import type { DriverHost } from '../definition.js';
import type {
  Description,
  Driver,
  ListenerAttribute,
  ListenerFailure,
  LoadBalancerFacts,
  Wanted,
} from '../driver.js';
import { NlbApi, type NlbCall, type NlbContext } from './api.js';
import { groupSettings } from './attribute.js';
import { carryOut } from './carry-out.js';
import { type NlbId, parseNlbId } from './id.js';
import { forwardsOf, listenersOn, type NlbListener } from './listeners.js';
import { groupNameFor } from './names.js';

const MOST_ARNS_PER_DESCRIBE = 20;
/** AWS does not raise it. */
const QUOTA = 50;
const NOT_CONFIGURED =
  'The AWS NLB driver is not configured. Start port-allocator with --nlb-default-credentials, or with --nlb-access-key-id and --nlb-secret-access-key.';

function factsOf(
  { arn, region, name }: NlbId,
  balancer: LoadBalancer,
  listenerQuota: number,
): LoadBalancerFacts {
  const isDualStack = balancer.IpAddressType?.startsWith('dualstack');
  return {
    name,
    providerId: arn,
    region,
    type: balancer.Scheme === 'internal' ? 'INTERNAL' : 'OPEN',
    ips: [],
    dnsName: balancer.DNSName,
    scheme: balancer.Scheme,
    awsLBType: balancer.Type,
    listenerQuota,
    segments: 'listener-per-port',
    portSpace: 'shared',
    ...(isDualStack && {
      unavailable: { UDP: 'A dual-stack NLB takes no UDP listeners. Use an IPv4 one for UDP.' },
    }),
  };
}

function problemWith({ State }: LoadBalancer): string | undefined {
  if (State?.Code === 'provisioning') return 'AWS is still creating it.';
  return State?.Code === 'failed' ? 'AWS could not set it up. Replace it.' : undefined;
}

function whyMissing(refusal: CloudError | undefined): string {
  return refusal && !refusal.code.startsWith('LoadBalancerNotFound')
    ? refusal.message
    : 'There is no such NLB. Check its ARN and the account.';
}

/** AWS Network Load Balancer: a listener and a target group for each port. Every pass reads before it writes. */
export class NlbDriver implements Driver {
  private readonly api: NlbApi;
  /** By ARN. An NLB never moves to another VPC. */
  private readonly vpcIds = new Map<string, string>();

  constructor(
    context: NlbContext,
    private readonly changed: DriverHost['changed'],
  ) {
    this.api = new NlbApi(context);
  }

  canonicalId(id: string): string {
    return parseNlbId(id).arn;
  }

  checkAttribute(attribute: ListenerAttribute): void {
    groupSettings(attribute);
  }

  async describe(asked: readonly Asked[], signal: AbortSignal): Promise<ReadonlyMap<string, Description>> {
    if (!this.api.isConfigured) return allWithProblem(asked, NOT_CONFIGURED);
    return describeByRegion(
      asked,
      (id) => parseNlbId(id).region,
      async (region, group) => this.describeRegion(await this.api.in(region, signal), group),
    );
  }

  async sync(arn: string, wanted: Wanted, signal: AbortSignal): Promise<readonly ListenerFailure[]> {
    if (!this.api.isConfigured) throw new Error(NOT_CONFIGURED);
    const id = parseNlbId(arn);
    const call = await this.api.in(id.region, signal);
    if (!this.vpcIds.has(arn)) await this.readBalancers(call, [arn]);
    // A group holds addresses of one family, which its name tells.
    const canServe = ({ mark, groupName }: NlbListener, forward: Forward): boolean =>
      mark === 'bcs' ? !isIPv6(forward.targetAddress) : groupName === groupNameFor(id, forward);
    const pass = new Pass(wanted, forwardsOf(wanted.listeners), await listenersOn(call, id), {
      sharesPorts: true,
      quota: QUOTA,
      canServe,
    });
    if (pass.needsFullPass) this.changed(arn, 'all');
    await carryOut({ call, id, vpcId: this.vpcIds.get(arn) ?? '', wanted, pass });
    return pass.failures;
  }

  standDown(): void {
    this.api.close();
    this.vpcIds.clear();
  }

  private async readBalancers(call: NlbCall, LoadBalancerArns: string[]): Promise<LoadBalancer[]> {
    const { LoadBalancers = [] } = await call('DescribeLoadBalancers', { LoadBalancerArns });
    for (const { LoadBalancerArn = '', VpcId = '' } of LoadBalancers) this.vpcIds.set(LoadBalancerArn, VpcId);
    return LoadBalancers;
  }

  private async describeRegion(call: NlbCall, asked: readonly Asked[]): Promise<Map<string, Description>> {
    const found = new Map<string | undefined, LoadBalancer>();
    const refused = await inBatches(asked, MOST_ARNS_PER_DESCRIBE, async (batch) => {
      const arns = batch.map(({ id }) => id);
      for (const balancer of await this.readBalancers(call, arns))
        found.set(balancer.LoadBalancerArn, balancer);
    });

    return describeEach(asked, async (one) => {
      const balancer = found.get(one.id);
      if (!balancer) return { problem: whyMissing(refused.get(one)) };
      const problem = problemWith(balancer);
      if (problem !== undefined) return { problem };
      const id = parseNlbId(one.id);
      return { facts: factsOf(id, balancer, quotaLeft(QUOTA, await listenersOn(call, id), one.ranges)) };
    });
  }
}
