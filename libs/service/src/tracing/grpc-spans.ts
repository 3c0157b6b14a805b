import { type Metadata, ServerInterceptingCall, type ServerInterceptor, status } from '@grpc/grpc-js';
import type { RpcCatalog } from '../grpc/rpc-catalog.js';
import { type Span, tracer, withSpan } from './spans.js';

/** By OpenTelemetry's conventions, the other codes blame the caller, and do not mark a server's span as failed. */
const SERVER_FAULTS = new Set([
  status.UNKNOWN,
  status.DEADLINE_EXCEEDED,
  status.UNIMPLEMENTED,
  status.INTERNAL,
  status.UNAVAILABLE,
  status.DATA_LOSS,
]);

const SPANS = new WeakMap<Metadata, Span>();

/** Comes first, so that the span covers calls that a later interceptor refuses. */
function recordCalls(allRules: RpcCatalog['rules']): ServerInterceptor {
  return ({ path }, call) => {
    const rules = allRules.get(path);
    // Health checks and reflection have no rules.
    if (!rules) return new ServerInterceptingCall(call);
    let span: Span | undefined;
    const end = (code: status): void => {
      if (!span || span.hasEnded) return;
      span.setAttributes({ 'rpc.response.status_code': status[code] });
      span.end(SERVER_FAULTS.has(code) ? status[code] : undefined);
    };
    const onReceiveMetadata = (metadata: Metadata, next: (metadata: Metadata) => void): void => {
      const method = path.slice(1);
      span = tracer?.start(method, {
        causes: [metadata.get('traceparent')[0]?.toString()],
        // Each of a router's heartbeats would otherwise be a trace.
        mayStartTrace: rules.access !== 'route',
        isServer: true,
        attributes: { 'rpc.system.name': 'grpc', 'rpc.method': method },
      });
      if (span) SPANS.set(metadata, span);
      withSpan(span, () => next(metadata));
    };
    const onCancel = (): void =>
      end(Number(call.getDeadline()) <= Date.now() ? status.DEADLINE_EXCEEDED : status.CANCELLED);
    return new ServerInterceptingCall(call, {
      start: (next) => next({ onReceiveMetadata, onCancel }),
      sendStatus: (result, next) => {
        end(result.code);
        next(result);
      },
    });
  };
}

/** Comes last, because an earlier interceptor may hold a request back, and release it while another call's span is current. */
const enterSpan: ServerInterceptor = (_method, call) => {
  let span: Span | undefined;
  return new ServerInterceptingCall(call, {
    start: (start) =>
      start({
        onReceiveMetadata: (metadata, next) => {
          span = SPANS.get(metadata);
          next(metadata);
        },
        // grpc-js calls the handler at this event.
        onReceiveHalfClose: (next) => withSpan(span, next),
      }),
  });
};

/** Gives each call a span, which is current in its handler. While tracing is off, it adds no interceptor. */
export function withCallSpans(
  rules: RpcCatalog['rules'],
  interceptors: ServerInterceptor[],
): ServerInterceptor[] {
  return tracer ? [recordCalls(rules), ...interceptors, enterSpan] : interceptors;
}
