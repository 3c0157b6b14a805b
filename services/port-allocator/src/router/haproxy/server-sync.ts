import { setImmediate as nextTurn } from 'node:timers/promises';
import { commandOf } from '#libs/haproxy';
import type { Clock } from '#libs/retry';
import type { Logger } from '#libs/service';
import type { Built, ConfigBuilder } from '../config/builder.js';
import { MAIN_CONFIG } from '../config/folders.js';
import { hasCookie, type Plan } from '../config/model.js';
import type { Route } from '../routes/route.js';
import { Wakeup } from '../../wakeup.js';
import { type LiveServer, liveServerOf, serverSteps } from './server-steps.js';
import type { Worker } from './worker.js';

/** Few enough that a fresh change never waits long behind a pass over every backend. */
const BACKENDS_PER_BATCH = 50;
const DELETE_AGAIN_MS = 2000;

/** One HAProxy process, and the servers that it has now. */
interface Loaded {
  readonly worker: Worker;
  readonly backends: Map<string, Map<string, LiveServer>>;
  serverCount: number;
}

export interface ServerSyncParts {
  readonly builder: ConfigBuilder;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly stopped: AbortSignal;
  readonly needReload: () => void;
  readonly onCommands: (count: number) => void;
}

function takeSome<T>(queue: Set<T>, count: number): T[] {
  const taken = [];
  for (const item of queue) {
    if (taken.length >= count) break;
    queue.delete(item);
    taken.push(item);
  }
  return taken;
}

/** Keeps the running HAProxy's servers in step with the endpoints, without a reload. */
export class ServerSync {
  private readonly wakeup: Wakeup;
  private loaded: Loaded | undefined;
  private plan: Plan | undefined;
  private routesByBackend = new Map<string, Route>();
  private backendsByService = new Map<string, string[]>();
  private readonly urgent = new Set<string>();
  private readonly backlog = new Set<string>();
  private readonly withRetired = new Set<string>();
  private readonly changedSinceRender = new Set<string>();

  constructor(private readonly parts: ServerSyncParts) {
    this.wakeup = new Wakeup(parts.clock, parts.stopped);
  }

  get serverCount(): number {
    return this.loaded?.serverCount ?? 0;
  }

  /** `service` is `NAMESPACE/NAME`. */
  serviceChanged(service: string): void {
    for (const backend of this.backendsByService.get(service) ?? []) {
      this.urgent.add(backend);
      this.changedSinceRender.add(backend);
    }
    this.wakeup.ring();
  }

  /** Changes from here on will be missing from the next process, and are made there first. */
  beforeRender(): void {
    this.changedSinceRender.clear();
  }

  /** A new process has begun to serve. */
  attach(worker: Worker, { servers, files }: Built): void {
    const backends = new Map<string, Map<string, LiveServer>>();
    const config = files.get(MAIN_CONFIG) ?? '';
    // A template may leave a Route out.
    const inConfig = new Set([...config.matchAll(/^[ \t]*backend[ \t]+(\S+)/gm)].map(([, name]) => name));
    for (const [{ backend }, rendered] of servers) {
      if (!inConfig.has(backend)) continue;
      // A check in the configuration starts switched on.
      backends.set(
        backend,
        new Map(rendered.map((server) => [server.name, { ...liveServerOf(server), checked: true }])),
      );
      this.backlog.add(backend);
    }
    for (const backend of this.changedSinceRender) this.urgent.add(backend);
    this.withRetired.clear();
    this.loaded = {
      worker,
      backends,
      serverCount: config.match(/^[ \t]*server[ \t]/gm)?.length ?? 0,
    };
  }

  /** The Routes that are served now. They may differ from those rendered in what needs no reload, such as weights. */
  follow(plan: Plan): void {
    const before = this.routesByBackend;
    this.plan = plan;
    this.routesByBackend = new Map(plan.routes.map((route) => [route.backend, route]));
    this.backendsByService = new Map();
    for (const route of plan.routes) {
      if (before.get(route.backend) !== route) this.backlog.add(route.backend);
      for (const service of route.services.map(({ name }) => `${route.namespace}/${name}`)) {
        const backends = this.backendsByService.get(service) ?? [];
        backends.push(route.backend);
        this.backendsByService.set(service, backends);
      }
    }
    this.wakeup.ring();
  }

  async run(): Promise<void> {
    const { clock } = this.parts;
    let sweptMs = clock.nowMs();
    while (await this.wakeup.wait(this.withRetired.size > 0 ? DELETE_AGAIN_MS : Infinity)) {
      if (clock.nowMs() - sweptMs >= DELETE_AGAIN_MS) {
        sweptMs = clock.nowMs();
        for (const backend of this.withRetired) this.backlog.add(backend);
      }
      const batch = takeSome(this.urgent.size > 0 ? this.urgent : this.backlog, BACKENDS_PER_BATCH);
      if (this.loaded) await this.syncOrReload(this.loaded, batch);
      if (this.urgent.size + this.backlog.size === 0) continue;
      this.wakeup.ring();
      // A batch that needs no command waits for nothing.
      await nextTurn();
    }
  }

  private async syncOrReload(loaded: Loaded, backends: readonly string[]): Promise<void> {
    try {
      await this.update(loaded, backends);
      await this.deleteRetired(loaded, backends);
    } catch (err) {
      // A process that has been replaced refuses commands, and its successor is being brought up to date.
      if (loaded !== this.loaded) return;
      this.parts.logger.warn({ err }, 'cannot change servers at run time, so HAProxy will be reloaded');
      this.parts.needReload();
    }
  }

  private async update(loaded: Loaded, backends: readonly string[]): Promise<void> {
    const commands = backends.flatMap((backend) => {
      const [route, live] = [this.routesByBackend.get(backend), loaded.backends.get(backend)];
      if (!route || !live || !this.plan) return [];
      const steps = serverSteps(
        { backend, hasCookie: hasCookie(route) },
        live,
        this.parts.builder.serversOf(route, this.plan),
      );
      if (!steps) this.parts.needReload();
      loaded.serverCount += (steps?.after ?? live).size - live.size;
      loaded.backends.set(backend, steps?.after ?? live);
      return steps?.commands ?? [];
    });
    const answers = await loaded.worker.sendAll(commands);
    this.parts.onCommands(commands.length);
    const failed = answers.findIndex((answer) => answer !== '' && !answer.endsWith('New server registered.'));
    if (failed >= 0) throw new Error(`${commands[failed] ?? ''}: ${answers[failed] ?? ''}`);
  }

  /** HAProxy refuses while a server has connections, which are left to finish. */
  private async deleteRetired(loaded: Loaded, backends: readonly string[]): Promise<void> {
    const retired = backends.flatMap((backend) => {
      this.withRetired.delete(backend);
      const servers = [...(loaded.backends.get(backend) ?? [])];
      return servers.filter(([, server]) => server.retired).map(([name]) => ({ backend, name }));
    });
    const answers = await loaded.worker.sendAll(
      retired.map(({ backend, name }) => commandOf('del', 'server', `${backend}/${name}`)),
    );
    for (const [position, { backend, name }] of retired.entries()) {
      if (answers[position]?.endsWith('Server deleted.')) {
        loaded.backends.get(backend)?.delete(name);
        loaded.serverCount--;
      } else {
        this.withRetired.add(backend);
      }
    }
  }
}
