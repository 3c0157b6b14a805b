import { execFileSync } from 'node:child_process';
import { createPrivateKey } from 'node:crypto';
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, describe, expect, it } from '@jest/globals';
import fc from 'fast-check';
import { createAuthority } from '#test/authority';
import { describeWithTools } from '#test/tools';
import { selfSignedPem } from '../config/self-signed.js';
import { pemOf } from '#test/routes';
import { aCheckedRoute, anInput, settingsWith } from '../testing/samples.js';
import { readAnnotations } from './annotations.js';
import { checkRoute, MISSING_SECRET } from './check-route.js';
import { EndpointIndex } from './endpoints.js';
import { RouteTable } from './route-table.js';

function hostOrRejection(spec, env = {}, secret = undefined) {
  const checked = checkRoute(anInput(spec), { secret }, settingsWith(env));
  return 'route' in checked ? checked.route.host : `${checked.verdict.reason}: ${checked.verdict.message}`;
}

describe('the host of a Route', () => {
  const template = { ROUTER_SUBDOMAIN: '${name}-${namespace}.apps.test', ROUTER_DOMAIN: 'shard.test' };
  const wildcards = { ROUTER_ALLOW_WILDCARD_ROUTES: 'true' };
  const wild = (host) => ({ host, wildcardPolicy: 'Subdomain' });

  it.each([
    [{ host: ' Web.Test. ', subdomain: 'x' }, template, /^web.test$/],
    [{ host: '', subdomain: 'x' }, template, /^x.shard.test$/],
    [{ host: null }, template, /^web-shop.apps.test$/],
    [{ host: '', subdomain: 'x' }, {}, /^NoHostValue/],
    [{ host: `${'a'.repeat(64)}.test` }, {}, /^InvalidHost/],
    [{ host: '*.test' }, {}, /^InvalidHost/],
    [{ host: 'a.ok.test' }, { ROUTER_ALLOWED_DOMAINS: 'x.test, OK.test' }, /^a.ok.test$/],
    [{ host: 'notok.test' }, { ROUTER_ALLOWED_DOMAINS: 'ok.test' }, /^RouteNotAdmitted/],
    [
      { host: 'a.ok.test' },
      { ROUTER_ALLOWED_DOMAINS: 'ok.test', ROUTER_DENIED_DOMAINS: 'a.ok.test' },
      /denies/,
    ],
    [wild('www.a.test'), {}, /^RouteNotAdmitted.*allow-wildcard/],
    [wild('www'), wildcards, /^InvalidHost/],
    [wild('www.a.test'), { ...wildcards, ROUTER_DENIED_DOMAINS: 'admin.a.test' }, /denies/],
    [wild('ok.test'), { ...wildcards, ROUTER_ALLOWED_DOMAINS: 'ok.test' }, /in no domain/],
  ])('for %j with %j', (spec, env, want) => expect(hostOrRejection(spec, env)).toMatch(want));
});

describe('the spec of a Route', () => {
  const header = (name, value) => ({
    httpHeaders: { actions: { request: [{ name, action: { type: 'Set', set: { value } } }] } },
  });
  const passthrough = { termination: 'passthrough' };

  it.each([
    [{ path: 'api' }, /spec.path must begin/],
    [{ path: '/a b' }, /spec.path/],
    [{ path: '/a\nb' }, /spec.path/],
    [{ to: { name: 'web', weight: 257 } }, /spec.to.weight/],
    [{ alternateBackends: Array(4).fill({ name: 'a' }) }, /spec.alternateBackends/],
    [{ tls: { termination: 'none' } }, /spec.tls.termination/],
    [{ tls: passthrough, path: '/a' }, /cannot have a path/],
    [{ tls: passthrough, ...header('A', 'b') }, /cannot have header actions/],
    [{ tls: { ...passthrough, key: 'k' } }, /cannot have certificates/],
    [{ tls: { ...passthrough, insecureEdgeTerminationPolicy: 'Allow' } }, /cannot have the insecure/],
    [{ tls: { termination: 'edge', destinationCACertificate: 'x' } }, /needs the termination reencrypt/],
    [header('Cookie', 'a'), /may not change/],
    [header('A', '%[env(HOME)]'), /must be one line/],
    [header('A', 'a\r\nB: c'), /must be one line/],
  ])('is rejected for %j', (spec, want) => expect(hostOrRejection(spec)).toMatch(want));

  it('has a path of at most 4096 bytes, so that its line in a map is read whole', () => {
    const longest = `/${'😀'.repeat(1023)}abc`;
    expect(hostOrRejection({ path: longest })).toBe('web.test');
    for (const path of [`${longest}d`, '/'.repeat(4097)])
      expect(hostOrRejection({ path })).toMatch(/: spec.path must be at most 4096 bytes long/);
  });

  it('is read as people type it', () => {
    const typed = {
      to: { kind: 'service', name: ' web', weight: '5' },
      tls: { termination: 'Edge', key: '' },
      path: '',
    };
    expect(aCheckedRoute(typed)).toEqual(
      aCheckedRoute({ to: { name: 'web', weight: 5 }, tls: { termination: 'edge' } }),
    );
  });

  it('gets a verdict whatever it holds', () => {
    const settings = settingsWith();
    const field = fc.constantFrom('host', 'path', 'to', 'alternateBackends', 'port', 'tls', 'httpHeaders');
    fc.assert(
      fc.property(fc.dictionary(field, fc.jsonValue()), (spec) => {
        const checked = checkRoute(anInput(spec), {}, settings);
        expect(checked.verdict?.message ?? '').not.toMatch(/cannot be used/);
      }),
    );
  });
});

describe('annotations', () => {
  const read = (key, value) => readAnnotations({ [`haproxy.router.openshift.io/${key}`]: value });

  it.each([
    ['timeout', '500', { timeout: 500 }],
    ['timeout', ' 2m ', { timeout: 120_000 }],
    ['timeout', '1us', { timeout: 1 }],
    ['timeout', `${'9'.repeat(400)}d`, { timeout: 2 ** 31 - 1 }],
    ['balance', 'LeastConn', { balance: 'leastconn' }],
    ['hsts_header', 'includeSubDomains; max-age="5"', { hsts: 'includeSubDomains; max-age="5"' }],
    ['ip_whitelist', '10.0.0.0/8,fd00::/8\n', { allowlist: ['10.0.0.0/8', 'fd00::/8'] }],
    ['pod-concurrent-connections', '10', { podConnections: 10 }],
  ])('reads %s: %s', (key, value, options) =>
    expect(read(key, value)).toMatchObject({ options, warnings: [] }),
  );

  it.each([
    ['timeout', '0'],
    ['timeout', '5s\n  bind :80'],
    ['balance', 'uri'],
    ['rewrite-target', 'no-slash'],
    ['rewrite-target', '/a\nb'],
    ['hsts_header', 'preload'],
  ])('ignores %s: %j, and says so', (key, value) => {
    expect(read(key, value)).toEqual({
      options: readAnnotations({}).options,
      warnings: [expect.stringContaining(key)],
    });
  });

  it.each([' ', '10.0.0.0/33', 'example.com'])('admits nobody for the allowlist %j', (value) => {
    expect(read('ip_allowlist', value).options.allowlist).toEqual([]);
  });
});

describeWithTools(['openssl'], 'the certificates of a Route', () => {
  let authority, issued, pair, caCertificate;
  const read = (file) => fs.readFileSync(file, 'utf8');
  const edge = (tls, env?, secret?) => hostOrRejection({ tls: { termination: 'edge', ...tls } }, env, secret);
  beforeAll(() => {
    authority = createAuthority();
    issued = authority.issue('/CN=another host');
    pair = { certificate: read(issued.certFile), key: read(issued.keyFile) };
    caCertificate = read(authority.caFile);
  });

  it('are the same file however they were saved', () => {
    const fileOf = (tls) => aCheckedRoute({ tls: { termination: 'edge', ...tls } }).certificate;
    const sec1 = createPrivateKey(pair.key).export({ type: 'sec1', format: 'pem' });
    const want = fileOf({ ...pair, caCertificate });
    expect(
      fileOf({
        certificate: `${pair.key}subject=x\n${pair.certificate}${caCertificate}`.replaceAll('\n', '\r\n'),
      }),
    ).toEqual(want);
    expect(fileOf({ certificate: pair.certificate + caCertificate, key: sec1, caCertificate })).toEqual(want);
  });

  it('are rejected with the cause, and never quoted', () => {
    const outcomes = [
      edge({ ...pair, key: pair.key.replaceAll('PRIVATE', 'RSA PRIVATE') }),
      edge({ ...pair, key: selfSignedPem() }),
      edge({ ...pair, certificate: pair.certificate.slice(0, -30) }),
      edge({ ...pair, caCertificate: selfSignedPem() }),
      edge({ certificate: pair.certificate }),
      edge({ key: pair.key }),
      edge({ externalCertificate: { name: 'site' } }),
      edge({ ...pair, externalCertificate: { name: 'site' } }, {}, pair),
    ];
    const causes = [
      /banner/,
      /does not match/,
      /cut short/,
      /not issued by/,
      /one private key/,
      /needs spec.tls.cert/,
      /does not exist/,
      /Keep one/,
    ];
    expect(outcomes).toEqual(causes.map((cause) => expect.stringMatching(cause)));
    expect(outcomes.join()).not.toMatch(/[\w+/]{40}/);
  });

  it('may not be signed with SHA-1, unless extended validation is off', () => {
    const signer = ['-CA', authority.caFile, '-CAkey', path.join(path.dirname(authority.caFile), 'tls.key')];
    const request = ['req', '-x509', '-sha1', '-subj', '/CN=old', '-key', issued.keyFile, ...signer];
    const certificate = execFileSync('openssl', request, { encoding: 'utf8' });
    expect(edge({ ...pair, certificate })).toMatch(/SHA-1/);
    expect(edge({ ...pair, certificate }, { EXTENDED_VALIDATION: 'false' })).toBe('web.test');
    expect(
      hostOrRejection({ tls: { termination: 'reencrypt', destinationCACertificate: certificate } }),
    ).toMatch(/destinationCACertificate or its chain is signed with SHA-1/);
  });

  it("falls back to the last good one if HAProxy refuses it, and never to another Route's", () => {
    const table = new RouteTable(settingsWith(), new EndpointIndex());
    const admit = (keyPair, uid = '1') => {
      table.set('shop/web', anInput({ tls: { termination: 'edge', ...keyPair } }, { uid }));
      return table.decide().admitted[0];
    };
    const { certificate } = admit(pair);
    table.keepCertificate('shop/web', '1', certificate);
    table.refuse(admit(pemOf(authority.issue('/CN=next'))), 'Refused.');
    expect(table.decide().admitted).toMatchObject([
      { certificate, warnings: [expect.stringMatching(/^Refused. The last good/)] },
    ]);
    expect(admit({ certificate: 'no PEM' }, '2')).toBeUndefined();
  });

  it('in a Secret are rejected with the reasons of the OpenShift router', () => {
    const reasonFor = (secret) => edge({ externalCertificate: { name: 'site' } }, {}, secret).split(':')[0];
    expect(reasonFor(MISSING_SECRET)).toBe('ExternalCertificateValidationFailed');
    expect(reasonFor({ ...pair, key: '' })).toBe('ExternalCertificateValidationFailed');
    expect(reasonFor({ problem: 'has not been read yet', unread: true })).toBe(
      'ExternalCertificateGetFailed',
    );
    expect(reasonFor({ ...pair, certificate: caCertificate })).toBe('ExtendedValidationFailed');
  });

  it('of a Secret that was taken away never comes back as the last good one', () => {
    const table = new RouteTable(settingsWith(), new EndpointIndex());
    const admit = (name, secret) => {
      table.set('shop/web', anInput({ tls: { termination: 'edge', externalCertificate: { name } } }), {
        secret,
      });
      return table.decide().admitted[0]?.certificate;
    };
    const certificate = admit('site', pair);
    table.keepCertificate('shop/web', '1', certificate);
    expect(admit('site', { problem: 'has no tls.crt' })).toBe(certificate);
    expect([admit('site', MISSING_SECRET), admit('next', { problem: 'has not been read yet' })]).toEqual([
      undefined,
      undefined,
    ]);
  });
});
