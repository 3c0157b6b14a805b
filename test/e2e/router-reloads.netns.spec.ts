import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { afterEach, beforeAll, expect, test } from '@jest/globals';
import { parseInfo } from '#libs/haproxy';
import { sendCommand } from '#test/haproxy';
import { createAuthority } from '#test/authority';
import { scratchFolder } from '#test/cleanup';
import { CONTROL_PLANE_TOOLS } from '#test/control-plane';
import { PROJECT_ROOT } from '#test/find-tool';
import { sampleValue, scrape } from '#test/metrics';
import { describeInOwnNetwork } from '#test/network-suite';
import { freePorts } from '#test/ports';
import { grpcurl, run, start } from '#test/processes';
import { startPrometheus } from '#test/prometheus';
import {
  aRoute,
  aSlice,
  customTemplate,
  pemOf,
  ROUTES,
  startPod,
  startRouteCluster,
  startRouter,
} from '#test/routes';
import { describeWithConformanceData } from '#test/tools';
import { startBackends } from '#test/traffic';
import { eventually, waitFor } from '#test/wait';

const TOOLS = ['haproxy', 'wrk', 'grpcurl', 'prometheus', 'promtool', ...CONTROL_PLANE_TOOLS];
const isAlive = (pid) =>
  /^State:\s+[^Z]/m.test(fs.existsSync(`/proc/${pid}`) ? fs.readFileSync(`/proc/${pid}/status`, 'utf8') : '');

// wrk drops the requests that are in flight when its time is up. With this it sends no more once the file is there.
const untilFileExists = (file) => `function delay()
  local stop = io.open("${file}")
  if stop then stop:close() return 3600000 end
  return 0
end`;

describeInOwnNetwork(TOOLS, "the router's reloads, failures and metrics", () => {
  let cluster, web, other;
  let routers = [];
  const startOurs = async (args = [], options?) => {
    const dataDir = scratchFolder();
    const router = await startRouter(cluster, ['--data-dir', dataDir, ...args], options);
    routers.push(router);
    const socket = path.join(dataDir, 'router-public/haproxy.sock');
    const haproxyPid = async () => Number(parseInfo(await sendCommand(socket, 'show info', 1000)).get('Pid'));
    return { ...router, dataDir, haproxyPid };
  };
  const served2xx = (router, route) =>
    router.metric('haproxy_server_http_responses_total', { route, code: '2xx' });

  beforeAll(async () => {
    cluster = await startRouteCluster();
    [web, other] = [await startPod('web'), await startPod('other')];
    await cluster.apply(aSlice('web', [web]));
  });

  afterEach(async () => {
    await Promise.all(routers.map((router) => router.stop()));
    routers = [];
    for (const { metadata } of await cluster.client.list(ROUTES))
      await cluster.client.delete(ROUTES, metadata);
  });

  test('under wrk, 15 reloads fail no request, and the 2xx count never falls and ends exact', async () => {
    const pod = await startPod('loaded');
    const router = await startOurs();
    await cluster.admit(aSlice('loaded', [pod]), aRoute('loaded', { to: { name: 'loaded' } }));
    await eventually(async () => expect((await router.request('http://loaded.test')).pod).toBe('loaded'));
    const [stopFile, script] = ['stop', 'script.lua'].map((name) => path.join(router.dataDir, name));
    fs.writeFileSync(script, untilFileExists(stopFile));
    const load = ['-t1', '-c20', '-d1h', '--timeout', '10s', '-s', script, '-H', 'Host: loaded.test'];
    const wrk = start('wrk', [...load, `http://127.0.0.1:${router.httpPort}/`]);
    const readings = [];
    const scraping = (async () => {
      while (!fs.existsSync(stopFile)) readings.push(await served2xx(router, 'loaded'));
    })();

    const before = await router.reloads();
    for (let reload = 0; reload < 15; reload++) {
      const { served } = pod;
      await wrk.until(() => pod.served > served + 50, 'traffic');
      await cluster.admit(aRoute(`extra-${reload}`));
    }
    fs.writeFileSync(stopFile, '');
    await scraping;
    await eventually(async () => {
      expect(await router.metric('haproxy_server_current_sessions', { route: 'loaded' })).toBe(0);
      expect(await served2xx(router, 'loaded')).toBe(pod.served);
    });
    const { stdout } = await wrk.stop('SIGINT');
    expect(stdout).not.toMatch(/Socket errors|Non-2xx/);
    expect(Number(/(\d+) requests in/.exec(stdout)[1])).toBe(pod.served - 1);
    await eventually(async () => expect(await router.metric('fleetport_router_old_workers')).toBe(0));
    expect(
      await router.metric('haproxy_frontend_http_responses_total', { frontend: 'public', code: '2xx' }),
    ).toBe(pod.served);
    expect(readings).toEqual(readings.toSorted((a, b) => a - b));
    expect((await router.reloads()) - before).toBe(15);
  });

  test('under wrk, with a template of your own and Routes being added, a rolling backend fails no request', async () => {
    const template = customTemplate((text) =>
      text.replace('<% if (cookie) { %>', '  http-response set-header X-Own yes\n$&'),
    );
    const router = await startOurs(['--template', template, '--reload-interval', '1s']);
    let pod = await startPod('rolling-0');
    await cluster.admit(aSlice('rolling', [pod]), aRoute('rolling', { to: { name: 'rolling' } }));
    await eventually(async () =>
      expect((await router.request('http://rolling.test')).headers['x-own']).toBe('yes'),
    );
    const wrk = start('wrk', [
      '-t1',
      '-c10',
      '-d1h',
      '--timeout',
      '20s',
      '-H',
      'Host: rolling.test',
      `http://127.0.0.1:${router.httpPort}/`,
    ]);
    for (let step = 1; step <= 8; step++) {
      const [old, next] = [pod, await startPod(`rolling-${step}`)];
      await cluster.apply([aRoute(`added-${step}`), aSlice('rolling', [next])]);
      // As in a rollout, the old pod ends once the new one has had all the traffic for a while.
      let [oldServed, nextServed] = [-1, 0];
      await wrk.until(() => {
        if (old.served !== oldServed) [oldServed, nextServed] = [old.served, next.served];
        return next.served > nextServed + 200;
      }, 'traffic at the new pod');
      old.stop();
      pod = next;
      if (step % 2 === 0) await cluster.verdict(`added-${step}`);
    }
    const { stdout } = await wrk.stop('SIGINT');
    expect(stdout).toMatch(/\d{4} requests in/);
    expect(stdout).not.toMatch(/Socket errors|Non-2xx/);
    expect(await router.metric('fleetport_router_server_commands_total')).toBeGreaterThan(0);
  });

  test.each([
    ['the built-in template', undefined, 'other'],
    [
      'a template that changes the server lines',
      (text) => text.replace('...server.options]', "...server.options, 'maxqueue', 100]"),
      503,
    ],
  ])(
    'with %s, a connection to an old process reaches no removed pod and no withdrawn Route',
    async (_, edit, rolled) => {
      const router = await startOurs(edit ? ['--template', customTemplate(edit)] : []);
      const tls = { termination: 'edge', insecureEdgeTerminationPolicy: 'Allow' };
      await cluster.admit(
        aSlice('kept', [web]),
        aRoute('kept', { to: { name: 'kept' }, tls }),
        aRoute('withdrawn'),
      );
      await eventually(async () => expect((await router.request('http://kept.test')).pod).toBe('web'));
      const connections = [];
      for (const url of ['http://kept.test', 'https://kept.test', 'http://withdrawn.test'])
        connections.push(await router.keepConnection(url));
      await cluster.admit(aRoute('unrelated'));
      await cluster.apply(aSlice('kept', [other]));
      await cluster.remove('withdrawn');
      await eventually(async () => {
        expect((await router.request('http://kept.test')).pod).toBe('other');
        expect((await router.request('http://withdrawn.test')).status).toBe(503);
      });
      await cluster.admit(aRoute('later'));
      const answers = await Promise.all(connections.map((request) => request()));
      expect(answers.map(({ pod, status }) => pod ?? status)).toEqual([rolled, rolled, 503]);
      expect(answers[0].headers.connection).toBe('close');
      await eventually(async () => expect(await router.metric('fleetport_router_old_workers')).toBe(0));
    },
  );

  test("an old process gives up Routes' connections at --route-drain-timeout, and keeps those of pool ports", async () => {
    const port = await startBackends();
    const poolPort = await freePorts();
    // The frontend stands in for that of the pools, which would need an allocator.
    const template = customTemplate((text) =>
      text.replace(
        "<%~ file('http.map') %>",
        `frontend ports from tcp\n  bind 127.0.0.1:${poolPort}\n  default_backend game\nbackend game from tcp\n  server game 127.0.0.1:${port}\n$&`,
      ),
    );
    const router = await startOurs(['--template', template, '--route-drain-timeout', '500ms']);
    await cluster.admit(aRoute('chatty'));
    const player = net.connect(poolPort, '127.0.0.1');
    const play = async () => String((await Promise.all([once(player, 'data'), player.write('move')]))[0][0]);
    await play();
    const sockets = [await router.webSocket('http://chatty.test')];
    await cluster.admit(aRoute('first-change'));
    sockets.push(await router.webSocket('http://chatty.test'));
    await cluster.admit(aRoute('second-change'));
    await Promise.all(sockets.map(({ closed }) => closed));
    await eventually(async () => expect(await router.metric('fleetport_router_old_workers')).toBe(1));
    expect(await play()).toBe(`127.0.0.1:${port}`);
    player.destroy();
    await eventually(async () => expect(await router.metric('fleetport_router_old_workers')).toBe(0));
  });

  test('after SIGTERM a running request is answered, while new connections are refused', async () => {
    const router = await startOurs(['--shutdown-grace', '1h']);
    const slow = await startPod('slow');
    await cluster.admit(aSlice('slow', [slow]), aRoute('slow', { to: { name: 'slow' } }));
    await eventually(async () => expect((await router.request('http://slow.test')).pod).toBe('slow'));
    const answer = router.request('http://slow.test/hang');
    await waitFor(() => slow.hanging.length > 0, 'the request to arrive');
    const stopped = router.stop();
    await eventually(() => expect(router.request('http://slow.test')).rejects.toThrow(/ECONNREFUSED/));
    slow.release();
    expect([(await answer).pod, (await stopped).code]).toEqual(['slow', 0]);
  });

  test('a start while the API server is away serves what was last served, and then catches up', async () => {
    const first = await startOurs();
    const authority = createAuthority();
    const good = pemOf(authority.issue('/CN=good'));
    const saved = (tls) => aRoute('saved', { to: { name: 'saved' }, tls: { termination: 'edge', ...tls } });
    await cluster.admit(aSlice('saved', [web]), saved(good), aRoute('doomed'));
    await cluster.apply([
      saved({ ...good, key: pemOf(authority.issue('/CN=other')).key }),
      aSlice('saved', [other]),
    ]);
    await eventually(async () => {
      expect((await cluster.verdict('saved')).conditions[0].message).toMatch(/last good certificate/);
      expect((await first.request('https://saved.test')).pod).toBe('other');
    });
    await first.stop();
    await cluster.remove('doomed');
    await cluster.apply(aSlice('saved', [web]));
    await cluster.stop();
    let again;
    try {
      again = await startOurs(['--data-dir', first.dataDir]);
      expect(await again.request('https://saved.test')).toMatchObject({ pod: 'other', subject: 'good' });
      expect((await again.request('http://doomed.test')).pod).toBe('web');
    } finally {
      await cluster.resume();
    }
    await eventually(async () => {
      expect((await again.request('http://doomed.test')).status).toBe(503);
      expect(await again.request('https://saved.test')).toMatchObject({ pod: 'web', subject: 'good' });
    });
  });

  test('the first change reloads at once and later ones wait together, while endpoints do not wait', async () => {
    const router = await startOurs(['--reload-interval', '1h']);
    await cluster.admit(aSlice('moving', [web]), aRoute('first', { to: { name: 'moving' } }));
    const reloads = await router.reloads();
    await cluster.apply([aRoute('second'), aSlice('moving', [other])]);
    await eventually(async () => expect((await router.request('http://first.test')).pod).toBe('other'));
    expect([await router.reloads(), (await router.request('http://second.test')).status]).toEqual([
      reloads,
      503,
    ]);
    await router.stop();

    const quick = await startOurs(['--reload-interval', '2s']);
    const [startedMs, before] = [Date.now(), await quick.reloads()];
    await cluster.admit(...Array.from({ length: 30 }, (_, index) => aRoute(`burst-${index}`)));
    expect((await quick.reloads()) - before).toBeLessThanOrEqual(1 + (Date.now() - startedMs) / 2000);
  });

  test('an old process serves its WebSocket, is counted, and ends at --hard-stop-after', async () => {
    const [patient, strict] = [
      await startOurs(),
      await startOurs(['--name', 'strict', '--hard-stop-after', '500ms']),
    ];
    await cluster.admit(aRoute('chat'));
    await cluster.verdict('chat', undefined, { router: 'strict' });
    const [kept, cut] = [
      await patient.webSocket('http://chat.test'),
      await strict.webSocket('http://chat.test'),
    ];
    await cluster.admit(aRoute('another'));
    await cut.closed;
    expect(await kept.echo('hello')).toBe('hello');
    await eventually(async () => {
      expect(await patient.metric('fleetport_router_old_workers')).toBe(1);
      expect(await strict.metric('fleetport_router_old_workers')).toBe(0);
    });
    expect(await patient.metric('haproxy_server_current_sessions', { route: 'chat' })).toBe(1);
    expect(await strict.metric('haproxy_server_connections_total', { route: 'chat' })).toBe(1);
    kept.close();
    await eventually(async () => expect(await patient.metric('fleetport_router_old_workers')).toBe(0));
  });

  test.each(['SIGKILL', 'SIGSTOP'])(
    'an HAProxy that gets %s is replaced, and its counts are kept',
    async (signal) => {
      const router = await startOurs(['--haproxy-timeout', '1s', '--reload-interval', '1h']);
      await cluster.admit(aRoute('phoenix'));
      await router.request('http://phoenix.test');
      await eventually(async () => expect(await served2xx(router, 'phoenix')).toBe(1));
      const pid = await router.haproxyPid();
      process.kill(pid, signal);
      await eventually(async () => expect(await router.haproxyPid()).not.toBe(pid));
      expect((await router.request('http://phoenix.test')).pod).toBe('web');
      await eventually(async () => expect(await served2xx(router, 'phoenix')).toBe(2));
      expect(await router.metric('fleetport_router_haproxy_restarts_total')).toBeGreaterThan(0);
      expect(isAlive(pid)).toBe(false);
    },
  );

  test.each(['SIGKILL', 'SIGTERM'])('an agent that gets %s leaves no HAProxy, old or new', async (signal) => {
    const router = await startOurs();
    await cluster.admit(aRoute('orphan'));
    await router.webSocket('http://orphan.test');
    const old = await router.haproxyPid();
    await cluster.admit(aRoute('newer'));
    const pids = [old, await router.haproxyPid()];
    expect(pids.map(isAlive)).toEqual([true, true]);
    expect((await router.stop(signal)).code).toBe(signal === 'SIGTERM' ? 0 : null);
    await eventually(() => expect(pids.map(isAlive)).toEqual([false, false]));
    expect(router.output.stderr).not.toContain('Killed');
  });

  test('during the shutdown delay it serves, and says that it is not ready', async () => {
    const router = await startOurs([], { env: { ROUTER_GRACEFUL_SHUTDOWN_DELAY: '1h' } });
    await cluster.admit(aRoute('leaving'));
    router.child.kill('SIGTERM');
    await eventually(async () => expect(await router.isReady()).toBe(false));
    expect((await router.request('http://leaving.test')).pod).toBe('web');
    await router.stop('SIGKILL');
  });

  test('a second router on the same port or folder says so and ends', async () => {
    const first = await startOurs();
    await expect(startOurs(['--listen-http', `127.0.0.1:${first.httpPort}`])).rejects.toThrow(
      /error: HAProxy did not start.*already in use/,
    );
    await expect(startOurs(['--data-dir', first.dataDir])).rejects.toThrow(/Another router is using/);
    expect(await first.isReady()).toBe(true);
  });

  test('a template of your own is used, reloads for endpoints if it changes the server lines, and a failed reload counts nothing twice', async () => {
    const blocked = `127.0.0.1:${await freePorts()}`;
    const template = customTemplate((text) =>
      text
        .replace('...server.options]', "...server.options, 'maxqueue', 100]")
        .replace(
          '<% if (cookie) { %>',
          `  http-response set-header X-Team <%= route.annotations.team ?? 'none' %>\n$&`,
        )
        .replace(
          "<%~ file('http.map') %>",
          `<% if (routes.some(({ name }) => name === 'breaker')) { %>\nlisten extra from tcp\n  bind ${blocked}\n<% } %>\n$&`,
        ),
    );
    const router = await startOurs([], { env: { TEMPLATE_FILE: template } });
    await cluster.apply(aRoute('sneaky', {}, { annotations: { team: 'x\n  http-request deny' } }));
    await cluster.admit(
      aSlice('custom', [web]),
      aRoute('custom', { to: { name: 'custom' } }, { annotations: { team: 'red team' } }),
    );
    expect((await cluster.verdict('sneaky', 'ExtendedValidationFailed')).conditions[0].message).toMatch(
      /template fails at line \d+/,
    );
    const reloads = await router.reloads();
    await cluster.apply(aSlice('custom', [other]));
    await eventually(async () =>
      expect((await router.request('http://custom.test')).headers).toMatchObject({
        'x-team': 'red team',
        'x-pod': 'other',
      }),
    );
    await eventually(async () => expect(await router.reloads()).toBeGreaterThan(reloads));

    const holder = await startOurs(['--name', 'holder', '--listen-http', blocked]);
    const counted = await served2xx(router, 'custom');
    await cluster.apply(aRoute('breaker'));
    await eventually(async () => expect(await router.metric('template_router_reload_failure')).toBe(1));
    expect((await router.request('http://custom.test')).pod).toBe('other');
    await holder.stop();
    await cluster.verdict('breaker');
    await eventually(async () => {
      expect(await router.metric('template_router_reload_failure')).toBe(0);
      expect(await served2xx(router, 'custom')).toBe(counted + 1);
    });
  });

  test('a Route that a template refuses for its endpoints is admitted when they change', async () => {
    const template = customTemplate((text) =>
      text.replace('<% for (const server of route.servers) { %>', '$&\n  # <%= server.pod %>'),
    );
    const router = await startOurs(['--template', template]);
    await cluster.apply([aSlice('picky', [{ ip: other.ip }]), aRoute('picky', { to: { name: 'picky' } })]);
    await cluster.verdict('picky', 'ExtendedValidationFailed');
    await cluster.admit(aRoute('bystander'));
    await cluster.apply(aSlice('picky', [other]));
    await cluster.verdict('picky');
    expect((await router.request('http://picky.test')).pod).toBe('other');
  });

  test('nothing is decided or opened before the first list, and two claims then give one winner', async () => {
    await cluster.apply(['a', 'b'].map((name) => aRoute(name, { host: 'both.test' })));
    await cluster.stop();
    const router = await startOurs([], {
      env: { ROUTER_BIND_PORTS_AFTER_SYNC: 'true' },
      waitUntilReady: false,
    });
    expect(await router.isReady()).toBe(false);
    await expect(router.request('http://both.test')).rejects.toThrow(/ECONNREFUSED/);
    await cluster.resume();
    const admitted = async () =>
      (await cluster.client.list(ROUTES)).map(({ status }) => status?.ingress[0].conditions[0].status).sort();
    await eventually(async () => expect(await admitted()).toEqual(['False', 'True']));

    const versions = async () =>
      (await cluster.client.list(ROUTES)).map(({ metadata }) => metadata.resourceVersion).slice(0, 2);
    const before = await versions();
    await router.stop();
    await startOurs();
    await cluster.admit(aRoute('c'));
    expect(await versions()).toEqual(before);
  });

  test('two replicas that disagree stop overwriting each other', async () => {
    const replicas = [
      await startOurs(['--canonical-hostname', 'a.test']),
      await startOurs(['--canonical-hostname', 'b.test']),
    ];
    const startedMs = Date.now();
    await cluster.admit(aRoute('disputed'));
    const { metadata } = await cluster.get('disputed');
    let writes = 0;
    for await (const { type } of cluster.client.watch(ROUTES, {
      resourceVersion: metadata.resourceVersion,
      timeoutSeconds: 2,
    })) {
      if (type === 'MODIFIED') writes++;
    }
    // Each waits at least half a second before it writes the same again.
    expect(writes).toBeLessThanOrEqual(replicas.length * (1 + (Date.now() - startedMs) / 500));
  });

  test('Prometheus mode has every controller metric, also by the telemetry RPC, and obeys the threshold', async () => {
    const router = await startOurs(['--haproxy-server-threshold', '3']);
    await cluster.admit(aSlice('counted', [web]), aRoute('counted', { to: { name: 'counted' } }));
    await eventually(async () =>
      expect(await router.metric('haproxy_server_up', { route: 'counted' })).toBe(1),
    );
    const page = await scrape(router.httpAddress);
    const summaries = [
      'template_router_reload_seconds',
      'template_router_write_config_seconds',
      'http_request_duration_microseconds',
      'http_request_size_bytes',
      'http_response_size_bytes',
    ];
    for (const name of summaries) expect(sampleValue(page, `${name}_sum`)).toBeGreaterThan(0);
    expect(
      ['haproxy_up', 'haproxy_exporter_up', 'fleetport_build_info'].map((name) => sampleValue(page, name)),
    ).toEqual([1, 1, 1]);
    const [, version, major, minor] = /^fleetport_build_info.*[{,]version="((\d+)\.(\d+)[^"]*)/m.exec(page);
    expect(sampleValue(page, 'openshift_build_info', { major, minor, gitVersion: `v${version}` })).toBe(1);
    const resident = /^VmRSS:\s+(\d+)/m.exec(
      fs.readFileSync(`/proc/${await router.haproxyPid()}/status`, 'utf8'),
    )[1];
    expect(sampleValue(page, 'haproxy_process_resident_memory_bytes') / 1024 / Number(resident)).toBeCloseTo(
      1,
      0,
    );
    expect(sampleValue(page, 'haproxy_process_max_fds')).toBeGreaterThan(
      sampleValue(page, 'haproxy_process_open_fds'),
    );
    expect((await run('promtool', ['check', 'metrics'], { input: page })).stderr).not.toMatch(/error/);
    const { body } = await grpcurl(router.grpcAddress, 'fleetport.telemetry.v1.TelemetryService/Scrape');
    expect(Buffer.from(body.data, 'base64').toString()).toContain(
      'haproxy_backend_up{backend="http",namespace="default",route="counted"} 1',
    );

    await cluster.apply(aSlice('counted', [web, other]));
    await eventually(async () =>
      expect(await router.metric('haproxy_exporter_server_threshold', { type: 'current' })).toBe(4),
    );
    const reduced = await scrape(router.httpAddress);
    expect([/^haproxy_server_/m.test(reduced), /^haproxy_backend_bytes_in_total/m.test(reduced)]).toEqual([
      false,
      true,
    ]);
  });

  test("CSV mode gives HAProxy's own statistics to those who log in, and none gives nothing", async () => {
    const STATS_PORT = String(await freePorts());
    const env = {
      ROUTER_METRICS_TYPE: 'csv',
      STATS_PORT,
      STATS_USERNAME: 'admin',
      STATS_PASSWORD: `p "a#s$s'`,
    };
    const router = await startOurs([], { env });
    const headers = { authorization: `Basic ${btoa(`admin:${env.STATS_PASSWORD}`)}` };
    for (const url of [`http://${router.httpAddress}/metrics`, `http://127.0.0.1:${STATS_PORT}/;csv`]) {
      expect((await fetch(url)).status).toBe(401);
      expect(await (await fetch(url, { headers })).text()).toMatch(/^# pxname,svname[^]*^public,FRONTEND/m);
    }
    const silent = await startOurs(['--metrics', 'none']);
    expect((await fetch(`http://${silent.httpAddress}/metrics`)).status).toBe(404);
    for (const { grpcAddress } of [router, silent]) {
      const { body } = await grpcurl(grpcAddress, 'fleetport.telemetry.v1.TelemetryService/Scrape');
      expect(Buffer.from(body.data, 'base64').toString()).not.toMatch(/template_router|haproxy_/);
    }
  });

  test("every query of the router's dashboard gives data, above and below the server threshold", async () => {
    const read = fs.readFileSync(path.join(PROJECT_ROOT, 'deploy/dashboards/router.json'), 'utf8');
    const queries = JSON.parse(read).panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
    const pools = ['--allocator', `127.0.0.1:${await freePorts()}`];
    const both = [
      await startOurs(pools),
      await startOurs(['--name', 'large', '--haproxy-server-threshold', '0']),
    ];
    await cluster.admit(
      aRoute('fine'),
      aSlice('dead', [{ ip: '10.244.9.1' }, { ip: '10.244.9.2' }]),
      aRoute('dead', { to: { name: 'dead' } }),
    );
    const targets = both.map(({ httpAddress }) => httpAddress);
    const prometheus = await startPrometheus([
      { job_name: 'router', scrape_interval: '1s', static_configs: [{ targets }] },
    ]);
    await eventually(async () => {
      for (const router of both)
        for (const host of ['fine', 'dead']) await router.request(`http://${host}.test`);
      for (const query of queries) {
        const filled = query.replaceAll('$__rate_interval', '1m').replace(/\$\w+/g, '.+');
        expect([query, await prometheus.query(filled)]).not.toEqual([query, []]);
      }
      const named = queries.join().match(/\w+(?=\{)/g);
      expect(await prometheus.api('label/__name__/values')).toEqual(expect.arrayContaining(named));
    });
    await prometheus.stop();
  });

  describeWithConformanceData("with OpenShift's own CRDs", (folder) => {
    const useCrd = async (file) => {
      const crds = await cluster.resourceOf('apiextensions.k8s.io/v1', 'CustomResourceDefinition');
      const name = { name: 'routes.route.openshift.io' };
      await cluster.client.delete(crds, name);
      await waitFor(async () => !(await cluster.client.get(crds, name)), 'the CRD to go');
      await cluster.applyFiles(path.join(folder, 'data/openshift', file));
    };
    const create = (route) =>
      waitFor(() => cluster.client.create(ROUTES, route), 'the new CRD to take a Route');

    test('the full one takes our status', async () => {
      await useCrd('routes.crd.yaml');
      await create(aRoute('strict', { tls: { termination: 'edge' } }));
      const router = await startOurs();
      await cluster.verdict('strict');
      expect((await router.request('https://strict.test')).pod).toBe('web');
    });

    test('the one without a schema lets malformed Routes in, and each is rejected alone', async () => {
      await useCrd('route_crd.yaml');
      const specs = [
        undefined,
        'text',
        { to: 5 },
        { to: { name: 'web' }, host: [], tls: [] },
        { to: { name: 'a\nb' }, host: 'x.test' },
      ];
      for (const [index, spec] of specs.entries()) await create({ ...aRoute(`odd-${index}`), spec });
      await create(aRoute('sound'));
      const router = await startOurs();
      for (const index of specs.keys()) await cluster.verdict(`odd-${index}`, 'ExtendedValidationFailed');
      expect((await router.request('http://sound.test')).pod).toBe('web');
    });
  });
});
