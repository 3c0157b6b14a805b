import { defineService } from '#libs/service';
import { settings } from './settings.js';

export const service = defineService({
  name: 'metrics-gateway',
  summary: 'Reads the other services, Prometheus endpoints and HAProxy, and serves them as one page.',
  settings,
  appModule: async (given) => (await import('./app.module.js')).AppModule.register(given),
});
