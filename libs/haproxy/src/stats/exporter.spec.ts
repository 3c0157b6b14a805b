import { Readable } from 'node:stream';
import { describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { readSettings } from '#libs/service';
import { ManualClock } from '#test/manual-clock';
import { sampleValue } from '#test/metrics';
import { waitFor } from '#test/wait';
import { HaproxyExporter, haproxyMetricsSettings, readStatsCsv, urlSource } from '../index.js';
import { writePage } from './page.js';

const HEADERS = ['pxname', 'svname', 'type', 'status', 'last_chk', 'stot', 'hrsp_2xx', 'bin'];
const csv = (rows, headers = HEADERS) =>
  [`# ${headers},`, ...rows.map((row) => `${headers.map((header) => row[header] ?? '')},`), ''].join('\n');
const frontend = (stot, more = {}) => ({ pxname: 'f', svname: 'FRONTEND', type: 0, stot, ...more });
const server = (more = {}) => ({ pxname: 'be_http:n:r', svname: 's', type: 2, stot: 0, ...more });

function exporterOf(answer, env = {}) {
  const clock = new ManualClock();
  const settings = readSettings(haproxyMetricsSettings, [], {
    ROUTER_METRICS_HAPROXY_BASE_SCRAPE_INTERVAL: '0s',
    ...env,
  });
  const fetchBody = async (url, signal) => Readable.from([Buffer.from(await answer(url, signal))]);
  const exporter = new HaproxyExporter(
    urlSource(new URL('http://haproxy.test/s'), fetchBody),
    settings,
    clock,
  );
  const scrape = async (options = {}) => {
    const { page, failure } = await exporter.scrape({ signal: new AbortController().signal, ...options });
    return { page: page.toString(), failure };
  };
  return { clock, exporter, scrape };
}
const pageOf = async (text, env?) => (await exporterOf(() => text, env).scrape()).page;
const untilAborted = (signal) =>
  new Promise((_resolve, reject) => signal.addEventListener('abort', () => reject(signal.reason)));

describe('reading the CSV', () => {
  it('finds columns by the header, in any order', async () => {
    const rows = [frontend(7, { bin: 2 ** 53 })];
    const page = await pageOf(csv(rows, HEADERS.toReversed()));
    expect(page).toBe(await pageOf(csv(rows)));
    expect(page).toContain('haproxy_frontend_bytes_in_total{frontend="f"} 9007199254740992\n');
  });

  it('gives the same rows however the bytes are cut, with quotes, a BOM and CRLF', async () => {
    const rows = [server({ last_chk: '"a, ""b"""', stot: 12 }), frontend(3)];
    const { rows: want } = await readStatsCsv([Buffer.from(csv([server({ stot: 12 }), frontend(3)]))]);
    const bytes = Buffer.from(`\uFEFF${csv(rows).replaceAll('\n', '\r\n')}`);
    for (let at = 0; at < bytes.length; at++) {
      expect((await readStatsCsv([bytes.subarray(0, at), bytes.subarray(at)])).rows).toEqual(want);
    }
  });

  it('gives the same rows when it overwrites those of another read', async () => {
    const row = fc.record({
      pxname: fc.constantFrom('a', 'b'),
      svname: fc.constantFrom('x', 'y'),
      type: fc.nat(2),
      stot: fc.option(fc.nat()),
      bin: fc.nat(),
    });
    const table = fc
      .tuple(fc.array(row), fc.constantFrom(HEADERS, HEADERS.slice(0, -1)))
      .map(([rows, headers]) => [Buffer.from(csv(rows, headers))]);
    await fc.assert(
      fc.asyncProperty(table, table, async (earlier, later) => {
        const { rows } = await readStatsCsv(earlier);
        expect(await readStatsCsv(later, Infinity, rows)).toEqual(await readStatsCsv(later));
      }),
    );
  });

  it('gives no sample for an empty cell or a listener', async () => {
    const page = await pageOf(csv([frontend(1), { pxname: 'f', svname: 'sock-1', type: 3, bin: 5 }]));
    expect(page).not.toMatch(/bytes_in|sock-1/);
  });

  it.each([
    ...['UP', 'UP 1/3', 'UP -1/3', 'OPEN', 'no check'].map((status) => [status, 1]),
    ...['DOWN', 'DOWN 1/2', 'MAINT', 'MAINT (via a/b)', 'DRAIN', 'NOLB'].map((status) => [status, 0]),
  ])('reads the status %s as %d', async (status, up) => {
    expect(sampleValue(await pageOf(csv([server({ status })])), 'haproxy_server_up')).toBe(up);
  });

  it.each([
    ['<!DOCTYPE html>\n<html>', /web page/],
    ['', /empty answer/],
    ['Unknown command\n', /no pxname column/],
    [`${csv([])}a,b,2\n`, /Line 2 .* has 3 columns/],
    [csv([frontend('many')]), /Column 5 in line 2 .* not a number/],
    [csv([server({ pxname: '' })]), /Line 2 .* no valid proxy name/],
    [csv([server({ pxname: 'other/web' })]), /Line 2 .* no valid proxy name/],
    [csv([frontend(1)]).slice(0, -3), /breaks off/],
    [csv([]) + 'x'.repeat(70_000), /over 65536 bytes/],
  ])('reports malformed answer %#', async (text, reason) => {
    const { page, failure } = await exporterOf(() => text).scrape();
    expect(failure?.message).toMatch(reason);
    expect(page).toMatch(
      /^haproxy_up 0$[^]*^haproxy_exporter_up 0$[^]*^haproxy_exporter_csv_parse_failures 1$/m,
    );
  });

  it('holds both the CSV and the page to the size limit', async () => {
    const text = csv([frontend(1)]);
    const size = (await pageOf(text)).length;
    const failureAt = async (maxBytes) =>
      (await exporterOf(() => text).scrape({ maxBytes })).failure?.message;
    expect(await failureAt(text.length - 1)).toMatch(/CSV is over the limit/);
    expect(await failureAt(size - 1)).toMatch(/metrics are over the limit/);
    expect(await failureAt(size)).toBeUndefined();
  });
});

describe('labels', () => {
  it.each([
    ['be_http:n:r', 'backend="http",namespace="n",route="r"'],
    ['be_edge_http:n:r', 'backend="https-edge",namespace="n",route="r"'],
    ['be_secure:n:r', 'backend="https",namespace="n",route="r"'],
    ['be_tcp:n:r', 'backend="tcp",namespace="n",route="r"'],
    ['"a""\\b"', 'backend="other/a\\"\\\\b",namespace="",route=""'],
  ])('of the backend %s', async (pxname, labels) => {
    expect(await pageOf(csv([{ pxname, type: 1, stot: 1 }]))).toContain(`connections_total{${labels}} 1`);
  });

  it.each([
    ['pod:p:svc:http:10.0.0.1:80', 'pod="p",route="r",server="10.0.0.1:80",service="svc"'],
    ['pod:p:svc::fd00::1:80', 'pod="p",route="r",server="fd00::1:80",service="svc"'],
    ['ept:svc:http:10.0.0.1:80', 'pod="",route="r",server="10.0.0.1:80",service="svc"'],
    ['web1', 'pod="",route="r",server="web1",service=""'],
  ])('of the server %s', async (svname, labels) => {
    expect(await pageOf(csv([server({ svname })]))).toContain(`connections_total{namespace="n",${labels}} 0`);
  });

  it('never makes two rows one series', async () => {
    const rows = [
      ...['a', 'b', 'b'].map((pxname) => server({ pxname })),
      ...['x', 'y'].map((port) => server({ svname: `ept:svc:${port}:10.0.0.1:80` })),
    ];
    const lines = (await pageOf(csv(rows))).match(/^haproxy_server_connections_total.*/gm);
    expect([lines?.length, new Set(lines).size]).toEqual([4, 4]);
  });
});

describe('counters', () => {
  it('add up what every process was seen to count, and never fall', async () => {
    const step = fc.record({ reload: fc.boolean(), requests: fc.nat(50) });
    await fc.assert(
      fc.asyncProperty(fc.array(step), async (steps) => {
        let [scrapes, inProcess, total] = [0, 0, 0];
        const { scrape } = exporterOf(() => csv([frontend(++scrapes), server({ hrsp_2xx: inProcess })]));
        for (const { reload, requests } of steps) {
          if (reload) [scrapes, inProcess] = [0, 0];
          inProcess += requests;
          total += requests;
          await scrape();
          expect(sampleValue((await scrape()).page, 'haproxy_server_http_responses_total')).toBe(total);
        }
      }),
    );
  });

  it('start again for a server that was absent from a read', async () => {
    const answers = [[server({ stot: 5 })], [], [server({ stot: 7 })]];
    const { scrape } = exporterOf(() => csv([frontend(9), ...answers.shift()]));
    await scrape();
    await scrape();
    expect(sampleValue((await scrape()).page, 'haproxy_server_connections_total')).toBe(7);
  });

  it('stay as they were on a page that is written after the next read', async () => {
    let reads = 0;
    const { exporter } = exporterOf(() => csv([frontend(++reads)]));
    const { signal } = new AbortController();
    const { parts } = await exporter.scrapeParts({ signal });
    await exporter.scrapeParts({ signal });
    expect(sampleValue(String(await writePage(parts)), 'haproxy_frontend_connections_total')).toBe(1);
  });

  it('carry on when one server is replaced, and through a failed read', async () => {
    const reading = (stot, bin) => csv([frontend(9), server({ stot, bin })]);
    const answers = [reading(5, 100), '', reading(1, 300)];
    const { scrape } = exporterOf(() => answers.shift());
    await scrape();
    await scrape();
    const { page } = await scrape();
    expect(sampleValue(page, 'haproxy_server_bytes_in_total')).toBe(400);
    expect(sampleValue(page, 'haproxy_frontend_connections_total')).toBe(9);
  });
});

describe('when HAProxy is read', () => {
  it('reuses a reading for an interval that grows with the rows reported', async () => {
    const text = csv(Array.from({ length: 900 }, (_, index) => server({ svname: `s${index}` })));
    const { scrape, clock } = exporterOf(() => text, { ROUTER_METRICS_HAPROXY_BASE_SCRAPE_INTERVAL: '' });
    const readsAfter = async (ms) => {
      await clock.advance(ms);
      return sampleValue((await scrape()).page, 'haproxy_exporter_total_scrapes');
    };
    expect([await readsAfter(0), await readsAfter(7499), await readsAfter(1)]).toEqual([1, 1, 2]);
    expect(sampleValue((await scrape()).page, 'haproxy_exporter_scrape_interval')).toBe(7);
  });

  it('shares one read and one page among scrapes that come together', async () => {
    let reads = 0;
    const { exporter } = exporterOf(() => csv([frontend(++reads)]));
    const scrape = () => exporter.scrape({ signal: new AbortController().signal });
    const scrapes = await Promise.all([scrape(), scrape(), scrape()]);
    expect(reads).toBe(1);
    expect(new Set(scrapes.map(({ page }) => page)).size).toBe(1);
  });

  it('gives up at the timeout', async () => {
    const { scrape, clock } = exporterOf((_url, signal) => untilAborted(signal));
    const scraping = scrape();
    await waitFor(() => clock.pendingMs.includes(5000));
    await clock.advance(5000);
    expect((await scraping).failure?.message).toMatch(/within 5000 ms/);
  });

  it('serves the next caller when the one before leaves', async () => {
    let reads = 0;
    const { scrape } = exporterOf((_url, signal) => (reads++ ? csv([]) : untilAborted(signal)));
    const leaving = new AbortController();
    const [first, second] = [scrape({ signal: leaving.signal }), scrape()];
    await waitFor(() => reads === 1);
    leaving.abort(new Error('left'));
    await expect(first).rejects.toThrow('left');
    expect((await second).failure).toBeUndefined();
  });
});

describe('the choice of columns', () => {
  it.each(['7', ' STOT, 11 ', '79'])('takes %j', async (ROUTER_METRICS_HAPROXY_EXPORTED) => {
    const page = await pageOf(csv([frontend(1, { bin: 1 })]), { ROUTER_METRICS_HAPROXY_EXPORTED });
    expect(page.match(/^haproxy_frontend_\w+/gm)).toEqual(['haproxy_frontend_connections_total']);
  });

  it.each(['7,sessions', '11'])('refuses %j', (ROUTER_METRICS_HAPROXY_EXPORTED) => {
    expect(() => exporterOf(() => '', { ROUTER_METRICS_HAPROXY_EXPORTED })).toThrow(/EXPORTED is .*expected/);
  });
});
