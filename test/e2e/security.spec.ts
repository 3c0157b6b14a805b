import fs from 'node:fs';
import path from 'node:path';
import { Client, status } from '@grpc/grpc-js';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { secured } from '#libs/contracts/security';
import { tlsChannelTo } from '#libs/contracts/tls';
import { portsOf } from '#libs/service';
import { createAuthority } from '#test/authority';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { failureOfCall, METHODS } from '#test/contracts';
import { shellBlocksOf } from '#test/markdown';
import { sampleValue, scrape } from '#test/metrics';
import { startNeuVector } from '#test/neuvector';
import { freePorts } from '#test/ports';
import { fleetport, run, serve } from '#test/processes';
import { SAMPLES } from '#test/sample-state';
import { startShell } from '#test/shell';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';

const TOKENS = { admin: 'admin-token-for-tests', viewer: 'viewer-token-for-tests' };

/** Whether an RPC's name says that it only reads. WatchListeners registers the calling agent, so it is a write. */
const onlyReads = ({ path }) => /\/(Get|List|Watch(?!Listeners)|Explain|Plan|Scrape|Federate)\w*$/.test(path);

/** A request that names an existing object, whichever of these fields the method's request has. */
function requestFor({ path }) {
  const resource = { kind: 'Deployment', namespace: 'shop', name: 'demo' };
  return {
    name: 'demo',
    namespace: path.endsWith('Rollout') ? 'games' : '',
    resource,
    refresh: true,
    send_synced: true,
  };
}

/** Gives "OK" at the first reply, or else the failure's reason. */
async function resultOf(channel: Client, method, token?: string) {
  const error = await failureOfCall(channel, method, requestFor(method), token);
  return error ? (errorDetailsOf(error)?.reason ?? status[error.code]) : 'OK';
}

describeWithTools(['openssl', 'sqlite3', 'grpcurl'], 'secured services', () => {
  let folder, authority, serverTls;
  const fileWith = (name: string, text: string) => (
    fs.writeFileSync(path.join(folder, name), text),
    path.join(folder, name)
  );
  const certificateFlags = ({ certFile, keyFile }) => ['--cert-file', certFile, '--key-file', keyFile];
  beforeAll(() => {
    [folder, authority] = [scratchFolder(), createAuthority()];
    const { certFile, keyFile } = authority.issue('/CN=server');
    serverTls = ['--tls-cert', certFile, '--tls-key', keyFile];
  });

  describe('all four, with mutual TLS and tokens', () => {
    const services = [];
    let portBase, client;
    beforeAll(async () => {
      [portBase, client] = [await freePorts(5), authority.issue('/CN=client')];
      const tokens = fileWith(
        'tokens.csv',
        `${TOKENS.admin},admin,read-write\n${TOKENS.viewer},viewer,read-only\n`,
      );
      const args = [
        ...serverTls,
        '--tls-client-ca',
        authority.caFile,
        '--auth-tokens',
        tokens,
        '--data-dir',
        folder,
      ];
      const options = secured({ caFile: authority.caFile, ...client, token: TOKENS.admin });
      const env = (await startNeuVector()).joinEnv();
      for (const sample of SAMPLES) {
        const address = `127.0.0.1:${portsOf(sample.name, portBase).grpc}`;
        const service = await serve(sample.name, [...args, '--grpc-addr', address], { env });
        const tls = tlsChannelTo(address, options.tls);
        const [api, channel] = [
          sample.connect(address, options),
          new Client(address, tls.credentials, tls.options),
        ];
        onCleanUp(() => [api, channel].forEach((opened) => opened.close()));
        await sample.fill(api, address, options);
        services.push({ ...service, sample, channel });
      }
    }, 300_000);

    /** The stored rows, without the uptime and those about router agents, which change by themselves. */
    async function storedState() {
      const dumps = services.map(({ sample }) =>
        run('sqlite3', [path.join(folder, `${sample.name}.sqlite`), '.dump']),
      );
      const rows = (await Promise.all(dumps)).flatMap(({ stdout }) => stdout.split('\n'));
      return rows.filter(
        (row) => /^INSERT/.test(row) && !/router|ports_(change_log|revision|uptime)|routed/.test(row),
      );
    }

    /** The distinct results of each method, on the services that have it. */
    async function callEveryMethod(token?: string) {
      const results = {};
      for (const method of METHODS) {
        const each = await Promise.all(services.map(({ channel }) => resultOf(channel, method, token)));
        results[method.path] = [...new Set(each)].filter((result) => result !== 'UNIMPLEMENTED').join();
      }
      return results;
    }
    const forEachMethod = (result) =>
      Object.fromEntries(METHODS.map((method) => [method.path, result(method)]));

    test('no RPC answers without a token, or with an unknown one', async () => {
      expect(METHODS.length).toBeGreaterThan(40);
      expect(await callEveryMethod()).toEqual(forEachMethod(() => 'TOKEN_REQUIRED'));
      expect(await callEveryMethod('not-one-of-the-tokens')).toEqual(forEachMethod(() => 'TOKEN_UNKNOWN'));
    });

    test('a read-only token may call just the RPCs that read, and they change nothing', async () => {
      const before = await storedState();
      const unconfigured = { PlanAdoption: 'NO_CLUSTER', ListStores: 'NO_EXPECTED_STORES' };
      const allowed = (method) => unconfigured[method.path.split('/').at(-1)] ?? 'OK';
      expect(await callEveryMethod(TOKENS.viewer)).toEqual(
        forEachMethod((method) => (onlyReads(method) ? allowed(method) : 'READ_ONLY')),
      );
      expect(before.length).toBeGreaterThan(20);
      expect(await storedState()).toEqual(before);
    });

    describeWithTools(['haproxy'], 'a router agent', () => {
      test('follows the allocator with its certificate and token', async () => {
        const flags = {
          name: 'secured',
          'bind-address': '127.0.0.1',
          allocator: `127.0.0.1:${portsOf('port-allocator', portBase).grpc}`,
          'allocator-ca-file': authority.caFile,
          'allocator-cert-file': client.certFile,
          'allocator-key-file': client.keyFile,
          'allocator-token-file': fileWith('router.token', TOKENS.admin),
        };
        const router = await serve(
          'router',
          Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
        );
        const connected = async () =>
          sampleValue(await scrape(router.httpAddress), 'fleetport_router_allocator_connected');
        await eventually(async () => expect(await connected()).toBe(1));
      });
    });

    test('the command line reaches each of them, in the role of its token', async () => {
      const flags = [
        '--port-base',
        String(portBase),
        '--ca-file',
        authority.caFile,
        ...certificateFlags(client),
      ];
      const asViewer = (...words) =>
        fleetport([...words, ...flags], { env: { FLEETPORT_TOKEN: TOKENS.viewer } });
      const { stdout } = await asViewer('check');
      for (const { name } of SAMPLES) expect(stdout).toMatch(new RegExp(`${name} +ok`));
      expect(await asViewer('release', 'demo')).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('"viewer" is read-only'),
      });
      const admin = ['--token-file', fileWith('admin.token', `${TOKENS.admin}\r\n`)];
      expect((await fleetport(['release', 'demo', ...flags, ...admin])).code).toBe(0);
      const { output } = services.find(({ sample }) => sample.name === 'port-allocator');
      expect(output.stderr).toMatch(/Release","caller":"viewer".*"PERMISSION_DENIED"/);
      expect(output.stderr).not.toContain('token-for-tests');
      expect(await fleetport(['get', 'pools', ...flags])).toMatchObject({
        code: 1,
        stderr: expect.stringContaining('--token-file'),
      });
    });
  });

  const refusedWith = (text: string) => ({ code: 1, stderr: expect.stringContaining(text) });

  test('the command line verifies a service that has TLS alone', async () => {
    const { certFile, keyFile } = authority.issue('/CN=server', 'DNS:ports.test');
    const { grpcAddress, httpAddress } = await serve('port-allocator', [
      '--tls-cert',
      certFile,
      '--tls-key',
      keyFile,
    ]);
    const getPools = (...flags) => fleetport(['get', 'pools', '--allocator', grpcAddress, ...flags]);
    expect((await getPools('--ca-file', authority.caFile, '--server-name', 'ports.test')).code).toBe(0);
    expect(await getPools('--ca-file', authority.caFile)).toMatchObject(refusedWith('--server-name'));
    expect(await getPools('--tls', '--server-name', 'ports.test')).toMatchObject(refusedWith('--ca-file'));
    expect(await getPools()).toMatchObject(refusedWith('if the service uses TLS'));
    const calls = { grpc_method: 'ListPools', grpc_code: 'OK' };
    expect(sampleValue(await scrape(httpAddress), 'fleetport_grpc_requests_total', calls)).toBe(1);
  });

  test('with mutual TLS alone, the certificate gives the command line its role', async () => {
    const { grpcAddress } = await serve('port-allocator', [
      ...serverTls,
      '--tls-client-ca',
      authority.caFile,
    ]);
    const apply = (...flags) =>
      fleetport([
        'apply',
        '-f',
        'deploy/examples/port-pool.yaml',
        '--allocator',
        grpcAddress,
        '--ca-file',
        authority.caFile,
        ...flags,
      ]);
    expect(await apply()).toMatchObject(refusedWith('--cert-file'));
    const viewer = authority.issue('/CN=viewer/O=fleetport:read-only');
    expect(await apply(...certificateFlags(viewer))).toMatchObject(refusedWith('"viewer" is read-only'));
    expect(await apply(...certificateFlags(authority.issue('/CN=admin')))).toMatchObject({
      code: 0,
      stderr: '',
    });
  });

  test("the security page's commands run", async () => {
    const [startIt, callIt] = shellBlocksOf('docs/security.md', 'Tokens');
    const address = `127.0.0.1:${await freePorts()}`;
    const env = {
      FLEETPORT_GRPC_ADDR: address,
      FLEETPORT_HTTP_ADDR: '127.0.0.1:0',
      FLEETPORT_ALLOCATOR: address,
    };
    const shell = { cwd: scratchFolder(), env, tools: ['grpcurl'] };
    const service = startShell(startIt.replace('fleetport serve', 'exec $&'), shell);
    await service.until(() => service.output.stderr.includes('"started"'), 'the service started');
    expect(await startShell(callIt.replace('127.0.0.1:7402', address), shell).exited).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('fleetport.ports.v1.PortAllocatorService'),
    });
  });
});
