import { readFile } from 'node:fs/promises';
import type { Credential } from '#libs/manifests';
import { errorCodeOf } from '#libs/retry';
import { decodeText, isText, NOT_TEXT } from '#libs/text';
import { ScrapeFailure } from '../exposition/failure.js';
import { isToken, type TargetSpec } from '../targets/target.js';

/** A target's credentials as they are at this moment. */
export interface Credentials {
  readonly token: string | undefined;
  /** The value of an Authorization header. */
  readonly authorization: string | undefined;
  readonly ca: string | undefined;
  readonly cert: string | undefined;
  readonly key: string | undefined;
}

async function load(credential: Credential | undefined): Promise<string | undefined> {
  if (!credential || 'text' in credential) return credential?.text;
  const { file } = credential;
  const bytes = await readFile(file).catch((error: unknown) => {
    throw new ScrapeFailure(
      'BAD_CREDENTIALS_FILE',
      `cannot read ${file}: ${errorCodeOf(error) ?? 'unknown cause'}`,
    );
  });
  const text = decodeText(bytes).trim();
  // The source would count an empty password as a failed login, and with an empty CA Node would trust the system's CAs.
  if (text === '') throw new ScrapeFailure('BAD_CREDENTIALS_FILE', `${file} is empty`);
  return text;
}

export async function loadCredentials({ tls, bearerToken, basicAuth }: TargetSpec): Promise<Credentials> {
  const sources = [bearerToken, basicAuth?.password, tls?.ca, tls?.cert, tls?.key];
  const [token, password = '', ca, cert, key] = await Promise.all(sources.map(load));
  if (token !== undefined && !isToken(token)) {
    throw new ScrapeFailure(
      'BAD_CREDENTIALS_FILE',
      'the token file must hold one token of printable ASCII, and nothing else',
    );
  }
  if (basicAuth?.password && 'file' in basicAuth.password && !isText(password))
    throw new ScrapeFailure('BAD_CREDENTIALS_FILE', `password_file ${NOT_TEXT}`);
  // Node accepts any text as a CA, and then refuses every server with an error that does not mention the file.
  if (ca !== undefined && !ca.includes('CERTIFICATE-----'))
    throw new ScrapeFailure('BAD_CREDENTIALS_FILE', 'ca_file holds no PEM certificate');
  const basic = basicAuth && `Basic ${Buffer.from(`${basicAuth.username}:${password}`).toString('base64')}`;
  return { token, authorization: token === undefined ? basic : `Bearer ${token}`, ca, cert, key };
}
