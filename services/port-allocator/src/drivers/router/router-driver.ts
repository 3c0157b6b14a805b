import { randomUUID } from 'node:crypto';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Clock, Wakeup } from '#libs/async';
import { currentSpan } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import { changesOf, Store, type Transaction } from '#libs/store';
import type { Settings } from '../../settings.js';
import type { Description, Driver, ListenerFailure, Wanted } from '../driver.js';
import { SyncRequests } from '../sync-requests.js';
import { type Agent, AGENTS, portsAffected, presentAgentsOf, ROUTERS } from './agents.js';
import { descriptionOf, failuresOf, PREFIX, routerIdOf } from './description.js';

const ROUND_TIMEOUT_MS = 60_000;

/** The agents receive their listeners through their own streams, so this driver only waits for them to confirm. */
@Injectable()
export class RouterDriver implements Driver, OnModuleInit {
  readonly name = 'router';
  readonly idForm = 'router:NAME';
  readonly sendsProxyProtocol = true;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly syncRequests: SyncRequests,
    @InjectSettings() private readonly settings: Settings,
  ) {}

  onModuleInit(): void {
    this.store.subscribe((changes) => {
      for (const { before, after } of changesOf(AGENTS, changes)) {
        const router = (after ?? before)?.router;
        const ports = portsAffected(before, after);
        if (router && ports) this.syncRequests.request(router, ports);
      }
    });
  }

  owns(id: string): boolean {
    return /^router:/i.test(id);
  }

  canonicalId(id: string): string {
    return routerIdOf(id.slice(PREFIX.length));
  }

  describe(loadBalancers: readonly { readonly id: string }[]): Promise<ReadonlyMap<string, Description>> {
    return this.store.peek(
      (view) =>
        new Map(loadBalancers.map(({ id }) => [id, descriptionOf(view, id, this.settings.nodePortRange)])),
    );
  }

  async sync(id: string, wanted: Wanted, signal: AbortSignal): Promise<readonly ListenerFailure[]> {
    // A traceparent is as unique as a UUID, and lets the agents continue the trace, whichever replica they talk to.
    const round = currentSpan()?.traceparent ?? randomUUID();
    const startRound = (tx: Transaction): void => {
      const router = tx.get(ROUTERS, id);
      if (router) tx.put(ROUTERS, { ...router, round, repair: wanted.ports === 'all' });
    };
    await this.store.write(startRound, { signal });
    return failuresOf(id, await this.agentsOnceConfirmed(id, round, signal), wanted);
  }

  private async agentsOnceConfirmed(id: string, round: string, signal: AbortSignal): Promise<Agent[]> {
    const wakeup = new Wakeup(this.clock);
    const deadlineMs = this.clock.nowMs() + ROUND_TIMEOUT_MS;
    const unsubscribe = this.store.subscribe((changes) => {
      if (changesOf(AGENTS, changes).length > 0) wakeup.notify();
    });
    try {
      for (;;) {
        signal.throwIfAborted();
        const agents = await this.store.peek((view) => presentAgentsOf(view, id));
        const late = agents.find((agent) => agent.round !== round);
        if (!late) return agents;
        const leftMs = deadlineMs - this.clock.nowMs();
        if (leftMs <= 0)
          throw new Error(`Agent ${late.instance} is alive but has not confirmed in time. See its log.`);
        await wakeup.wait(signal, leftMs);
      }
    } finally {
      unsubscribe();
    }
  }
}
