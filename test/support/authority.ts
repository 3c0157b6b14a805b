import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { onCleanUp, scratchFolder } from './cleanup.js';

const P256 = ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256'];

function createCertificate(subject: string, kind: string[], ...extras: string[]) {
  const folder = scratchFolder();
  const [certFile, keyFile] = [path.join(folder, 'tls.crt'), path.join(folder, 'tls.key')];
  const key = ['-newkey', ...kind, '-nodes', '-keyout', keyFile];
  execFileSync('openssl', ['req', '-x509', ...key, '-subj', subject, '-out', certFile, ...extras], {
    stdio: 'pipe',
  });
  return { certFile, keyFile };
}

/** A certificate authority of the test's own. What it issues is good for a client, and for a server on loopback. */
export function createAuthority({ key = P256, points = [] } = {}) {
  const named =
    points.length > 0 ? ['-addext', `crlDistributionPoints=${points.map((url) => `URI:${url}`).join()}`] : [];
  const authority = createCertificate('/CN=Test authority', key, ...named);
  const issue = (subject: string, names = 'DNS:localhost,IP:127.0.0.1') => {
    const extensions = [
      '-addext',
      `subjectAltName=${names}`,
      '-addext',
      'basicConstraints=critical,CA:FALSE',
    ];
    return createCertificate(
      subject,
      P256,
      '-CA',
      authority.certFile,
      '-CAkey',
      authority.keyFile,
      ...extensions,
    );
  };
  /** Gives the list in PEM. `options` are those of `openssl ca`. */
  const revocationList = (revoked: { certFile: string }[], ...options: string[]) => {
    const cwd = scratchFolder();
    fs.writeFileSync(path.join(cwd, 'index'), '');
    fs.writeFileSync(
      path.join(cwd, 'ca.cnf'),
      '[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\ndefault_crl_days=1\n',
    );
    const own = ['ca', '-config', 'ca.cnf', '-cert', authority.certFile, '-keyfile', authority.keyFile];
    const ca = (...args: string[]) =>
      execFileSync('openssl', [...own, ...args], { cwd, stdio: 'pipe', encoding: 'utf8' });
    for (const { certFile } of revoked) ca('-revoke', certFile);
    return ca('-gencrl', ...options);
  };
  return { caFile: authority.certFile, issue, revocationList };
}

/** Serves `body` at `url` on loopback, or 404 while there is none. `URL/moved` redirects there. */
export async function startDistributionPoint() {
  const point = { url: '', body: undefined };
  const server = http.createServer(({ url }, response) => {
    if (url.endsWith('/moved')) response.writeHead(302, { location: point.url }).end();
    else response.writeHead(point.body ? 200 : 404).end(point.body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onCleanUp(() => server.close().closeAllConnections());
  point.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/ca.crl`;
  return point;
}
