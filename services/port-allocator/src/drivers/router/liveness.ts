import { Injectable, type OnApplicationBootstrap } from '@nestjs/common';
import { Clock, Wakeup } from '#libs/async';
import { Logger } from '#libs/service';
import { BackgroundTasks, InjectSettings } from '#libs/service/nest';
import { changesOf, Store } from '#libs/store';
import type { Settings } from '../../settings.js';
import { type Agent, AGENTS } from './agents.js';
import { depart, endLease } from './membership.js';

const SILENCE_MS = 15_000;
/** How long an agent has to reconnect. Its stream ends routinely, when the connection reaches its maximum age. */
const RECONNECT_MS = 3000;

const versionOf = ({ connection, beats, absence }: Agent): string =>
  `${connection}/${beats}/${absence?.untilMs ?? ''}`;

/** Notices the agents that have gone, and ends their leases. Every replica does this, and times it on its own clock. */
@Injectable()
export class AgentLiveness implements OnApplicationBootstrap {
  private readonly deadlines = new Map<string, { agent: Agent; dueMs: number }>();
  private readonly wakeup: Wakeup;

  constructor(
    private readonly store: Store,
    private readonly clock: Clock,
    private readonly logger: Logger,
    private readonly tasks: BackgroundTasks,
    @InjectSettings() private readonly settings: Settings,
  ) {
    this.wakeup = new Wakeup(clock);
  }

  onApplicationBootstrap(): void {
    this.tasks.run('router agents', (signal) => this.run(signal));
  }

  streamEnded(id: string, connection: string): void {
    const deadline = this.deadlines.get(id);
    if (deadline?.agent.connection !== connection || deadline.agent.absence) return;
    deadline.dueMs = Math.min(deadline.dueMs, this.clock.nowMs() + RECONNECT_MS);
    this.wakeup.notify();
  }

  private async run(signal: AbortSignal): Promise<void> {
    const { wakeup } = this;
    const unsubscribe = await this.store.peek((view) => {
      for (const agent of view.rows(AGENTS)) this.heardFrom(agent);
      return this.store.subscribe((changes) => {
        for (const { id, before, after } of changesOf(AGENTS, changes)) {
          if (after) this.heardFrom(after);
          else this.deadlines.delete(id);
          if (before?.absence !== null || after?.absence !== null) wakeup.notify();
        }
      });
    });
    const nextDueMs = (): number => Math.min(...[...this.deadlines.values()].map(({ dueMs }) => dueMs));
    try {
      while (await wakeup.wait(signal, nextDueMs() - this.clock.nowMs())) await this.endOverdue();
    } finally {
      unsubscribe();
    }
  }

  private heardFrom(agent: Agent): void {
    const dueMs = agent.absence ? (agent.absence.untilMs ?? Infinity) : this.clock.nowMs() + SILENCE_MS;
    this.deadlines.set(agent.id, { agent, dueMs });
  }

  private async endOverdue(): Promise<void> {
    for (const { agent, dueMs } of [...this.deadlines.values()]) {
      if (dueMs > this.clock.nowMs() || !this.deadlines.has(agent.id)) continue;
      // The deadline starts again in case the write fails, because no agent can be heard while the database is down.
      const latest = this.deadlines.get(agent.id)?.agent ?? agent;
      if (versionOf(latest) !== versionOf(agent)) continue;
      this.deadlines.set(agent.id, { agent, dueMs: this.clock.nowMs() + SILENCE_MS });
      const isLost = await this.store
        .write((tx) => {
          const stored = tx.get(AGENTS, agent.id);
          if (!stored || versionOf(stored) !== versionOf(agent)) return false;
          if (stored.absence) endLease(tx, stored);
          else depart(tx, stored, 'lost', this.clock.nowMs(), this.settings.nodePortRange);
          return !stored.absence;
        })
        .catch(() => false);
      if (isLost)
        this.logger.warn({ loadBalancer: agent.router, agent: agent.instance }, 'a router agent is lost');
    }
  }
}
