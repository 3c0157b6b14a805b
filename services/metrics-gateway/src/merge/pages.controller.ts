import { Controller, Get, Param, Req, Res } from '@nestjs/common';
import type { Request, Response } from 'express';
import { FleetError, scrapeOptionsOf, sendText } from '#libs/service';
import { negotiate } from '../exposition/formats.js';
import { LOOP_DETECTED } from '../scraping/http-transport.js';
import { parseVia, VIA_HEADER } from '../scraping/requester.js';
import { type Chunks, PageBuilder, type PageRequest } from './page-builder.js';
import { parseSelectors } from './selector.js';
import { sendPage } from './send-page.js';

@Controller()
export class PagesController {
  constructor(private readonly pages: PageBuilder) {}

  @Get('/metrics')
  metrics(@Res() response: Response): Promise<void> {
    return this.serve(response, (request) => this.pages.mergedPage(request));
  }

  @Get('/metrics/*name')
  target(@Param('name') segments: string[], @Res() response: Response): Promise<void> {
    return this.serve(response, (request) => this.pages.targetPage(segments.join('/'), request));
  }

  @Get('/federate')
  federate(@Req() { url }: Request, @Res() response: Response): Promise<void> {
    const matches = new URL(url, 'http://localhost').searchParams.getAll('match[]');
    return this.serve(response, async (request) =>
      this.pages.mergedPage({ ...request, selectors: await parseSelectors(matches) }),
    );
  }

  private async serve(response: Response, build: (request: PageRequest) => Promise<Chunks>): Promise<void> {
    const { headers } = response.req;
    const output = negotiate(headers.accept, headers['user-agent']);
    const via = parseVia(String(headers[VIA_HEADER] ?? '').split(','));
    const { signal, timeoutMs } = scrapeOptionsOf(response.req, response);
    const hasTimeout = 'x-prometheus-scrape-timeout-seconds' in headers;
    try {
      const chunks = await build({ output, via, signal, timeoutMs: hasTimeout ? timeoutMs : Infinity });
      await sendPage(response, output.contentType, chunks);
    } catch (error) {
      if (!(error instanceof FleetError && error.reason === 'GATEWAY_LOOP')) throw error;
      sendText(response, LOOP_DETECTED, error.message);
    }
  }
}
