/** The words of EXPORTER_METRICS. The last three are ours: the NeuVector exporter's list has no word for them. */
export const GROUPS = [
  'summary',
  'conversation',
  'enforcer',
  'host',
  'admission',
  'image_vulnerability',
  'container_vulnerability',
  'log',
  'controller',
  'platform_vulnerability',
  'federation',
] as const;

export type Group = (typeof GROUPS)[number];
