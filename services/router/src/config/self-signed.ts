// Node reads certificates but cannot make one, and a placeholder certificate does not justify an X.509 library.
import { generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from 'node:crypto';
import {
  BIT_STRING,
  der,
  GENERALIZED_TIME,
  INTEGER,
  OID,
  SEQUENCE,
  SET,
  UTC_TIME,
  UTF8_STRING,
} from './der.js';

const ECDSA_WITH_SHA256 = der(SEQUENCE, der(OID, Buffer.from('2a8648ce3d040302', 'hex')));
const COMMON_NAME = der(OID, Buffer.from('550403', 'hex'));
const NAME = der(
  SEQUENCE,
  der(SET, der(SEQUENCE, COMMON_NAME, der(UTF8_STRING, Buffer.from('Fleetport router')))),
);
const NOT_BEFORE = der(UTC_TIME, Buffer.from('200101000000Z'));
const VALIDITY = der(SEQUENCE, NOT_BEFORE, der(GENERALIZED_TIME, Buffer.from('99991231235959Z')));

function signed(body: Buffer, key: KeyObject): Buffer {
  return der(SEQUENCE, body, ECDSA_WITH_SHA256, der(BIT_STRING, Buffer.from([0]), sign('sha256', body, key)));
}

/** Makes a revocation list of no authority, in DER. With only this list, HAProxy refuses every client certificate. */
export function placeholderRevocationList(): Buffer {
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return signed(der(SEQUENCE, ECDSA_WITH_SHA256, NAME, NOT_BEFORE), privateKey);
}

/** Makes a certificate that no client trusts, and its key, in PEM. HAProxy needs some certificate for a handshake. */
export function selfSignedPem(): string {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const serial = der(INTEGER, Buffer.from([1]), randomBytes(15));
  const subjectKey = publicKey.export({ type: 'spki', format: 'der' });
  const body = der(SEQUENCE, serial, ECDSA_WITH_SHA256, NAME, VALIDITY, NAME, subjectKey);
  const certificate = new X509Certificate(signed(body, privateKey));
  return certificate.toString() + privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
}
