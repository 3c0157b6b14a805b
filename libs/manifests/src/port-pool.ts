// Reads BCS's PortPool, in the same way from a file and from a cluster. The allocator checks what the values mean.
import { z } from 'zod';
import { type FieldPath, type JsonObject, valueAt } from '#libs/json';
import { oneOf } from '#libs/service';
import { Document, Locator } from './document.js';
import { REQUIRED } from './issues.js';
import { lenient } from './lenient.js';
import {
  type ATTRIBUTE_FIELDS,
  type HEALTH_CHECK_FIELDS,
  unsupportedFieldsIn,
} from './listener-attribute.js';
import {
  ALLOWED_NAMESPACES,
  EXCLUDED_PORTS,
  FORCE_REMOVAL,
  GROWTH,
  NAMESPACE_QUOTAS,
  POOL_ANNOTATIONS,
  PROXY_PROTOCOL,
  SERVICE_TEMPLATE,
} from './pool-annotations.js';
import { GROWTH_TEXT, type ItemGrowth, SERVICE_TEMPLATE_TEXT } from './pool-services.js';
import { type Finding, formatPath } from './problems.js';

export const PORT_POOL_API_VERSION = 'networkextension.bkbcs.tencent.com/v1';

const { text, integer, boolean } = lenient;
const nonNegative = integer(0, 2 ** 31 - 1);
const unsupported = z.unknown().optional();

const listOf = (words: string): string[] => words.split(/[\s,]+/).filter((word) => word !== '');

const protocols = text.transform((words, context) => {
  try {
    return listOf(words).map(oneOf(['TCP', 'UDP', 'TCP_UDP']));
  } catch {
    context.addIssue(`must be TCP, UDP or TCP,UDP${/ssl/i.test(words) ? ': TCP_SSL is not supported' : ''}.`);
    return z.NEVER;
  }
});

/** Spaces around `-` and `=` belong to an entry, and do not end it. */
const entriesOf = (words: string): string[] =>
  listOf(
    words
      .split(/([-=])/)
      .map((part) => part.trim())
      .join(''),
  );

const quotas = text.transform((words, context) => {
  const entries = entriesOf(words).map((entry) => /^([^=]+)=(\d{1,10})$/.exec(entry) ?? []);
  const parsed = new Map(
    entries.flatMap(([, name, slots]) => (name ? [[name, Number(slots)] as const] : [])),
  );
  if (parsed.size === entries.length) return Object.fromEntries(parsed);
  context.addIssue('must name each namespace once, with a number of slots, as in "chess=100, *=20".');
  return z.NEVER;
});

const HEALTH_CHECK = z.strictObject({
  enabled: boolean,
  timeout: nonNegative,
  intervalTime: nonNegative,
  healthNum: nonNegative,
  unHealthNum: nonNegative,
  healthCheckPort: nonNegative,
  healthCheckProtocol: text,
  httpCheckMethod: text,
  httpCheckPath: text,
  httpCode: nonNegative,
  httpCodeValues: lenient.parsed(String),
} satisfies Record<keyof typeof HEALTH_CHECK_FIELDS, unknown>);

const ATTRIBUTE = z.strictObject({
  sessionTime: nonNegative,
  sessionType: text,
  lbPolicy: text,
  maxRate: nonNegative,
  awsAttributes: z.array(z.strictObject({ key: text, value: lenient.parsed(String) })),
  healthCheck: HEALTH_CHECK.partial(),
  backendInsecure: boolean,
  keepAliveEnable: nonNegative,
  priority: nonNegative,
  sniSwitch: nonNegative,
  uptimeCheck: unsupported,
} satisfies Record<keyof typeof ATTRIBUTE_FIELDS, unknown>);

const ITEM = z.strictObject({
  itemName: text.optional(),
  loadBalancerIDs: z.array(text).optional(),
  startPort: integer(1, 65_535),
  endPort: integer(1, 65_535),
  segmentLength: integer(0, 65_535).optional(),
  protocol: protocols.optional(),
  external: text.optional(),
  certificate: unsupported,
  uptimeCheck: unsupported,
  // BCS's published example has these two misspellings of itemName and loadBalancerIDs.
  name: text.optional(),
  loadBalancerID: z.union([z.array(text), text.transform((id) => [id])]).optional(),
});

const PORT_POOL = z.object({
  metadata: z.object({
    labels: lenient.labels.optional(),
    annotations: z
      .looseObject({
        [ALLOWED_NAMESPACES]: text,
        [EXCLUDED_PORTS]: lenient.parsed(String),
        [NAMESPACE_QUOTAS]: quotas,
        [PROXY_PROTOCOL]: lenient.word(['v1', 'v2', 'none']),
        [FORCE_REMOVAL]: text,
        [SERVICE_TEMPLATE]: SERVICE_TEMPLATE_TEXT,
        [GROWTH]: GROWTH_TEXT,
      })
      .partial()
      .optional(),
  }),
  spec: z.strictObject({
    poolItems: z.array(ITEM),
    allocatePolicy: text.optional(),
    listenerAttribute: ATTRIBUTE.partial().optional(),
  }),
});

interface PortPoolItem {
  readonly name: string;
  readonly loadBalancerIds: readonly string[];
  readonly startPort: number;
  readonly endPort: number;
  readonly segmentLength: number;
  readonly protocols: readonly ('TCP' | 'UDP' | 'TCP_UDP')[];
  readonly external: string;
  readonly growth?: ItemGrowth;
}

interface PortPoolContent {
  readonly items: readonly PortPoolItem[];
  readonly policy: 'default' | 'average';
  readonly attribute: JsonObject;
  readonly allowedNamespaces: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  readonly excludedPorts: readonly string[];
  readonly quotas: Readonly<Record<string, number>>;
  readonly proxyProtocol: 'v1' | 'v2' | null;
  readonly serviceTemplate: z.infer<typeof SERVICE_TEMPLATE_TEXT> | null;
  readonly warnings: readonly Finding[];
}

type Warn = (path: FieldPath, text: string) => void;

function readItem(item: z.infer<typeof ITEM>, path: FieldPath, document: Document, warn: Warn): PortPoolItem {
  const either = <T>(field: string, misspelling: string, value?: T, misspelledValue?: T): T => {
    if (misspelledValue === undefined) {
      if (value === undefined) throw document.fault([...path, field], REQUIRED);
      return value;
    }
    if (value !== undefined) throw document.fault([...path, misspelling], `repeats ${field}. Remove it.`);
    warn([...path, misspelling], `was read as ${field}. Rename it, as Kubernetes would refuse this pool.`);
    return misspelledValue;
  };
  for (const field of ['certificate', 'uptimeCheck'] as const) {
    if (item[field] !== undefined) warn([...path, field], 'is not supported, and has no effect.');
  }
  return {
    name: either('itemName', 'name', item.itemName, item.name),
    loadBalancerIds: either('loadBalancerIDs', 'loadBalancerID', item.loadBalancerIDs, item.loadBalancerID),
    startPort: item.startPort,
    endPort: item.endPort,
    segmentLength: item.segmentLength ?? 0,
    protocols: item.protocol ?? [],
    external: item.external ?? '',
  };
}

/** Throws a ManifestError if the document is not a valid PortPool. */
export function readPortPool(document: Document): PortPoolContent {
  const { metadata, spec } = document.check(PORT_POOL);
  const warnings: Finding[] = [];
  const warn: Warn = (path, warning) => void warnings.push({ path, text: warning });

  const policy = spec.allocatePolicy?.toLowerCase() ?? '';
  if (!['', 'default', 'average'].includes(policy)) {
    warn(['spec', 'allocatePolicy'], 'is neither default nor average, and acts as default.');
  }
  // uptimeCheck is removed because it can hold a password, and read-only callers can see the attribute.
  const { uptimeCheck, ...attribute } = spec.listenerAttribute ?? {};
  for (const path of unsupportedFieldsIn({ ...attribute, uptimeCheck }))
    warn(['spec', 'listenerAttribute', ...path], 'is not supported, and has no effect.');
  const { annotations = {} } = metadata;
  for (const key of Object.keys(annotations)) {
    if (/^fleetport\.io\//i.test(key) && !POOL_ANNOTATIONS.includes(key))
      warn(
        ['metadata', 'annotations', key],
        'is not a setting of a pool, and has no effect. Check its spelling.',
      );
  }
  const proxyProtocol = annotations[PROXY_PROTOCOL] ?? 'none';
  const items = spec.poolItems.map((item, position) =>
    readItem(item, ['spec', 'poolItems', position], document, warn),
  );
  const growths = new Map(Object.entries(annotations[GROWTH] ?? {}));
  for (const name of growths.keys()) {
    if (!items.some((item) => item.name === name))
      throw document.fault(
        ['metadata', 'annotations', GROWTH, name],
        "is not one of the pool's items. Give an itemName.",
      );
  }
  return {
    items: items.map((item) => (growths.has(item.name) ? { ...item, growth: growths.get(item.name) } : item)),
    serviceTemplate: annotations[SERVICE_TEMPLATE] ?? null,
    policy: policy === 'average' ? 'average' : 'default',
    attribute,
    allowedNamespaces: listOf(annotations[ALLOWED_NAMESPACES] ?? ''),
    excludedPorts: entriesOf(annotations[EXCLUDED_PORTS] ?? ''),
    quotas: annotations[NAMESPACE_QUOTAS] ?? {},
    proxyProtocol: proxyProtocol === 'none' ? null : proxyProtocol,
    labels: metadata.labels ?? {},
    warnings,
  };
}

/** Reads an object from an API server. Its problems have a path but no meaningful line. */
export function readPortPoolObject(object: JsonObject): PortPoolContent {
  const locator = new Locator({ file: '', line: 1, text: '' });
  return readPortPool(new Document(object, { locator, path: [0] }));
}

const MANIFEST_FIELDS: ReadonlyMap<string, FieldPath> = new Map([
  ['name', ['metadata', 'name']],
  ['namespace', ['metadata', 'namespace']],
  ['labels', ['metadata', 'labels']],
  ['allowedNamespaces', ['metadata', 'annotations', ALLOWED_NAMESPACES]],
  ['excludedPorts', ['metadata', 'annotations', EXCLUDED_PORTS]],
  ['namespaceQuotas', ['metadata', 'annotations', NAMESPACE_QUOTAS]],
  ['proxyProtocol', ['metadata', 'annotations', PROXY_PROTOCOL]],
  ['serviceTemplate', ['metadata', 'annotations', SERVICE_TEMPLATE]],
  ['items', ['spec', 'poolItems']],
]);

const ITEM_FIELDS: ReadonlyMap<string, readonly string[]> = new Map([
  ['name', ['itemName', 'name']],
  ['loadBalancerIds', ['loadBalancerIDs', 'loadBalancerID']],
  ['protocols', ['protocol']],
]);

/** Where a field of the gRPC Pool, such as `items[0].name`, is in a manifest. */
export function portPoolPathOf(field: string, manifest?: unknown): FieldPath {
  const [first = '', position, itemField, ...rest] = field.split(/[.[\]]+/).filter((step) => step !== '');
  const start = MANIFEST_FIELDS.get(first) ?? ['spec', first];
  if (itemField === undefined) return start;
  if (itemField === 'growth') return ['metadata', 'annotations', GROWTH];
  const item = [...start, Number(position)];
  const spellings = ITEM_FIELDS.get(itemField) ?? [itemField];
  const written = spellings.find((spelling) => valueAt(manifest, ...item, spelling) !== undefined);
  return [...item, written ?? spellings[0] ?? itemField, ...rest.map(Number)];
}

/** Formats a problem or warning as `spec.poolItems[0].endPort: text`. */
export function describeFinding({ path = [], text: finding }: { path?: FieldPath; text: string }): string {
  return `${formatPath(path)}: ${finding}`;
}
