// What the CLB and NLB clients share: loading the SDK, rate limits, retries and metrics.
import { Injectable } from '@nestjs/common';
import { Counter, Registry } from 'prom-client';
import { Clock } from '#libs/async';
import { CLOUD_BACKOFF, CLOUD_RETRIES, cloudAction, errorCodeOf, retry } from '#libs/retry';
import { CloudError } from './errors.js';

export const CALL_TIMEOUT_MS = 20_000;

/** Imports a cloud's SDK, which is an optional dependency. */
export async function loadSdk<Sdk>(name: string, load: () => Promise<Sdk>): Promise<Sdk> {
  try {
    return await load();
  } catch (error) {
    if (errorCodeOf(error) !== 'ERR_MODULE_NOT_FOUND') throw error;
    throw new CloudError(
      'denied',
      'SdkMissing',
      `The package ${name} is missing. Install Fleetport with its optional dependencies.`,
    );
  }
}

interface CloudCall<Reply> {
  readonly driver: string;
  readonly action: string;
  /** A rate limit of the cloud's API. Calls with the same key share the limit. */
  readonly rateLimit: { readonly key: string; readonly perSecond: number; readonly burst: number };
  /** Whether the call is safe to send again when we cannot tell whether it took effect. */
  readonly idempotent: boolean;
  /** Set if no binding waits for the call. It then takes only the part of the rate limit that other calls leave unused. */
  readonly isBackground?: boolean;
  readonly send: () => Promise<Reply>;
  readonly toCloudError: (error: unknown) => CloudError;
}

@Injectable()
export class CloudCaller {
  private readonly requests: Counter;
  /** For each rate limit, the time at which its token bucket will be full again. */
  private readonly refilledAtMs = new Map<string, number>();

  constructor(
    private readonly clock: Clock,
    registry: Registry,
  ) {
    this.requests = new Counter({
      name: 'fleetport_cloud_requests_total',
      help: 'Calls to a cloud\'s API, by its error code: "ok" for none, "no-answer" if it gave no answer.',
      labelNames: ['driver', 'action', 'code'],
      registers: [registry],
    });
  }

  call<Reply>(call: CloudCall<Reply>, signal: AbortSignal): Promise<Reply> {
    return retry(() => this.attempt(call, signal), {
      backoff: CLOUD_BACKOFF,
      maxRetries: CLOUD_RETRIES,
      classify: (error) => (error instanceof CloudError ? cloudAction(error.fault, call.idempotent) : 'stop'),
      clock: this.clock,
      signal,
    });
  }

  private async attempt<Reply>(
    { driver, action, rateLimit, isBackground, send, toCloudError }: CloudCall<Reply>,
    signal: AbortSignal,
  ): Promise<Reply> {
    while (isBackground && this.untilHalfFullMs(rateLimit) > 0)
      await this.clock.sleep(this.untilHalfFullMs(rateLimit), signal);
    // The sleep matters even with nothing to wait for. If this process was frozen until another replica took over, the
    // lease's overdue timer fires before this one, and aborts the signal.
    await this.clock.sleep(this.reserve(rateLimit), signal);
    try {
      const reply = await send();
      this.requests.inc({ driver, action, code: 'ok' });
      return reply;
    } catch (thrown) {
      signal.throwIfAborted();
      const error = toCloudError(thrown);
      this.requests.inc({ driver, action, code: error.code });
      throw error;
    }
  }

  private untilHalfFullMs({ key, perSecond, burst }: CloudCall<unknown>['rateLimit']): number {
    return (this.refilledAtMs.get(key) ?? 0) - (burst / 2) * (1000 / perSecond) - this.clock.monotonicMs();
  }

  /** Takes a token from the rate limit's bucket, and returns how long the call must wait for that token. */
  private reserve({ key, perSecond, burst }: CloudCall<unknown>['rateLimit']): number {
    const [nowMs, costMs] = [this.clock.monotonicMs(), 1000 / perSecond];
    const refilledAtMs = Math.max(nowMs, this.refilledAtMs.get(key) ?? 0) + costMs;
    this.refilledAtMs.set(key, refilledAtMs);
    return refilledAtMs - burst * costMs - nowMs;
  }
}
