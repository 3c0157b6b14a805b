// HAProxy is given only certificates and keys that were parsed here and encoded again.
// No error message quotes the input, because the input may hold a private key.
import { createPrivateKey, hash, type KeyObject, X509Certificate } from 'node:crypto';
import { createSecureContext } from 'node:tls';
import { RouteError } from './route-error.js';

export interface PemFile {
  /** A hash of the text, unless the file was named for a configuration. */
  readonly name: string;
  readonly text: string;
}

/** A certificate with its chain and its key. */
export interface Certificate extends PemFile {
  readonly expiresMs: number;
}

export interface KeyPair {
  /** May hold the chain and the key too. */
  readonly certificate: string;
  readonly key?: string | undefined;
  readonly caCertificate?: string | undefined;
}

const LONGEST_CHAIN = 20;
// OpenSSL refuses smaller keys, with a message that does not say so.
const LEAST_RSA_BITS = 2048;

// The DER tag that follows the version number tells the three encodings of a key apart.
const KEY_FORMS = new Map<string, { type: 'pkcs8' | 'pkcs1' | 'sec1'; secondTag: number }>([
  ['PRIVATE KEY', { type: 'pkcs8', secondTag: 0x30 }],
  ['RSA PRIVATE KEY', { type: 'pkcs1', secondTag: 0x02 }],
  ['EC PRIVATE KEY', { type: 'sec1', secondTag: 0x04 }],
]);

// The encoded OIDs of MD5 with RSA, and of SHA-1 with RSA, ECDSA and DSA.
const WEAK_SIGNATURES = [
  '06092a864886f70d010104',
  '06092a864886f70d010105',
  '06072a8648ce3d0401',
  '06072a8648ce380403',
];

export function pemFileOf(parts: readonly string[]): PemFile {
  const text = parts.join('');
  return { name: `${hash('sha256', text).slice(0, 32)}.pem`, text };
}

function blocksIn(text: string, field: string): { banner: string; der: Buffer }[] {
  const found = [...text.matchAll(/-----BEGIN ([A-Z\d ]+)-----([\sA-Za-z\d+/=]*)-----END \1-----/g)];
  if (found.length === 0 || found.length !== text.split('-----BEGIN').length - 1) {
    throw new RouteError(`${field} is not PEM, is cut short, or is encrypted.`);
  }
  return found.map(([, banner = '', base64 = '']) => ({ banner, der: Buffer.from(base64, 'base64') }));
}

export function certificatesIn(text: string, field: string): [X509Certificate, ...X509Certificate[]] {
  const parse = (der: Buffer): X509Certificate => {
    try {
      return new X509Certificate(der);
    } catch {
      throw new RouteError(`${field} holds a certificate that cannot be read.`);
    }
  };
  const [first, ...rest] = blocksIn(text, field).filter(({ banner }) => banner === 'CERTIFICATE');
  if (!first) throw new RouteError(`${field} holds no certificate.`);
  return [parse(first.der), ...rest.map(({ der }) => parse(der))];
}

function privateKeyIn(text: string, field: string): KeyObject {
  const [block, another] = blocksIn(text, field).filter(({ banner }) => banner.endsWith('PRIVATE KEY'));
  if (!block || another) throw new RouteError(`${field} must hold one private key.`);
  const { banner, der } = block;
  const form = KEY_FORMS.get(banner);
  if (!form) throw new RouteError(`${field} must hold an RSA, EC or PKCS #8 key that is not encrypted.`);
  const lengthByte = der[1] ?? 0;
  const secondTag = der[2 + (lengthByte > 0x80 ? lengthByte - 0x80 : 0) + 3];
  if (secondTag !== form.secondTag)
    throw new RouteError(`${field} is not the kind of key that its banner "${banner}" says.`);
  try {
    return createPrivateKey({ key: der, format: 'der', type: form.type });
  } catch {
    throw new RouteError(`${field} holds a key that cannot be read.`);
  }
}

const isIssuerOf = (issuer: X509Certificate, subject: X509Certificate): boolean =>
  subject.checkIssued(issuer) && subject.verify(issuer.publicKey);

function chainsToAuthority(
  authorities: readonly X509Certificate[],
  chain: readonly X509Certificate[],
): boolean {
  const reached = new Set(chain.slice(0, 1));
  for (const subject of reached) {
    if (authorities.some((authority) => authority.raw.equals(subject.raw) || isIssuerOf(authority, subject)))
      return true;
    for (const issuer of chain) if (isIssuerOf(issuer, subject)) reached.add(issuer);
  }
  return false;
}

function hasWeakSignature(certificate: X509Certificate): boolean {
  // Nobody relies on the signature of a self-signed certificate.
  return (
    certificate.subject !== certificate.issuer &&
    WEAK_SIGNATURES.some((oid) => certificate.raw.includes(oid, 0, 'hex'))
  );
}

function checkSignatures(certificates: readonly X509Certificate[], field: string): void {
  if (certificates.some(hasWeakSignature))
    throw new RouteError(
      `${field} or its chain is signed with SHA-1 or MD5. Have it issued again with SHA-256.`,
    );
}

function checkKeySizes(certificates: readonly X509Certificate[], field: string): void {
  for (const { publicKey } of certificates) {
    const { modulusLength: bits = Infinity, namedCurve = '' } = publicKey.asymmetricKeyDetails ?? {};
    const curveBits = /^\D+(1\d\d)\D/.exec(namedCurve)?.[1];
    if (bits >= LEAST_RSA_BITS && !curveBits) continue;
    throw new RouteError(
      `${field} or its chain has a key of ${curveBits ?? bits} bits, which is too small. Use RSA with ${LEAST_RSA_BITS} bits or more, or ECDSA with P-256.`,
    );
  }
}

/**
 * Joins a certificate, its chain and its key in one file. The certificate may be expired or for another host.
 * Error messages put `prefix` before the name of a field.
 */
export function bundleKeyPair(pair: KeyPair, prefix: string, extendedValidation = false): Certificate {
  const chain = certificatesIn(pair.certificate, `${prefix}certificate`);
  const key = privateKeyIn(
    pair.key ?? pair.certificate,
    pair.key ? `${prefix}key` : `${prefix}certificate, with no key beside it,`,
  );
  if (!chain[0].checkPrivateKey(key)) throw new RouteError(`${prefix}key does not match the certificate.`);
  const authorities = pair.caCertificate ? certificatesIn(pair.caCertificate, `${prefix}caCertificate`) : [];
  const all = [...chain, ...authorities];
  if (all.length > LONGEST_CHAIN)
    throw new RouteError(`${prefix}certificate has a chain of over ${LONGEST_CHAIN}.`);
  checkKeySizes(all, `${prefix}certificate`);
  if (extendedValidation) checkSignatures(all, `${prefix}certificate`);
  if (extendedValidation && authorities.length > 0 && !chainsToAuthority(authorities, chain)) {
    throw new RouteError(`${prefix}certificate was not issued by ${prefix}caCertificate.`);
  }
  const { name, text } = pemFileOf([
    ...new Set(all.map(String)),
    key.export({ type: 'pkcs8', format: 'pem' }).toString(),
  ]);
  return { name, text, expiresMs: Date.parse(chain[0].validTo) };
}

export function bundleAuthorities(text: string, field: string, extendedValidation = false): PemFile {
  const authorities = certificatesIn(text, field);
  if (extendedValidation) checkSignatures(authorities, field);
  return pemFileOf(authorities.map(String));
}

/** The revocation lists in a PEM text, each in DER. */
export function revocationListsIn(text: string, field: string): Buffer[] {
  const lists = blocksIn(text, field).filter(({ banner }) => banner === 'X509 CRL');
  if (lists.length === 0) throw new RouteError(`${field} holds no revocation list.`);
  return lists.map(({ der }) => der);
}

export function bundleRevocationLists(lists: readonly Buffer[], field: string): PemFile {
  const pems = lists.map(
    (der) =>
      `-----BEGIN X509 CRL-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END X509 CRL-----\n`,
  );
  try {
    createSecureContext({ crl: pems });
  } catch {
    throw new RouteError(`${field} holds a revocation list that cannot be read.`);
  }
  return pemFileOf(pems);
}
