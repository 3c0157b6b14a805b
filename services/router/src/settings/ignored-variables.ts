import type { Environment } from '#libs/service';

/** Variables of the OpenShift router that do nothing here. A final `*` stands for any ending. */
export const IGNORED_VARIABLES = [
  'RELOAD_SCRIPT',
  'ROUTER_BLUEPRINT_*',
  'ROUTER_MAX_DYNAMIC_SERVERS',
  'ROUTER_METRICS_HAPROXY_PID_FILE',
  'ROUTER_METRICS_HAPROXY_SCRAPE_URI',
  'ROUTER_METRICS_READY_HTTP_URL',
  'ROUTER_WATCH_ENDPOINTS',
];

export function ignoredVariablesIn(env: Environment): string[] {
  const matches = (name: string, pattern: string): boolean =>
    pattern.endsWith('*') ? name.startsWith(pattern.slice(0, -1)) : name === pattern;
  return Object.keys(env).filter(
    (name) => env[name]?.trim() && IGNORED_VARIABLES.some((pattern) => matches(name, pattern)),
  );
}
