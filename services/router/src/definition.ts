import { defineService, portsOf } from '#libs/service';
import { metricsAddressOf } from './settings/metrics-settings.js';
import { routerSettings, shutdownDelayOf } from './settings/settings.js';

export const service = defineService({
  name: 'router',
  summary:
    "Runs HAProxy for OpenShift Routes and Ingresses (--kubeconfig) and for port-allocator's pools (--allocator).",
  settings: routerSettings,
  // Whoever asks for TLS on the metrics must not get a second, open way to them in clear.
  httpFallback: (settings) =>
    settings.metricsTlsCert
      ? { host: '127.0.0.1', port: portsOf('router').http }
      : metricsAddressOf(settings),
  shutdownDelayMs: shutdownDelayOf,
  appModule: async (settings) => (await import('./app.module.js')).AppModule.register(settings),
});
