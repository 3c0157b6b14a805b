import { isIP } from 'node:net';
import type { ConnectOptions } from '#libs/contracts/client';
import { connectMetrics } from '#libs/contracts/metrics';
import { connectTelemetry } from '#libs/contracts/telemetry';
import { formatAddress } from '#libs/service';
import { acceptHeader, formatOf } from '../exposition/formats.js';
import { loadCredentials } from './credentials.js';
import { instanceNameOf, preferIpv4 } from './endpoints.js';
import { userAgentFor } from './requester.js';
import type { InstanceResponse, InstanceRequest } from './transport.js';

/** Connects a client of any of our APIs, with the target's credentials. It is closed when the request's signal aborts. */
export async function dial<Client extends { close(): void }>(
  connect: (address: string, options: ConnectOptions) => Client,
  { target: { spec, location }, endpoint, signal, timeoutMs }: InstanceRequest,
): Promise<Client> {
  const { token, ca, cert, key } = await loadCredentials(spec);
  signal.throwIfAborted();
  const usesTls = location.isSecure || spec.tls !== undefined;

  // Naming the scheme keeps gRPC from reading a host called "unix" as a socket.
  const hosts = preferIpv4(endpoint.addresses);
  const scheme = isIP(hosts[0] ?? '') === 4 ? 'ipv4' : 'ipv6';
  const client = connect(
    `${scheme}:${hosts.map((host) => formatAddress({ host, port: location.port })).join(',')}`,
    {
      timeoutMs,
      token,
      tls: usesTls
        ? { ...spec.tls, ca, cert, key, serverName: spec.tls?.serverName ?? location.host }
        : undefined,
      channelOptions: { 'grpc.default_authority': instanceNameOf(location) },
    },
  );
  signal.addEventListener('abort', () => client.close(), { once: true });
  return client;
}

async function responseOf(
  stream: AsyncGenerator<{ contentType: string; data: Buffer }, void>,
): Promise<InstanceResponse> {
  const first = await stream.next();
  if (first.done) return { format: 'text', chunks: [] };
  const { contentType, data } = first.value;

  async function* chunks(): AsyncGenerator<Buffer, void> {
    yield data;
    for await (const message of stream) yield message.data;
  }
  return { format: formatOf(contentType), chunks: chunks() };
}

/** Reads a service's own metrics. */
export async function readGrpc(request: InstanceRequest): Promise<InstanceResponse> {
  const { signal, timeoutMs } = request;
  return responseOf((await dial(connectTelemetry, request)).scrape({}, { signal, timeoutMs }));
}

/** Reads the targets of another gateway. */
export async function readGatewayTargets(request: InstanceRequest): Promise<InstanceResponse> {
  const { target, requester, signal, timeoutMs } = request;
  const federation = {
    accept: acceptHeader(requester.output, target.spec.preferOpenMetrics),
    userAgent: userAgentFor(requester),
    via: requester.via,
    targetsOnly: true,
  };
  return responseOf((await dial(connectMetrics, request)).federate(federation, { signal, timeoutMs }));
}
