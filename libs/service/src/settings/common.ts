import { parseIp } from '#libs/addresses';
import { portsOf, type ProgramName } from '../catalog.js';
import { LOG_LEVELS, type LogLevel } from '../logger.js';
import { type SecuritySettings, securitySettings } from '../security/settings.js';
import { type Setting, setting } from './setting.js';
import { type Address, oneOf, parseAddress, parseDurationMs, parseText } from './values.js';

export interface CommonSettings extends SecuritySettings {
  readonly grpcAddr: Address;
  readonly httpAddr: Address | undefined;
  readonly httpHost: string;
  readonly dataDir: string;
  readonly databaseUrl: string | undefined;
  readonly logLevel: LogLevel;
  readonly shutdownGrace: number;
}

export function parseDatabaseUrl(text: string): string {
  const url = text.trim();
  if (/^postgres(ql)?:\/\//.test(url) && URL.canParse(url.replace('@/', '@localhost/'))) return url;
  throw new Error('expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, or none for SQLite in --data-dir');
}

export function commonSettings(name: ProgramName): {
  [Key in keyof CommonSettings]: Setting<CommonSettings[Key]>;
} {
  const ports = portsOf(name);
  return {
    grpcAddr: setting({
      description: 'Where gRPC listens.',
      placeholder: 'ADDR',
      parse: parseAddress,
      default: `127.0.0.1:${ports.grpc}`,
    }),
    httpAddr: setting({
      description: `Where /metrics, /healthz and /readyz listen. Default: port ${ports.http} of --http-host.`,
      placeholder: 'ADDR',
      parse: parseAddress,
    }),
    httpHost: setting({
      description:
        'The IP address of HTTP, if no other setting names its address or port. The images set 0.0.0.0.',
      placeholder: 'IP',
      parse: parseIp,
      default: '127.0.0.1',
    }),
    dataDir: setting({
      description: 'The folder for stored state, such as the SQLite database.',
      placeholder: 'DIR',
      parse: parseText,
      default: '.fleetport',
    }),
    databaseUrl: setting({
      description: 'A PostgreSQL URL, to use in place of SQLite.',
      placeholder: 'URL',
      parse: parseDatabaseUrl,
      secret: true,
    }),
    logLevel: setting({
      description: `The least that is logged: ${LOG_LEVELS.join(', ')}.`,
      placeholder: 'LEVEL',
      parse: oneOf(LOG_LEVELS),
      default: 'info',
    }),
    shutdownGrace: setting({
      description: 'How long running calls get to finish after SIGTERM.',
      placeholder: 'DURATION',
      parse: parseDurationMs,
      default: '5s',
    }),
    ...securitySettings,
  };
}
