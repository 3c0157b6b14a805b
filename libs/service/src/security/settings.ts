import { isLoopback } from '#libs/addresses';
import { invalidSetting } from '../errors.js';
import { fileSetting, setting, type SettingsOf, toggle } from '../settings/setting.js';
import { type Address, formatAddress, integerFrom, parseDurationMs } from '../settings/values.js';

export const securitySettings = {
  tlsCert: fileSetting('The certificate for TLS on gRPC, in PEM. It is read again when it changes.'),
  tlsKey: fileSetting('The private key of --tls-cert.'),
  tlsClientCa: fileSetting('Requires of every gRPC client a certificate from one of these authorities.'),
  authTokens: fileSetting(
    'Requires a bearer token on gRPC. One TOKEN,NAME,ROLE a line; ROLE is read-only, read-write or router. Namespaces after the role limit the token to them.',
  ),
  httpAuth: toggle({
    description: 'Requires a token of --auth-tokens on HTTP too, except at /healthz and /readyz.',
  }),
  httpTlsCert: fileSetting('The certificate for TLS on HTTP, in PEM. It is read again when it changes.'),
  httpTlsKey: fileSetting('The private key of --http-tls-cert.'),
  insecure: toggle({ description: 'Lets gRPC listen beyond loopback with no authentication.' }),
  maxStreams: setting({
    description: 'How many streaming calls, such as watches, each caller may have open at once.',
    placeholder: 'N',
    parse: integerFrom(1, 1_000_000),
    default: '1000',
  }),
  maxCallRate: setting({
    description: 'How many gRPC calls a second each caller may make; 0 for no limit.',
    placeholder: 'N',
    parse: integerFrom(0, 1_000_000),
    default: '0',
  }),
  maxConnectionAge: setting({
    description:
      'The age at which a unary call has its client connect again, which spreads clients over new replicas; 0 for never.',
    placeholder: 'DURATION',
    parse: parseDurationMs,
    default: '5m',
  }),
};

export type SecuritySettings = SettingsOf<typeof securitySettings>;

/** Refuses combinations that would not protect what the operator thinks they do. */
export function checkSecurity(settings: SecuritySettings & { grpcAddr: Address }): void {
  const { tlsCert, tlsKey, tlsClientCa, authTokens, httpAuth, insecure, grpcAddr } = settings;
  if (!tlsCert !== !tlsKey) throw invalidSetting('--tls-cert and --tls-key go together. Give both.');
  if (!settings.httpTlsCert !== !settings.httpTlsKey)
    throw invalidSetting('--http-tls-cert and --http-tls-key go together. Give both.');
  if (tlsClientCa && !tlsCert)
    throw invalidSetting('--tls-client-ca needs TLS. Add --tls-cert and --tls-key.');
  if (httpAuth && !authTokens) throw invalidSetting('--http-auth needs tokens. Add --auth-tokens.');
  if (isLoopback(grpcAddr.host) || authTokens || tlsClientCa || insecure) return;
  throw invalidSetting(
    `--grpc-addr ${formatAddress(grpcAddr)} lets other machines in, and nothing authenticates them. ` +
      'Add --auth-tokens or --tls-client-ca, or accept that with --insecure.',
  );
}
