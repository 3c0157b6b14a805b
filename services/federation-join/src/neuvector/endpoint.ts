import { isIP } from 'node:net';
import type { Address } from '#libs/service';

const HTTPS_PORT = 443;

/** `HOST:PORT` or `[IPv6]:PORT`. People also write the scheme and a last slash, or leave out port 443. */
export function parseEndpoint(text: string): Address {
  const [, bracketed, plain, digits] =
    /^(?:https:\/\/)?(?:\[([^\]]+)\]|([\w.-]+))(?::(\d{1,5}))?\/?$/i.exec(text) ?? [];
  const host = bracketed !== undefined && isIP(bracketed) === 6 ? bracketed : plain;
  const port = Number(digits ?? HTTPS_PORT);
  if (host !== undefined && port >= 1 && port <= 65_535) return { host, port };
  throw new Error('expected the HOST:PORT of an HTTPS API, such as neuvector-svc-controller.neuvector:10443');
}
