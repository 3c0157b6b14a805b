import { EventEmitter } from 'node:events';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { Kube, SECRETS, splitKey, WatchCache } from '#libs/kube';
import { MISSING_SECRET, type SecretContent } from '../routes/check-route.js';
import { secretContentOf, type SecretObject } from './objects.js';

const LONGEST_WAIT_MS = 5000;
const POLL_MS = 10;
/** An API server that has just started refuses everything for a moment, until it has read its roles. */
const FORBIDDEN_UNTIL_REVOKED_MS = 10_000;
const FORBIDDEN = {
  problem: 'may not be read by the router. Let its service account get, list and watch it',
  withdrawn: true,
} as const;

interface SecretWatch {
  readonly cache: WatchCache<SecretObject, SecretContent>;
  readonly stop: AbortController;
  forbiddenSinceMs?: number | undefined;
  isRevoked?: boolean;
}

/**
 * Watches each Secret that a Route names, with one watch for each Secret. The router thus needs no right to list all
 * Secrets, and each namespace decides with a Role which of its Secrets the router may read.
 */
@Injectable()
export class Secrets implements OnApplicationShutdown {
  /** `change` gives the `NAMESPACE/NAME` of a Secret for which `contentOf` may now answer differently. */
  readonly events = new EventEmitter<{ change: [key: string] }>();
  private readonly watches = new Map<string, SecretWatch>();

  constructor(private readonly kube: Kube) {}

  /** The first call for a Secret starts a watch on that Secret. */
  contentOf(key: string): SecretContent {
    const { cache, isRevoked } = this.watches.get(key) ?? this.startWatch(key);
    if (isRevoked) return FORBIDDEN;
    if (cache.synced) return cache.get(key) ?? MISSING_SECRET;
    return cache.faultStatus === 403 ? FORBIDDEN : { problem: 'has not been read yet', unread: true };
  }

  forget(key: string): void {
    this.watches.get(key)?.stop.abort();
    this.watches.delete(key);
  }

  onApplicationShutdown(): void {
    for (const key of this.watches.keys()) this.forget(key);
  }

  /** Waits briefly for the API server's first answers, so that a Route is not rejected only to be admitted a moment later. */
  async waitForFirstReads(): Promise<void> {
    for (let waitedMs = 0; waitedMs < LONGEST_WAIT_MS && this.hasPendingReads(); waitedMs += POLL_MS) {
      await this.kube.clock.sleep(POLL_MS);
    }
  }

  /** This looks at every watch each time, because Routes may name more Secrets during the wait. */
  private hasPendingReads(): boolean {
    return [...this.watches.values()].some(({ cache }) => !cache.synced && cache.fault === undefined);
  }

  private startWatch(key: string): SecretWatch {
    const { namespace, name } = splitKey(key);
    const announce = (): void => void this.events.emit('change', key);
    const onFault = (): void => {
      this.noteFault(watch);
      announce();
    };
    const options = {
      namespace,
      fieldSelector: `metadata.name=${name}`,
      transform: secretContentOf,
      onFault,
    };
    const cache = new WatchCache<SecretObject, SecretContent>(this.kube, SECRETS, options);
    const stop = new AbortController();
    const watch: SecretWatch = { cache, stop };
    this.watches.set(key, watch);
    cache.onChange(announce);
    cache.whenSynced(stop.signal).then(announce, () => undefined);
    void cache.run(stop.signal);
    return watch;
  }

  /** The API server checks the router's rights whenever a watch is opened again, which is every minute. */
  private noteFault(watch: SecretWatch): void {
    const { fault, faultStatus } = watch.cache;
    const nowMs = this.kube.clock.nowMs();
    watch.forbiddenSinceMs = faultStatus === 403 ? (watch.forbiddenSinceMs ?? nowMs) : undefined;
    if (fault === undefined) watch.isRevoked = false;
    else if (nowMs - (watch.forbiddenSinceMs ?? nowMs) >= FORBIDDEN_UNTIL_REVOKED_MS) watch.isRevoked = true;
  }
}
