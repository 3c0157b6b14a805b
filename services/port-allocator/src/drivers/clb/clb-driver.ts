import { inBatches } from '../cloud/batches.js';
import { allWithProblem, type Asked, describeByRegion, describeEach } from '../cloud/describe.js';
import { Pass } from '../cloud/pass.js';
import { type Forward, quotaLeft } from '../cloud/plan.js';
import type { DriverHost } from '../definition.js';
import type {
  Description,
  Driver,
  Listener,
  ListenerAttribute,
  ListenerFailure,
  LoadBalancerFacts,
  Wanted,
} from '../driver.js';
import { ClbApi, type ClbContext, ClbRegion, type Models } from './api.js';
import { listenerSettings } from './attribute.js';
import { carryOut } from './carry-out.js';
import { type ClbId, parseClbId } from './id.js';
import { listenersOn } from './listeners.js';

const MOST_IDS_PER_DESCRIBE = 20;
const USUAL_QUOTA = 50;
const NOT_CONFIGURED =
  'The Tencent CLB driver is not configured. Start port-allocator with --clb-secret-id and --clb-secret-key.';

function noSuchClbIn(region: string): string {
  return `There is no such CLB in ${region}. Check its ID, its region and the account.`;
}

function problemWith(balancer: Models.LoadBalancer): string | undefined {
  if (balancer.Forward === 0)
    return 'It is a classic CLB, which cannot forward to an IP address. Use another.';
  if (balancer.Status === 0) return 'Tencent Cloud is still creating it.';
  return balancer.Isolation === 1
    ? 'Tencent Cloud has isolated it. Look at the account in its console.'
    : undefined;
}

function factsOf(
  { region, lb }: ClbId,
  balancer: Models.LoadBalancer,
  listenerQuota: number,
): LoadBalancerFacts {
  const ips = [...(balancer.LoadBalancerVips ?? []), balancer.AddressIPv6 ?? ''].filter((ip) => ip !== '');
  return {
    name: balancer.LoadBalancerName ?? '',
    providerId: lb,
    region,
    type: balancer.LoadBalancerType ?? '',
    ips: [...new Set(ips)],
    ...(balancer.LoadBalancerDomain && { dnsName: balancer.LoadBalancerDomain }),
    listenerQuota,
    segments: 'one-listener',
    portSpace: 'separate',
  };
}

function forwardOf({ protocol, port, length, targetAddress, targetPort, attribute }: Listener): Forward {
  return { protocols: [protocol], port, lastPort: port + length - 1, targetAddress, targetPort, attribute };
}

/** Tencent Cloud Load Balancer. Every pass reads before it writes, so there is no remembered state to go stale. */
export class ClbDriver implements Driver {
  private readonly api: ClbApi;
  private readonly regionQuotas = new Map<string, number>();

  constructor(
    private readonly context: ClbContext,
    private readonly changed: DriverHost['changed'],
  ) {
    this.api = new ClbApi(context);
  }

  canonicalId(id: string): string {
    const { region, lb } = this.parse(id);
    return region === '' ? lb : `${region}:${lb}`;
  }

  checkAttribute(attribute: ListenerAttribute): void {
    listenerSettings(attribute, 'UDP');
  }

  async describe(asked: readonly Asked[], signal: AbortSignal): Promise<ReadonlyMap<string, Description>> {
    if (this.context.settings.clbSecretId === undefined) return allWithProblem(asked, NOT_CONFIGURED);
    return describeByRegion(
      asked,
      (id) => this.parse(id).region,
      (region, group) => this.describeRegion(region, group, signal),
    );
  }

  async sync(id: string, wanted: Wanted, signal: AbortSignal): Promise<readonly ListenerFailure[]> {
    if (this.context.settings.clbSecretId === undefined) throw new Error(NOT_CONFIGURED);
    const { region, lb } = this.parse(id);
    const api = new ClbRegion(this.api, region, signal);
    const listeners = await listenersOn(api, lb);
    const regionQuota = this.regionQuotas.get(region) ?? (await this.readQuota(api, region));
    const quota = this.quotaOf(lb, regionQuota, listeners.length);
    const pass = new Pass(wanted, wanted.listeners.map(forwardOf), listeners, { sharesPorts: false, quota });
    if (pass.needsFullPass) this.changed(id, 'all');
    await carryOut({ api, lb, pass });
    return pass.failures;
  }

  standDown(): void {
    this.api.close();
    this.regionQuotas.clear();
  }

  private parse(id: string): ClbId {
    return parseClbId(id, this.context.settings.clbRegion);
  }

  private async readQuota(api: ClbRegion, region: string): Promise<number> {
    const { QuotaSet } = await api.read('DescribeQuota', undefined);
    const quota =
      QuotaSet?.find(({ QuotaId }) => QuotaId === 'TOTAL_LISTENER_QUOTA')?.QuotaLimit ?? USUAL_QUOTA;
    this.regionQuotas.set(region, quota);
    return quota;
  }

  /** The API does not tell of a raise for one CLB, but a CLB with more listeners than the quota must have had one. */
  private quotaOf(lb: string, regionQuota: number, listeners: number): number {
    const given = (name: string): number | undefined =>
      this.context.settings.clbListenerQuota.findLast(({ loadBalancer }) => loadBalancer === name)?.quota;
    return given(lb) ?? given('') ?? Math.max(regionQuota, listeners);
  }

  private async describeRegion(
    region: string,
    asked: readonly Asked[],
    signal: AbortSignal,
  ): Promise<Map<string, Description>> {
    if (region === '')
      return allWithProblem(
        asked,
        'Its ID names no region. Write REGION:lb-ID, or start port-allocator with --clb-region.',
      );
    const api = new ClbRegion(this.api, region, signal);
    const regionQuota = await this.readQuota(api, region);
    const found = new Map<string | undefined, Models.LoadBalancer>();
    const refused = await inBatches(asked, MOST_IDS_PER_DESCRIBE, async (batch) => {
      const LoadBalancerIds = batch.map(({ id }) => this.parse(id).lb);
      const { LoadBalancerSet } = await api.read('DescribeLoadBalancers', {
        LoadBalancerIds,
        Limit: MOST_IDS_PER_DESCRIBE,
      });
      for (const balancer of LoadBalancerSet ?? []) found.set(balancer.LoadBalancerId, balancer);
    });

    return describeEach(asked, async (one) => {
      const { lb } = this.parse(one.id);
      const balancer = found.get(lb);
      if (!balancer) return { problem: refused.get(one)?.message ?? noSuchClbIn(region) };
      const problem = problemWith(balancer);
      if (problem !== undefined) return { problem };
      const listeners = await listenersOn(api, lb);
      const quota = quotaLeft(this.quotaOf(lb, regionQuota, listeners.length), listeners, one.ranges);
      return { facts: factsOf({ region, lb }, balancer, quota) };
    });
  }
}
