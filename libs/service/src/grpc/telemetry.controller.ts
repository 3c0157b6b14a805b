import { Controller } from '@nestjs/common';
import { type ScrapeRequest, type ScrapeResponse, TelemetryServiceService } from '#libs/contracts/telemetry';
import { DEFAULT_SCRAPE_TIMEOUT_MS } from '../http/respond.js';
import { MetricsPage, TEXT_CONTENT_TYPE } from '../metrics-page.js';
import { Rpc, type RpcCall } from '../rpc.js';

const CHUNK_BYTES = 256 * 1024;

@Controller()
export class TelemetryController {
  constructor(private readonly page: MetricsPage) {}

  @Rpc(TelemetryServiceService, 'read')
  async *scrape(_request: ScrapeRequest, call: RpcCall): AsyncGenerator<ScrapeResponse> {
    const timeoutMs = Number.isFinite(call.timeoutMs) ? call.timeoutMs : DEFAULT_SCRAPE_TIMEOUT_MS;
    const body = await this.page.scrape({ signal: call.signal, timeoutMs });
    for (let offset = 0; offset < body.length; offset += CHUNK_BYTES) {
      const contentType = offset === 0 ? TEXT_CONTENT_TYPE : '';
      yield { contentType, data: body.subarray(offset, offset + CHUNK_BYTES) };
    }
  }
}
