import { randomBytes } from 'node:crypto';
import { readFile, readlink, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import path from 'node:path';
import {
  Injectable,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleInit,
} from '@nestjs/common';
import { isAnyAddress } from '#libs/addresses';
import { Clock, pause, Wakeup } from '#libs/async';
import type { ConnectOptions } from '#libs/contracts/client';
import {
  type ConfirmListenersRequest,
  connectRouter,
  type RouterClient,
  type WatchListenersRequest,
} from '#libs/contracts/router';
import { secured } from '#libs/contracts/security';
import { ALLOCATOR_RECONNECT_BACKOFF, backoffDelayMs } from '#libs/retry';
import { invalidSetting, Logger, messageOf, runSpan } from '#libs/service';
import { BackgroundTasks, InjectSettings, Readiness } from '#libs/service/nest';
import { DataFolder } from '../config/data-folder.js';
import type { RouterSettings } from '../settings/settings.js';
import { PoolPorts } from './pool-ports.js';
import { RoundSpan } from './round-span.js';
import { UdpForwarder } from './udp-forwarder.js';

/** The allocator counts an agent as lost after 15 s of silence. */
const HEARTBEAT_MS = 4000;
/** The agent turns unready before the allocator stops waiting for it. */
const CUT_OFF_MS = 10_000;
const GOODBYE_MS = 2000;
const MOST_EXPLAINED_FAILURES = 1000;

/** Keeps a confirmation within the allocator's limit on its size, even when every port has failed. */
function abridged<Failure extends { message: string }>(failures: readonly Failure[]): Failure[] {
  return failures.map((failure, position) => ({
    ...failure,
    message: position < MOST_EXPLAINED_FAILURES ? failure.message.slice(0, 1000) : "See the router's log",
  }));
}

function readCredentials(settings: RouterSettings): ConnectOptions {
  try {
    return secured({
      tokenFile: settings.allocatorTokenFile,
      tls: settings.allocatorTls,
      caFile: settings.allocatorCaFile,
      certFile: settings.allocatorCertFile,
      keyFile: settings.allocatorKeyFile,
      serverName: settings.allocatorServerName,
    });
  } catch (error) {
    throw invalidSetting(`Cannot use the token or certificates for the allocator: ${messageOf(error)}.`);
  }
}

/** The ID is saved, so that after a restart the allocator does not wait for confirmations under the agent's old ID. */
async function loadInstanceId(folder: string): Promise<string> {
  const file = path.join(folder, 'instance-id');
  const saved = (await readFile(file, 'utf8').catch(() => '')).trim();
  if (saved !== '') return saved;
  const id = `${hostname().replace(/[^\w.-]/g, '')}-${randomBytes(4).toString('hex')}`;
  await writeFile(file, `${id}\n`);
  return id;
}

/** Tells this network namespace from every other, so that the allocator knows whose rules this agent replaces. */
function networkId(): Promise<string> {
  const parts = [readFile('/proc/sys/kernel/random/boot_id', 'utf8'), readlink('/proc/self/ns/net')];
  return Promise.all(parts).then(
    (texts) => texts.map((text) => text.trim()).join(' '),
    () => '',
  );
}

/** Streams updates from the allocator, and confirms them. While the allocator is down, the ports stay as they are until the lease ends. */
@Injectable()
export class AllocatorLink implements OnModuleInit, OnApplicationBootstrap, OnApplicationShutdown {
  connected = false;
  private registration!: WatchListenersRequest;
  /** Wakes the current stream's loop of confirmations. */
  private confirming: Wakeup | undefined;
  private readonly roundSpan = new RoundSpan();
  private lastProblem: string | undefined;
  private confirmedAtMs = -Infinity;

  constructor(
    @InjectSettings() private readonly settings: RouterSettings & { readonly allocator: string },
    private readonly folder: DataFolder,
    private readonly ports: PoolPorts,
    private readonly udp: UdpForwarder,
    private readonly tasks: BackgroundTasks,
    private readonly readiness: Readiness,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  async onModuleInit(): Promise<void> {
    const { settings, logger } = this;
    // A bad file stops the start here. Later, a bad file only fails one attempt to connect.
    readCredentials(settings);
    const address =
      settings.advertiseAddress ?? (isAnyAddress(settings.bindAddress) ? '' : settings.bindAddress);
    const udpProblem = this.udp.problem;
    if (udpProblem !== '') logger.warn({ problem: udpProblem }, 'pools are served for TCP only');
    const { node = '', advertiseNode, bindAddress } = settings;
    if (advertiseNode && node === '')
      throw invalidSetting('--advertise-node needs --node, the name of the node that the router runs on.');
    if (advertiseNode && settings.advertiseAddress !== undefined)
      throw invalidSetting('Give --advertise-node or --advertise-address, not both.');
    if (address === '' && !advertiseNode)
      logger.warn('pods cannot be told where this router is; give it --advertise-address');
    const instanceId = await loadInstanceId(this.folder.path);
    this.registration = {
      name: settings.name,
      instanceId,
      network: await networkId(),
      address,
      udpProblem,
      bindAddress,
      node,
      advertiseNode,
    };
    this.readiness.addCheck(() => this.obstacle());
    this.ports.events.on('progress', () => this.confirming?.notify());
  }

  onApplicationBootstrap(): void {
    this.tasks.runOnceStarted('allocator', (signal) => this.run(signal));
  }

  /** Says goodbye, so that the allocator stops advertising the router at once, and need not wait for its lease. */
  async onApplicationShutdown(): Promise<void> {
    if (!this.connected) return;
    const client = connectRouter(this.settings.allocator, readCredentials(this.settings));
    try {
      await this.ports.leave();
      await client.confirmListeners(
        { ...(await this.confirmation()), leaving: true },
        { timeoutMs: GOODBYE_MS },
      );
    } catch (err) {
      this.logger.warn({ err }, 'could not tell the allocator that the router stops');
    } finally {
      client.close();
    }
  }

  private obstacle(): string | undefined {
    if (this.clock.nowMs() - this.confirmedAtMs > CUT_OFF_MS) return 'not in touch with the allocator';
    return this.ports.hasLease() ? undefined : 'the lease on the ports of pools has ended';
  }

  private async confirmation(): Promise<Partial<ConfirmListenersRequest>> {
    const { name, instanceId } = this.registration;
    const report = await this.ports.report();
    return { name, instanceId, ...report, failures: abridged(report.failures) };
  }

  private async run(signal: AbortSignal): Promise<void> {
    const { clock, logger } = this;
    let failures = 0;
    do {
      const problem = await this.followStream(signal);
      if (signal.aborted) return;
      if (this.connected) failures = 0;
      this.connected = false;
      if (problem !== this.lastProblem)
        logger.warn(
          { problem },
          'not connected to the allocator; the pool ports stay as they are until the lease ends',
        );
      this.lastProblem = problem;
    } while (await pause(clock, backoffDelayMs(ALLOCATOR_RECONNECT_BACKOFF, failures++), signal));
  }

  /** Receives updates until the stream ends, and gives the reason why the stream ended. */
  private async followStream(stop: AbortSignal): Promise<string> {
    const { settings, registration, ports, logger } = this;
    const ended = new AbortController();
    const end = (reason: unknown): void => ended.abort(reason);
    stop.addEventListener('abort', end);
    let confirmations: Promise<void> | undefined;
    let client: RouterClient | undefined;
    try {
      // The files are read for each attempt, so that renewed certificates are used.
      client = connectRouter(settings.allocator, readCredentials(settings));
      const calledAtMs = this.clock.nowMs();
      for await (const update of client.watchListeners(registration, { signal: ended.signal })) {
        if (!this.connected) logger.info({ instance: registration.instanceId }, 'connected to the allocator');
        [this.connected, this.lastProblem] = [true, undefined];
        // The round in a stream's first update may be long over.
        if (confirmations) this.roundSpan.start(update.round);
        ports.receive(update);
        // The first update is the whole state, and the allocator registered the agent before sending it.
        if (!confirmations) ports.heardAt(calledAtMs);
        confirmations ??= this.keepConfirming(client, ended.signal).catch(end);
      }
      end('The allocator ended the stream.');
    } catch (error) {
      end(error);
    }
    stop.removeEventListener('abort', end);
    await confirmations;
    client?.close();
    return messageOf(ended.signal.reason);
  }

  private async keepConfirming(client: RouterClient, signal: AbortSignal): Promise<void> {
    const { ports, clock } = this;
    const wakeup = (this.confirming = new Wakeup(clock));
    while (await wakeup.wait(signal, HEARTBEAT_MS)) {
      const calledAtMs = clock.nowMs();
      const confirmation = await this.confirmation();
      const span = this.roundSpan.take(confirmation.round);
      const options = { signal, timeoutMs: 2 * HEARTBEAT_MS, traceparent: span?.traceparent };
      await runSpan(span, () => client.confirmListeners(confirmation, options));
      this.confirmedAtMs = clock.nowMs();
      ports.heardAt(calledAtMs);
    }
  }
}
