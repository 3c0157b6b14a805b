// How HAProxy is run and reloaded.
import { oneOf, parseBoolean, parseByteSize, parseDurationMs, parseText, setting } from '#libs/service';
import { fileSetting, parseHaproxyTimeMs } from './values.js';

export const haproxySettings = {
  haproxy: setting({
    description: 'The HAProxy program, 2.6 or later.',
    placeholder: 'FILE',
    parse: parseText,
    default: 'haproxy',
  }),
  template: fileSetting(
    'Replaces the built-in template, which "fleetport router template" prints.',
    'TEMPLATE_FILE',
  ),
  runtimeUpdates: setting({
    description:
      'Whether servers change without a reload. Default: whenever the template keeps the server lines. As on OpenShift, true also makes sticky cookies dynamic.',
    placeholder: 'BOOL',
    variables: ['ROUTER_HAPROXY_CONFIG_MANAGER'],
    parse: parseBoolean,
  }),
  reloadInterval: setting({
    description: 'The least time from the start of one reload to the next.',
    placeholder: 'DURATION',
    variables: ['RELOAD_INTERVAL'],
    parse: parseDurationMs,
    default: '5s',
  }),
  hardStopAfter: setting({
    description:
      'When a replaced HAProxy is ended, with its sessions on pool ports. Default: once those have ended.',
    placeholder: 'TIME',
    variables: ['ROUTER_HARD_STOP_AFTER'],
    parse: parseHaproxyTimeMs,
  }),
  routeDrainTimeout: setting({
    description:
      "How long a replaced HAProxy goes on serving Routes' connections. Default: --hard-stop-after, or 15m.",
    placeholder: 'TIME',
    parse: parseHaproxyTimeMs,
  }),
  oldWorkerMemory: setting({
    description:
      'How much memory replaced HAProxy processes may keep. Past it, a reload ends the oldest, with their connections.',
    placeholder: 'SIZE',
    parse: parseByteSize,
    default: '1GiB',
  }),
  endpointOrder: setting({
    description: "The order of a Route's servers: sorted, or shuffle for another order on each replica.",
    placeholder: 'ORDER',
    variables: ['ROUTER_BACKEND_PROCESS_ENDPOINTS'],
    parse: oneOf(['sorted', 'shuffle']),
    default: 'sorted',
  }),
  shutdownGrace: setting({
    description: 'How long open connections get to finish after SIGTERM and --shutdown-delay.',
    placeholder: 'DURATION',
    parse: parseDurationMs,
    default: '30s',
  }),
  shutdownDelay: setting({
    description:
      'How long the router goes on serving after SIGTERM, while it reports that it is not ready. Default: 45s if it serves Routes beyond loopback, else 0s.',
    placeholder: 'DURATION',
    variables: ['ROUTER_GRACEFUL_SHUTDOWN_DELAY'],
    parse: parseDurationMs,
  }),
};
