import { type DestinationStream, type LogFn, pino } from 'pino';
import { causesOf, errorCodeOf } from '#libs/retry';
import { messageOf } from './errors.js';
import { currentSpan } from './tracing/spans.js';

/** Writes one JSON object a line. Log a failure as `{ err }`. */
export abstract class Logger {
  abstract readonly debug: LogFn;
  abstract readonly info: LogFn;
  abstract readonly warn: LogFn;
  abstract readonly error: LogFn;
  abstract child(fields: Record<string, unknown>): Logger;
}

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

export function createLogger(service: string, level: LogLevel, destination?: DestinationStream): Logger {
  return pino(
    {
      level: level === 'warning' ? 'warn' : level,
      base: { service },
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label === 'warn' ? 'WARNING' : label.toUpperCase() }) },
      // pino adds each line's fields to the object that this returns, so it must be a copy.
      mixin: () => ({ ...currentSpan()?.logFields }),
      serializers: { err: describeError },
      redact: ['password', 'token', 'authorization', '*.password', '*.token', '*.authorization'],
    },
    destination ?? pino.destination({ fd: 2, sync: true }),
  );
}
