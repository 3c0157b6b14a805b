import type { Labels } from '#libs/manifests/selectors';
import { type RouteOptions, unusedAnnotations } from './annotations.js';
import { isHarmlessSnippet } from './snippets.js';

const ALLOWLIST = /\/((allow|white)-?list(-source-range)?|inbound-cidrs)$/;
const LOGIN_OR_DENYLIST =
  /\/(auth-(type|url|secret|tls-secret)|oauth|basic-auth-secret|jwt-key|(deny|black|block)-?list(-source-range)?)$/;
/** Traefik and Kong keep their rules in other objects, which this router does not read. Any of them may be a login. */
const RULES_ELSEWHERE = /\/(router\.(middlewares|tls\.options)|plugins)$/;
/** These hold lines of an NGINX or HAProxy configuration. */
const SNIPPET = /(-snippets?|\/config-backend)$/;

/** The annotations with which another ingress controller would keep some clients out, and which this router cannot obey. */
export function foreignAccessRules(annotations: Labels, { allowlist }: RouteOptions): string[] {
  return unusedAnnotations(annotations).filter((key) => {
    const value = annotations[key]?.trim() ?? '';
    if (/^(none|false)?$/i.test(value)) return false;
    if (ALLOWLIST.test(key)) return allowlist === undefined && !/^0\.0\.0\.0\/0(, *::\/0)?$/.test(value);
    if (SNIPPET.test(key)) return !isHarmlessSnippet(key, value);
    return LOGIN_OR_DENYLIST.test(key) || RULES_ELSEWHERE.test(key);
  });
}
