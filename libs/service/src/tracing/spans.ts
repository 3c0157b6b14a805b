// What the rest of the code knows of tracing. It does not load OpenTelemetry, and does nothing until a tracer is set.
import { AsyncLocalStorage } from 'node:async_hooks';
import { FleetError } from '../errors.js';

/** Only names and counts belong here. A request's fields, its headers and an error's text may hold secrets. */
export type SpanAttributes = Readonly<Record<string, string | number | boolean>>;

export interface Span {
  /** Names this span to another process, as a W3C `traceparent`. */
  readonly traceparent: string;
  readonly logFields: Readonly<{ trace_id: string; span_id: string }>;
  readonly hasEnded: boolean;
  setAttributes(attributes: SpanAttributes): void;
  linkTo(other: Span): void;
  /** `errorType` marks the span as failed. Only the first call counts. */
  end(errorType?: string): void;
}

export interface SpanOptions {
  /** The traceparents of what led to this work. One becomes the parent, and the others become links. */
  readonly causes: readonly (string | undefined)[];
  /** Without a valid cause, this starts a new trace. Otherwise there is then no span. */
  readonly mayStartTrace?: boolean;
  readonly isServer?: boolean;
  readonly attributes?: SpanAttributes;
}

export interface Tracer {
  start(name: string, options: SpanOptions): Span | undefined;
}

/**
 * The process's tracer, which is undefined while tracing is off. A call written as `tracer?.start(…)` then does not even
 * compute its arguments.
 */
export let tracer: Tracer | undefined;

const storage = new AsyncLocalStorage<Span | undefined>();

export function setTracer(next: Tracer | undefined): void {
  tracer = next;
}

/** A loop that a call has started outlives that call, so a span that has ended no longer counts as current. */
export function currentSpan(): Span | undefined {
  const span = tracer && storage.getStore();
  return span?.hasEnded ? undefined : span;
}

/** Makes the span current for `work` and all that it starts. With no span, `work` belongs to no trace. */
export function withSpan<T>(span: Span | undefined, work: () => T): T {
  return tracer ? storage.run(span, work) : work();
}

/** Like `withSpan`, and ends the span when `work` has settled. */
export function runSpan<T>(span: Span | undefined, work: () => Promise<T>): Promise<T> {
  const result = withSpan(span, work);
  if (span) {
    result.then(
      () => span.end(),
      (error: unknown) => span.end(error instanceof FleetError ? error.reason : '_OTHER'),
    );
  }
  return result;
}

/** Starts a child of the current span, if there is one. */
export function startChildSpan(name: string): Span | undefined {
  return tracer?.start(name, { causes: [currentSpan()?.traceparent] });
}

/** OpenTelemetry keeps this many links on a span by default. */
const MAX_CAUSES = 128;

/** Remembers the spans that asked for some work, until a loop does that work for all of them at once. */
export class PendingCauses {
  private readonly traceparents = new Set<string>();

  addCurrent(): void {
    const span = currentSpan();
    if (span && this.traceparents.size < MAX_CAUSES) this.traceparents.add(span.traceparent);
  }

  take(): string[] {
    const causes = [...this.traceparents];
    this.traceparents.clear();
    return causes;
  }
}
