import type { Environment } from '../settings/read-settings.js';

export type TracingChoice = { kind: 'off' } | { kind: 'on' } | { kind: 'unusable'; problem: string };

/** Decides from the standard variables whether to trace. A problem never quotes a value, as a URL may hold a password. */
export function chooseTracing(env: Environment): TracingChoice {
  const valueOf = (name: string): string => env[name]?.trim().toLowerCase() ?? '';
  const nameFor = (option: string): string | undefined =>
    [`OTEL_EXPORTER_OTLP_TRACES_${option}`, `OTEL_EXPORTER_OTLP_${option}`].find(
      (name) => valueOf(name) !== '',
    );
  const unusable = (problem: string): TracingChoice => ({ kind: 'unusable', problem });
  const [exporter, endpoint, protocol] = [
    valueOf('OTEL_TRACES_EXPORTER'),
    nameFor('ENDPOINT'),
    nameFor('PROTOCOL'),
  ];

  if (valueOf('OTEL_SDK_DISABLED') === 'true' || exporter === 'none') return { kind: 'off' };
  if (exporter === '' && !endpoint) return { kind: 'off' };
  if (exporter !== '' && exporter !== 'otlp') return unusable('Set OTEL_TRACES_EXPORTER to otlp or none.');
  if (protocol && valueOf(protocol) !== 'http/protobuf')
    return unusable(
      `Set ${protocol} to http/protobuf, and use the collector's HTTP port, which is usually 4318.`,
    );
  // The exporter would ignore a bad URL, and send the spans to its default address.
  if (endpoint && !(/^https?:\/\//.test(valueOf(endpoint)) && URL.canParse(valueOf(endpoint))))
    return unusable(`Set ${endpoint} to a URL that begins with http:// or https://.`);
  return { kind: 'on' };
}
