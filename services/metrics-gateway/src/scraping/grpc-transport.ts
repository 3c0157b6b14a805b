import { isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { credentials, type VerifyOptions } from '@grpc/grpc-js';
import type { ConnectOptions } from '#libs/contracts/client';
import { connectTelemetry } from '#libs/contracts/telemetry';
import { formatAddress } from '#libs/service';
import { loadCredentials } from './credentials.js';
import { instanceNameOf, preferIpv4 } from './endpoints.js';
import { type Answer, type Attempt, requireFormat } from './transport.js';

/** grpc-js always announces a name in the handshake, and TLS does not allow an IP address there. */
const NO_NAME = 'unnamed.invalid';

/** A client of any of our APIs, secured as the target says. It is closed when the attempt's signal aborts. */
export async function dial<Client extends { close(): void }>(
  connect: (address: string, options: ConnectOptions) => Client,
  { spec, location, endpoint, signal, timeoutMs }: Attempt,
): Promise<Client> {
  const { token, ca, cert, key } = await loadCredentials(spec);
  signal.throwIfAborted();
  const pem = (text: string | undefined): Buffer | null => (text === undefined ? null : Buffer.from(text));
  const serverName = spec.tls?.serverName ?? location.host;
  const verifying: VerifyOptions = {
    rejectUnauthorized: !spec.tls?.insecureSkipVerify,
    checkServerIdentity: (_announced, certificate) => checkServerIdentity(serverName, certificate),
  };
  const usesTls = location.isSecure || spec.tls !== undefined;

  // Naming the scheme keeps gRPC from reading a host called "unix" as a socket.
  const hosts = preferIpv4(endpoint.addresses);
  const scheme = isIP(hosts[0] ?? '') === 4 ? 'ipv4' : 'ipv6';
  const client = connect(
    `${scheme}:${hosts.map((host) => formatAddress({ host, port: location.port })).join(',')}`,
    {
      timeoutMs,
      token,
      credentials: usesTls ? credentials.createSsl(pem(ca), pem(key), pem(cert), verifying) : undefined,
      channelOptions: {
        'grpc.default_authority': instanceNameOf(location),
        ...(usesTls && { 'grpc.ssl_target_name_override': isIP(serverName) === 0 ? serverName : NO_NAME }),
      },
    },
  );
  signal.addEventListener('abort', () => client.close(), { once: true });
  return client;
}

export async function readGrpc(attempt: Attempt): Promise<Answer> {
  const { signal, timeoutMs } = attempt;
  const stream = (await dial(connectTelemetry, attempt)).scrape({}, { signal, timeoutMs });
  const first = await stream.next();
  if (first.done) return { format: 'text', chunks: [] };
  const { contentType, data } = first.value;

  async function* chunks(): AsyncGenerator<Buffer, void> {
    yield data;
    for await (const message of stream) yield message.data;
  }
  return { format: requireFormat(contentType), chunks: chunks() };
}
