import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '@jest/globals';
import { load } from 'js-yaml';
import { createAuthority } from '#test/authority';
import { scratchFolder } from '#test/cleanup';
import { startExporter } from '#test/exporter';
import { PROJECT_ROOT } from '#test/find-tool';
import { serve } from '#test/processes';
import { startPrometheus } from '#test/prometheus';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';

describeWithTools(['prometheus', 'openssl'], "the docs' configuration for a store behind NAT", () => {
  test("pushes the gateway's targets to a central Prometheus, also what was read while that was out of reach", async () => {
    const page = fs.readFileSync(path.join(PROJECT_ROOT, 'docs/metrics-fleet.md'), 'utf8');
    const [, written] = /## Pushing from behind NAT[^]*?```yaml\n([^]*?)```/.exec(page);
    let reads = 0;
    const till = await startExporter((_, response) => response.end(`sales_total ${++reads}\n`));
    const gateway = await serve('metrics-gateway', ['--target', `till=${till.url}`]);
    const central = await startPrometheus([], { flags: ['--web.enable-remote-write-receiver'] });

    // Stands for the proxy in front of the central Prometheus, which ends TLS and checks the store's token.
    const authority = createAuthority();
    const { certFile, keyFile } = authority.issue('/CN=loopback');
    let isReachable = false;
    const front = await startExporter(
      async (request, response) => {
        const { authorization, 'content-type': type, 'content-encoding': encoding } = request.headers;
        if (!isReachable || authorization !== 'Bearer sesame')
          return response.writeHead(isReachable ? 401 : 503).end();
        const [headers, body] = [
          { 'content-type': type, 'content-encoding': encoding },
          Buffer.concat(await request.toArray()),
        ];
        response
          .writeHead(
            (await fetch(`http://${central.address}${request.url}`, { method: 'POST', headers, body }))
              .status,
          )
          .end();
      },
      { tls: { cert: fs.readFileSync(certFile), key: fs.readFileSync(keyFile) } },
    );
    const folder = scratchFolder();
    fs.writeFileSync(path.join(folder, 'token'), 'sesame');
    fs.copyFileSync(authority.caFile, path.join(folder, 'ca.crt'));
    const text = written
      .replace('127.0.0.1:7414', gateway.httpAddress)
      .replace('metrics.example.com', front.address)
      .replaceAll('/etc/prometheus', folder)
      .replace('30s', '2s');
    const config = load(text) as { scrape_configs: object[] };
    await startPrometheus(config.scrape_configs, { features: ['agent'], config });

    await eventually(() => expect(front.requests.length).toBeGreaterThan(0));
    const readsInOutage = reads;
    isReachable = true;
    await eventually(async () => {
      const [first] = await central.query('min_over_time(sales_total[1h])');
      expect(first).toMatchObject({ job: 'till', instance: till.address, store: 'store-0042' });
      expect(first.value).toBeLessThanOrEqual(readsInOutage);
      expect(await central.values('up{job="till",store="store-0042"}')).toEqual([1]);
    });
  });
});
