import { Injectable, type OnModuleInit } from '@nestjs/common';
import PQueue from 'p-queue';
import type { PortSpan } from '#libs/addresses';
import { commandOf } from '#libs/haproxy';
import { PORT_MAP } from '../config/layout.js';
import { Supervisor } from '../haproxy/supervisor.js';
import type { Worker } from '../haproxy/worker.js';
import { TcpListeners } from './tcp-listeners.js';
import type { Forward, ForwardChanges } from './wanted-ports.js';

// `show sess` lists only a session's source, so the template replaces the source port with the pool port.
const LISTED_SESSION = /^(0x[\da-f]+): proto=\S+ src=(\S+:(\d+)) fe=ports /gm;

const proxyBackendOf = (version: number): string => `pods_proxy_v${version}`;

// The separator cannot be a colon, because IPv6 addresses contain colons.
const entryOf = ({ address, port, proxyVersion }: Forward): string =>
  `${address}|${port}${proxyVersion === 0 ? '' : `|${proxyBackendOf(proxyVersion)}`}`;

async function readMap(worker: Worker): Promise<Map<number, string>> {
  const lines = (await worker.send(commandOf('show', 'map', PORT_MAP))).matchAll(/^0x\w+ (\d+) (.*)$/gm);
  return new Map([...lines].map(([, port, entry = '']) => [Number(port), entry]));
}

async function endSessions(worker: Worker, ports: ReadonlySet<number>): Promise<void> {
  for (const [, id = '', source = '', port] of (await worker.send('show sess')).matchAll(LISTED_SESSION)) {
    if (!ports.has(Number(port))) continue;
    // The ID is an address in memory, which a new session may have taken since the list was made.
    const isSame = (await worker.send(commandOf('show', 'sess', id))).includes(` source=${source}\n`);
    if (isSame) await worker.send(commandOf('shutdown', 'session', id));
  }
}

/** Keeps HAProxy's map from pool ports to targets, which changes without a reload. */
@Injectable()
export class TcpForwarder implements OnModuleInit {
  private readonly queue = new PQueue({ concurrency: 1 });
  private readonly forwards = new Map<number, Forward>();
  /** The map that the serving process has. Undefined after a failure, when the map must be read again. */
  private live: Map<number, string> | undefined;

  constructor(
    private readonly supervisor: Supervisor,
    readonly listeners: TcpListeners,
  ) {}

  onModuleInit(): void {
    this.supervisor.events.on('crash', () => this.listeners.setOpen([]));
  }

  /** A new process reads the map from a file. Changes wait here from the writing of that file until the switch is done. */
  handOver(ports: readonly PortSpan[], switchProcess: (mapFile: string) => Promise<void>): Promise<void> {
    return this.queue.add(async () => {
      const entries = new Map(
        [...this.forwards].flatMap(([port, forward]) =>
          forward.closed ? [] : [[port, entryOf(forward)] as const],
        ),
      );
      await switchProcess([...entries].map(([port, entry]) => `${port} ${entry}\n`).join(''));
      this.live = entries;
      this.listeners.setOpen(ports);
    });
  }

  /** A change to a port that HAProxy has not opened is only recorded, and reaches the next process in its map file. */
  sync(changes: ForwardChanges, repair: boolean): Promise<void> {
    const isOpen = (port: number): boolean => this.listeners.isOpen(port);
    return this.queue.add(async () => {
      const vacated = this.record(changes);
      const { current } = this.supervisor;
      if (!current) return this.endSessionsOn(vacated);
      const remembered = repair ? undefined : this.live;
      this.live = undefined;
      let live;
      // A vacated port is unmapped, its sessions are ended, and only then is it mapped to its next holder.
      // In any other order, a session of the next holder could be ended by mistake.
      try {
        live = remembered ?? (await readMap(current));
        await this.write(current, live, [...vacated].filter(isOpen), () => undefined);
      } finally {
        // This runs even after a failure, because the next attempt will not know that these ports were vacated.
        await this.endSessionsOn(vacated);
      }
      const ports = remembered ? changes.keys() : new Set([...live.keys(), ...this.forwards.keys()]);
      await this.write(current, live, [...ports].filter(isOpen), (port) => this.forwards.get(port));
      this.live = live;
    });
  }

  /** Why no TCP port forwards. Empty if some can. */
  problem(): string {
    return this.supervisor.current ? this.listeners.problem() : 'HAProxy is not running.';
  }

  /** The PROXY protocol's versions that HAProxy can send. A custom template may lack their backends. */
  async proxyVersions(): Promise<number[]> {
    const backends = (await this.supervisor.current?.send('show backend'))?.split('\n');
    return [1, 2].filter((version) => backends?.includes(proxyBackendOf(version)));
  }

  workers(): Worker[] {
    const { current, replaced } = this.supervisor;
    return current ? [...replaced, current] : [...replaced];
  }

  async countSessions(): Promise<number> {
    // A process that ends meanwhile takes its sessions with it.
    const lists = await Promise.all(this.workers().map((worker) => worker.send('show sess').catch(() => '')));
    return lists.reduce((sum, list) => sum + [...list.matchAll(LISTED_SESSION)].length, 0);
  }

  /** Records the changes, and gives the ports that have lost their holder. */
  private record(changes: ForwardChanges): Set<number> {
    const vacated = new Set<number>();
    for (const [port, forward] of changes) {
      const before = this.forwards.get(port);
      if (before && before.holder !== forward?.holder) vacated.add(port);
      if (forward) this.forwards.set(port, forward);
      else this.forwards.delete(port);
    }
    return vacated;
  }

  private async write(
    worker: Worker,
    live: Map<number, string>,
    ports: readonly number[],
    forwardAt: (port: number) => Forward | undefined,
  ): Promise<void> {
    const commands = ports.flatMap((port) => {
      const forward = forwardAt(port);
      if (!forward || forward.closed)
        return live.delete(port) ? [commandOf('del', 'map', PORT_MAP, port)] : [];
      const [before, entry] = [live.get(port), entryOf(forward)];
      live.set(port, entry);
      if (before === entry) return [];
      // Adding a key that is there would leave the old value in force.
      return [commandOf(before === undefined ? 'add' : 'set', 'map', PORT_MAP, port, entry)];
    });
    const answers = await worker.sendAll(commands);
    const refusal = answers.find((answer) => answer !== '' && answer !== 'Key not found.');
    if (refusal) throw new Error(`HAProxy refuses to change ${PORT_MAP}: ${refusal}`);
  }

  private async endSessionsOn(ports: ReadonlySet<number>): Promise<void> {
    if (ports.size === 0) return;
    // A process that ends meanwhile takes its sessions with it.
    await Promise.allSettled(this.workers().map((worker) => endSessions(worker, ports)));
  }
}
