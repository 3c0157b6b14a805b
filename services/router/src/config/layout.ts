// A router's folder holds `certs`, and a numbered folder for each HAProxy process. The numbered folder is the
// process's working directory, so every path in a configuration is relative and needs no escaping.

export const MAIN_CONFIG = 'haproxy.cfg';
export const AGENT_CONFIG = 'agent.cfg';
export const PORT_MAP = 'ports.map';
export const COOKIE_MAP = 'sticky-cookies.map';
export const CERTIFICATES = 'certs';

export function pathOfPem({ name }: { readonly name: string }): string {
  return `../${CERTIFICATES}/${name}`;
}

/** The configuration of one HAProxy process. */
export interface Generation {
  readonly folder: string;
  /** The runtime socket in `folder`. HAProxy hands over sockets by name, so each generation needs its own name. */
  readonly socketName: string;
}
