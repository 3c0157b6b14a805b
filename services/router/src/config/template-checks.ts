// What the agent must know about a user's template, read from the files that the template printed.
import type { RouterSettings } from '../settings/settings.js';
import { MAIN_CONFIG } from './layout.js';
import type { Files } from './output.js';
import type { Server } from './servers.js';

const COMPARE = 'Compare it with "fleetport router template".';

/** The lines of a file, without comments and with single spaces. */
function linesOf(text = ''): string[] {
  return text.split('\n').map((line) =>
    line
      .replace(/(^|\s)#.*/, '')
      .trim()
      .replace(/\s+/g, ' '),
  );
}

const lineOf = ({ name, address, weight, options }: Server): string =>
  ['server', name, address, 'weight', weight, ...options].join(' ');

/**
 * Whether runtime commands give the same servers as the template would. `without` was rendered with no servers, and
 * `withSamples` with the sample servers of each backend. They may differ only by those servers' usual lines.
 */
export function keepsServerLines(
  without: Files,
  withSamples: Files,
  samples: ReadonlyMap<string, readonly Server[]>,
): boolean {
  const rest: string[] = [];
  let missing = new Set<string>();
  for (const line of linesOf(withSamples.get(MAIN_CONFIG))) {
    // A server that is added at run time inherits nothing. The authority is on the server's own line too.
    if (/^default-server (?!ca-file \S+$)/.test(line)) return false;
    const [, backend] = /^(?:backend|listen) (\S+)/.exec(line) ?? [];
    if (backend !== undefined && missing.size > 0) return false;
    if (backend !== undefined) missing = new Set(samples.get(backend)?.map(lineOf));
    if (!missing.delete(line)) rest.push(line);
  }
  return (
    missing.size === 0 &&
    without.size === withSamples.size &&
    rest.join('\n') === linesOf(without.get(MAIN_CONFIG)).join('\n') &&
    [...without].every(([name, text]) => name === MAIN_CONFIG || withSamples.get(name) === text)
  );
}

/** Says so if the configuration lets clients send the headers that name a client certificate. */
export function forgedHeaderFault(files: Files, settings: RouterSettings): string | undefined {
  const lines = linesOf(files.get(MAIN_CONFIG));
  const servesRoutes = lines.some(
    (line) => line.startsWith('use_backend %[var(txn.backend)]') || /^bind .* ssl\b/.test(line),
  );
  if (
    !settings.mutualTlsHeaderFilter ||
    !servesRoutes ||
    lines.some((line) => /^http-request del-header '?X-SSL/i.test(line))
  )
    return undefined;
  return `The template does not remove X-SSL headers, so a client can send pods any X-SSL-Client-DN. ${COMPARE}`;
}

/** Says so if the settings ask for client certificates, and the configuration would let other clients in. */
export function mutualTlsFault(
  files: Files,
  settings: RouterSettings,
  hasRevocationLists: boolean,
): string | undefined {
  const { mutualTls, mutualTlsFilter } = settings;
  if (mutualTls === 'none') return undefined;
  const lines = linesOf(files.get(MAIN_CONFIG));
  const binds = lines.filter((line) => /^bind .* ssl( |$)/.test(line));
  const needed = [`verify ${mutualTls}`, 'ca-file', ...(hasRevocationLists ? ['crl-file'] : [])];
  const lacking = needed.find((words) => binds.some((bind) => !bind.includes(` ${words}`)));
  if (lacking)
    return `--mutual-tls is ${mutualTls}, but the template has a TLS bind without "${lacking}", which would let other clients in. ${COMPARE}`;
  if (mutualTlsFilter && binds.length > 0 && !lines.some((line) => /ssl_c_s_dn -m reg/.test(line)))
    return `The template does not apply --mutual-tls-filter. ${COMPARE}`;
  return forgedHeaderFault(files, settings);
}
