import { kubeSettings, webhookSettings } from '#libs/kube/settings';
import { parseDurationMs, setting, type SettingsOf, toggle } from '#libs/service';

function parsePeriodMs(text: string): number {
  const periodMs = parseDurationMs(text);
  if (periodMs < 100) throw new Error('expected a duration of 100ms or more');
  return periodMs;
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
