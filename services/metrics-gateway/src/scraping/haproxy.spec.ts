import { expect, test } from '@jest/globals';
import { manyServers, sendRequests, startHaproxy, startStatusServer } from '#test/haproxy';
import { sampleValue } from '#test/metrics';
import { freePorts } from '#test/ports';
import { describeWithTools } from '#test/tools';
import { startGateway } from '../testing/gateway.js';
import { OPENMETRICS } from '../testing/pages.js';

const UNCACHED = { ROUTER_METRICS_HAPROXY_BASE_SCRAPE_INTERVAL: '0s' };

describeWithTools(['haproxy'], 'HAProxy as a target', () => {
  test('is read from its socket and its stats page, and counts survive a reload', async () => {
    const port = await freePorts();
    const haproxy = await startHaproxy(
      `frontend public\n bind 127.0.0.1:${port}\n default_backend be_http:shop:web\nbackend be_http:shop:web\n server one 127.0.0.1:${await startStatusServer()}`,
      { statsAuth: 'me:secret' },
    );
    const page = `haproxy+${haproxy.statsUrl}`;
    const targets = {
      socket: `haproxy+unix://${haproxy.socketPath}`,
      page: page.replace('//', '//me:secret@'),
      refused: page,
    };
    const gateway = await startGateway({ targets, env: UNCACHED });
    const counts = async () => {
      const text = await gateway.page('/metrics', { accept: OPENMETRICS });
      return ['socket', 'page'].map((job) =>
        sampleValue(text, 'haproxy_server_http_responses_total', {
          job,
          code: '2xx',
          namespace: 'shop',
          route: 'web',
        }),
      );
    };

    await sendRequests(`http://127.0.0.1:${port}/`, 5);
    expect(await counts()).toEqual([5, 5]);
    await haproxy.reload();
    expect(await counts()).toEqual([5, 5]);
    expect(await gateway.stateOf('refused')).toBe('BAD_STATUS');

    await haproxy.stop();
    const down = await gateway.page();
    expect([
      sampleValue(down, 'up', { job: 'socket' }),
      sampleValue(down, 'haproxy_up', { job: 'socket' }),
    ]).toEqual([0, 0]);
    expect(down).not.toContain('haproxy_server_');
  });

  test("obeys the router's variables and the target's limits", async () => {
    const url = `haproxy+unix://${(await startHaproxy(manyServers(2, 2))).socketPath}`;
    const gateway = await startGateway({
      config: [
        { name: 'edge', url },
        { name: 'small', url, body_size_limit: '1KB' },
      ],
      env: { ROUTER_METRICS_HAPROXY_SERVER_THRESHOLD: '3' },
    });
    const page = await gateway.page('/metrics/edge');
    expect(sampleValue(page, 'haproxy_exporter_server_threshold', { type: 'current' })).toBe(4);
    expect(page).toContain('haproxy_backend_bytes_in_total');
    expect(page).not.toContain('haproxy_server_');
    expect(await gateway.stateOf('small')).toBe('BODY_SIZE_LIMIT');
  });
});
