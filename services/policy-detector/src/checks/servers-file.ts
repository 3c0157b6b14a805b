// The file of --metric-servers. Its keys are those of Prometheus' own HTTP client settings.
import path from 'node:path';
import { z } from 'zod';
import {
  type Credential,
  credentialFile,
  dnsLabelFault,
  lenient,
  ManifestError,
  nonEmptyHttpClientKeys as clientKeys,
  parseDocuments,
  tlsFilesOf,
} from '#libs/manifests';

export type { Credential };

export interface MetricServer {
  /** The address of the instant query API. */
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly token: Credential | undefined;
  readonly basicAuth: { readonly username: string; readonly password: Credential } | undefined;
  readonly tls: Readonly<Record<'ca' | 'cert' | 'key', Credential | undefined>>;
  readonly serverName: string | undefined;
  readonly verifies: boolean;
}

const url = lenient.parsed((given) => {
  const parsed = URL.parse(given);
  if (!parsed || !/^https?:$/.test(parsed.protocol))
    throw new Error('expected a URL such as http://prometheus:9090');
  if (parsed.username || parsed.password)
    throw new Error('expected a URL with no credentials, which go under basic_auth');
  parsed.pathname = `${parsed.pathname.replace(/(\/api\/v1(\/query)?)?\/*$/, '')}/api/v1/query`;
  return parsed;
});

const headers = lenient.textMap.refine(
  (map) => Object.entries(map).every(([name, value]) => /^[\w-]+$/.test(name) && /^[ -~]*$/.test(value)),
  { error: 'must have names of letters, digits and dashes, and values of printable ASCII.' },
);

const SERVER = z
  .strictObject({
    name: lenient.named(dnsLabelFault),
    url,
    headers: headers.optional(),
    ...clientKeys,
    basic_auth: clientKeys.basic_auth
      .unwrap()
      .refine((auth) => (auth.password === undefined) !== (auth.password_file === undefined), {
        error: 'must have either password or password_file.',
      })
      .optional(),
    tls_config: clientKeys.tls_config
      .unwrap()
      .refine((tls) => !tls.cert_file === !tls.key_file, {
        error: 'must have both cert_file and key_file, or neither.',
      })
      .optional(),
  })
  .refine(
    (server) =>
      [server.bearer_token, server.bearer_token_file, server.basic_auth].filter(Boolean).length <= 1,
    {
      error: 'has more than one of bearer_token, bearer_token_file and basic_auth. Keep one.',
    },
  );

const FILE = z.strictObject({ servers: z.array(SERVER) });

function serverOf(entry: z.infer<typeof SERVER>, folder: string): MetricServer {
  const { basic_auth: basic, tls_config: tls = {} } = entry;
  return {
    url: entry.url,
    headers: entry.headers ?? {},
    token: entry.bearer_token
      ? { text: entry.bearer_token }
      : credentialFile(folder, entry.bearer_token_file),
    basicAuth: basic && {
      username: basic.username,
      password: credentialFile(folder, basic.password_file) ?? { text: basic.password ?? '' },
    },
    tls: tlsFilesOf(tls, folder),
    serverName: tls.server_name,
    verifies: tls.insecure_skip_verify !== true,
  };
}

/** Gives the servers by name, or throws a ManifestError with the line and the field. Paths are relative to the file's folder. */
export function parseServers(content: Uint8Array, file: string): Map<string, MetricServer> {
  const documents = parseDocuments(content, file);
  // An editor empties a file before it writes it, and a reload may come just then.
  if (documents.length === 0)
    throw new ManifestError([{ file, text: 'is empty. For no servers, write "servers: []".' }]);
  const servers = new Map<string, MetricServer>();
  for (const document of documents) {
    for (const [position, entry] of document.check(FILE).servers.entries()) {
      if (servers.has(entry.name))
        throw document.fault(['servers', position, 'name'], 'is the name of another server. Rename one.');
      servers.set(entry.name, serverOf(entry, path.dirname(file)));
    }
  }
  return servers;
}
