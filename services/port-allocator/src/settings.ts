import { parseDurationMs, setting, type SettingsOf, toggle } from '#libs/service';

function parsePeriodMs(text: string): number {
  const periodMs = parseDurationMs(text);
  if (periodMs < 100) throw new Error('expected a duration of 100ms or more');
  return periodMs;
}

export const SETTINGS = {
  resyncInterval: setting({
    description: 'how often each load balancer is read in full, to repair what was changed behind our back',
    placeholder: 'DURATION',
    parse: parsePeriodMs,
    default: '5m',
  }),
  allowProtocolOverlap: toggle({
    description: 'let a TCP-only and a UDP-only item have the same ports of one load balancer',
  }),
};

export type Settings = SettingsOf<typeof SETTINGS>;
