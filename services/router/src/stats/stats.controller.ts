import { Controller, Get, Req, Res, UseGuards } from '@nestjs/common';
import type { Request, Response } from 'express';
import { FleetError, scrapeOptionsOf, sendBody, TEXT_CONTENT_TYPE } from '#libs/service';
import { InjectSettings, MetricsPage, Public, ServedWhileStarting } from '#libs/service/nest';
import { Supervisor } from '../haproxy/supervisor.js';
import { AgentMetrics } from '../metrics/agent-metrics.js';
import type { RouterSettings } from '../settings/settings.js';
import { StatsLoginGuard } from './stats-login.guard.js';

const LABELS = { handler: 'prometheus' };

/** Serves /metrics in the format that `--metrics` names. Its own guard applies `--http-auth`, as one of several ways in. */
@Controller()
@Public()
@ServedWhileStarting()
@UseGuards(StatsLoginGuard)
export class StatsController {
  constructor(
    @InjectSettings() private readonly settings: RouterSettings,
    private readonly page: MetricsPage,
    private readonly metrics: AgentMetrics,
    private readonly supervisor: Supervisor,
  ) {}

  @Get('/metrics')
  scrape(@Req() request: Request, @Res() response: Response): Promise<void> {
    if (this.settings.metrics === 'prometheus') return this.sendPrometheus(request, response);
    if (this.settings.metrics === 'csv') return this.sendCsv(response);
    throw new FleetError('NOT_FOUND', 'METRICS_OFF', 'The router runs with --metrics none.');
  }

  private async sendPrometheus(request: Request, response: Response): Promise<void> {
    const startedMs = performance.now();
    this.metrics.requestBytes.observe(
      LABELS,
      [request.method, request.url, ...request.rawHeaders].join('').length,
    );
    const page = await this.page.scrape(scrapeOptionsOf(request, response));
    await sendBody(response, TEXT_CONTENT_TYPE, page);
    this.metrics.responseBytes.observe(LABELS, page.length);
    this.metrics.requestMicroseconds.observe(LABELS, (performance.now() - startedMs) * 1000);
  }

  private async sendCsv(response: Response): Promise<void> {
    const csv = await this.supervisor.current?.send('show stat').catch(() => undefined);
    if (csv === undefined) throw new FleetError('UNAVAILABLE', 'HAPROXY_DOWN', 'HAProxy does not answer.');
    await sendBody(response, 'text/csv; charset=utf-8', Buffer.from(`${csv}\n`));
  }
}
