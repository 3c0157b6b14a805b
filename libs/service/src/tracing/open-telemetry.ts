// The only file that imports OpenTelemetry. It is loaded only when tracing is on.
import { setTimeout as delay } from 'node:timers/promises';
import * as otel from '@opentelemetry/api';
import { parseTraceParent, setGlobalErrorHandler } from '@opentelemetry/core';
import { OTLPTraceExporter } from '@opentelemetry/exporter-trace-otlp-proto';
import {
  defaultResource,
  detectResources,
  envDetector,
  resourceFromAttributes,
} from '@opentelemetry/resources';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { errorCodeOf } from '#libs/retry';
import type { Logger } from '../logger.js';
import { VERSION } from '../version.js';
import { setTracer, type Span, type SpanAttributes, type SpanOptions } from './spans.js';

/** The exporter retries for 10 s when the collector is down, and a shutdown must not wait for that. */
const FLUSH_MS = 500;
const WARNING_INTERVAL_MS = 60_000;

function contextsOf(traceparents: SpanOptions['causes']): otel.SpanContext[] {
  return traceparents.flatMap((text) => (text ? (parseTraceParent(text) ?? []) : []));
}

class OpenTelemetrySpan implements Span {
  hasEnded = false;
  readonly traceparent: string;
  readonly logFields: Span['logFields'];

  constructor(private readonly span: otel.Span) {
    const { traceId, spanId, traceFlags } = span.spanContext();
    this.traceparent = `00-${traceId}-${spanId}-${traceFlags.toString(16).padStart(2, '0')}`;
    this.logFields = { trace_id: traceId, span_id: spanId };
  }

  setAttributes(attributes: SpanAttributes): void {
    this.span.setAttributes(attributes);
  }

  linkTo(other: Span): void {
    this.span.addLinks(contextsOf([other.traceparent]).map((context) => ({ context })));
  }

  end(errorType?: string): void {
    if (this.hasEnded) return;
    this.hasEnded = true;
    if (errorType)
      this.span.setAttribute('error.type', errorType).setStatus({ code: otel.SpanStatusCode.ERROR });
    this.span.end();
  }
}

function startSpan(tracer: otel.Tracer, name: string, options: SpanOptions): Span | undefined {
  const causes = contextsOf(options.causes);
  // Shared work must be recorded if any of the calls that it serves is sampled.
  const sampled = causes.filter(({ traceFlags }) => (traceFlags & otel.TraceFlags.SAMPLED) !== 0);
  const parent = sampled[0] ?? causes[0];
  if (!parent && !options.mayStartTrace) return undefined;
  const isRemote = options.isServer ?? false;
  const context = parent
    ? otel.trace.setSpanContext(otel.ROOT_CONTEXT, { ...parent, isRemote })
    : otel.ROOT_CONTEXT;
  const kind = options.isServer ? otel.SpanKind.SERVER : otel.SpanKind.INTERNAL;
  const links = sampled.slice(1).map((cause) => ({ context: cause }));
  return new OpenTelemetrySpan(
    tracer.startSpan(name, { kind, links, attributes: options.attributes ?? {} }, context),
  );
}

/** Sets the process's tracer, and gives the function that flushes and removes it. The SDK reads its own variables. */
export function startOpenTelemetry(service: string, logger: Logger): () => Promise<void> {
  let warnedAtMs = -Infinity;
  const warn = (error: unknown): void => {
    if (performance.now() - warnedAtMs < WARNING_INTERVAL_MS) return;
    warnedAtMs = performance.now();
    // The error's text may quote the collector's URL or its answer, so only the code is logged.
    logger.warn({ code: errorCodeOf(error) }, 'could not send spans to the collector');
  };
  setGlobalErrorHandler(warn);
  // The SDK's process detector is left out, because it records the command line, which may hold passwords.
  const resource = defaultResource()
    .merge(resourceFromAttributes({ 'service.name': service, 'service.version': VERSION }))
    .merge(detectResources({ detectors: [envDetector] }));
  const spanProcessors = [new BatchSpanProcessor(new OTLPTraceExporter())];
  const provider = new BasicTracerProvider({ resource, spanProcessors });
  const tracer = provider.getTracer('fleetport', VERSION);
  setTracer({ start: (name, options) => startSpan(tracer, name, options) });
  return async () => {
    setTracer(undefined);
    await Promise.race([provider.shutdown().catch(warn), delay(FLUSH_MS)]);
  };
}
