import { Injectable, type OnModuleInit } from '@nestjs/common';
import { changesOf, Store, type View } from '#libs/store';
import { type Binding, BINDINGS, sameForwarding } from '../bindings/binding.js';
import { awaitedBalancers, balancersStillOpen, failureOf } from '../bindings/status.js';
import { DriverSet } from '../drivers/driver-set.js';

/** The wait is this long only while no replica leads, or under heavy load. */
const MAX_WAIT_MS = 2000;

/**
 * Delays a reply until the immediate drivers have forwarded the binding, so that its ports work when the reply arrives.
 */
@Injectable()
export class ForwardingWaiter implements OnModuleInit {
  private readonly checksById = new Map<string, Set<(view: View) => void>>();

  constructor(
    private readonly store: Store,
    private readonly drivers: DriverSet,
  ) {}

  onModuleInit(): void {
    this.store.subscribe((changes, view) => {
      if (this.checksById.size === 0) return;
      for (const { id } of changesOf(BINDINGS, changes)) {
        for (const check of this.checksById.get(id) ?? []) check(view);
      }
    });
  }

  isPending(view: View, binding: Binding): boolean {
    const awaited = [...awaitedBalancers(view, binding), ...balancersStillOpen(view, binding)];
    const isAwaited = awaited.some((id) => this.drivers.isImmediate(id));
    return isAwaited && failureOf(view, binding) === undefined;
  }

  /**
   * Renders the binding once it is forwarded or has failed. Returns undefined after a timeout, or if the binding was
   * released or given another target meanwhile.
   */
  wait<T>(given: Binding, render: (view: View, binding: Binding) => T): Promise<T | undefined> {
    return new Promise((resolve) => {
      const checks = this.checksById.get(given.id) ?? new Set();
      const finish = (result?: T): void => {
        clearTimeout(timer);
        if (checks.delete(check) && checks.size === 0) this.checksById.delete(given.id);
        resolve(result);
      };
      const check = (view: View): void => {
        const binding = view.get(BINDINGS, given.id);
        if (!binding || !sameForwarding(binding, given)) finish();
        else if (!this.isPending(view, binding)) finish(render(view, binding));
      };
      const timer = setTimeout(finish, MAX_WAIT_MS);
      this.checksById.set(given.id, checks.add(check));
      this.store.peek(check).catch(() => finish());
    });
  }
}
