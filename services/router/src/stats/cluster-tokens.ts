import { hash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { textAt, valueAt } from '#libs/json';
import { isKubeStatus, Kube } from '#libs/kube';
import { FleetError, messageOf } from '#libs/service';
import { InjectSettings } from '#libs/service/nest';
import type { RouterSettings } from '../settings/settings.js';

const ALLOWED_FOR_MS = 10_000;
const REFUSED_FOR_MS = 5000;
const MOST_REMEMBERED = 1000;
/** Anybody who reaches /metrics can cause a review, so this bounds the load on the API server. */
const MOST_PENDING = 16;
const REVIEW_TIMEOUT_MS = 5000;

/** Why a token is refused, or undefined if the token is allowed. */
type Refusal = FleetError | undefined;

/** Asks the cluster whose a token is, and whether that user may get this router's `routers/metrics`. */
@Injectable()
export class ClusterTokens {
  /** Both maps have a token's hash as the key. The oldest answer comes first. */
  private readonly answers = new Map<string, { refusal: Refusal; untilMs: number }>();
  private readonly pending = new Map<string, Promise<Refusal>>();

  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly kube: Kube,
  ) {}

  /** Throws unless the token may read the metrics. */
  async check(token: string): Promise<void> {
    const key = hash('sha256', token);
    const known = this.answers.get(key);
    const isFresh = known !== undefined && known.untilMs > this.kube.clock.nowMs();
    const refusal = isFresh ? known.refusal : await (this.pending.get(key) ?? this.startReview(key, token));
    if (refusal) throw refusal;
  }

  private startReview(key: string, token: string): Promise<Refusal> {
    if (this.pending.size >= MOST_PENDING)
      throw new FleetError(
        'RESOURCE_EXHAUSTED',
        'TOO_MANY_REVIEWS',
        'Too many tokens are being checked. Try again.',
      );
    const review = this.review(token)
      .catch((error: unknown) => this.refusalAfter(error, token))
      .then((refusal) => {
        this.pending.delete(key);
        this.remember(key, refusal);
        return refusal;
      });
    this.pending.set(key, review);
    return review;
  }

  private remember(key: string, refusal: Refusal): void {
    const untilMs = this.kube.clock.nowMs() + (refusal ? REFUSED_FOR_MS : ALLOWED_FOR_MS);
    this.answers.delete(key);
    this.answers.set(key, { refusal, untilMs });
    const [oldest = key] = this.answers.keys();
    if (this.answers.size > MOST_REMEMBERED) this.answers.delete(oldest);
  }

  private async review(token: string): Promise<Refusal> {
    const signal = AbortSignal.timeout(REVIEW_TIMEOUT_MS);
    const ask = async (apiVersion: string, kind: string, spec: object): Promise<unknown> => {
      const path = `/apis/${apiVersion}/${kind.toLowerCase()}s`;
      const body = { apiVersion, kind, spec };
      return valueAt(await this.kube.client.request({ method: 'POST', path, body, signal }), 'status');
    };
    const identity = await ask('authentication.k8s.io/v1', 'TokenReview', { token });
    if (valueAt(identity, 'authenticated') !== true)
      return new FleetError('UNAUTHENTICATED', 'TOKEN_UNKNOWN', 'The cluster does not accept the token.');
    const user = textAt(identity, 'user', 'username');
    const { name } = this.settings;
    const access = await ask('authorization.k8s.io/v1', 'SubjectAccessReview', {
      user,
      uid: valueAt(identity, 'user', 'uid'),
      groups: valueAt(identity, 'user', 'groups'),
      extra: valueAt(identity, 'user', 'extra'),
      resourceAttributes: {
        verb: 'get',
        group: 'route.openshift.io',
        resource: 'routers',
        subresource: 'metrics',
        name,
      },
    });
    if (valueAt(access, 'allowed') === true) return undefined;
    const message = `${user} may not read the metrics of the router ${name}. That takes "get" on routers/metrics in the API group route.openshift.io.`;
    return new FleetError('PERMISSION_DENIED', 'METRICS_FORBIDDEN', message);
  }

  /** The caller is not known yet, so only the log gets the API server's own words. */
  private refusalAfter(error: unknown, token: string): Refusal {
    this.kube.logger.warn({ problem: messageOf(error).replaceAll(token, '…') }, 'cannot review a token');
    const fix = isKubeStatus(error, 403)
      ? "Let the router's service account create tokenreviews and subjectaccessreviews."
      : 'Try again.';
    return new FleetError('UNAVAILABLE', 'REVIEW_FAILED', `The cluster did not review the token. ${fix}`);
  }
}
