// V8 takes the sizes of its heap only when it starts. How fast they grow can be set at any time.
import { PerformanceObserver } from 'node:perf_hooks';
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8';

export interface HeapOptions {
  /**
   * For a service whose garbage is mostly buffers. V8 frees those only when it collects the small objects that own them,
   * so its young generation is kept at its first size, and is collected often.
   */
  readonly collectsOften?: boolean;
  /** How much may be allocated between two collections of the young generation, which takes about three times that. */
  readonly youngGenerationMiB?: number;
  /** How far the heap may grow past what is in use before it is collected. Left alone, V8 allows up to 300. */
  readonly heapGrowthPercent?: number;
}

function letYoungGenerationGrow(mayGrow: boolean): void {
  setFlagsFromString(`--semi-space-growth-factor=${mayGrow ? 2 : 1}`);
}

export function youngGenerationMiB(): number {
  const young = getHeapSpaceStatistics().find(({ space_name: name }) => name === 'new_space');
  return young ? (young.space_used_size + young.space_available_size) / 2 ** 20 : 0;
}

/** Loading modules would grow the young generation by some 20 MiB, which an idle service never gives back. */
export function tuneHeapForStart({ heapGrowthPercent }: HeapOptions): void {
  letYoungGenerationGrow(false);
  if (heapGrowthPercent) setFlagsFromString(`--heap-growing-percent=${heapGrowthPercent}`);
}

export function tuneHeapForWork({ collectsOften, youngGenerationMiB: mostMiB }: HeapOptions): void {
  if (collectsOften) return;
  letYoungGenerationGrow(true);
  if (mostMiB === undefined) return;
  // It is checked for good, as V8 shrinks the young generation again in a quiet time.
  const check = (): void => letYoungGenerationGrow(2 * youngGenerationMiB() <= mostMiB);
  new PerformanceObserver(check).observe({ type: 'gc' });
}
