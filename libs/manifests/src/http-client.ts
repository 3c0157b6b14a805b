// The keys with which Prometheus' configuration gives an HTTP client its credentials. Our files use the same keys.
import path from 'node:path';
import { z } from 'zod';
import { lenient } from './lenient.js';

/** A token, password, key or certificate. A file is read again for every request, so its content may rotate. */
export type Credential = { readonly text: string } | { readonly file: string };

/** `value` checks each token, file name and server name. */
function keysWith(value: z.ZodString) {
  const text = value.optional();
  return {
    bearer_token: text,
    bearer_token_file: text,
    basic_auth: z
      .strictObject({ username: lenient.text, password: z.string().optional(), password_file: text })
      .optional(),
    tls_config: z
      .strictObject({
        ca_file: text,
        cert_file: text,
        key_file: text,
        server_name: text,
        insecure_skip_verify: lenient.boolean.optional(),
      })
      .optional(),
  };
}

/** As in Prometheus, an empty value counts as absent. */
export const httpClientKeys = keysWith(lenient.text);
export const nonEmptyHttpClientKeys = keysWith(lenient.text.min(1));

type TlsConfig = NonNullable<z.infer<typeof httpClientKeys.tls_config>>;

/** A relative name is taken from `folder`. An empty name counts as no file. */
export function credentialFile(folder: string, name: string | undefined): Credential | undefined {
  return name ? { file: path.resolve(folder, name) } : undefined;
}

export function tlsFilesOf(
  tls: TlsConfig,
  folder: string,
): Record<'ca' | 'cert' | 'key', Credential | undefined> {
  return {
    ca: credentialFile(folder, tls.ca_file),
    cert: credentialFile(folder, tls.cert_file),
    key: credentialFile(folder, tls.key_file),
  };
}
