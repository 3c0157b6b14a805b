import { describe, expect, test } from '@jest/globals';
import { startExporter } from '#test/exporter';
import { ManualClock } from '#test/manual-clock';
import { sampleValue } from '#test/metrics';
import { startGateway } from '../testing/gateway.js';
import { OPENMETRICS } from '../testing/pages.js';

const PAGE = '# TYPE sales counter\nsales_total 3 # {trace="t"} 1\n# EOF\n';

async function startStore() {
  const { url } = await startExporter(PAGE);
  const gateway = await startGateway({ config: [{ name: 'till', url, labels: { instance: 'front' } }] });
  return { ...gateway, url: `grpc://${gateway.grpcAddress}` };
}

describe('grpc:// to another gateway', () => {
  test('brings its targets under their own identity, and keeps stores with equal targets apart', async () => {
    const [one, two] = [await startStore(), await startStore()];
    const head = await startGateway({
      config: [
        { name: 'one', url: one.url, labels: { region: 'north' } },
        { name: 'two', url: two.url },
      ],
    });
    // The selector names a job that only the stores have, before the head knows that they are gateways.
    const selected = await head.page('/federate?match[]={job="till",__name__=~"sales.*|up"}', {
      accept: OPENMETRICS,
    });
    expect(selected.match(/^[^#].*/gm)).toEqual([
      'up{gateway="one",region="north",job="till",instance="front"} 1',
      'up{gateway="two",job="till",instance="front"} 1',
      'sales_total{gateway="one",region="north",job="till",instance="front"} 3 # {trace="t"} 1',
      'sales_total{gateway="two",job="till",instance="front"} 3 # {trace="t"} 1',
    ]);
    const page = await head.page();
    expect(page.match(/(?<=^fleetport_build_info\{job=")[^"]+/gm)).toEqual(['one', 'two', 'metrics-gateway']);
    expect(sampleValue(page, 'up', { job: 'one', instance: one.grpcAddress })).toBe(1);
  });

  test('through two levels names both gateways', async () => {
    const region = await startGateway({ targets: { store: (await startStore()).url } });
    const head = await startGateway({ targets: { north: `grpc://${region.grpcAddress}` } });
    const labels = { gateway: 'north', exported_gateway: 'store', job: 'till' };
    expect(sampleValue(await head.page(), 'sales_total', labels)).toBe(3);
  });

  test('brings them even if relabeling drops its own metrics, and not with own_metrics_only', async () => {
    const { url } = await startStore();
    const rule = { action: 'keep', source_labels: ['__name__'], regex: 'sales.*' };
    const head = await startGateway({ config: [{ name: 'all', url, metric_relabel_configs: [rule] }] });
    await head.client.applyTarget({ target: { name: 'own', url, ownMetricsOnly: true } });
    const page = await head.page();
    expect(page.match(/(?<=^sales_total\{gateway=")\w+/gm)).toEqual(['all']);
    expect(sampleValue(page, 'fleetport_build_info', { job: 'own' })).toBe(1);
  });
});

// These clocks never advance, so no timeout can be what ends a loop.
describe('a loop', () => {
  test.each(['http', 'grpc'])(
    'of a gateway that reads itself over %s ends at once, and the rest is read once',
    async (scheme) => {
      const source = await startExporter('x 1\n');
      const gateway = await startGateway({ targets: { a: source.url }, clock: new ManualClock() });
      const address = scheme === 'http' ? gateway.httpAddress : gateway.grpcAddress;
      await gateway.client.applyTarget({ target: { name: 'self', url: `${scheme}://${address}` } });
      expect(await gateway.stateOf('self')).toBe('LOOP');
      expect(source.requests).toHaveLength(1);
    },
  );

  test('of two gateways ends at once, also when both are scraped together', async () => {
    const gateways = [
      await startGateway({ clock: new ManualClock() }),
      await startGateway({ clock: new ManualClock() }),
    ];
    for (const [index, { client }] of gateways.entries())
      await client.applyTarget({
        target: { name: 'peer', url: `grpc://${gateways[1 - index].grpcAddress}` },
      });
    for (const page of await Promise.all(gateways.map((gateway) => gateway.page()))) {
      expect(page.match(/^fleetport_gateway_target_error.*/gm)).toEqual([
        expect.stringMatching(/\{gateway="peer",job="peer",.*reason="LOOP"/),
      ]);
    }
  });
});
