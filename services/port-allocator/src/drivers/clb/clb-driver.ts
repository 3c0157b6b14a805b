import { isIP } from 'node:net';
import { Injectable } from '@nestjs/common';
import { CloudDriver, MAX_IDS_PER_DESCRIBE, type RegionReader } from '../cloud/cloud-driver.js';
import { Installation } from '../cloud/installation.js';
import { type DesiredListener, planChanges, type Room, roomAmong } from '../cloud/plan.js';
import type {
  Driver,
  Listener,
  ListenerAttribute,
  ListenerFailure,
  LoadBalancerFacts,
  Wanted,
} from '../driver.js';
import { SyncRequests } from '../sync-requests.js';
import { ClbApi, type ClbCall, type Models } from './api.js';
import { listenerSettings } from './attribute.js';
import { applyPlan } from './apply-plan.js';
import { readListeners } from './listeners.js';

const DEFAULT_QUOTA = 50;

function problemWith(balancer: Models.LoadBalancer): string | undefined {
  if (balancer.Forward === 0)
    return 'It is a classic CLB, which cannot forward to an IP address. Use another.';
  if (balancer.Status === 0) return 'Tencent Cloud is still creating it.';
  return balancer.Isolation === 1
    ? 'Tencent Cloud has isolated it. Look at the account in its console.'
    : undefined;
}

function isIpv6({ AddressIPVersion = '' }: Models.LoadBalancer): boolean {
  return /^ipv6/i.test(AddressIPVersion);
}

/** A NAT64 CLB takes IPv6 from clients, and sends IPv4 to its targets. */
function targetFamilyOf(balancer: Models.LoadBalancer): 4 | 6 {
  return isIpv6(balancer) && !/nat64/i.test(balancer.IPv6Mode ?? '') ? 6 : 4;
}

function factsOf(region: string, balancer: Models.LoadBalancer, room: Room): LoadBalancerFacts {
  const ips = [...(balancer.LoadBalancerVips ?? []), balancer.AddressIPv6 ?? ''].filter((ip) => ip !== '');
  return {
    name: balancer.LoadBalancerName ?? '',
    providerId: balancer.LoadBalancerId ?? '',
    region,
    type: balancer.LoadBalancerType ?? '',
    ips: [...new Set(ips)],
    ...(balancer.LoadBalancerDomain && { dnsName: balancer.LoadBalancerDomain }),
    ...room,
    targetFamily: targetFamilyOf(balancer),
    segments: 'one-listener',
    portSpace: 'separate',
  };
}

function desiredListenerOf(listener: Listener): DesiredListener {
  return { ...listener, protocols: [listener.protocol], lastPort: listener.port + listener.length - 1 };
}

/** The driver for Tencent Cloud Load Balancer. Every pass reads the listeners before it writes, and caches none. */
@Injectable()
export class ClbDriver extends CloudDriver implements Driver {
  readonly name = 'clb';
  readonly idForm = '[REGION:]lb-ID';
  private readonly regionQuotas = new Map<string, number>();
  /** Each CLB as it was last read. Passes use only its IP version, which never changes. */
  private readonly balancers = new Map<string | undefined, Models.LoadBalancer>();

  constructor(
    private readonly api: ClbApi,
    private readonly installation: Installation,
    syncRequests: SyncRequests,
  ) {
    super(syncRequests);
  }

  owns(id: string): boolean {
    return /^(?:[^:]*:)?\s*lb-/i.test(id);
  }

  canonicalId(id: string): string {
    const { region, lb } = this.parse(id);
    return region === '' ? lb : `${region}:${lb}`;
  }

  checkAttribute(attribute: ListenerAttribute): void {
    listenerSettings(attribute, 'UDP');
  }

  async sync(id: string, wanted: Wanted, signal: AbortSignal): Promise<readonly ListenerFailure[]> {
    const { region, lb } = this.parse(id);
    const call = await this.api.forRegion(region, signal);
    const installation = await this.installation.ids();
    const listeners = await readListeners(call, lb, installation);
    const regionQuota = this.regionQuotas.get(region) ?? (await this.readQuota(call, region));
    const rules = { sharesPorts: false, quota: this.quotaOf(lb, regionQuota, listeners.length) };
    if (!this.balancers.has(lb)) await this.readBalancers(call, [lb]);
    const balancer = this.balancers.get(lb) ?? {};
    const family = targetFamilyOf(balancer);
    const desired = wanted.listeners.map(desiredListenerOf);
    const isReachable = ({ targetAddress }: DesiredListener): boolean => isIP(targetAddress) === family;
    const pass = this.startPass(
      id,
      wanted,
      planChanges(wanted, desired.filter(isReachable), listeners, rules),
    );
    for (const other of desired.filter((one) => !isReachable(one)))
      pass.fail(
        other,
        `It forwards only to IPv${family} targets. Give the target such an address, or use another CLB.`,
      );
    await applyPlan({ ...pass, call, lb, installation, isIpv6: isIpv6(balancer) });
    return pass.failures;
  }

  standDown(): void {
    this.api.close();
    this.regionQuotas.clear();
    this.balancers.clear();
  }

  protected regionOf(id: string): string {
    return this.parse(id).region;
  }

  protected async readerFor(region: string, signal: AbortSignal): Promise<RegionReader> {
    const call = await this.api.forRegion(region, signal);
    const regionQuota = await this.readQuota(call, region);
    const found = new Map<string | undefined, Models.LoadBalancer>();
    const notFound = `There is no such CLB in ${region}. Check its ID, its region and the account.`;
    return {
      load: async (ids) => {
        const lbs = ids.map((id) => this.parse(id).lb);
        for (const balancer of await this.readBalancers(call, lbs))
          found.set(balancer.LoadBalancerId, balancer);
      },
      describe: async ({ id, ranges }, refusal) => {
        const { lb } = this.parse(id);
        const balancer = found.get(lb);
        if (!balancer) return { problem: refusal?.message ?? notFound };
        const problem = problemWith(balancer);
        if (problem !== undefined) return { problem };
        const listeners = await readListeners(call, lb, await this.installation.ids());
        const quota = this.quotaOf(lb, regionQuota, listeners.length);
        return {
          facts: factsOf(region, balancer, roomAmong(listeners, ranges, { quota, sharesPorts: false })),
        };
      },
    };
  }

  /** The region is empty if neither the ID nor --clb-region names one. */
  private parse(id: string): { region: string; lb: string } {
    const [, region = this.api.settings.clbRegion ?? '', lb] =
      /^(?:([a-z][a-z\d-]{1,62}) ?: ?)?(lb-[a-z\d]{1,40})$/.exec(id.toLowerCase()) ?? [];
    if (lb === undefined) throw new Error('expected REGION:lb-ID or lb-ID, such as ap-shanghai:lb-a1b2c3d4');
    return { region, lb };
  }

  private async readBalancers(call: ClbCall, LoadBalancerIds: string[]): Promise<Models.LoadBalancer[]> {
    const { LoadBalancerSet } = await call('DescribeLoadBalancers', {
      LoadBalancerIds,
      Limit: MAX_IDS_PER_DESCRIBE,
    });
    for (const balancer of LoadBalancerSet ?? []) this.balancers.set(balancer.LoadBalancerId, balancer);
    return LoadBalancerSet ?? [];
  }

  private async readQuota(call: ClbCall, region: string): Promise<number> {
    const { QuotaSet } = await call('DescribeQuota', undefined);
    const quota =
      QuotaSet?.find(({ QuotaId }) => QuotaId === 'TOTAL_LISTENER_QUOTA')?.QuotaLimit ?? DEFAULT_QUOTA;
    this.regionQuotas.set(region, quota);
    return quota;
  }

  /**
   * The API does not report a quota that was raised for one CLB. A CLB with more listeners than the region's quota
   * must have such a raise, so its current count is taken as its quota.
   */
  private quotaOf(lb: string, regionQuota: number, listeners: number): number {
    const configured = (name: string): number | undefined =>
      this.api.settings.clbListenerQuota.findLast(({ loadBalancer }) => loadBalancer === name)?.quota;
    return configured(lb) ?? configured('') ?? Math.max(regionQuota, listeners);
  }
}
