// The annotations of a PortPool that say how its Kubernetes Services are made. The text of each is YAML or JSON.
import { z } from 'zod';
import { parseDurationMs } from '#libs/service';
import { lenient } from './lenient.js';
import { parseDocuments } from './parse.js';
import { ManifestError } from './problems.js';

const { text, integer, boolean } = lenient;

function embedded<T>(schema: z.ZodType<T>): z.ZodType<T> {
  const yaml = z
    .string({ error: 'must be text. Put "|" after its colon.' })
    .transform((content, context): unknown => {
      try {
        const [first, second] = parseDocuments(content, 'the annotation');
        if (!second) return first?.value ?? {};
        context.addIssue('must be one YAML document.');
      } catch (error) {
        if (!(error instanceof ManifestError)) throw error;
        context.addIssue(`is not valid YAML: ${error.problems.map((problem) => problem.text).join(' ')}`);
      }
      return z.NEVER;
    });
  return yaml.pipe(schema);
}

export const SERVICE_TEMPLATE_TEXT = embedded(
  z
    .strictObject({
      preset: text.toLowerCase(),
      annotations: lenient.annotations,
      labels: lenient.labels,
      loadBalancerClass: text,
      externalTrafficPolicy: lenient.word(['Cluster', 'Local']),
      allocateNodePorts: boolean,
      ipFamily: lenient.word(['IPv4', 'IPv6']),
      sourceRanges: z.array(text),
      maxPorts: integer(1, 65_535),
      mixedProtocols: boolean,
      podTargets: boolean,
    })
    .partial(),
);

const ITEM_GROWTH = z
  .strictObject({
    maxLoadBalancers: integer(1, 1000),
    spareSlots: integer(1, 2 ** 31 - 1).optional(),
    retireAfter: lenient.parsed(parseDurationMs).optional(),
  })
  .transform(({ retireAfter, ...growth }) => ({ ...growth, retireAfterMs: retireAfter }));

/** By the item's name. */
export const GROWTH_TEXT = embedded(z.record(z.string(), ITEM_GROWTH));

export type ItemGrowth = z.infer<typeof ITEM_GROWTH>;
