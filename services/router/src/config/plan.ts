import type { PortSpan } from '#libs/addresses';
import type { Certificate, PemFile } from '../routes/certificates.js';
import type { HeldHosts, Route } from '../routes/route.js';

export interface DefaultTls {
  readonly certificate: Certificate;
  readonly destinationCa?: PemFile;
  readonly clientCa?: PemFile;
  readonly clientCrl?: PemFile;
}

/** Everything that one configuration is made from, except the Routes' servers. */
export interface ConfigPlan {
  readonly routes: readonly Route[];
  /** Undefined keeps the HTTP and HTTPS ports closed. */
  readonly tls: DefaultTls | undefined;
  readonly poolPorts: readonly PortSpan[];
  readonly heldHosts: HeldHosts;
  /** Whether servers are changed by runtime commands. Otherwise each change of endpoints is a reload. */
  readonly runtimeUpdates: boolean;
}
