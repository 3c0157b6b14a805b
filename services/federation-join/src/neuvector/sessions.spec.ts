import { X509Certificate } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { createAuthority } from '#test/authority';
import { scratchFolder } from '#test/cleanup';
import { sampleValue } from '#test/metrics';
import { refusal } from '#test/neuvector';
import { JOIN, LOGIN, startWorld } from '../testing/running.js';
import { parseEndpoint } from './endpoint.js';

const isUp = (page: string) => sampleValue(page, 'fleetport_neuvector_up') === 1;
const loginIs = (page: string, state: string) =>
  sampleValue(page, 'fleetport_neuvector_login_state', { credentials: 'exporter', state }) === 1;

describe('logging in', () => {
  it('works with quotes, backslashes and spaces in the password, and logs out at the end', async () => {
    const { controller, startExporter } = await startWorld();
    const CTRL_PASSWORD = ' p"a\\ss é ';
    controller.accounts.users.get('admin').password = CTRL_PASSWORD;
    const service = await startExporter({ CTRL_PASSWORD });
    expect(isUp(await service.scrape())).toBe(true);
    await service.stop();
    expect(controller.accounts.sessions.size).toBe(0);
  });

  it('is not needed with an API key, for metrics or the join', async () => {
    const { controller, startJoin } = await startWorld();
    controller.accounts.users.clear();
    controller.accounts.apiKeys.set('fleet:s3cret', 'admin');
    controller.accounts.keyHashRounds = 1;
    const service = await startJoin({ CTRL_API_KEY: 'fleet:s3cret\n' });
    await service.until('JOINED');
    expect(isUp(await service.scrape())).toBe(true);
    controller.accounts.apiKeys.clear();
    expect(loginIs(await service.scrape(), 'rejected')).toBe(true);
    expect(controller.requestsTo(/auth/)).toEqual([]);
  });

  it("with an API key has one call at a time at the controller's lock, the join's included", async () => {
    const { controller, startJoin } = await startWorld();
    controller.accounts.apiKeys.set('reader:s3cret', 'reader').set('joiner:s3cret', 'admin');
    const keys = { CTRL_API_KEY: 'reader:s3cret', JOIN_API_KEY: 'joiner:s3cret' };
    const service = await startJoin({ ...keys, EXPORTER_METRICS: 'summary,host,log' });
    expect(await service.scrape()).not.toMatch(/source_up\{.*\} 0/);
    await service.until('JOINED');
    expect(controller.accounts.mostAtLock).toBe(1);
  });

  it("keeps the join's credentials apart from the exporter's", async () => {
    const { controller, startJoin } = await startWorld();
    controller.accounts.users.set('viewer', { password: 'v', role: 'reader' });
    const reader = { CTRL_USERNAME: 'viewer', CTRL_PASSWORD: 'v' };
    expect(await (await startJoin(reader)).until('FAILED')).toMatchObject({
      lastErrorReason: 'PERMISSION_DENIED',
    });
    const wrong = await startJoin({ ...reader, JOIN_USERNAME: 'admin', JOIN_PASSWORD: 'wrong' });
    await wrong.until('RETRYING');
    expect(isUp(await wrong.scrape())).toBe(true);
    await (await startJoin({ ...reader, JOIN_USERNAME: 'admin', JOIN_PASSWORD: 'admin' })).until('JOINED');
  });

  it.each([401, 408])(
    'happens once when a session has expired with %i, and the scrape is complete',
    async (status) => {
      const { controller, clock, startExporter } = await startWorld();
      controller.accounts.expiredStatus = status;
      const service = await startExporter();
      await service.scrape();
      for (let expiries = 1; expiries <= 10; expiries++) {
        await clock.advance(300_000);
        expect(await service.scrape()).not.toMatch(/source_up\{.*\} 0/);
        expect(controller.requestsTo(LOGIN)).toHaveLength(1 + expiries);
      }
    },
  );

  it("does not fill the user's sessions when one endpoint rejects them all", async () => {
    const { controller, startExporter } = await startWorld();
    controller.fail('GET /v1/host', refusal(401, 3));
    const service = await startExporter({ EXPORTER_METRICS: 'summary,host' });
    for (let scrapes = 0; scrapes < 30; scrapes++) expect(isUp(await service.scrape())).toBe(true);
    expect(controller.accounts.sessions.size).toBeLessThan(20);
  });

  it.each(['mustReset', 'expired'])('reports a password that is %s, and never changes it', async (flag) => {
    const { controller, startJoin } = await startWorld();
    controller.accounts.users.get('admin')[flag] = true;
    const service = await startJoin();
    expect(await service.until('FAILED')).toMatchObject({ lastErrorReason: 'PASSWORD_CHANGE_REQUIRED' });
    expect(loginIs(await service.scrape(), 'must_change')).toBe(true);
    expect(controller.requestsTo(LOGIN).map(({ body }) => body)).toEqual([
      { password: { username: 'admin', password: 'admin' } },
    ]);
  });

  it("does not use up a new password's tries while the controller is too slow to answer", async () => {
    const { controller, clock, startExporter } = await startWorld();
    controller.fail(LOGIN, { status: 504, body: '<html>' });
    const service = await startExporter();
    for (let minutes = 0; minutes < 10; minutes++) await service.scrape().then(() => clock.advance(60_000));
    expect(controller.requestsTo(LOGIN)).toHaveLength(3);
    expect(JSON.stringify(service.logs)).toContain('has not answered');
    controller.heal();
    await clock.advance(3 * 3_600_000);
    expect(isUp(await service.scrape())).toBe(true);
  });

  it.each([
    { status: 502, body: '<html>' },
    { status: 200, body: '<html>' },
  ])('survives the answer %j', async (answer) => {
    const { controller, startExporter } = await startWorld();
    controller.fail(LOGIN, answer);
    const service = await startExporter();
    for (let scrapes = 0; scrapes < 6; scrapes++) expect(isUp(await service.scrape())).toBe(false);
    controller.heal();
    expect(isUp(await service.scrape())).toBe(true);
  });
});

describe('a wrong password', () => {
  it('is tried again after 2 minutes and after 3 hours, and recovers unattended', async () => {
    const { controller, clock, startExporter } = await startWorld();
    const service = await startExporter({ CTRL_PASSWORD: 'next' });
    const logins = [];
    for (const waitMs of [0, 119_999, 1, 3 * 3_600_000 - 1]) {
      await clock.advance(waitMs);
      await service.scrape();
      logins.push(controller.requestsTo(LOGIN).length);
    }
    expect(logins).toEqual([1, 1, 2, 2]);
    controller.accounts.changePassword('admin', 'next');
    await clock.advance(1);
    expect(isUp(await service.scrape())).toBe(true);
  });

  it('stops the join, and is not sent again however often we are scraped or asked to join', async () => {
    const { controller, clock, startJoin } = await startWorld();
    const service = await startJoin({ CTRL_PASSWORD: 'hunter2\n' }, [
      '--join-initial-delay=3h',
      '--join-max-delay=3h',
    ]);
    expect((await service.passBackoff(1)).lastError).toContain('ends with a space or a line break');
    await service.passBackoff(2);
    expect(await service.until('FAILED')).toMatchObject({
      lastErrorReason: 'LOGIN_SUSPENDED',
      loginState: 'LOGIN_STATE_SUSPENDED',
    });
    expect(controller.requestsTo(LOGIN)).toHaveLength(3);
    for (let round = 0; round < 6; round++) {
      await clock.advance(3_600_000);
      await service.client.join({});
      await service.until('FAILED');
      expect(loginIs(await service.scrape(), 'suspended')).toBe(true);
    }
    expect(controller.requestsTo(LOGIN)).toHaveLength(4);
    expect(controller.accounts.everLocked).toBe(false);
    expect(JSON.stringify(service.logs)).not.toContain('hunter2');
  });

  it('that was right until it was changed is suspended too, until an operator asks', async () => {
    const { controller, clock, startExporter } = await startWorld({ enforcers: 40 });
    const service = await startExporter({ ENFORCER_STATS: 'true' });
    await service.scrape();
    controller.accounts.users.get('admin').password = 'changed';
    for (let round = 0; round < 6; round++) {
      await clock.advance(3 * 3_600_000);
      await Promise.all([service.scrape(), service.scrape()]);
    }
    expect(controller.accounts.users.get('admin').failures).toBe(3);
    await expect(service.client.retryLogin({})).rejects.toThrow('suspended after 4 failed');
    controller.accounts.users.get('admin').password = 'admin';
    expect((await service.client.retryLogin({})).loginState).toBe('LOGIN_STATE_ACCEPTED');
    expect(isUp(await service.scrape())).toBe(true);
  });

  it('is sent once when there is nowhere to remember it', async () => {
    const { controller, clock, startExporter } = await startWorld();
    const file = path.join(scratchFolder(), 'file');
    fs.writeFileSync(file, '');
    const service = await startExporter({ CTRL_PASSWORD: 'wrong' }, ['--data-dir', path.join(file, 'data')]);
    for (let round = 0; round < 3; round++) await service.scrape().then(() => clock.advance(60_000));
    expect(controller.requestsTo(LOGIN)).toHaveLength(1);
  });

  it('of someone else, which locked the account, keeps us silent for over an hour, restarts included', async () => {
    const { controller, clock, startJoin } = await startWorld();
    controller.accounts.users.get('admin').lockedAtMs = clock.nowMs();
    const args = ['--data-dir', scratchFolder()];
    const first = await startJoin({}, args);
    expect(await first.until('RETRYING')).toMatchObject({ lastErrorReason: 'LOGIN_BLOCKED' });
    await first.stop();
    await clock.advance(59 * 60_000);
    const second = await startJoin({}, args);
    await second.scrape();
    expect(controller.requestsTo(LOGIN)).toHaveLength(1);
    expect((await second.passBackoff(1)).delayMs).toBe(2 * 60_000);
    await second.until('JOINED');
    expect(controller.requestsTo(JOIN)).toHaveLength(1);
  });
});

describe("the controller's certificate", () => {
  it('is pinned at first sight, also over a restart, and no credentials go to another until it is trusted', async () => {
    const { controller, startExporter, startJoin } = await startWorld();
    const args = ['--data-dir', scratchFolder()];
    const first = await startExporter({}, args);
    expect(isUp(await first.scrape())).toBe(true);
    const { fingerprint256 } = new X509Certificate(controller.replaceCertificate().cert);
    const seen = controller.requests.length;
    expect(isUp(await first.scrape())).toBe(false);
    await first.stop();

    const second = await startJoin({}, args);
    expect(await second.until('RETRYING')).toMatchObject({
      lastErrorReason: 'CONTROLLER_UNTRUSTED',
      lastError: expect.stringContaining(
        `fleetport join trust-certificate ${fingerprint256.replaceAll(':', '').toLowerCase()}`,
      ),
    });
    expect(controller.requests).toHaveLength(seen);
    await expect(second.client.trustCertificate({ fingerprint: 'ab' })).rejects.toThrow('not a SHA-256');
    await second.client.trustCertificate({ fingerprint: `sha256 Fingerprint=${fingerprint256}\n` });
    await second.until('JOINED');
  });

  it('must be the one in CTRL_CERT_FILE, which is followed without a restart', async () => {
    const { controller, startExporter } = await startWorld();
    const CTRL_CERT_FILE = path.join(scratchFolder(), 'controller.pem');
    fs.copyFileSync(controller.certFile, CTRL_CERT_FILE);
    const renewed = controller.replaceCertificate();
    const service = await startExporter({ CTRL_CERT_FILE });
    expect(isUp(await service.scrape())).toBe(false);
    expect(controller.requests).toEqual([]);
    await expect(service.client.trustCertificate({ fingerprint: 'a'.repeat(64) })).rejects.toThrow(
      'CTRL_CERT_FILE',
    );
    fs.copyFileSync(renewed.certFile, CTRL_CERT_FILE);
    expect(isUp(await service.scrape())).toBe(true);

    fs.rmSync(CTRL_CERT_FILE);
    controller.replaceCertificate();
    expect(isUp(await service.scrape())).toBe(false);
  });

  it('is not verified with CTRL_TLS_INSECURE, which a warning and a gauge say', async () => {
    const { controller, startExporter } = await startWorld();
    const service = await startExporter({ CTRL_TLS_INSECURE: 'true' });
    await service.scrape();
    controller.replaceCertificate();
    const page = await service.scrape();
    expect([isUp(page), sampleValue(page, 'fleetport_neuvector_tls_verified')]).toEqual([true, 0]);
    expect(service.logs).toContainEqual(
      expect.objectContaining({ level: 'WARNING', msg: expect.stringContaining('CTRL_TLS_INSECURE') }),
    );
  });

  it('is verified against the CA and the server name before any password is sent', async () => {
    const { controller, startJoin } = await startWorld();
    const trusted = { CTRL_CA_FILE: controller.caFile, CTRL_TLS_SERVER_NAME: 'neuvector' };
    for (const change of [{ CTRL_TLS_SERVER_NAME: '' }, { CTRL_CA_FILE: createAuthority().caFile }]) {
      const service = await startJoin({ ...trusted, ...change });
      expect(await service.until('RETRYING')).toMatchObject({ lastErrorReason: 'CONTROLLER_UNTRUSTED' });
    }
    expect(controller.requests).toEqual([]);
    const savedOnWindows = path.join(scratchFolder(), 'ca.pem');
    fs.writeFileSync(
      savedOnWindows,
      `\uFEFF${fs.readFileSync(controller.caFile, 'utf8').replaceAll('\n', '\r\n')}`,
    );
    const page = await (await startJoin({ ...trusted, CTRL_CA_FILE: savedOnWindows })).scrape();
    expect([isUp(page), sampleValue(page, 'fleetport_neuvector_tls_verified')]).toEqual([true, 1]);
  });

  it('stops the start when the CA file is no certificate', async () => {
    const file = path.join(scratchFolder(), 'ca.pem');
    fs.writeFileSync(file, 'hello');
    await expect((await startWorld()).startExporter({ CTRL_CA_FILE: file })).rejects.toThrow(
      /^CTRL_CA_FILE .* no BEGIN CERTIFICATE/,
    );
  });
});

describe('CTRL_API_SERVICE', () => {
  it.each([
    ['svc.neuvector:10443', 'svc.neuvector', 10_443],
    ['HTTPS://svc:10443/', 'svc', 10_443],
    ['svc', 'svc', 443],
    ['[fd00::1]:10443', 'fd00::1', 10_443],
  ])('may be %s', (text, host, port) => expect(parseEndpoint(text)).toEqual({ host, port }));

  it.each(['http://svc:10443', ':10443', 'svc:0', 'svc:65536', 'fd00::1', '[svc]:1', 'a:b@svc'])(
    'may not be %s',
    (text) => {
      expect(() => parseEndpoint(text)).toThrow('expected the HOST:PORT');
    },
  );
});
