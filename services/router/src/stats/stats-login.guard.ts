import { hash, timingSafeEqual } from 'node:crypto';
import { type CanActivate, type ExecutionContext, Inject, Injectable, Optional } from '@nestjs/common';
import type { Request } from 'express';
import { FleetError } from '#libs/service';
import { STATS_LOGIN } from '../config/stats-login.js';
import type { ClusterTokens } from './cluster-tokens.js';

/** The injection token for ClusterTokens. With the class as the token, every router would load the Kubernetes client. */
export const CLUSTER_TOKENS = Symbol('cluster tokens');

const digestOf = (bytes: string | Buffer): Buffer => hash('sha256', bytes, 'buffer');

/** Requires the stats login or a token of the cluster, if the router takes either. */
@Injectable()
export class StatsLoginGuard implements CanActivate {
  constructor(
    @Inject(STATS_LOGIN) private readonly login: string | undefined,
    @Optional() @Inject(CLUSTER_TOKENS) private readonly tokens?: ClusterTokens,
  ) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const { login, tokens } = this;
    if (login === undefined && !tokens) return true;
    const { authorization = '' } = context.switchToHttp().getRequest<Request>().headers;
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
    ];
    throw new FleetError('UNAUTHENTICATED', 'LOGIN_REQUIRED', `Give ${ways.filter(Boolean).join(', or ')}.`);
  }
}
