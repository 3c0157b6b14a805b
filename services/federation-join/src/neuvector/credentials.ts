export interface Password {
  readonly username: string;
  readonly password: string;
  /** During a rotation, the password that NeuVector may still have. */
  readonly previousPassword?: string | undefined;
}

export type Credentials = Password | { readonly apiKey: string };

export function parseApiKey(text: string): string {
  const key = text.trim();
  if (/^[!-9;-~]+:[!-~]+$/.test(key)) return key;
  throw new Error('expected NAME:SECRET, as the NeuVector console shows a new API key');
}
