import { sameJson } from '#libs/json';
import { quote } from '#libs/service';
import type { ItemFault } from '../../pools/check-pool.js';
import {
  type Item,
  type PoolItem,
  type Protocol,
  type ServiceTemplate,
  slotCountOf,
} from '../../pools/pool.js';
import { type Preset, PRESETS } from './presets.js';

const DEFAULTS = {
  externalTrafficPolicy: 'Cluster',
  allocateNodePorts: true,
  maxPorts: 1000,
  mixedProtocols: true,
  podTargets: false,
} as const;

/** The most ports that one EndpointSlice may list. */
const MAX_SEGMENT_LENGTH = 100;
const TEMPLATES_DIFFER = 'The pools that share it have different templates. Make them the same.';

/** A pool's template, with its preset and the defaults filled in. */
export type Template = Preset & Required<Pick<Preset, keyof typeof DEFAULTS>>;

function resolveTemplate(given: ServiceTemplate | null | undefined): Template {
  const { preset: name = '', ...own } = given ?? {};
  const preset = PRESETS.get(name);
  return { ...DEFAULTS, ...preset, ...own, annotations: { ...preset?.annotations, ...own.annotations } };
}

/** What the pools that share a Service ask of it. */
export interface TemplateChoice {
  readonly template: Template;
  /** Why the Service must not follow the template, if it must not. */
  readonly conflict: string | undefined;
  /**
   * After the database is lost, a pool that is refused or being deleted comes back with draining items and no template.
   * Its Service is then left as it is, because the defaults could open it to every client.
   */
  readonly mayBeLost: boolean;
}

export function templateFor(items: readonly PoolItem[]): TemplateChoice {
  const [template, ...others] = items.map(({ pool }) => pool.serviceTemplate);
  return {
    template: resolveTemplate(template),
    conflict: others.every((other) => sameJson(other, template)) ? undefined : TEMPLATES_DIFFER,
    mayBeLost: items.every(({ pool, item }) => item.draining && pool.serviceTemplate === null),
  };
}

/** Why items that each fit the template cannot have one Service together. */
export function portsFaultOf(
  ports: readonly { protocol: Protocol }[],
  template: Template,
): string | undefined {
  if (ports.length > template.maxPorts)
    return `Its items have ${ports.length} ports together, and maxPorts is ${template.maxPorts}.`;
  if (template.mixedProtocols || new Set(ports.map(({ protocol }) => protocol)).size < 2) return undefined;
  return 'Its items have TCP and UDP, which this template does not let share a Service. Give one item another Service.';
}

/** The field of a pool that keeps the item from having a Service, and the fault. */
export function templateFaultOf(item: Item, given: ServiceTemplate | null): ItemFault | undefined {
  const { preset } = given ?? {};
  const template = resolveTemplate(given);
  const { requiredAnnotation, maxPorts } = template;
  const inTemplate = (fault: string): ItemFault => ({ field: 'serviceTemplate', fault });
  if (preset !== undefined && !PRESETS.has(preset))
    return inTemplate(
      `There is no preset ${quote(preset)}. Give one of ${[...PRESETS.keys()].join(', ')}, or none.`,
    );
  if (requiredAnnotation !== undefined && !template.annotations?.[requiredAnnotation])
    return inTemplate(
      `This preset needs the annotation ${requiredAnnotation}. Add it to the template's annotations.`,
    );
  if (template.needsClusterPolicy && template.externalTrafficPolicy === 'Local')
    return inTemplate(
      "With externalTrafficPolicy Local, this provider sends traffic to nodes that lack the port's pod. Use Cluster.",
    );
  if (item.protocols.length > 1 && !template.mixedProtocols) {
    const fault =
      'This template does not let TCP and UDP share a Service. Give the item one protocol, and add an item with another Service for the other.';
    return { field: 'protocols', fault };
  }
  if (item.segmentLength > MAX_SEGMENT_LENGTH)
    return {
      field: 'segmentLength',
      fault: `A Service's segments may have ${MAX_SEGMENT_LENGTH} ports. Give no more.`,
    };
  const portsPerSlot = item.segmentLength * item.protocols.length;
  if (slotCountOf(item) * portsPerSlot <= maxPorts) return undefined;
  const endPort = item.startPort + Math.floor(maxPorts / portsPerSlot) * item.segmentLength;
  const fault = `The Service would have ${slotCountOf(item) * portsPerSlot} ports, counting TCP and UDP apart, and maxPorts is ${maxPorts}. Give at most ${endPort}, and let the item grow to more Services.`;
  return { field: 'endPort', fault };
}
