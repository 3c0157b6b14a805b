import { hash, timingSafeEqual } from 'node:crypto';
import { type CanActivate, type ExecutionContext, Inject, Injectable, Optional } from '@nestjs/common';
import type { Request } from 'express';
import { type CommonSettings, FleetError } from '#libs/service';
import { Authenticator, InjectSettings } from '#libs/service/nest';
import { STATS_LOGIN } from '../config/stats-login.js';
import type { ClusterTokens } from './cluster-tokens.js';

/** The injection token for ClusterTokens. With the class as the token, every router would load the Kubernetes client. */
export const CLUSTER_TOKENS = Symbol('cluster tokens');

const digestOf = (bytes: string | Buffer): Buffer => hash('sha256', bytes, 'buffer');

/** Requires one of the ways in that the router has: the stats login, a token of the cluster, or one of `--auth-tokens`. */
@Injectable()
export class StatsLoginGuard implements CanActivate {
  constructor(
    @InjectSettings() private readonly settings: CommonSettings,
    private readonly authenticator: Authenticator,
    @Inject(STATS_LOGIN) private readonly login: string | undefined,
    @Optional() @Inject(CLUSTER_TOKENS) private readonly tokens?: ClusterTokens,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const { login, tokens } = this;
    const request = context.switchToHttp().getRequest<Request>();
    const hasOtherWays = login !== undefined || tokens !== undefined;
    try {
      this.authenticator.checkHttp(request);
      if (this.settings.httpAuth || !hasOtherWays) return true;
    } catch (error) {
      if (!hasOtherWays || !(error instanceof FleetError) || error.code !== 'UNAUTHENTICATED') throw error;
    }
    const { authorization = '' } = request.headers;
    const [, token] = /^Bearer +(\S+)$/i.exec(authorization) ?? [];
    if (tokens && token) {
      await tokens.check(token);
      return true;
    }
    const [, encoded = ''] = /^Basic +(\S+)$/i.exec(authorization) ?? [];
    if (login !== undefined && timingSafeEqual(digestOf(Buffer.from(encoded, 'base64')), digestOf(login)))
      return true;
    const ways = [
      login !== undefined && 'the user and password of --stats-username and --stats-password',
      tokens && 'a bearer token of the cluster',
      this.settings.httpAuth && 'a token of --auth-tokens',
    ];
    throw new FleetError('UNAUTHENTICATED', 'LOGIN_REQUIRED', `Give ${ways.filter(Boolean).join(', or ')}.`);
  }
}
