// A certificate's file is named after its first user and not after its contents. A renewal then leaves the
// configuration as it is, and can be made through the runtime socket.
import { hash } from 'node:crypto';
import type { PemFile } from '../routes/certificates.js';
import type { ConfigPlan } from './plan.js';

export const DEFAULT_CERTIFICATE = { name: 'default.pem' };

/** The file for each of the Routes' certificates, by the certificate's own name. Routes with one certificate share a file. */
export function certificateFilesOf({ routes }: ConfigPlan): Map<string, PemFile> {
  const files = new Map<string, PemFile>();
  for (const { key, certificate } of routes) {
    if (!certificate || files.has(certificate.name)) continue;
    files.set(certificate.name, {
      name: `route-${hash('sha256', key).slice(0, 32)}.pem`,
      text: certificate.text,
    });
  }
  return files;
}

/** Every certificate, authority and revocation list that a plan's configuration reads. */
export function pemFilesOf(plan: ConfigPlan): PemFile[] {
  const { routes, tls } = plan;
  return [
    tls && { ...DEFAULT_CERTIFICATE, text: tls.certificate.text },
    tls?.destinationCa,
    tls?.clientCa,
    tls?.clientCrl,
    ...certificateFilesOf(plan).values(),
    ...routes.map(({ destinationCa }) => destinationCa),
  ].filter((pem) => pem !== undefined);
}

/** The files that two plans have under one name, but with other contents. */
export function renewedBetween(before: ConfigPlan, after: ConfigPlan): PemFile[] {
  const texts = new Map(pemFilesOf(before).map(({ name, text }) => [name, text]));
  return pemFilesOf(after).filter(({ name, text }) => (texts.get(name) ?? text) !== text);
}
