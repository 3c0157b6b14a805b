import { once } from 'node:events';
import fs from 'node:fs';
import https from 'node:https';
import { describe, expect, it } from '@jest/globals';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { createAuthority } from '#test/authority';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { gate } from '#test/gate';
import { sampleValue } from '#test/metrics';
import { refusal } from '#test/neuvector';
import { waitFor } from '#test/wait';
import { JOIN, LOGIN, startWorld } from '../testing/running.js';

const reasonOf = (call: Promise<unknown>) =>
  call.then(
    () => 'no error',
    (error) => errorDetailsOf(error)?.reason,
  );

describe('the join at start-up', () => {
  it('joins through the local controller, in one session with the exporter', async () => {
    const { controller, startJoin } = await startWorld();
    const service = await startJoin();
    const status = await service.until('JOINED');
    expect(status).toMatchObject({
      attempts: 1,
      maxAttempts: 11,
      lastError: '',
      loginState: 'LOGIN_STATE_ACCEPTED',
    });
    expect(controller.federation.primary.members).toEqual([status.clusterName]);
    expect((await service.client.getStatus({ refresh: true })).membership).toEqual({
      role: 'FEDERATION_ROLE_MANAGED',
      primaryName: 'hq',
      primaryAddress: 'primary.example.com:11443',
      linkStatus: 'connected',
    });
    const page = await service.scrape();
    expect(sampleValue(page, 'fleetport_federation_join_state', { state: 'joined' })).toBe(1);
    expect(sampleValue(page, 'fleetport_federation_join_attempts_total', { result: 'joined' })).toBe(1);
    expect(controller.requestsTo(LOGIN)).toHaveLength(1);
  });

  it.each([
    [{ ENABLE_FED_JOIN: '' }, 'DISABLED', ''],
    [{ ENABLE_FED_JOIN: 'maybe' }, 'SKIPPED', 'ENABLE_FED_JOIN'],
    [{ JOIN_API_KEY: 'no colon' }, 'SKIPPED', 'JOIN_API_KEY'],
    [
      { JOIN_TOKEN: '', JOIN_TOKEN_URL: 'https://localhost/', JOIN_TOKEN_URL_CA_FILE: '/absent' },
      'SKIPPED',
      'JOIN_TOKEN_URL_CA_FILE',
    ],
  ])('with %j is %s, and metrics flow', async (env, state, named) => {
    const { controller, startJoin } = await startWorld();
    const service = await startJoin(env);
    expect((await service.until(state)).lastError).toContain(named);
    expect(sampleValue(await service.scrape(), 'nv_summary_hosts')).toBe(2);
    expect(controller.requestsTo(JOIN)).toEqual([]);
  });

  it('is idle without a controller, and skipped if it was asked to join', async () => {
    const { startExporter, startJoin } = await startWorld();
    const idle = await startExporter({ CTRL_API_SERVICE: '' });
    expect((await idle.until('IDLE')).message).toContain('CTRL_API_SERVICE');
    expect(await idle.scrape('/readyz')).toBe('ok\n');
    expect(await reasonOf(idle.client.join({}))).toBe('NO_CONTROLLER');
    expect(await (await startJoin({ CTRL_API_SERVICE: '' })).until('SKIPPED')).toMatchObject({
      lastErrorReason: 'NO_CONTROLLER',
    });
  });

  it('backs off from 10 s to 300 s under one name, and gives up after ten retries', async () => {
    const { controller, startJoin } = await startWorld();
    controller.fail(JOIN, refusal(503, 55));
    const service = await startJoin();
    const seconds = [];
    for (let attempt = 1; attempt <= 10; attempt++)
      seconds.push((await service.passBackoff(attempt)).delayMs / 1000);
    expect(seconds).toEqual([10, 20, 40, 80, 160, 300, 300, 300, 300, 300]);
    await service.until('FAILED', 11);
    const names = controller.requestsTo(JOIN).map(({ body }) => body.name);
    expect(names).toEqual(Array(11).fill(names[0]));
    expect(service.logs.find(({ step }) => step === 'result')).toMatchObject({ level: 'ERROR', status: 503 });
  });

  it.each([
    [refusal(400, 4, 'cleanup is ongoing'), 'NOT_ALLOWED_NOW', 'cleanup is ongoing'],
    [refusal(500, 19), 'CONTROLLER_ERROR', 'HTTP 500, code 19'],
    [refusal(500, 39, 'EOF'), 'PRIMARY_UNREACHABLE', /primary.example.com:11443.*EOF/],
    [refusal(404, 1), 'PRIMARY_UNREACHABLE', 'primary.example.com:11443'],
    [refusal(403, 0), 'PRIMARY_UNREACHABLE', 'primary.example.com:11443'],
    [refusal(400, 40), 'JOINT_UNREACHABLE', /store.example.com:10443. JOINT_REST_SERVER/],
    [refusal(503, 40), 'JOINT_UNREACHABLE', /store.example.com:10443. JOINT_REST_SERVER/],
    [refusal(417, 39), 'TOKEN_REJECTED', 'probably expired'],
    [{ status: 502, body: '<html>' }, 'CONTROLLER_ERROR', 'HTTP 502'],
    [{ status: 418 }, 'CONTROLLER_ERROR', 'HTTP 418'],
    ['drop', 'CONTROLLER_UNREACHABLE', 'CTRL_API_SERVICE'],
  ])('retries after %j', async (fault, reason, words) => {
    const { controller, startJoin } = await startWorld();
    controller.fail(JOIN, fault, 1);
    const service = await startJoin();
    expect(await service.passBackoff(1)).toMatchObject({
      lastErrorReason: reason,
      lastError: expect.stringMatching(words),
    });
    expect(await service.until('JOINED', 2)).toMatchObject({ lastError: '' });
    expect(service.logs).toContainEqual(expect.objectContaining({ level: 'WARNING', reason }));
  });

  it.each([
    [refusal(400, 6), 'REQUEST_INVALID', 'ERROR'],
    [refusal(403, 25), 'PERMISSION_DENIED', 'ERROR'],
    [refusal(409, 41), 'NAME_TAKEN', 'WARNING'],
    [refusal(426, 42), 'VERSION_MISMATCH', 'ERROR'],
    [refusal(426, 39), 'VERSION_MISMATCH', 'ERROR'],
    [refusal(428, 4), 'FEDERATED_OBJECTS_REMAIN', 'ERROR'],
  ])('stops after %j', async (fault, reason, level) => {
    const { controller, startJoin } = await startWorld();
    controller.fail(JOIN, fault, 1);
    const service = await startJoin();
    expect(await service.until('FAILED', 1)).toMatchObject({ lastErrorReason: reason });
    expect(service.logs.find(({ step }) => step === 'result')).toMatchObject({ level, reason });
  });

  it.each([401, 408])('logs in again at once after a %i, which counts as an attempt', async (status) => {
    const { controller, startJoin } = await startWorld();
    controller.fail(JOIN, refusal(status, 3), 1);
    await (await startJoin()).until('JOINED', 2);
    expect(controller.requestsTo(LOGIN)).toHaveLength(2);
  });

  it('makes one attempt with MAX_JOIN_RETRIES=0', async () => {
    const { controller, startJoin } = await startWorld();
    controller.federation.primary.reachable = false;
    expect(await (await startJoin({ MAX_JOIN_RETRIES: '0' })).until('FAILED')).toMatchObject({
      attempts: 1,
      maxAttempts: 1,
    });
  });

  it('waits for a controller that starts later, without using up logins', async () => {
    const { controller, startJoin } = await startWorld();
    await controller.stop();
    const service = await startJoin();
    for (let attempt = 1; attempt <= 5; attempt++) await service.passBackoff(attempt);
    await service.until('RETRYING', 6);
    await controller.resume();
    await service.passBackoff(6);
    await service.until('JOINED');
  });

  it('finds that a join worked although its answer was lost', async () => {
    const { controller, startJoin } = await startWorld();
    controller.fail(JOIN, (_request, carryOut) => (carryOut(), 'drop'));
    await (await startJoin()).until('JOINED', 1);
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });

  it("does not join again on a restart while the controller's cache still says standalone", async () => {
    const { controller, clock, startJoin } = await startWorld();
    controller.federation.lagMs = 1000;
    const args = ['--data-dir', scratchFolder()];
    const first = await startJoin({}, args);
    await first.until('JOINED');
    await first.stop();
    const second = await startJoin({}, args);
    await waitFor(() => clock.pendingMs.includes(1000));
    await clock.advance(1000);
    await second.until('JOINED', 0);
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });

  it.each([
    ['CLUSTER_IS_PRIMARY', (federation) => (federation.role = 'master')],
    ['CLUSTER_KICKED', (federation) => Object.assign(federation, { role: 'joint', status: 'kicked' })],
    [
      'OTHER_FEDERATION',
      (federation) => ((federation.role = 'joint'), (federation.primary.server = 'other.example.com')),
    ],
  ])('reports %s and changes nothing', async (reason, arrange) => {
    const { controller, startExporter } = await startWorld();
    const env = controller.joinEnv();
    arrange(controller.federation);
    expect(await (await startExporter(env)).until('FAILED')).toMatchObject({
      lastErrorReason: reason,
      clusterName: 'cluster.local',
    });
    expect(controller.requestsTo(/POST \/v1\/fed/)).toEqual([]);
  });

  it('notices a later kick or leave, and does not join by itself', async () => {
    const { controller, startJoin } = await startWorld();
    const service = await startJoin();
    await service.passPoll();
    controller.federation.status = 'kicked';
    await service.passPoll();
    expect(await service.until('FAILED')).toMatchObject({ lastErrorReason: 'CLUSTER_KICKED' });
    controller.federation.role = '';
    await service.passPoll();
    await service.until('LEFT');
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });
});

describe('a token from a URL', () => {
  const { caFile, issue } = createAuthority();
  const { certFile, keyFile } = issue('/CN=tokens');

  async function serveTokens(answer: (request) => [number, string]) {
    const server = https.createServer(
      { cert: fs.readFileSync(certFile), key: fs.readFileSync(keyFile) },
      (request, response) => {
        const [status, body] = answer(request);
        response.writeHead(status).end(body);
      },
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onCleanUp(() => server.close());
    const JOIN_TOKEN_URL = `https://127.0.0.1:${server.address().port}/token?key=url-secret`;
    return { JOIN_TOKEN: '', JOIN_TOKEN_URL, JOIN_TOKEN_URL_CA_FILE: caFile };
  }

  it.each([
    ['context', (context) => JSON.stringify({ code: 0, context })],
    ['join_token', (join_token) => `\uFEFF${JSON.stringify({ join_token })}`],
    ['plain text', (token) => `${token}\n`],
  ])('is read from %s', async (_form, wrap) => {
    const { controller, startJoin } = await startWorld();
    const env = await serveTokens(() => [200, wrap(controller.federation.issueToken())]);
    expect(await (await startJoin(env)).until('JOINED')).toMatchObject({ attempts: 1 });
  });

  it("is fetched with the URL's user and password", async () => {
    const { controller, startJoin } = await startWorld();
    const expected = `Basic ${Buffer.from('store:p@ss').toString('base64')}`;
    const env = await serveTokens(({ headers }) =>
      headers.authorization === expected ? [200, controller.federation.issueToken()] : [401, ''],
    );
    const JOIN_TOKEN_URL = env.JOIN_TOKEN_URL.replace('//', '//store:p%40ss@');
    await (await startJoin({ ...env, JOIN_TOKEN_URL })).until('JOINED', 1);
  });

  it('is fetched anew after each failure, and neither it nor the URL is shown', async () => {
    const { controller, startJoin } = await startWorld();
    const expired = controller.federation.issueToken();
    controller.federation.primary.tickets.clear();
    const answers: [number, string][] = [
      [503, ''],
      [302, ''],
      [200, '{"data":"body-secret"}'],
      [200, 'x'.repeat(70_000)],
      [200, expired],
    ];
    const service = await startJoin(
      await serveTokens(() => answers.shift() ?? [200, controller.federation.issueToken()]),
    );
    for (const [position, words] of [
      'HTTP 503',
      'redirects',
      '"context"',
      'longer than',
      'fetches it anew',
    ].entries()) {
      expect((await service.passBackoff(position + 1)).lastError).toContain(words);
    }
    await service.until('JOINED');
    expect(JSON.stringify(service.logs)).not.toMatch(
      new RegExp(`url-secret|body-secret|${expired.slice(-30, -4)}`),
    );
  });

  it.each([
    ['primary.example.com', 'JOINED', ''],
    ['other.example.com', 'FAILED', 'OTHER_FEDERATION'],
  ])(
    'is compared with the primary %s of a member, and not fetched for each poll',
    async (server, state, reason) => {
      const { controller, startJoin } = await startWorld();
      const token = controller.federation.issueToken();
      let fetches = 0;
      const env = await serveTokens(() => (fetches++, [200, token]));
      controller.federation.role = 'joint';
      controller.federation.primary.server = server;
      const service = await startJoin(env);
      for (let polls = 0; polls < 4; polls++) await service.passPoll();
      expect([(await service.until(state)).lastErrorReason, fetches]).toEqual([reason, 2]);
    },
  );

  it('needs a trusted certificate, unless told otherwise', async () => {
    const { controller, startJoin } = await startWorld();
    const env = {
      ...(await serveTokens(() => [200, controller.federation.issueToken()])),
      JOIN_TOKEN_URL_CA_FILE: '',
    };
    expect((await (await startJoin(env)).until('RETRYING')).lastError).toContain('JOIN_TOKEN_URL_CA_FILE');
    await (await startJoin({ ...env, JOIN_TOKEN_URL_INSECURE: 'true' })).until('JOINED');
  });
});

describe('Join, Leave and WatchStatus', () => {
  it('streams the present status, then each change', async () => {
    const { startJoin } = await startWorld();
    const { client } = await startJoin({ ENABLE_FED_JOIN: 'false' });
    const states = new Set();
    for await (const { state } of client.watchStatus({})) {
      if (states.add(state).size === 1) await client.join({});
      if (state === 'JOIN_STATE_JOINED') break;
    }
    expect([...states]).toEqual(['JOIN_STATE_DISABLED', 'JOIN_STATE_JOINING', 'JOIN_STATE_JOINED']);
  });

  it('joins once however often it is asked', async () => {
    const { controller, startJoin } = await startWorld();
    const service = await startJoin({ ENABLE_FED_JOIN: 'false' });
    await Promise.all(Array.from({ length: 10 }, () => service.client.join({})));
    await service.until('JOINED');
    expect((await service.client.join({})).state).toBe('JOIN_STATE_JOINED');
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });

  it('gives a waiting join a fresh token, and retries it at once', async () => {
    const { controller, startExporter } = await startWorld();
    const env = controller.joinEnv();
    controller.federation.primary.tickets.clear();
    const service = await startExporter(env);
    await service.until('RETRYING');
    expect(await reasonOf(service.client.join({ joinToken: 'broken' }))).toBe('JOIN_SETTINGS_INVALID');
    await service.client.join({ joinToken: controller.federation.issueToken() });
    await service.until('JOINED', 2);
  });

  it('tries a fresh token that came while the last attempt was in flight', async () => {
    const { controller, startExporter } = await startWorld();
    const env = { ...controller.joinEnv(), MAX_JOIN_RETRIES: '0' };
    controller.federation.primary.tickets.clear();
    const answering = gate();
    controller.fail(JOIN, (_request, carryOut) => answering.passed.then(carryOut), 1);
    const service = await startExporter(env);
    await waitFor(() => controller.requestsTo(JOIN).length === 1);
    await service.client.join({ joinToken: controller.federation.issueToken() });
    answering.open();
    expect(await service.until('JOINED', 2)).toMatchObject({ maxAttempts: 2 });
  });

  it('does not take a member of another federation for joined', async () => {
    const { controller, startJoin } = await startWorld();
    const service = await startJoin({ ENABLE_FED_JOIN: 'false' });
    controller.federation.role = 'joint';
    controller.federation.primary.server = 'other.example.com';
    expect(await reasonOf(service.client.join({ dryRun: true }))).toBe('OTHER_FEDERATION');
    await service.client.join({});
    expect(await service.until('FAILED')).toMatchObject({ lastErrorReason: 'OTHER_FEDERATION' });
  });

  it('takes a new name after a clash', async () => {
    const { controller, startJoin } = await startWorld();
    controller.fail(
      JOIN,
      ({ body }, carryOut) => (controller.federation.primary.members.push(body.name), carryOut()),
      1,
    );
    const service = await startJoin();
    const failed = await service.until('FAILED');
    expect(failed.lastError).toContain(failed.clusterName);
    await service.client.join({});
    expect((await service.until('JOINED')).clusterName).not.toBe(failed.clusterName);
  });

  it('changes nothing in a dry run', async () => {
    const { controller, startJoin } = await startWorld();
    const { client } = await startJoin({ ENABLE_FED_JOIN: 'false' });
    expect((await client.join({ dryRun: true })).state).toBe('JOIN_STATE_DISABLED');
    controller.federation.role = 'joint';
    expect((await client.leave({ dryRun: true })).membership.role).toBe('FEDERATION_ROLE_MANAGED');
    controller.federation.role = 'master';
    expect(await reasonOf(client.join({ dryRun: true }))).toBe('CLUSTER_IS_PRIMARY');
    expect(await reasonOf(client.leave({}))).toBe('CLUSTER_IS_PRIMARY');
    expect(controller.requestsTo(/POST \/v1\/fed/)).toEqual([]);
  });

  it('leaves, stays out over a restart, and joins again when asked', async () => {
    const { controller, startJoin } = await startWorld();
    controller.federation.cleanupMs = 5000;
    const args = ['--data-dir', scratchFolder()];
    const first = await startJoin({}, args);
    await first.until('JOINED');
    for (let call = 0; call < 2; call++) expect((await first.client.leave({})).state).toBe('JOIN_STATE_LEFT');
    await first.stop();
    const second = await startJoin({}, args);
    await second.until('LEFT');
    expect(controller.federation.primary.members).toEqual([]);
    await second.client.join({});
    expect((await second.passBackoff(1)).lastErrorReason).toBe('NOT_ALLOWED_NOW');
    await second.until('JOINED');
  });

  it('needs force to leave an unreachable primary', async () => {
    const { controller, startJoin } = await startWorld();
    const service = await startJoin();
    await service.until('JOINED');
    controller.federation.primary.reachable = false;
    expect(await reasonOf(service.client.leave({}))).toBe('PRIMARY_UNREACHABLE');
    await service.until('JOINED');
    await service.client.leave({ force: true });
    expect(controller.federation.role).toBe('');
  });

  it('stops a join that is backing off', async () => {
    const { controller, clock, startJoin } = await startWorld();
    controller.fail(JOIN, refusal(500, 19), 1);
    const service = await startJoin();
    await service.until('RETRYING');
    await service.client.leave({});
    await clock.advance(3_600_000);
    expect((await service.client.getStatus({ refresh: true })).state).toBe('JOIN_STATE_LEFT');
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });

  it('waits for a join request in flight, and then undoes it', async () => {
    const { controller, startJoin } = await startWorld();
    const answering = gate();
    controller.fail(JOIN, (_request, carryOut) => answering.passed.then(carryOut));
    const service = await startJoin();
    await waitFor(() => controller.requestsTo(JOIN).length === 1);
    const leaving = service.client.leave({});
    expect(sampleValue(await service.scrape(), 'nv_summary_hosts')).toBe(2);
    answering.open();
    expect((await leaving).state).toBe('JOIN_STATE_LEFT');
    expect(controller.federation).toMatchObject({ role: '', primary: { members: [] } });
  });
});
