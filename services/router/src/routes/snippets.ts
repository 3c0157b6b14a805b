// Reads the lines of NGINX or HAProxy configuration that other ingress controllers take in an annotation.

const HAPROXY_SNIPPET = /(config-snippet|\/config-backend)$/;

/** A quoted word, a comment or a `${variable}`, in which a semicolon or a brace ends nothing. */
const NGINX_LITERAL = /(?<![^\s;{])(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|(#[^\n]*))|\$\{\w+\}/gs;

const startsWithOneOf = (directives: readonly string[]): RegExp =>
  new RegExp(`^(${directives.join('|')})( |$)`);

const HARMLESS_IN_NGINX = startsWithOneOf([
  'location|if|set|allow|auth_(basic|request) off',
  'add_header|more_(set|clear)_(input_)?headers|(proxy|grpc)_(set|hide|pass)_header|proxy_cookie_\\w+',
  'expires|charset|server_tokens|(gzip|brotli|sub_filter|proxy_cache)\\w*|access_log|error_log',
  '\\w+_(timeout|buffers|buffering|size)|proxy_(http_version|redirect)',
  // A temporary redirect is how a client is sent to log in, so only permanent ones count.
  'return 30[18]|rewrite \\S+ \\S+ permanent',
]);

const HARMLESS_IN_HAPROXY = startsWithOneOf([
  '#.*|acl|balance|compression|cookie|http-check|http-reuse|option|retries|timeout',
  'http-(request|response|after-response) (add|set|del|replace)-header',
]);

function nginxDirectivesIn(snippet: string): string[] {
  return snippet.replace(NGINX_LITERAL, (_literal, comment?: string) => (comment ? '' : '_')).split(/[;{}]/);
}

/**
 * Whether the snippet is sure to keep no client out. Lua, modules and included files offer endless ways to do that, so
 * every directive must be a known one.
 */
export function isHarmlessSnippet(annotation: string, snippet: string): boolean {
  const [directives, harmless] = HAPROXY_SNIPPET.test(annotation)
    ? [snippet.split('\n'), HARMLESS_IN_HAPROXY]
    : [nginxDirectivesIn(snippet), HARMLESS_IN_NGINX];
  return directives
    .map((directive) => directive.trim().replace(/\s+/g, ' '))
    .every((directive) => directive === '' || harmless.test(directive));
}
