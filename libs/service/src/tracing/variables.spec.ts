import { expect, it } from '@jest/globals';
import { chooseTracing } from './variables.js';

const ON = { OTEL_EXPORTER_OTLP_ENDPOINT: 'http://127.0.0.1:4318' };

it.each([
  [{}, 'off'],
  [{ OTEL_SERVICE_NAME: 'ports', OTEL_EXPORTER_OTLP_ENDPOINT: ' ' }, 'off'],
  [ON, 'on'],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'https://127.0.0.1/v1/traces' }, 'on'],
  [{ OTEL_TRACES_EXPORTER: ' OTLP' }, 'on'],
  [{ ...ON, OTEL_SDK_DISABLED: 'TRUE' }, 'off'],
  [{ ...ON, OTEL_TRACES_EXPORTER: 'none' }, 'off'],
  [{ ...ON, OTEL_TRACES_EXPORTER: 'zipkin' }, 'unusable'],
  [{ ...ON, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }, 'unusable'],
  [{ ...ON, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc', OTEL_EXPORTER_OTLP_TRACES_PROTOCOL: 'http/protobuf' }, 'on'],
])('with %j, tracing is %s', (env, kind) => {
  expect(chooseTracing(env).kind).toBe(kind);
});

it('names a bad endpoint without quoting it', () => {
  expect(chooseTracing({ OTEL_EXPORTER_OTLP_ENDPOINT: 'me:secret@collector:4318' })).toEqual({
    kind: 'unusable',
    problem: 'Set OTEL_EXPORTER_OTLP_ENDPOINT to a URL that begins with http:// or https://.',
  });
});
