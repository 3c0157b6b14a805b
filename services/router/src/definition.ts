import { defineService } from '#libs/service';
import { metricsAddressOf } from './settings/metrics-settings.js';
import { routerSettings, shutdownDelayOf } from './settings/settings.js';

export const service = defineService({
  name: 'router',
  summary:
    "Runs HAProxy for OpenShift Routes and Ingresses (--kubeconfig) and for port-allocator's pools (--allocator).",
  settings: routerSettings,
  httpFallback: (settings) => (settings.metricsTlsCert ? undefined : metricsAddressOf(settings)),
  shutdownDelayMs: shutdownDelayOf,
  appModule: async (settings) => (await import('./app.module.js')).AppModule.register(settings),
});
