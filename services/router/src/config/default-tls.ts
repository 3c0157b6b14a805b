import path from 'node:path';
import { invalidSetting, messageOf } from '#libs/service';
import type { FileWatcher } from '#libs/service/tasks/file-watcher';
import { decodeText } from '#libs/text';
import {
  bundleAuthorities,
  bundleKeyPair,
  bundleRevocationLists,
  type Certificate,
  type PemFile,
  revocationListsIn,
} from '../routes/certificates.js';
import type { RouterSettings } from '../settings/settings.js';
import type { DefaultTls } from './plan.js';
import { selfSignedPem } from './self-signed.js';

function bundle([certificate = '', key]: readonly (string | Buffer)[]): Certificate {
  return bundleKeyPair({ certificate: String(certificate), key: key?.toString() }, 'the ');
}

function inlineOrSelfSigned({ defaultCertificate }: RouterSettings): Certificate {
  try {
    return bundle([defaultCertificate ?? selfSignedPem()]);
  } catch (error) {
    throw invalidSetting(`--default-certificate: ${messageOf(error)}`);
  }
}

/**
 * Loads the certificate and the CA for Routes that have none of their own, and what client certificates are checked
 * against. Reloads their files when those change. Gives a function that returns the latest version.
 */
export async function followDefaultTls(
  watcher: FileWatcher,
  settings: RouterSettings,
  onChange: () => void,
): Promise<() => DefaultTls> {
  let tls: DefaultTls = { certificate: inlineOrSelfSigned(settings) };
  const use = (change: Partial<DefaultTls>): void => {
    tls = { ...tls, ...change };
    onChange();
  };
  const watchCertificate = (flags: string, ...paths: string[]): Promise<void> =>
    watcher.watch({ flags, paths, parse: (contents) => ({ certificate: bundle(contents) }), use });
  const { defaultCertificate: inline, defaultCertificatePath: file, defaultCertificateDir: dir } = settings;
  if (!inline && file) await watchCertificate('--default-certificate-path', file);
  else if (!inline && dir)
    await watchCertificate('--default-certificate-dir', path.join(dir, 'tls.crt'), path.join(dir, 'tls.key'));
  const watchPem = async (
    field: keyof DefaultTls,
    flags: string,
    pemPath: string | undefined,
    read: (text: string, name: string) => PemFile,
  ): Promise<void> => {
    if (!pemPath) return;
    await watcher.watch({
      flags,
      paths: [pemPath],
      parse: ([bytes = Buffer.alloc(0)]) => ({ [field]: read(decodeText(bytes), 'the file') }),
      use,
    });
  };
  await watchPem(
    'destinationCa',
    '--default-destination-ca-path',
    settings.defaultDestinationCaPath,
    bundleAuthorities,
  );
  if (settings.mutualTls !== 'none') {
    await watchPem('clientCa', '--mutual-tls-ca', settings.mutualTlsCa, bundleAuthorities);
    await watchPem('clientCrl', '--mutual-tls-crl', settings.mutualTlsCrl, (text, name) =>
      bundleRevocationLists(revocationListsIn(text, name), name),
    );
  }
  return () => tls;
}
