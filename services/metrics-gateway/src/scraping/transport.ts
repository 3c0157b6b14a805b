import { ScrapeFailure } from '../exposition/failure.js';
import { type Format, formatOf } from '../exposition/formats.js';
import type { Body } from '../exposition/parse.js';
import type { Location } from '../targets/target-url.js';
import type { TargetSpec } from '../targets/target.js';
import type { Endpoint } from './endpoints.js';
import { quote } from '#libs/service';

/** One read of one instance. */
export interface Attempt {
  readonly spec: TargetSpec;
  readonly location: Location;
  readonly endpoint: Endpoint;
  /** Aborts at the deadline, and once the read is over. It closes the connection. */
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
}

export interface Answer extends Body {
  /** Set when the instance is down, and the body is only our own account of that. */
  readonly failure?: ScrapeFailure | undefined;
}

export function requireFormat(contentType: string): Format {
  const format = formatOf(contentType);
  if (format) return format;
  const message = `the answer is ${quote(contentType)}, not the Prometheus text or OpenMetrics that was asked for`;
  throw new ScrapeFailure('UNSUPPORTED_FORMAT', message);
}
