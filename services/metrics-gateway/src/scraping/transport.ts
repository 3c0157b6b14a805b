import type { ScrapeFailure } from '../exposition/failure.js';
import type { Body } from '../exposition/parse.js';
import type { ActiveTarget } from '../targets/active-target.js';
import type { Endpoint } from './endpoints.js';
import type { Requester } from './requester.js';

/** What a transport needs in order to ask one instance of a target. */
export interface InstanceRequest {
  readonly target: ActiveTarget;
  readonly endpoint: Endpoint;
  /** Aborts at the deadline, or when the scrape is over. The transport then closes its connection. */
  readonly signal: AbortSignal;
  readonly timeoutMs: number;
  /** Its `via` ends with this gateway. */
  readonly requester: Requester;
}

export interface InstanceResponse extends Body {
  /** Set when an HAProxy is down. The body then has only the exporter's own metrics. */
  readonly failure?: ScrapeFailure | undefined;
}
