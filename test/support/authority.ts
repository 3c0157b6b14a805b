import { execFileSync } from 'node:child_process';
import path from 'node:path';
import { scratchFolder } from './cleanup.js';

function createCertificate(subject: string, ...extras: string[]) {
  const folder = scratchFolder();
  const [certFile, keyFile] = [path.join(folder, 'tls.crt'), path.join(folder, 'tls.key')];
  const key = ['-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', keyFile];
  execFileSync('openssl', ['req', '-x509', ...key, '-subj', subject, '-out', certFile, ...extras], {
    stdio: 'pipe',
  });
  return { certFile, keyFile };
}

/** A certificate authority of the test's own. What it issues is good for a client, and for a server on loopback. */
export function createAuthority() {
  const authority = createCertificate('/CN=Test authority');
  const issue = (subject: string, names = 'DNS:localhost,IP:127.0.0.1') => {
    const extensions = [
      '-addext',
      `subjectAltName=${names}`,
      '-addext',
      'basicConstraints=critical,CA:FALSE',
    ];
    return createCertificate(subject, '-CA', authority.certFile, '-CAkey', authority.keyFile, ...extensions);
  };
  return { caFile: authority.certFile, issue };
}
