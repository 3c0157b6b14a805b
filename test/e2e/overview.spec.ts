import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { connectPolicy } from '#libs/contracts/policy';
import { connectPorts } from '#libs/contracts/ports';
import { connectRouter } from '#libs/contracts/router';
import { createAuthority } from '#test/authority';
import { openBrowser } from '#test/browser';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { startExporter } from '#test/exporter';
import { PROJECT_ROOT } from '#test/find-tool';
import { startFleet } from '#test/fleet';
import { sampleValue, scrape } from '#test/metrics';
import { freePorts } from '#test/ports';
import { fleetport, serve } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { eventually, waitFor } from '#test/wait';

const MARKUP = '<img src=x onerror=alert(1)><b>&amp;';

describeWithTools(['chromium'], 'the overview, in a browser and in a terminal', () => {
  let fleet: Awaited<ReturnType<typeof startFleet>>;
  let page, section, rowsOf, screenshot, requested, complaints;

  const home = () => `http://${fleet.gateway.httpAddress}/`;
  const barsOf = (name: string) =>
    section(name)
      .getByRole('progressbar')
      .evaluateAll((bars) => bars.map((bar) => bar.value));

  beforeAll(async () => {
    const node = await startExporter('node_load1 0.5\nnode_load5 0.4\n');
    fleet = await startFleet([
      `--target=node=${node.url}`,
      `--target=billing=http://127.0.0.1:${await freePorts()}/metrics`,
    ]);
    ({ page, section, rowsOf, screenshot, requested, complaints } = await openBrowser());
  });

  test('shows each service, whatever its target is called, and loads nothing else', async () => {
    await eventually(async () => {
      await page.goto(home());
      expect((await rowsOf('Targets')).map((row) => row.slice(0, 2).join(' '))).toEqual([
        'billing Down',
        'join Up',
        'ports Up',
        'policies Up',
        'node Up',
      ]);
      expect((await rowsOf('NeuVector federation'))[0].slice(0, 2)).toEqual([
        'Joined',
        fleet.neuvector.federation.primary.members[0],
      ]);
      expect((await rowsOf('Rollouts'))[0].slice(0, 4)).toEqual([
        'shop/storefront',
        'Running',
        '4/10',
        '1 of 3',
      ]);
    });
    expect((await rowsOf('Targets'))[0].at(-1)).toContain('ECONNREFUSED');
    expect(await rowsOf('Port pools')).toEqual([
      ['games/arena', 'eu-1', 'TCP', 'Ready', '9/10', '9', '0', '0', ''],
      ['games/lobby', 'eu-1', 'TCP', 'Ready', '3/20', '0', '3', '0', ''],
    ]);
    expect((await rowsOf('Ports by namespace'))[0]).toEqual([
      'games/arena',
      'games',
      '9, no quota',
      '9',
      '0',
      '0',
    ]);
    expect((await rowsOf('Policies'))[0]).toEqual([
      'global',
      'ClusterPropagationPolicy',
      'Incremental',
      '12',
      '12',
      '0',
      '',
    ]);
    expect([await barsOf('Port pools'), await barsOf('Rollouts')]).toEqual([[0.9, 0.15], [0.4]]);
    expect([...new Set(requested)]).toEqual([home()]);
    expect(complaints).toEqual([]);
    await screenshot('overview');
  });

  test('a pool opens to its bindings, and finds the holder of a port', async () => {
    const { bindings } = await fleet.ports.listBindings({ pool: 'arena' });
    const port = String(bindings[4].ports[0].startPort);
    await page.goto(home());
    await section('Port pools').getByRole('link', { name: 'games/arena' }).click();
    await section('Bindings').waitFor();
    expect((await rowsOf('Bindings')).map(([name]) => name).sort()).toEqual(
      bindings.map(({ name }) => `games/${name}`),
    );
    await screenshot('pool');
    await page.getByLabel('Port', { exact: true }).fill(port);
    await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
    expect((await rowsOf('Bindings')).map((row) => row.slice(0, 6))).toEqual([
      ['games/arena-4', 'eu-1', 'TCP', port, '127.0.0.1', '127.0.0.1:7777'],
    ]);
  });

  test.each([
    ['pool=games/arena&source=ports&port=1', 'No binding of this pool has port 1.'],
    ['pool=games/arena&source=ports&port=65536', 'A port is a number from 1 to 65535.'],
    ['pool=games/arena&source=ports&after=x', 'pageToken is not from this list'],
    ['pool=games/arena&source=node', 'There is no such pool.'],
    ['rollout=absent&source=policies', 'There is no such rollout.'],
    ['q=nowhere&targets-page=-1', 'No row matches.'],
    ['targets-page=99', 'billing'],
  ])('?%s says %j', async (query, words) => {
    expect(await scrape(fleet.gateway.httpAddress, `/?${query}`)).toContain(words);
  });

  test('a rollout opens to its steps and clusters', async () => {
    const example = (name: string) => fs.readFileSync(path.join(PROJECT_ROOT, 'deploy/staged', name), 'utf8');
    const detector = connectPolicy(fleet.detector.grpcAddress);
    onCleanUp(detector.close);
    const policy = `${example('policy.yaml')}  priority: 9\n`;
    for (const manifests of [
      example('plan.yaml'),
      policy,
      example('apps.yaml'),
      policy.replace('[member1]', '[member2]'),
    ])
      await detector.apply({ manifests });
    await eventually(async () => {
      await page.goto(home());
      expect((await rowsOf('Rollouts')).map((row) => `${row[0]}: ${row[3]}`)).toContain('tutorial: 1 of 3');
    });
    await section('Rollouts').getByRole('link', { name: 'tutorial' }).click();
    await section('Rollout steps').waitFor();
    await screenshot('rollout');
    expect((await rowsOf('Rollout steps')).map((row) => [row[1], row.at(-1)])).toEqual([
      ['1 canary', 'Current'],
      ['2', 'To come'],
      ['3', 'To come'],
    ]);
    expect((await rowsOf('Rollouts by cluster')).map((row) => row[1]).sort()).toEqual(['member1', 'member2']);
  });

  test('fleetport status prints the same', async () => {
    await eventually(async () =>
      expect((await fleet.cli('status')).stdout).toMatch(
        /^billing +Down .*^Joined .*^shop\/storefront +Running .* 4\/10 /ms,
      ),
    );
    const { code, stdout } = await fleet.cli('status');
    expect(code).toBe(0);
    expect(stdout).toMatch(/^billing +Down .*ECONNREFUSED/m);
    expect(stdout).toMatch(/^games\/arena +eu-1 +TCP +Ready +\[#########\.\] 9\/10 /m);
    expect(stdout).toMatch(/^global +ClusterPropagationPolicy +Incremental +12 +12 /m);
    expect(stdout).toMatch(/^shop\/storefront +Running +\[####\.{6}\] 4\/10 +1 of 3/m);
    expect(stdout).toMatch(/^Joined /m);
    const { pools, join } = JSON.parse((await fleet.cli('status', '-o', 'json')).stdout);
    expect([pools.data[0].bound, join.data.state]).toEqual([9, 'JOIN_STATE_JOINED']);
  });

  test("users' text stays text", async () => {
    const { url } = await startExporter(`${MARKUP}\n`);
    await fleet.cli('add', 'target', 'markup', `${url}?q="><b>`);
    await eventually(async () => {
      await page.goto(home());
      const row = (await rowsOf('Targets')).find(([name]) => name === 'markup');
      expect(row.slice(-2)).toEqual([`${url}?q="><b>`, expect.stringContaining(MARKUP)]);
    });
    expect(await page.locator('img, b, main script').count()).toBe(0);
    const typed = encodeURIComponent(`">${MARKUP}`);
    for (const query of [
      `q=${typed}&targets-state=${typed}`,
      `pool=${typed}&source=${typed}&port=${typed}`,
      `rollout=${typed}`,
    ]) {
      await page.goto(`${home()}?${query}`);
      expect(await page.locator('img, b').count()).toBe(0);
    }
  });

  test('both stay useful with one service gone and another hung', async () => {
    await page.goto(home());
    await fleet.allocator.stop();
    fleet.federation.child.kill('SIGSTOP');
    await eventually(async () => {
      await page.goto(home());
      expect(await section('Port pools').innerText()).toMatch(/No answer from ports: connect ECONNREFUSED/);
      expect((await rowsOf('NeuVector federation'))[0][0]).toBe('NoAnswer');
      expect((await rowsOf('Policies'))[0][0]).toBe('global');
    });

    fleet.federation.child.kill('SIGCONT');
    await fleet.gateway.stop();
    const { code, stdout } = await fleet.cli('status');
    expect(code).toBe(1);
    expect(stdout).toContain(
      `No answer from port-allocator: connect ECONNREFUSED ${fleet.allocator.grpcAddress}`,
    );
    expect(stdout).toMatch(/No answer from metrics-gateway.*^global /ms);
  });
});

test('a quota and a lost router show in the overview, in fleetport status and in the metrics that alerts read', async () => {
  const allocator = await serve('port-allocator');
  const gateway = await serve('metrics-gateway', [`--target=ports=grpc://${allocator.grpcAddress}`]);
  const [ports, router] = [connectPorts(allocator.grpcAddress), connectRouter(allocator.grpcAddress)];
  onCleanUp(ports.close);
  onCleanUp(router.close);
  const cli = (name: string) => fleetport([`--allocator=${allocator.grpcAddress}`, name, 'port-allocator']);
  const item = {
    name: 'a',
    loadBalancerIds: ['router:edge'],
    startPort: 41_000,
    endPort: 41_020,
    protocols: ['PROTOCOL_TCP'],
  };
  await ports.applyPool({ pool: { name: 'shared', items: [item], namespaceQuotas: { default: 1 } } });
  const updates = router.watchListeners({ name: 'edge', instanceId: 'one', address: '127.0.0.1' });
  await router.confirmListeners({
    name: 'edge',
    instanceId: 'one',
    round: (await updates.next()).value.round,
  });
  await waitFor(() =>
    ports.allocate({ name: 'game', ports: [{ pool: 'shared', protocol: 'PROTOCOL_TCP', targetPort: 80 }] }),
  );

  expect((await cli('status')).stdout).toMatch(
    /^default\/shared +default +\[#{10}\] 1\/1 .*^edge +one +Serving +127\.0\.0\.1/ms,
  );
  expect(await cli('check')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/Ports by namespace +warning/),
  });

  await updates.return();
  await eventually(async () => {
    const page = await scrape(gateway.httpAddress);
    expect([
      sampleValue(page, 'fleetport_pool_routers', { router: 'edge', state: 'lost' }),
      sampleValue(page, 'fleetport_pool_item_ready', { pool: 'shared', protocol: 'TCP' }),
      sampleValue(page, 'fleetport_pool_namespace_slots', { user_namespace: 'default' }),
      sampleValue(page, 'fleetport_pool_namespace_quota_slots', { user_namespace: 'default' }),
    ]).toEqual([1, 0, 1, 1]);
  });
  expect(await scrape(gateway.httpAddress, '/')).toMatch(/Routers<\/a>: <span class="bad">1 problem</);
  expect(await cli('check')).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/Routers +problem +Router: edge, Instance: one, State: Lost/),
  });
});

test('the overview and scrapes reach a service that wants a client certificate and a token, which rotates', async () => {
  const [authority, folder] = [createAuthority(), scratchFolder()];
  const [server, client] = [authority.issue('/CN=allocator'), authority.issue('/CN=gateway')];
  const save = (name: string, text: string) => (
    fs.writeFileSync(path.join(folder, name), text),
    path.join(folder, name)
  );
  const token = 'a-token-that-is-long-enough-0123456789';
  const allocator = await serve('port-allocator', [
    ...['--tls-cert', server.certFile, '--tls-key', server.keyFile, '--tls-client-ca', authority.caFile],
    ...['--auth-tokens', save('tokens.csv', `${token},gateway,read-only\n`)],
  ]);
  const target = {
    name: 'any-name',
    url: `grpc://${allocator.grpcAddress}`,
    bearer_token_file: save('token', 'an-old-token'),
    tls_config: { ca_file: authority.caFile, cert_file: client.certFile, key_file: client.keyFile },
  };
  const gateway = await serve('metrics-gateway', [
    '--config',
    save('targets.yaml', JSON.stringify({ targets: [target] })),
  ]);

  await eventually(async () => expect(await scrape(gateway.httpAddress, '/')).toContain('UNAUTHENTICATED'));
  save('token', token);
  await eventually(async () =>
    expect(await scrape(gateway.httpAddress, '/')).toContain('There are no pools.'),
  );
  expect(sampleValue(await scrape(gateway.httpAddress), 'up', { job: 'any-name' })).toBe(1);
  for (const line of gateway.output.stderr.trim().split('\n')) expect(line).toMatch(/^\{"level"/);
});
