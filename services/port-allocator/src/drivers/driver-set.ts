import type { BalancerRules } from '../pools/check-pool.js';
import type { DriverDefinition } from './definition.js';
import type { Driver, ListenerAttribute } from './driver.js';

export interface RunningDriver {
  readonly definition: DriverDefinition;
  readonly driver: Driver;
}

/** The started drivers, picked by a load balancer's ID. */
export class DriverSet implements BalancerRules {
  constructor(readonly all: readonly RunningDriver[]) {}

  find(id: string): RunningDriver | undefined {
    return this.all.find(({ definition }) => definition.owns(id));
  }

  isImmediate(id: string): boolean {
    return this.find(id)?.definition.immediate ?? false;
  }

  canonicalId(id: string): string {
    const owner = this.find(id);
    if (owner) return owner.driver.canonicalId(id);
    throw new Error(`expected one of ${this.all.map(({ definition }) => definition.idForm).join(', ')}`);
  }

  checkAttribute(id: string, attribute: ListenerAttribute): void {
    this.find(id)?.driver.checkAttribute?.(attribute);
  }
}
