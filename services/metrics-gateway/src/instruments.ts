import { Counter, Gauge, type Registry } from 'prom-client';
import type { Reading } from './scraping/scraper.js';

/** The gateway's own metrics. */
export class Instruments {
  readonly duplicates: Counter;
  readonly conflicts: Counter;
  readonly configInUse: Gauge;
  private readonly reads: Counter<'result'>;

  constructor(registry: Registry) {
    const registers = [registry];
    this.duplicates = new Counter({
      name: 'fleetport_gateway_duplicate_samples_total',
      help: 'Samples dropped because an earlier one was of the same series.',
      registers,
    });
    this.conflicts = new Counter({
      name: 'fleetport_gateway_type_conflicts_total',
      help: 'Names that several families of a page claimed, so that one or all lost their type.',
      registers,
    });
    this.configInUse = new Gauge({
      name: 'fleetport_gateway_config_last_reload_successful',
      help: '0 while the config file on disk is refused and an earlier version is in use.',
      registers,
    });
    this.reads = new Counter({
      name: 'fleetport_gateway_reads_total',
      help: "Reads of targets' instances. Concurrent scrapes share one.",
      labelNames: ['result'],
      registers,
    });
    this.configInUse.set(1);
    for (const result of ['up', 'down']) this.reads.inc({ result }, 0);
  }

  readonly countReading = ({ status, page }: Reading): void => {
    this.reads.inc({ result: status.failure ? 'down' : 'up' });
    this.duplicates.inc(page?.duplicates ?? 0);
  };
}
