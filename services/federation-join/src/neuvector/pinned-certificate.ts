import { defineTable } from '#libs/store';

/** The certificate that a controller is known by. Its ID is the controller's address. */
export interface PinnedCertificate {
  readonly id: string;
  readonly fingerprint: string;
}

export const pinnedCertificates = defineTable<PinnedCertificate>('federation_certificates');

/** Returns a SHA-256 fingerprint as 64 lower-case digits. It also reads the forms that openssl and browsers print. */
export function parseFingerprint(text: string): string | undefined {
  const digits = text.toLowerCase().replace(/^\s*sha-?256( fingerprint)?[:=]|[\s:]/g, '');
  return /^[0-9a-f]{64}$/.test(digits) ? digits : undefined;
}
