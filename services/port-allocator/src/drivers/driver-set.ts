import type { BalancerRules, ItemFault } from '../pools/check-pool.js';
import type { Item, ServiceTemplate } from '../pools/pool.js';
import type { Driver, ListenerAttribute } from './driver.js';

/** Finds the driver for a load balancer's ID. */
export class DriverSet implements BalancerRules {
  constructor(readonly all: readonly Driver[]) {}

  find(id: string): Driver | undefined {
    return this.all.find((driver) => driver.owns(id));
  }

  isImmediate(id: string): boolean {
    return this.find(id)?.immediate ?? false;
  }

  canonicalId(id: string, namespace: string): string {
    const owner = this.find(id);
    if (owner) return owner.canonicalId(id, namespace);
    throw new Error(`expected one of ${this.all.map((driver) => driver.idForm).join(', ')}`);
  }

  canCreate(id: string): boolean {
    return this.find(id)?.listCreated !== undefined;
  }

  async listCreated(namespace: string, signal: AbortSignal): Promise<string[]> {
    return (
      await Promise.all(this.all.map(async (driver) => (await driver.listCreated?.(namespace, signal)) ?? []))
    ).flat();
  }

  itemFault(item: Item, template: ServiceTemplate | null): ItemFault | undefined {
    return item.balancers.map((id) => this.find(id)?.itemFault?.(item, template)).find(Boolean);
  }

  checkAttribute(id: string, attribute: ListenerAttribute): void {
    this.find(id)?.checkAttribute?.(attribute);
  }

  readsAttributes(id: string): boolean {
    return this.find(id)?.checkAttribute !== undefined;
  }

  checkProxyProtocol(id: string): void {
    if (this.find(id)?.sendsProxyProtocol) return;
    const able = this.all.filter((driver) => driver.sendsProxyProtocol).map((driver) => driver.idForm);
    throw new Error(`${id} cannot send it. Only ${able.join(' and ')} can`);
  }
}
