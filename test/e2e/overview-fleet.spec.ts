import fs from 'node:fs';
import path from 'node:path';
import { promisify } from 'node:util';
import { Server, ServerCredentials } from '@grpc/grpc-js';
import { beforeAll, expect, test } from '@jest/globals';
import { FederationJoinServiceService, JoinStatus } from '#libs/contracts/federation';
import { TelemetryServiceService } from '#libs/contracts/telemetry';
import { openBrowser } from '#test/browser';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { startNeuVector } from '#test/neuvector';
import { fleetport, serve } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';

const STORES = 'NeuVector federation';
const IDS = Array.from({ length: 3000 }, (_, i) => `store-${String(i).padStart(4, '0')}`);
const hasFailed = (id: string) => id.endsWith('77');
const isDisconnected = (id: string) => id.endsWith('500');

function statusOf(storeId: string) {
  const membership = { primaryName: 'hq', linkStatus: 'connected' };
  const own = hasFailed(storeId)
    ? { state: 'JOIN_STATE_FAILED', attempts: 11, lastError: 'The primary rejected the token.' }
    : { state: 'JOIN_STATE_JOINED', attempts: 1, clusterName: `${storeId}x7k2m9`, membership };
  return JoinStatus.create({ storeId, membershipWanted: true, ...own });
}

/** One server stands in for every store's federation-join. A call's token says which store it is for. */
async function serveStores() {
  const server = new Server();
  server.addService(FederationJoinServiceService, {
    getStatus: ({ metadata }, answer) =>
      answer(null, statusOf(metadata.get('authorization')[0].split(' ')[1])),
  });
  server.addService(TelemetryServiceService, { scrape: (stream) => stream.end() });
  onCleanUp(() => server.forceShutdown());
  return promisify(server.bindAsync.bind(server))('127.0.0.1:0', ServerCredentials.createInsecure());
}

describeWithTools(['chromium'], 'the overview of 3,000 stores', () => {
  let browser: Awaited<ReturnType<typeof openBrowser>>;
  let gateway, primary;
  const home = () => `http://${gateway.httpAddress}/`;
  const countsOf = (name: string) => browser.section(name).locator('nav.counts a').allTextContents();

  beforeAll(async () => {
    const [controller, port, folder] = [await startNeuVector(), await serveStores(), scratchFolder()];
    controller.federation.role = 'master';
    controller.federation.ownMembers = IDS.filter((id) => !hasFailed(id)).map((id) => ({
      name: `${id}x7k2m9`,
      status: isDisconnected(id) ? 'disconnected' : 'synced',
    }));
    const EXPECTED_STORES_FILE = path.join(folder, 'stores');
    fs.writeFileSync(EXPECTED_STORES_FILE, [...IDS, 'never-installed'].join('\n'));
    primary = await serve('federation-join', [], {
      env: { CTRL_API_SERVICE: controller.address, EXPECTED_STORES_FILE },
    });
    const targets = [
      { name: 'hq', url: `grpc://${primary.grpcAddress}` },
      ...IDS.map((name) => ({ name, url: `grpc://127.0.0.1:${port}`, bearer_token: name })),
    ];
    fs.writeFileSync(path.join(folder, 'targets.yaml'), JSON.stringify({ targets }));
    gateway = await serve('metrics-gateway', ['--config', path.join(folder, 'targets.yaml')]);
    browser = await openBrowser();
    await browser.page.clock.install();
    await eventually(async () => {
      await browser.page.goto(home());
      expect(await countsOf(STORES)).toEqual([
        'All 3002',
        '1 Missing',
        '30 Failed',
        '3 Disconnected',
        '1 Disabled',
        '2967 Joined',
      ]);
      expect(await countsOf('Targets')).toEqual(['All 3001', '3001 Up']);
    }, 200_000);
  }, 300_000);

  test('is one table, with its problems first, and nothing red for services that are not installed', async () => {
    const { page, section, rowsOf, screenshot } = browser;
    await page.goto(home());
    await screenshot('fleet');
    expect(
      await page.getByRole('region').evaluateAll((all) => all.map(({ ariaLabel }) => ariaLabel)),
    ).toEqual(['Problems', STORES, 'Targets']);
    expect(await section('Problems').getByRole('listitem').allTextContents()).toEqual([
      `${STORES}: 34 problems`,
    ]);
    const rows = await rowsOf(STORES);
    expect(rows).toHaveLength(25);
    expect(rows.slice(0, 2)).toEqual([
      ['never-installed', 'Missing', '', '', '', 'The primary does not list it.', 'hq'],
      ['store-0077', 'Failed', '', '', '11', 'The primary rejected the token.', 'store-0077'],
    ]);
    expect(
      await page.getByText('No target answers as port-allocator or policy-detector').getAttribute('class'),
    ).toBeNull();
  });

  test('is searched, filtered and paged by keyboard', async () => {
    const { page, section, rowsOf } = browser;
    const pressEnter = () => Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
    const tabTo = async (text: string) => {
      for (let tabs = 0; tabs < 30; tabs++) {
        await page.keyboard.press('Tab');
        if ((await page.locator(':focus').allTextContents()).includes(text)) return;
      }
      throw new Error(`Tab never reaches ${text}.`);
    };
    await page.goto(home());
    await tabTo('30 Failed');
    await pressEnter();
    await tabTo('Next');
    await pressEnter();
    expect((await rowsOf(STORES)).map(([store]) => store)).toEqual(IDS.filter(hasFailed).slice(25));
    expect(await section(STORES).innerText()).toContain('26 to 30 of 30');

    await page.goto(home());
    await page.keyboard.press('Tab');
    await page.keyboard.type(' STORE-2500 ');
    await pressEnter();
    expect((await rowsOf(STORES)).map((row) => row.slice(0, 2))).toEqual([['store-2500', 'Disconnected']]);
  });

  test('fits a phone', async () => {
    const { page, screenshot } = browser;
    await page.setViewportSize({ width: 360, height: 740 });
    await page.goto(`${home()}?q=500`);
    await screenshot('phone');
    const overflowing = await page
      .locator('html, section')
      .evaluateAll((all) =>
        all.filter((each) => each.scrollWidth > each.clientWidth).map(({ tagName }) => tagName),
      );
    await page.setViewportSize({ width: 1200, height: 600 });
    expect(overflowing).toEqual([]);
  });

  test("refreshes by itself, and keeps the keyboard's focus and a half-typed search", async () => {
    const { page, section, requested, complaints } = browser;
    await page.goto(home());
    await page.getByLabel('Search').fill('half');
    await section(STORES).getByRole('link', { name: 'Next' }).focus();
    const before = await page.locator('time').getAttribute('datetime');
    await page.clock.fastForward(10_000);
    await eventually(async () =>
      expect(await page.locator('time').getAttribute('datetime')).not.toBe(before),
    );
    expect([
      await page.locator(':focus').textContent(),
      await page.getByLabel('Search').inputValue(),
    ]).toEqual(['Next', 'half']);
    expect(requested.filter((url) => !url.startsWith(home()))).toEqual([]);
    expect(complaints).toEqual([]);

    await page.route('**', (route) => route.abort(), { times: 1 });
    await page.clock.fastForward(10_000);
    await eventually(async () =>
      expect(await page.getByRole('status').textContent()).toContain('out of date'),
    );
    complaints.length = 0;
  });

  test('fleetport status counts, searches and pages the same, and fleetport check fails', async () => {
    const cli = (...args: string[]) =>
      fleetport([`--federation=${primary.grpcAddress}`, ...args, 'federation-join']);
    const { code, stdout } = await cli('status');
    expect(code).toBe(0);
    expect(stdout).toMatch(
      /^NeuVector federation: 34 problems\n\n.*: 31 Missing, 3 Disconnected, 1 Disabled, 2967 Joined\nSTORE .*\nnever-installed +Missing/,
    );
    expect(stdout).toContain('Rows 1 to 100 of 3002.');
    expect((await cli('status', '--page=31')).stdout).toMatch(/^store-2999 +Joined/m);
    expect((await cli('status', '--search=store-1500')).stdout.match(/^store-.*/gm)).toEqual([
      expect.stringContaining('Disconnected'),
    ]);
    expect(await cli('check')).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Store: store-1500, State: Disconnected'),
    });
  });
});
