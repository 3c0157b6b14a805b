import { Controller, Get, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { Clock } from '#libs/async';
import type { ListBindingsRequest, ListBindingsResponse } from '#libs/contracts/ports';
import type { ServiceReply } from '#libs/overview';
import { sendBody } from '#libs/service';
import { TargetCatalog } from '../targets/target-catalog.js';
import { CONTENT_SECURITY_POLICY, pageHtml } from './html.js';
import { OverviewCollector } from './overview-collector.js';
import { ServiceCaller } from './service-caller.js';
import { bindingsRequestOf, homeView, poolView, rolloutView, type View } from './views.js';

@Controller()
export class OverviewController {
  constructor(
    private readonly collector: OverviewCollector,
    private readonly catalog: TargetCatalog,
    private readonly caller: ServiceCaller,
    private readonly clock: Clock,
  ) {}

  /** Every view is at `/` and is chosen by the query, so that links work behind a proxy's prefix. */
  @Get('/')
  async overview(@Req() request: Request, @Res() response: Response): Promise<void> {
    const query = new URLSearchParams(/\?(.*)/.exec(request.url)?.[1]);
    const body = Buffer.from(pageHtml(await this.viewFor(query), this.clock.nowMs()));
    response
      .setHeader('content-security-policy', CONTENT_SECURITY_POLICY)
      .setHeader('cache-control', 'no-store');
    await sendBody(response, 'text/html; charset=utf-8', body);
  }

  private async viewFor(query: URLSearchParams): Promise<View> {
    const collected = await this.collector.collect();
    if (query.has('rollout')) return rolloutView(collected, query);
    if (!query.has('pool')) return homeView(collected, query);
    const request = bindingsRequestOf(collected, query);
    return poolView(collected, query, request && (await this.listBindings(query.get('source'), request)));
  }

  private async listBindings(
    source: string | null,
    request: Partial<ListBindingsRequest>,
  ): Promise<ServiceReply<ListBindingsResponse> | undefined> {
    const { connectPorts } = await import('#libs/contracts/ports');
    const target = (await this.catalog.known()).find(({ spec }) => spec.name === source);
    return (
      target &&
      this.caller.call(target, connectPorts, (client, options) => client.listBindings(request, options))
    );
  }
}
