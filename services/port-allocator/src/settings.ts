import { kubeSettings, webhookSettings } from '#libs/kube/settings';
import { parsePortSpan } from '#libs/addresses';
import { integerFrom, parseDurationMs, setting, type SettingsOf, toggle } from '#libs/service';

function parsePeriodMs(text: string): number {
  const periodMs = parseDurationMs(text);
  if (periodMs < 100) throw new Error('expected a duration of 100ms or more');
  return periodMs;
}

/** Whole seconds, and more than two of a router's heartbeats. */
function parseLeaseMs(text: string): number {
  const seconds = Math.ceil(parseDurationMs(text) / 1000);
  if (seconds < 10 || seconds > 30 * 86_400) throw new Error('expected a duration from 10s to 720h');
  return seconds * 1000;
}

export const SETTINGS = {
  ...kubeSettings,
  ...webhookSettings,
  reservationTtl: setting({
    description: 'How long ports wait for a pod that was admitted and has not appeared.',
    placeholder: 'DURATION',
    parse: parsePeriodMs,
    default: '1m',
  }),
  maxPendingPerOwner: setting({
    description:
      'How many pods of one controller may be admitted and not yet stored. More wait, and are then refused.',
    placeholder: 'N',
    parse: integerFrom(1, 1_000_000),
    default: '8',
  }),
  maxPendingPerNamespace: setting({
    description: 'The same for all the pods of one namespace.',
    placeholder: 'N',
    parse: integerFrom(1, 1_000_000),
    default: '64',
  }),
  coolDown: setting({
    description: 'How long a freed port waits before another namespace can have it.',
    placeholder: 'DURATION',
    parse: parseDurationMs,
    default: '1m',
  }),
  historySize: setting({
    description:
      'How many released slots the history remembers, and how many deletions a watch can resume over. 0 turns both off.',
    placeholder: 'N',
    parse: integerFrom(0, 100_000_000),
    default: '100000',
  }),
  routerLease: setting({
    description:
      'How long a router that cannot reach the allocator goes on taking new sessions. The ports that it may forward the old way are withheld for as long.',
    placeholder: 'DURATION',
    parse: parseLeaseMs,
    default: '1h',
  }),
  nodePortRange: setting({
    description:
      "The cluster's NodePorts. An item that overlaps them on a host-network router gets a warning.",
    placeholder: 'FIRST-LAST',
    parse: parsePortSpan,
    default: '30000-32767',
  }),
  adoptDryRun: toggle({
    description:
      'Change nothing in the cluster or on load balancers, and give out no port, so that "fleetport get adoption" can be read first.',
  }),
  resyncInterval: setting({
    description: 'How often each load balancer is read in full, to repair what others changed.',
    placeholder: 'DURATION',
    parse: parsePeriodMs,
    default: '5m',
  }),
  allowProtocolOverlap: toggle({
    description: 'Let a TCP-only and a UDP-only item have the same ports of one load balancer.',
  }),
};

export type Settings = SettingsOf<typeof SETTINGS>;
