import { Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import PQueue from 'p-queue';
import { Counter, Gauge, Registry } from 'prom-client';
import { Protocol } from '#libs/contracts/router';
import { Logger } from '#libs/service';
import { BackgroundTasks, InjectSettings, MetricsPage, Readiness } from '#libs/service/nest';
import { Supervisor } from '../haproxy/supervisor.js';
import type { RouterSettings } from '../settings/settings.js';
import { Netfilter } from './netfilter.js';
import { countersNameOf, countersScript, removalScript } from './nftables.js';
import { PoolPorts } from './pool-ports.js';
import { TcpForwarder } from './tcp-forwarder.js';
import { type Counts, type Reading, Traffic } from './traffic.js';
import { UdpForwarder } from './udp-forwarder.js';
import { type KnownProtocol, perProtocol, PROTOCOLS } from './wanted-ports.js';

const TABLE_ENTRY = /key=(\d+) .*conn_cnt=(\d+) conn_cur=(\d+) bytes_in_cnt=(\d+) bytes_out_cnt=(\d+)/g;
const LABELS = ['namespace', 'binding', 'protocol'];

interface Sample {
  readonly readings: Map<object, Reading>;
  /** A port and the number of its open sessions. A port may be listed several times. */
  readonly open: [number, number][];
}

function createMetrics(registry: Registry) {
  const options = (name: string, help: string) => ({
    name: `fleetport_router_binding_${name}`,
    help,
    labelNames: LABELS,
    registers: [registry],
  });
  return {
    received: new Counter(
      options('received_bytes_total', 'Bytes from clients. For UDP, they include the IP and UDP headers.'),
    ),
    sent: new Counter(options('sent_bytes_total', 'Bytes to clients.')),
    sessions: new Counter(options('sessions_total', 'TCP connections and UDP flows that were forwarded.')),
    open: new Gauge(options('open_sessions', 'Those that are open now.')),
  };
}

/** Reports each binding's bytes and sessions, if `--binding-metrics` asks for that. */
@Injectable()
export class BindingMetrics implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly traffic = perProtocol(() => new Traffic());
  /** Two readings that overtook each other would look like a counter that has started again. */
  private readonly queue = new PQueue({ concurrency: 1 });

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly ports: PoolPorts,
    private readonly supervisor: Supervisor,
    private readonly tcp: TcpForwarder,
    private readonly udp: UdpForwarder,
    private readonly netfilter: Netfilter,
    private readonly registry: Registry,
    private readonly page: MetricsPage,
    private readonly tasks: BackgroundTasks,
    private readonly readiness: Readiness,
    private readonly logger: Logger,
  ) {}

  onApplicationBootstrap(): void {
    if (!this.settings.bindingMetrics) return;
    const metrics = createMetrics(this.registry);
    const refresh = (): Promise<void> => this.queue.add(() => this.refresh(metrics));
    this.page.addSource(() => refresh().then(() => ''));
    const tryRefresh = (): Promise<void> =>
      refresh().catch((err: unknown) => this.logger.warn({ err }, 'cannot read the counters of pool ports'));
    // What a port carried for its last holder must be read off before the next holder gets it.
    this.ports.afterRelease = tryRefresh;
    // A replaced HAProxy takes its counters with it.
    this.supervisor.beforeWorkerExit.push(tryRefresh);
    this.tasks.runOnceStarted('UDP counters', async () => {
      const refusal = this.udp.problem ? undefined : await this.netfilter.run(countersScript(this.settings));
      if (refusal !== undefined) throw new Error(`nftables refuses the counters: ${refusal}`);
    });
  }

  async onApplicationShutdown(): Promise<void> {
    // After a failed start, the table may belong to another agent that is still running.
    if (this.settings.bindingMetrics && this.readiness.started.aborted && !this.udp.problem)
      await this.netfilter.run(removalScript(countersNameOf(this.settings)));
  }

  private async refresh(metrics: ReturnType<typeof createMetrics>): Promise<void> {
    const samples: Record<KnownProtocol, Sample> = {
      [Protocol.PROTOCOL_TCP]: await this.readTcp(),
      [Protocol.PROTOCOL_UDP]: await this.readUdp(),
    };
    for (const metric of Object.values(metrics)) metric.reset();
    for (const protocol of PROTOCOLS) {
      const [listeners, traffic] = [this.ports.wanted.listenersOf(protocol), this.traffic[protocol]];
      const labelsOf = (id: string): Record<string, string> => {
        const [namespace = '', binding = ''] = id.split('/');
        return { namespace, binding, protocol: protocol.replace('PROTOCOL_', '') };
      };
      traffic.add(samples[protocol].readings, listeners);
      for (const total of traffic.totals.values()) {
        for (const key of ['received', 'sent', 'sessions'] as const)
          metrics[key].inc(labelsOf(total.binding), total[key]);
        metrics.open.inc(labelsOf(total.binding), 0);
      }
      for (const [port, count] of samples[protocol].open) {
        const listener = listeners.get(port);
        if (listener) metrics.open.inc(labelsOf(listener.binding), count);
      }
    }
  }

  private async readTcp(): Promise<Sample> {
    const sample: Sample = { readings: new Map(), open: [] };
    for (const worker of this.tcp.workers()) {
      const table = await worker.send('show table ports').catch(() => undefined);
      if (table === undefined) continue;
      const reading = new Map<number, Counts>();
      for (const entry of table.matchAll(TABLE_ENTRY)) {
        const [, port = 0, sessions = 0, open = 0, received = 0, sent = 0] = entry.map(Number);
        reading.set(port, { sessions, received, sent });
        sample.open.push([port, open]);
      }
      sample.readings.set(worker, reading);
    }
    return sample;
  }

  private async readUdp(): Promise<Sample> {
    if (this.udp.problem) return { readings: new Map(), open: [] };
    const reading = new Map<number, Counts>();
    for (const key of ['received', 'sent', 'sessions'] as const) {
      for (const { port, packets, bytes } of await this.netfilter.readSet(countersNameOf(this.settings), key))
        reading.set(port, {
          received: 0,
          sent: 0,
          sessions: 0,
          ...reading.get(port),
          [key]: key === 'sessions' ? packets : bytes,
        });
    }
    return {
      readings: new Map([[this.netfilter, reading]]),
      open: (await this.udp.sessions()).map(({ port }) => [port, 1]),
    };
  }
}
