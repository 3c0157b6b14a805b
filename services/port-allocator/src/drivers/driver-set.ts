import type { BalancerRules } from '../pools/check-pool.js';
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

  canonicalId(id: string): string {
    const owner = this.find(id);
    if (owner) return owner.canonicalId(id);
    throw new Error(`expected one of ${this.all.map((driver) => driver.idForm).join(', ')}`);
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
