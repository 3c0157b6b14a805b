import { once } from 'node:events';
import fs from 'node:fs';
import net from 'node:net';
import path from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { secured } from '#libs/contracts/security';
import { connectTelemetry } from '#libs/contracts/telemetry';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { startExporter } from '#test/exporter';
import { ManualClock } from '#test/manual-clock';
import { grpcurl, run } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { eventually, waitFor } from '#test/wait';
import { createAuthority } from '#test/authority';
import { parseAddress } from '../settings/values.js';
import { openEnded, startSample } from '../testing/sample-service.js';
import { checkSecurity } from './settings.js';
import { Tokens } from './tokens.js';

const [READER, WRITER] = ['reader-0123456789', 'writer-0123456789'];
const TOKENS = `${READER},grafana,read-only\n${WRITER},deployer,read-write\n`;
const outcomeOf = (call) =>
  call.then(
    () => 'OK',
    (error) => errorDetailsOf(error)?.reason ?? error.code,
  );
const UNAVAILABLE = 14;

function fileWith(text: string) {
  const file = path.join(scratchFolder(), 'file');
  fs.writeFileSync(file, text);
  return file;
}

describe('start-up', () => {
  const check =
    (address, settings = {}) =>
    () =>
      checkSecurity({ grpcAddr: parseAddress(address), ...settings });

  test.each(['127.9.9.9:1', 'LocalHost:1', '[::1]:1', '[::ffff:127.0.0.1]:1'])(
    '%s needs no authentication',
    (address) => {
      expect(check(address)).not.toThrow();
    },
  );

  test.each([':1', '0.0.0.0:1', '[::]:1', '192.0.2.1:1', '127.0.0.1.example.com:1'])('%s does', (address) => {
    const tls = { tlsCert: 'c', tlsKey: 'k' };
    expect(check(address, tls)).toThrow(
      'Add --auth-tokens or --tls-client-ca, or accept that with --insecure.',
    );
    for (const settings of [{ insecure: true }, { authTokens: 't' }, { ...tls, tlsClientCa: 'a' }]) {
      expect(check(address, settings)).not.toThrow();
    }
  });

  test.each([
    [['--tls-cert', 'c'], '--tls-cert and --tls-key go together'],
    [['--tls-client-ca', 'a'], '--tls-client-ca needs TLS'],
    [['--http-auth'], '--http-auth needs tokens'],
    [['--auth-tokens', '/no/such/file'], '--auth-tokens: ENOENT'],
  ])('%j is refused', async (args, message) => {
    await expect(startSample({ args })).rejects.toThrow(message);
  });
});

describe('the token file', () => {
  test.each([
    Buffer.from(`\ufeff# who may call\r\n\r\n ${READER} , grafana , READ-ONLY \r\n`),
    Buffer.from(`\ufeff${READER},grafana,read-only\r\n`, 'utf16le'),
    Buffer.from(`\ufeff${READER},grafana,read-only\n`, 'utf16le').swap16(),
    Buffer.from(`Token;Name;Role\n"${READER}";"grafana";"read-only";\n;;\n`),
  ])('is read as people save it (%#)', (bytes) => {
    expect(new Tokens(bytes).callerOf(READER)).toEqual({ name: 'grafana', role: 'read-only' });
  });

  test.each(['games,shop', ' Games ; shop;', '"games shop"', '"games,shop"'])(
    'takes the namespaces %s',
    (list) => {
      const { namespaces } = new Tokens(Buffer.from(`${READER},team,read-write,${list}`)).callerOf(READER);
      expect(namespaces).toEqual(['games', 'shop']);
    },
  );

  test.each([
    ['', 'the file has no tokens'],
    [Buffer.from(`${READER},grafana,read-only`, 'utf16le').toString(), 'line 1: the file is not UTF-8'],
    [`\n${READER},grafana,admin`, 'line 2: expected TOKEN,NAME,ROLE'],
    [`${READER},grafana,read-only,*`, 'line 1: expected only names of namespaces'],
    [`${READER},edge,router,games`, 'line 1: a router serves every namespace'],
    [`grafana,${READER},read-only`, 'line 1: a token needs 16 or more'],
    [`${TOKENS}${READER},again,read-write`, 'line 3: an earlier line has the same token'],
  ])('%j is refused without being repeated', (text, message) => {
    expect(() => new Tokens(Buffer.from(text))).toThrow(message);
    expect(() => new Tokens(Buffer.from(text))).not.toThrow(READER);
  });
});

describe('tokens', () => {
  test('decide who may read and write, and mutations are logged with their caller', async () => {
    let released = 0;
    const handlers = { release: () => released++ };
    const { connectWith, logs } = await startSample({ args: ['--auth-tokens', fileWith(TOKENS)], handlers });
    const outcomes = [];
    for (const token of [undefined, 'unknown-0123456789', READER, WRITER]) {
      const client = connectWith({ token });
      outcomes.push([
        await outcomeOf(client.getBinding({})),
        await outcomeOf(client.release({ namespace: 'games', name: 'a' })),
      ]);
    }
    expect(outcomes).toEqual([
      ['TOKEN_REQUIRED', 'TOKEN_REQUIRED'],
      ['TOKEN_UNKNOWN', 'TOKEN_UNKNOWN'],
      ['OK', 'READ_ONLY'],
      ['OK', 'OK'],
    ]);
    expect(released).toBe(1);
    expect(logs.filter(({ msg }) => msg === 'mutation')).toMatchObject([
      { caller: 'grafana', code: 'PERMISSION_DENIED' },
      {
        caller: 'deployer',
        method: 'fleetport.ports.v1.PortAllocatorService/Release',
        namespace: 'games',
        name: 'a',
        code: 'OK',
      },
    ]);
    expect(JSON.stringify(logs)).not.toContain('0123456789');
  });

  test('rotate without a restart, and a bad edit keeps the old ones', async () => {
    const [clock, tokens, tokenFile] = [new ManualClock(), fileWith(TOKENS), fileWith(`${READER}\n`)];
    const { connectWith, logs } = await startSample({ args: ['--auth-tokens', tokens], clock });
    const client = connectWith(secured({ tokenFile }));
    const edit = async (text, logged) => {
      fs.writeFileSync(tokens, text);
      await waitFor(() => clock.advance(2000).then(() => logs.some(({ msg }) => msg.startsWith(logged))));
    };
    await edit('half a li', 'cannot reload');
    expect(await outcomeOf(client.getBinding({}))).toBe('OK');
    await edit('rotated-0123456789,grafana,read-only', 'reloaded');
    expect(await outcomeOf(client.getBinding({}))).toBe('TOKEN_UNKNOWN');
    fs.writeFileSync(tokenFile, '\ufeffrotated-0123456789\r\n', 'utf16le');
    expect(await outcomeOf(client.getBinding({}))).toBe('OK');
  });

  test("end their streams when they are removed or changed, and leave the others' open", async () => {
    const [clock, tokens] = [new ManualClock(), fileWith(`${TOKENS}changed-0123456789,team,read-only`)];
    const { connectWith, logs, stop } = await startSample({
      args: ['--auth-tokens', tokens],
      clock,
      handlers: { watchBindings: openEnded },
    });
    const watches = [READER, 'changed-0123456789', WRITER].map((token) =>
      connectWith({ token }).watchBindings({}),
    );
    for (const watch of watches) await watch.next();
    const ends = watches.map((watch) => outcomeOf(watch.next()));
    fs.writeFileSync(tokens, `${WRITER},deployer,read-write\nchanged-0123456789,team,read-only,games`);
    await waitFor(() => clock.advance(2000).then(() => logs.some(({ msg }) => msg === 'reloaded')));
    void stop();
    expect(await Promise.all(ends)).toEqual(['TOKEN_UNKNOWN', 'TOKEN_CHANGED', 'SHUTTING_DOWN']);
  });

  test.each(['router', 'read-write,games'])('of the kind %s read no HTTP page', async (grant) => {
    const { get } = await startSample({
      args: ['--auth-tokens', fileWith(`${READER},one,${grant}`), '--http-auth'],
    });
    expect((await get('/metrics', { headers: { authorization: `Bearer ${READER}` } })).status).toBe(403);
  });

  test('guard HTTP pages when asked to, but never the probes', async () => {
    const { get } = await startSample({ args: ['--auth-tokens', fileWith(TOKENS), '--http-auth'] });
    const statusOf = async (page, authorization = '') =>
      (await get(page, { headers: { authorization } })).status;
    expect([await statusOf('/healthz'), await statusOf('/readyz'), await statusOf('/metrics')]).toEqual([
      200, 200, 401,
    ]);
    expect([await statusOf('/other'), await statusOf('/other', `Bearer ${READER}`)]).toEqual([401, 404]);
    expect(await statusOf('/metrics', 'Bearer unknown-0123456789')).toBe(401);
    expect(await statusOf('/metrics', `Bearer ${READER}`)).toBe(200);
    expect(await statusOf('/metrics', `Basic ${btoa(`anyone:${READER}`)}`)).toBe(200);
  });
});

describeWithTools(['openssl', 'grpcurl', 'curl'], 'TLS', () => {
  const serving = ({ certFile, keyFile }) => ['--tls-cert', certFile, '--tls-key', keyFile];
  const trusting = ({ caFile }, identity = {}) => secured({ caFile, serverName: 'localhost', ...identity });

  test('serves only clients that trust it, and takes a new certificate without a restart', async () => {
    const [clock, old, next] = [new ManualClock(), createAuthority(), createAuthority()];
    const [files, nextFiles] = [old.issue('/CN=server'), next.issue('/CN=server')];
    const { connectWith, logs } = await startSample({ args: serving(files), clock });
    const call = (options) => outcomeOf(connectWith(options).getBinding({}));
    expect([await call(trusting(old)), await call(trusting(next)), await call({})]).toEqual([
      'OK',
      UNAVAILABLE,
      UNAVAILABLE,
    ]);

    fs.copyFileSync(nextFiles.certFile, files.certFile);
    await waitFor(() => clock.advance(2000).then(() => logs.some(({ level }) => level === 'ERROR')));
    expect(await call(trusting(old))).toBe('OK');
    fs.copyFileSync(nextFiles.keyFile, files.keyFile);
    await eventually(async () =>
      expect(await clock.advance(2000).then(() => call(trusting(next)))).toBe('OK'),
    );
  });

  test.each([
    { names: 'IP:127.0.0.1', serverName: undefined, outcome: 'OK' },
    { names: 'IP:127.0.0.9', serverName: '127.0.0.9', outcome: 'OK' },
    { names: 'IP:127.0.0.9', serverName: undefined, outcome: UNAVAILABLE },
    { names: 'IP:127.0.0.1', serverName: '127.0.0.9', outcome: UNAVAILABLE },
    { names: 'DNS:localhost,DNS:unnamed.invalid', serverName: undefined, outcome: UNAVAILABLE },
  ])('a certificate for $names at 127.0.0.1, expected as $serverName: $outcome', async (row) => {
    const { caFile, issue } = createAuthority();
    const { connectWith } = await startSample({ args: serving(issue('/CN=server', row.names)) });
    const client = connectWith(secured({ caFile, serverName: row.serverName }));
    expect(await outcomeOf(client.getBinding({}))).toBe(row.outcome);
  });

  test.each([
    ['127.0.0.1', undefined, 'unnamed.invalid'],
    ['ipv4:127.0.0.1', undefined, 'unnamed.invalid'],
    ['dns:///127.0.0.1', undefined, 'unnamed.invalid'],
    ['127.0.0.1', '127.0.0.9', 'unnamed.invalid'],
    ['127.0.0.1', 'ports.test', 'ports.test'],
    ['localhost', undefined, 'localhost'],
  ])(
    'a client of %s, expected as %s, announces %s and never an IP address',
    async (host, serverName, name) => {
      const announced = new Set();
      const SNICallback = (sent, answer) => {
        announced.add(sent);
        answer(new Error('The name is all that is wanted.'));
      };
      const { port } = await startExporter('', { tls: { SNICallback, ALPNProtocols: ['h2'] } });
      const client = connectTelemetry(`${host}:${port}`, secured({ tls: true, serverName }));
      await outcomeOf(client.scrape({}).next()).finally(client.close);
      expect([...announced]).toEqual([name]);
    },
  );

  test('a shutdown does not wait for a connection that is stuck in its handshake', async () => {
    const authority = createAuthority();
    const args = [...serving(authority.issue('/CN=server')), '--shutdown-grace', '1h'];
    const { connectWith, grpcAddress, logs, stop } = await startSample({ args });
    const silent = net.connect(parseAddress(grpcAddress)).on('error', () => undefined);
    onCleanUp(() => silent.destroy());
    await once(silent, 'connect');
    // Connections are accepted in order, so the service has the silent one once this call is answered.
    await connectWith(trusting(authority)).getBinding({});
    await stop();
    expect(logs.at(-1).msg).toBe('stopped');
  });

  test('serves HTTP with a certificate of its own', async () => {
    const { caFile, issue } = createAuthority();
    const { certFile, keyFile } = issue('/CN=server');
    const { httpAddress, get } = await startSample({
      args: ['--http-tls-cert', certFile, '--http-tls-key', keyFile],
    });
    expect(
      (await run('curl', ['-s', '--noproxy', '*', '--cacert', caFile, `https://${httpAddress}/healthz`]))
        .stdout,
    ).toBe('ok\n');
    await expect(get('/healthz')).rejects.toThrow();
  });

  test('a client refuses a file of authorities that holds none', () => {
    expect(() => secured({ caFile: fileWith('') })).toThrow('holds no PEM certificate');
  });

  test('with a client authority, the certificate names the caller and the role', async () => {
    const [ours, other] = [createAuthority(), createAuthority()];
    const args = [...serving(ours.issue('/CN=server')), '--tls-client-ca', ours.caFile];
    const { connectWith, logs } = await startSample({ args });
    const release = (identity) => outcomeOf(connectWith(trusting(ours, identity)).release({}));
    expect(await release({})).toBe(UNAVAILABLE);
    expect(await release(other.issue('/CN=stranger'))).toBe(UNAVAILABLE);
    expect(await release(ours.issue('/CN=viewer/O=fleetport:read-only'))).toBe('READ_ONLY');
    expect(await release(ours.issue('/CN=deployer'))).toBe('OK');
    expect(logs.filter(({ msg }) => msg === 'mutation').map(({ caller }) => caller)).toEqual([
      'viewer',
      'deployer',
    ]);
  });

  test('grpcurl needs the token for reflection too', async () => {
    const { grpcAddress } = await startSample({ args: ['--auth-tokens', fileWith(TOKENS)] });
    expect((await grpcurl(grpcAddress, 'list')).stderr).toContain('This service needs a token');
    const listed = await run('grpcurl', [
      '-plaintext',
      '-H',
      `authorization: Bearer ${READER}`,
      grpcAddress,
      'list',
    ]);
    expect(listed.stdout).toContain('PortAllocatorService');
  });
});

describe('limits', () => {
  test('each caller has its own rate', async () => {
    const clock = new ManualClock();
    const { connectWith } = await startSample({
      args: ['--auth-tokens', fileWith(TOKENS), '--max-call-rate', '2'],
      clock,
    });
    const [reader, writer] = [READER, WRITER].map((token) => connectWith({ token }));
    const call = (client) => outcomeOf(client.getBinding({}));
    expect([await call(reader), await call(reader), await call(reader), await call(writer)]).toEqual([
      'OK',
      'OK',
      'RATE_LIMITED',
      'OK',
    ]);
    await clock.advance(500);
    expect([await call(reader), await call(reader)]).toEqual(['OK', 'RATE_LIMITED']);
  });

  test('a stream past the limit is refused until another closes', async () => {
    const { client } = await startSample({
      args: ['--max-streams', '1'],
      handlers: { watchBindings: openEnded },
    });
    const first = client.watchBindings({});
    await first.next();
    expect(await outcomeOf(client.watchBindings({}).next())).toBe('TOO_MANY_STREAMS');
    expect(await outcomeOf(client.getBinding({}))).toBe('OK');
    await first.return();
    await waitFor(async () => (await outcomeOf(client.watchBindings({}).next())) === 'OK');
  });

  test("one caller's streams do not lock out another's, and a refusal is logged once", async () => {
    const args = ['--auth-tokens', fileWith(TOKENS), '--max-streams', '1'];
    const { connectWith, logs } = await startSample({ args, handlers: { watchBindings: openEnded } });
    const outcomes = [];
    for (const token of [READER, READER, READER, WRITER])
      outcomes.push(await outcomeOf(connectWith({ token }).watchBindings({}).next()));
    expect(outcomes).toEqual(['OK', 'TOO_MANY_STREAMS', 'TOO_MANY_STREAMS', 'OK']);
    expect(logs.filter(({ msg }) => msg === 'refused a stream')).toMatchObject([
      { caller: 'grafana', limit: 1 },
    ]);
  });

  test('an old connection is replaced, and a watch on it goes on', async () => {
    const args = ['--max-connection-age', '50ms'];
    const { client, logs, stop } = await startSample({ args, handlers: { watchBindings: openEnded } });
    const watch = client.watchBindings({});
    await watch.next();
    const connections = () => new Set(logs.flatMap(({ peer }) => peer ?? [])).size;
    await waitFor(() => client.release({}).then(() => connections() > 2));
    void stop();
    expect(await outcomeOf(watch.next())).toBe('SHUTTING_DOWN');
  });
});
