import { X509Certificate } from 'node:crypto';
import fs from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { createAuthority, startDistributionPoint } from '#test/authority';
import { download } from './download.js';
import { distributionPointsOf, readRevocationList, replacementFault } from './revocation-list.js';

const certificateOf = ({ caFile }) => new X509Certificate(fs.readFileSync(caFile));
const { signal } = new AbortController();

describe('a revocation list', () => {
  it("is looked for at each of an authority's distribution points", () => {
    const points = ['ldap:///CN=ca', 'http://127.0.0.1:1/ca.crl'];
    expect(distributionPointsOf(certificateOf(createAuthority({ points })))).toEqual(points);
    expect(distributionPointsOf(certificateOf(createAuthority()))).toEqual([]);
  });

  it.each([
    ['ECDSA', undefined, []],
    ['RSA', ['rsa:2048'], ['-md', 'sha512']],
    ['RSA-PSS', ['rsa:2048'], ['-sigopt', 'rsa_padding_mode:pss']],
    ['Ed25519', ['ed25519'], []],
  ])('with %s is read, in DER and PEM, only if one of the authorities signed it', (_kind, key, options) => {
    const [authority, other] = [createAuthority({ key }), certificateOf(createAuthority())];
    const authorities = [other, certificateOf(authority)];
    const times = ['-crl_lastupdate', '20200102030405Z', '-crl_nextupdate', '20600102030405Z'];
    const pem = authority.revocationList([], ...times, ...options);
    const der = Buffer.from(pem.replace(/-----.*/g, ''), 'base64');
    for (const bytes of [der, Buffer.from(`\uFEFF${pem.replaceAll('\n', '\r\n')}`)])
      expect(readRevocationList(bytes, authorities)).toEqual({
        pem,
        issuedMs: Date.parse('2020-01-02T03:04:05Z'),
        expiresMs: Date.parse('2060-01-02T03:04:05Z'),
      });
    expect(() => readRevocationList(der, [other])).toThrow(/No authority/);
    expect(() => readRevocationList(der.subarray(0, -1), authorities)).toThrow(/cannot be read/);
    der.write('2061', der.indexOf('2060'));
    expect(() => readRevocationList(der, authorities)).toThrow(/No authority/);
  });

  it.each([
    [{ issuedMs: 5, expiresMs: 11 }, undefined],
    [{ issuedMs: 5, expiresMs: 10 }, 'The list has expired.'],
    [{ issuedMs: 11, expiresMs: 20 }, 'The list is not valid yet.'],
    [{ issuedMs: 4, expiresMs: 20 }, 'The list is older than the one in use.'],
  ])('of %j, at time 10, meets one of time 5: %s', (list, want) => {
    expect(replacementFault(list, { issuedMs: 5 }, 10)).toBe(want);
  });

  it('is downloaded up to 16 MiB, through redirects and through a proxy', async () => {
    const point = await startDistributionPoint();
    await expect(download(point.url, {}, signal)).rejects.toThrow(/status 404/);
    point.body = Buffer.alloc(16 * 2 ** 20);
    expect((await download(`${point.url}/moved`, {}, signal)).length).toBe(point.body.length);
    point.body = Buffer.alloc(16 * 2 ** 20 + 1);
    await expect(download(point.url, {}, signal)).rejects.toThrow(/over 16 MiB/);
    const proxy = await startDistributionPoint();
    proxy.body = 'from the proxy';
    expect(String(await download(point.url, { HTTP_PROXY: new URL(proxy.url).origin }, signal))).toBe(
      proxy.body,
    );
    await expect(download('ldap:///CN=ca', {}, signal)).rejects.toThrow(/--mutual-tls-crl/);
  });
});
