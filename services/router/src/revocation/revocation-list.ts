// Finds where the clients' authorities publish their revocation lists, and checks a list that came from there.
import { constants, verify, type X509Certificate } from 'node:crypto';
import { decodeText } from '#libs/text';
import { type DerElement, elementsIn, partsOf, SEQUENCE, timeMsOf } from '../config/der.js';
import { placeholderRevocationList } from '../config/self-signed.js';
import { bundleRevocationLists, type PemFile, pemFileOf, revocationListsIn } from '../routes/certificates.js';

export interface RevocationList {
  readonly pem: string;
  readonly issuedMs: number;
  /** Infinity for a list that names no next update. */
  readonly expiresMs: number;
}

const [EXTENSIONS, FIRST_CHOICE, URI] = [0xa3, 0xa0, 0x86];
const DISTRIBUTION_POINTS_OID = '551d1f';
const RSA_PSS_OID = '2a864886f70d01010a';

/** The digest by the encoded OID of a signature's algorithm, or of the digest in the parameters of RSA-PSS. */
const DIGESTS = new Map<string, string | null>([
  ...['2a864886f70d01010b', '2a8648ce3d040302', '608648016503040201'].map((oid) => [oid, 'sha256'] as const),
  ...['2a864886f70d01010c', '2a8648ce3d040303', '608648016503040202'].map((oid) => [oid, 'sha384'] as const),
  ...['2a864886f70d01010d', '2a8648ce3d040304', '608648016503040203'].map((oid) => [oid, 'sha512'] as const),
  // Ed25519 and Ed448 have no separate digest.
  ...['2b6570', '2b6571'].map((oid) => [oid, null] as const),
]);

const withTag = (elements: DerElement[], tag: number): DerElement[] =>
  elements.filter((each) => each.tag === tag);
const oidOf = (element: DerElement | undefined): string => partsOf(element)[0]?.content.toString('hex') ?? '';

/** The URLs of a certificate's distribution points. They are alternatives, of which one is enough. */
export function distributionPointsOf({ raw }: X509Certificate): string[] {
  const fields = partsOf(partsOf(elementsIn(raw)[0])[0]);
  const extensions = withTag(fields, EXTENSIONS).flatMap(partsOf).flatMap(partsOf);
  const extension = extensions.find((each) => oidOf(each) === DISTRIBUTION_POINTS_OID);
  const points = partsOf(partsOf(extension).at(-1)).flatMap(partsOf);
  const pointNames = withTag(points.flatMap(partsOf), FIRST_CHOICE);
  const fullNames = withTag(pointNames.flatMap(partsOf), FIRST_CHOICE);
  return withTag(fullNames.flatMap(partsOf), URI).map(({ content }) => content.toString());
}

function isSignedBy(
  [body, algorithm, signature]: DerElement[],
  authorities: readonly X509Certificate[],
): boolean {
  const isPss = oidOf(algorithm) === RSA_PSS_OID;
  const digest = DIGESTS.get(oidOf(isPss ? partsOf(partsOf(partsOf(algorithm)[1])[0])[0] : algorithm));
  if (!body || !signature || digest === undefined) return false;
  const padding = isPss ? constants.RSA_PKCS1_PSS_PADDING : undefined;
  return authorities.some(({ publicKey: key }) => {
    try {
      return verify(digest, body.whole, { key, padding }, signature.content.subarray(1));
    } catch {
      // OpenSSL throws if the key is of another kind than the signature.
      return false;
    }
  });
}

/**
 * Reads a list in DER or PEM, and throws unless one of the authorities signed it. It need not be the authority that
 * named the distribution point, because an intermediate authority's point has the list of its issuer.
 */
export function readRevocationList(bytes: Buffer, authorities: readonly X509Certificate[]): RevocationList {
  const [der = bytes] = bytes[0] === SEQUENCE ? [] : revocationListsIn(decodeText(bytes), 'The answer');
  const { text: pem } = bundleRevocationLists([der], 'The answer');
  const parts = partsOf(elementsIn(der)[0]);
  if (!isSignedBy(parts, authorities))
    throw new Error('No authority of --mutual-tls-ca signed the list, or it is signed with SHA-1 or MD5.');
  const [issuedMs = 0, expiresMs = Infinity] = partsOf(parts[0]).map(timeMsOf).filter(Number.isFinite);
  return { pem, issuedMs, expiresMs };
}

/** Says why a list must not take the place of the one in use. An older list would let a revoked client in again. */
export function replacementFault(
  list: RevocationList,
  held: RevocationList | undefined,
  nowMs: number,
): string | undefined {
  if (list.expiresMs <= nowMs) return 'The list has expired.';
  if (list.issuedMs > nowMs) return 'The list is not valid yet.';
  return held && list.issuedMs < held.issuedMs ? 'The list is older than the one in use.' : undefined;
}

/** HAProxy refuses the clients of an authority that has no list in this file. It cannot load an empty file. */
export function revocationFileOf(lists: readonly RevocationList[]): PemFile {
  if (lists.length === 0) return bundleRevocationLists([placeholderRevocationList()], 'The placeholder');
  return pemFileOf([...new Set(lists.map(({ pem }) => pem))]);
}
