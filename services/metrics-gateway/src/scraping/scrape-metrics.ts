import { Injectable } from '@nestjs/common';
import { Counter, Registry } from 'prom-client';
import { GATEWAY_METRIC } from '../exposition/page-parser.js';

/** The gateway's own counters of what it scrapes and merges. */
@Injectable()
export class ScrapeMetrics {
  readonly reads: Counter<'result'>;
  readonly duplicates: Counter;
  readonly conflicts: Counter;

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
    this.reads = new Counter({
      name: GATEWAY_METRIC,
      help: "Reads of targets' instances. Concurrent scrapes share one.",
      labelNames: ['result'],
      registers,
    });
    for (const result of ['up', 'down']) this.reads.inc({ result }, 0);
  }
}
