import { forEachYielding, yieldIfBusy } from '#libs/async';
import type { Label } from '../exposition/sample.js';
import { InvalidTargetError, type Origin, type TargetSpec } from '../targets/target.js';
import type { Job, TargetGroup } from './job.js';
import { targetOfCandidate } from './relabel-target.js';

export interface FoundTarget {
  readonly spec: TargetSpec;
  readonly origin: Origin;
}

export type Counts = Record<'active' | 'dropped' | 'invalid' | 'over_limit', number>;

/** What became of the candidates of one group. */
interface Resolved {
  /** By their URL and labels, because the containers of one pod often come to the same target. */
  readonly targets: Map<string, FoundTarget>;
  dropped: number;
  invalid: number;
  overLimit: number;
  problem: string | undefined;
}

/** An EndpointSlice may list 1,000 endpoints with 100 ports each, and any tenant may write one. */
const MAX_CANDIDATES_FROM_KUBERNETES = 10_000;

function* firstOf<T>(items: Iterable<T>, count: number): Generator<T, void> {
  let left = count;
  for (const item of items) {
    if (left-- === 0) return;
    yield item;
  }
}

/** Takes one from each list in turn, so that no namespace can crowd out another. */
function shareOut<T>(lists: readonly (readonly T[])[], limit: number): T[] {
  const ranked = lists.flatMap((list) => list.map((item, rank) => ({ item, rank })));
  if (ranked.length > limit) ranked.sort((a, b) => a.rank - b.rank);
  return ranked.slice(0, limit).map(({ item }) => item);
}

/** Targets of one job may share an instance and differ in another label or in their path. Each needs a name of its own. */
function withUniqueNames(targets: readonly FoundTarget[]): FoundTarget[] {
  const taken = new Set(targets.map(({ spec }) => spec.name));
  const lastNumbers = new Map<string, number>();
  return targets.map((target) => {
    const { name } = target.spec;
    let number = (lastNumbers.get(name) ?? 0) + 1;
    while (number > 1 && taken.has(`${name}~${number}`)) number++;
    lastNumbers.set(name, number);
    return number === 1 ? target : { ...target, spec: { ...target.spec, name: `${name}~${number}` } };
  });
}

/** Finds the targets of one job. It relabels a group only once, so a change to one pod costs little. */
export class JobTargets {
  private readonly resolved = new WeakMap<TargetGroup, Resolved>();

  constructor(
    readonly job: Job,
    private readonly onProblem: (source: string, problem: string) => void,
  ) {}

  async find(
    groups: Iterable<readonly [TargetGroup, Origin]>,
  ): Promise<{ targets: FoundTarget[]; counts: Counts }> {
    const { targetLimit } = this.job;
    const counts = { active: 0, dropped: 0, invalid: 0, over_limit: 0 };
    const seen = new Set<string>();
    const byNamespace = new Map<string, FoundTarget[]>();
    for (const [group, origin] of groups) {
      const found = byNamespace.get(group.namespace ?? '') ?? [];
      byNamespace.set(group.namespace ?? '', found);
      // The groups of a namespace that is already at the limit are not even looked at, and count as one target each.
      if (found.length >= targetLimit) {
        counts.over_limit++;
        continue;
      }
      const { targets, dropped, invalid, overLimit } =
        this.resolved.get(group) ?? (await this.resolve(group, origin));
      counts.dropped += dropped;
      counts.invalid += invalid;
      counts.over_limit += overLimit;
      for (const [key, target] of targets) {
        if (!seen.has(key)) found.push(target);
        seen.add(key);
      }
    }
    const targets = withUniqueNames(shareOut([...byNamespace.values()], targetLimit));
    counts.active = targets.length;
    counts.over_limit += seen.size - targets.length;
    return { targets, counts };
  }

  private async resolve(group: TargetGroup, origin: Origin): Promise<Resolved> {
    const { job } = this;
    const isKubernetes = origin === 'kubernetes';
    const resolved: Resolved = {
      targets: new Map(),
      dropped: 0,
      invalid: 0,
      overLimit: 0,
      problem: undefined,
    };
    const add = (candidate: readonly Label[]): void => {
      try {
        const spec = targetOfCandidate(job, candidate, isKubernetes && job.usesAnnotations);
        if (!spec) resolved.dropped++;
        else if (resolved.targets.size >= job.targetLimit) resolved.overLimit++;
        else resolved.targets.set(JSON.stringify([spec.url, spec.labels]), { spec, origin });
      } catch (error) {
        if (!(error instanceof InvalidTargetError)) throw error;
        resolved.invalid++;
        resolved.problem ??= error.message;
      }
    };
    await yieldIfBusy();
    await forEachYielding(
      firstOf(group.candidates(), isKubernetes ? MAX_CANDIDATES_FROM_KUBERNETES : Infinity),
      add,
    );
    if (resolved.problem !== undefined) this.onProblem(group.source, resolved.problem);
    this.resolved.set(group, resolved);
    return resolved;
  }
}
