import fs from 'node:fs';
import path from 'node:path';
import { expect, it } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { command } from '#test/command-line';
import { sampleValue } from '#test/metrics';
import { eventually } from '#test/wait';
import { startWorld } from '../testing/running.js';
import { compareStores } from './compare.js';
import { parseStoreList } from './store-list.js';

it.each([
  Buffer.from('s2\ns1\n'),
  Buffer.from('\uFEFF# North\r\n s1 \t# Main Street\r\n\r\ns2\r\nS1'),
  Buffer.from('\uFEFFs1\rs2\r', 'utf16le'),
])('reads a list as people save it (%#)', (bytes) => expect(parseStoreList(bytes)).toEqual(['s1', 's2']));

it.each([
  ['s1\ns2,s3', 'line 2 is "s2,s3": expected up to 200 letters'],
  ['s1\n'.repeat(400_000), 'longer than'],
  ['s1\0', 'not UTF-8'],
  ['# None\n', 'it names no store'],
])('refuses a bad list (%#)', (text, cause) =>
  expect(() => parseStoreList(Buffer.from(text))).toThrow(cause),
);

it.each([
  ['s1', { s1abcdef: 'out_of_sync' }, 'connected', []],
  ['S1', { 's1-abcdef': 'synced' }, 'connected', []],
  ['s1', { s1: 'synced' }, 'connected', []],
  ['s1', { s1abcdef: 'left', s1ghijkl: 'synced' }, 'connected', ['s1abcdef']],
  ['s1', { s1abcdef: 'disconnected' }, 'disconnected', []],
  ['s1', { s10abcdef: 'synced' }, 'missing', []],
])('store %s among %j is %s', (id, statuses, state, staleClusterNames) => {
  const members = Object.entries(statuses).map(([name, status]) => ({ name, status }));
  expect(compareStores([id], { role: 'master', members })).toMatchObject([{ state, staleClusterNames }]);
});

it('on a primary with 3,000 stores, exports and lists the absent ones, and follows the file', async () => {
  const { controller, clock, startExporter } = await startWorld();
  const ids = Array.from({ length: 3000 }, (_, i) => `store-${1000 + i}`);
  const ownMembers = ids.slice(1).map((id) => ({ name: `${id}abc123`, status: 'synced' }));
  ownMembers.at(-1).status = 'disconnected';
  Object.assign(controller.federation, { role: 'master', ownMembers });
  const EXPECTED_STORES_FILE = path.join(scratchFolder(), 'stores');
  fs.writeFileSync(EXPECTED_STORES_FILE, ids.join('\n'));
  const service = await startExporter({ EXPECTED_STORES_FILE, EXPORTER_METRICS: 'summary' });
  const stores = () => command(['join', 'stores', '--federation', service.grpcAddress]);

  const page = await service.scrape();
  expect(page.match(/^fleetport_federation_store_connected.* 0$/gm)).toEqual([
    'fleetport_federation_store_connected{store_id="store-1000",state="missing"} 0',
    'fleetport_federation_store_connected{store_id="store-3999",state="disconnected"} 0',
  ]);
  expect(sampleValue(page, 'fleetport_federation_store_connected', { store_id: 'store-1001' })).toBe(1);
  expect(await stores()).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(
      /^STORE .*\nstore-1000 +Missing .*\nstore-3999 +Disconnected +store-3999abc123 .*\n$/,
    ),
    stderr: '2998 of 3000 expected stores are connected.\n',
  });

  fs.writeFileSync(EXPECTED_STORES_FILE, 'store-1001');
  await clock.advance(2000);
  await eventually(async () => expect(await stores()).toMatchObject({ code: 0, stdout: '' }));
});

it('says where the list is kept when there is none', async () => {
  const { client } = await (await startWorld()).startExporter();
  await expect(client.listStores({})).rejects.toThrow('EXPECTED_STORES_FILE');
});
