import type { ScrapeFailure } from '../exposition/failure.js';
import type { Limits, ReadRules } from '../exposition/read-rules.js';
import type { Label } from '../exposition/sample.js';
import { type Location, parseLocation } from './target-url.js';
import type { Origin, TargetSpec } from './target.js';

export interface InstanceStatus {
  readonly instance: string;
  readonly failure: ScrapeFailure | undefined;
  readonly samples: number;
  readonly seconds: number;
  readonly endedMs: number;
}

const isNotIdentity = ([name]: Label): boolean => name !== 'job' && name !== 'instance';

/** A target that is in use. The same object stands for the target until its definition changes. */
export class ActiveTarget {
  readonly location: Location;
  /** True if the gateway's key does not open the target's stored credentials. */
  readonly isLocked: boolean;
  /** How the last scrape of each instance went. The samples are not kept. */
  statuses: readonly InstanceStatus[] = [];
  /** Whether a gRPC target is another gateway. Undefined until it has answered. */
  isGateway: boolean | undefined = undefined;

  constructor(
    readonly spec: TargetSpec,
    readonly origin: Origin,
    { isLocked = false } = {},
  ) {
    this.isLocked = isLocked;
    this.location = parseLocation(spec.url);
  }

  /** Whether the target's own targets are to be read too, should it be another gateway. */
  get wantsItsTargets(): boolean {
    return this.location.protocol === 'grpc' && !this.spec.ownMetricsOnly;
  }

  /** The labels that all of the target's series have, whatever the source sends. */
  get fixedLabels(): Label[] {
    const { honorLabels, metricRelabeling } = this.spec;
    if (honorLabels || metricRelabeling?.onlyFiltersNames === false) return [];
    const labels = this.labelsOf('').filter(([, value]) => value !== '');
    return this.wantsItsTargets && this.isGateway !== false ? labels.filter(isNotIdentity) : labels;
  }

  /**
   * The labels that are added to the series of another gateway's targets, which keep their `job` and `instance`. Every
   * store may have a target of one name and address, so `gateway` tells the stores apart.
   */
  labelsOfItsTargets(): Label[] {
    return [...new Map([['gateway', this.spec.name], ...this.labelsOf('').filter(isNotIdentity)])];
  }

  /** The labels that are added to the series of one instance. */
  labelsOf(instance: string): Label[] {
    const configured = Object.entries(this.spec.labels ?? {}).filter(([, value]) => value !== '');
    return [...new Map([['job', this.spec.name], ['instance', instance], ...configured])];
  }

  readRulesOf(instance: string, defaults: Pick<Limits, 'bodySizeLimit' | 'sampleLimit'>): ReadRules {
    const { honorLabels = false, honorTimestamps = true, limits: own = {} } = this.spec;
    const orUnlimited = (limit = 0): number => (limit === 0 ? Infinity : limit);
    const limits = {
      bodySizeLimit: orUnlimited(own.bodySizeLimit ?? defaults.bodySizeLimit),
      sampleLimit: orUnlimited(own.sampleLimit ?? defaults.sampleLimit),
      labelLimit: orUnlimited(own.labelLimit),
      labelNameLengthLimit: orUnlimited(own.labelNameLengthLimit),
      labelValueLengthLimit: orUnlimited(own.labelValueLengthLimit),
    };
    return {
      labels: this.labelsOf(instance),
      honorLabels,
      honorTimestamps,
      limits,
      relabeling: this.spec.metricRelabeling,
    };
  }
}
