import { Counter, Gauge, Registry } from 'prom-client';
import type { MetricsSource, ScrapeOptions } from './definition.js';
import type { Logger } from './logger.js';
import { VERSION } from './version.js';

export const TEXT_CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

// prom-client's default set samples the event loop a hundred times a second, which an idle service would pay for.
function addProcessMetrics(registry: Registry, program: string): void {
  const registers = [registry];
  new Counter({
    name: 'process_cpu_seconds_total',
    help: 'CPU time used, user and system, in seconds.',
    registers,
    collect() {
      const { user, system } = process.cpuUsage();
      this.reset();
      this.inc((user + system) / 1e6);
    },
  });
  new Gauge({
    name: 'process_resident_memory_bytes',
    help: 'Resident memory in bytes.',
    registers,
    collect() {
      this.set(process.memoryUsage.rss());
    },
  });
  new Gauge({
    name: 'process_start_time_seconds',
    help: 'When the process started, in seconds since the epoch.',
    registers,
  }).set(performance.timeOrigin / 1000);
  new Gauge({
    name: 'fleetport_build_info',
    help: 'Always 1; the labels give the program and its versions.',
    labelNames: ['program', 'version', 'node_version'],
    registers,
  }).set({ program, version: VERSION, node_version: process.versions.node }, 1);
}

/** A service's own metrics, as both /metrics and the telemetry RPC serve them. */
export class MetricsPage {
  readonly registry = new Registry();
  private readonly sources: MetricsSource[] = [];

  constructor(
    program: string,
    obstacles: () => readonly string[],
    private readonly logger: Logger,
  ) {
    addProcessMetrics(this.registry, program);
    new Gauge({
      name: 'fleetport_not_ready',
      help: '1 for each reason that /readyz gives; absent while the service is ready.',
      labelNames: ['reason'],
      registers: [this.registry],
      collect() {
        this.reset();
        for (const reason of obstacles()) this.set({ reason }, 1);
      },
    });
  }

  readonly addSource = (source: MetricsSource): void => void this.sources.push(source);

  readonly scrape = async (options: ScrapeOptions): Promise<Buffer> => {
    const parts = await Promise.all(this.sources.map((source) => this.readAlone(source, options)));
    const page = [await this.registry.metrics(), ...parts];
    return Buffer.concat(page.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)));
  };

  private async readAlone(source: MetricsSource, options: ScrapeOptions): Promise<string | Uint8Array> {
    try {
      return await source(options);
    } catch (err) {
      if (!options.signal.aborted) this.logger.error({ err }, 'a source of metrics failed and is left out');
      return '';
    }
  }
}
