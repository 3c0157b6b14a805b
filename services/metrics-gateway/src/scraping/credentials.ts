import { readFile } from 'node:fs/promises';
import { errorCodeOf } from '#libs/retry';
import { ScrapeFailure } from '../exposition/failure.js';
import { isToken, type Material, type TargetSpec } from '../targets/target.js';

/** A target's credentials as they are at this moment. */
export interface Credentials {
  readonly token: string | undefined;
  /** The value of an Authorization header. */
  readonly authorization: string | undefined;
  readonly ca: string | undefined;
  readonly cert: string | undefined;
  readonly key: string | undefined;
}

async function load(material: Material | undefined): Promise<string | undefined> {
  if (!material || 'text' in material) return material?.text;
  try {
    // Trimming drops a byte order mark too.
    return (await readFile(material.file, 'utf8')).trim();
  } catch (error) {
    throw new ScrapeFailure(
      'BAD_CREDENTIALS_FILE',
      `cannot read ${material.file}: ${errorCodeOf(error) ?? 'unknown cause'}`,
    );
  }
}

export async function loadCredentials({ tls, bearerToken, basicAuth }: TargetSpec): Promise<Credentials> {
  const materials = [bearerToken, basicAuth?.password, tls?.ca, tls?.cert, tls?.key];
  const [token, password = '', ca, cert, key] = await Promise.all(materials.map(load));
  if (token !== undefined && !isToken(token)) {
    throw new ScrapeFailure(
      'BAD_CREDENTIALS_FILE',
      'the token file must hold one token of printable ASCII, and nothing else',
    );
  }
  // With an empty list of authorities, Node would trust the system's.
  if (ca === '')
    throw new ScrapeFailure('BAD_CREDENTIALS_FILE', 'the file of certificate authorities is empty');
  const basic = basicAuth && `Basic ${Buffer.from(`${basicAuth.username}:${password}`).toString('base64')}`;
  return { token, authorization: token === undefined ? basic : `Bearer ${token}`, ca, cert, key };
}
