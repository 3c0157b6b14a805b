import type { Clock } from '#libs/async';
import { HaproxyExporter, type HaproxyMetricsSettings, socketSource, urlSource } from '#libs/haproxy';
import { failureOf } from './failures.js';
import { chunksOf } from './http-body.js';
import { get } from './http-transport.js';
import type { InstanceRequest, InstanceResponse } from './transport.js';

/** Reads one HAProxy. Keep it as long as the instance exists, because it holds the counters' totals across reloads. */
export class HaproxyTransport {
  private readonly exporter: HaproxyExporter;

  constructor(
    private latest: InstanceRequest,
    settings: HaproxyMetricsSettings,
    clock: Clock,
  ) {
    const { protocol, host, url } = latest.target.location;
    const source =
      protocol === 'haproxy+unix'
        ? socketSource(host)
        : urlSource(url, async (csvUrl, signal) =>
            chunksOf(await get(csvUrl, '*/*', { ...this.latest, signal }), signal),
          );
    this.exporter = new HaproxyExporter(source, settings, clock);
  }

  async read(request: InstanceRequest, maxBytes: number): Promise<InstanceResponse> {
    this.latest = request;
    const { parts, failure } = await this.exporter.scrapeParts({ signal: request.signal, maxBytes });
    return { format: 'text', chunks: parts, failure: failure && failureOf(failure) };
  }
}
