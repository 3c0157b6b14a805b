import { type DestinationStream, type Logger, pino } from 'pino';
import { causesOf, errorCodeOf } from '#libs/retry';
import { messageOf } from './errors.js';

export type { Logger };

export const LOG_LEVELS = ['debug', 'info', 'warning', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

// Library errors carry requests, headers and query parameters, so only these fields are logged.
function describeError(error: unknown): object {
  const [outer, ...causes] = causesOf(error);
  return {
    message: messageOf(error),
    code: errorCodeOf(error),
    causes: causes.length > 0 ? causes.map(messageOf) : undefined,
    stack: outer?.name === 'FleetError' ? undefined : outer?.stack,
  };
}

/** One JSON object a line. Log a failure as `{ err }`. */
export function createLogger(service: string, level: LogLevel, destination?: DestinationStream): Logger {
  return pino(
    {
      level: level === 'warning' ? 'warn' : level,
      base: { service },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label === 'warn' ? 'WARNING' : label.toUpperCase() }) },
      serializers: { err: describeError },
      redact: ['password', 'token', 'authorization', '*.password', '*.token', '*.authorization'],
    },
    destination ?? pino.destination({ fd: 2, sync: true }),
  );
}
