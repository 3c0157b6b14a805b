import { isLoopback, parseRouterName } from '#libs/addresses';
import { kubeSettings, wantsCluster } from '#libs/kube/settings';
import { type CommonSettings, invalidSetting, setting, type SettingsOf, toggle } from '#libs/service';
import { haproxySettings } from './haproxy-settings.js';
import { metricsAddressOf, metricsSettings } from './metrics-settings.js';
import { poolSettings } from './pool-settings.js';
import { routeAddressesOf, routeSettings } from './route-settings.js';
import { templateSettings } from './template-settings.js';

export const routerSettings = {
  name: setting({
    description: "The router's name in Routes' status, and in the load balancer ID router:NAME.",
    placeholder: 'NAME',
    variables: ['ROUTER_SERVICE_NAME'],
    parse: parseRouterName,
    default: 'public',
  }),
  allowLoopback: toggle({
    description: 'Accepts loopback addresses as endpoints and as targets of bindings.',
  }),
  ...kubeSettings,
  ...poolSettings,
  ...routeSettings,
  ...haproxySettings,
  ...templateSettings,
  ...metricsSettings,
};

export type RouterSettings = SettingsOf<typeof routerSettings>;

/** Most cloud load balancers take this long to stop sending to a target that fails its health check. */
const LOAD_BALANCER_DELAY_MS = 45_000;

export function shutdownDelayOf(settings: RouterSettings): number {
  const { http, https } = routeAddressesOf(settings);
  const isReachable = [http, https].some((address) => address && !isLoopback(address.host));
  return settings.shutdownDelay ?? (isReachable && wantsCluster(settings) ? LOAD_BALANCER_DELAY_MS : 0);
}

/**
 * As on OpenShift, a /metrics that `STATS_PORT` or `ROUTER_LISTEN_ADDR` exposes is never open to all by default.
 * `--http-auth` closes it already, so the cluster's tokens are then taken only beside a stats login, or on request.
 */
export function takesClusterTokens(settings: RouterSettings & CommonSettings): boolean {
  const { metricsClusterAuth, httpAuth, statsUsername, statsUsernameFile } = settings;
  const isPossible = wantsCluster(settings);
  if (metricsClusterAuth && !isPossible)
    throw invalidSetting('--metrics-cluster-auth needs --kubeconfig or --in-cluster.');
  const address = metricsAddressOf(settings);
  const isExposed = !httpAuth && address !== undefined && !isLoopback(address.host);
  const hasLogin = (statsUsername ?? statsUsernameFile) !== undefined;
  return metricsClusterAuth ?? (isPossible && (hasLogin || isExposed));
}

/** Refuses the combinations of settings that would not do what the operator expects. */
export function checkSettings(settings: RouterSettings): void {
  const { mutualTls, mutualTlsCa, mutualTlsCrl, mutualTlsFilter, overrideHostname, overrideDomains } =
    settings;
  if (mutualTls !== 'none' && !mutualTlsCa)
    throw invalidSetting(
      `--mutual-tls (ROUTER_MUTUAL_TLS_AUTH) is ${mutualTls}. Name the clients' authorities with --mutual-tls-ca (ROUTER_MUTUAL_TLS_AUTH_CA).`,
    );
  if (mutualTls === 'none' && (mutualTlsFilter ?? mutualTlsCrl))
    throw invalidSetting(
      '--mutual-tls-filter and --mutual-tls-crl keep nobody out by themselves. Add --mutual-tls required.',
    );
  if ((overrideHostname || overrideDomains.length > 0) && !settings.hostTemplate)
    throw invalidSetting(
      '--override-hostname and --override-domains need --host-template (ROUTER_SUBDOMAIN).',
    );
  const { metricsTlsCert, metricsTlsKey } = settings;
  if ((metricsTlsCert ?? metricsTlsKey) && !(metricsTlsCert && metricsTlsKey && metricsAddressOf(settings)))
    throw invalidSetting(
      '--metrics-tls-cert, --metrics-tls-key and --listen-addr (or --stats-port) go together. Give all three.',
    );
  if (settings.maxRewriteSize * 2 > settings.bufferSize)
    throw invalidSetting('--max-rewrite-size is over half of --buffer-size. Lower it, or raise the buffer.');
}
