// The rules that a pool must meet by itself. Those that involve stored state are in apply-pools.ts.
import { mergeSpans, parsePortSpan, type PortSpan } from '#libs/addresses';
import { findUnknownField } from '#libs/manifests/listener-attribute';
import { formatPath } from '#libs/manifests/problems';
import { messageOf, quote } from '#libs/service';
import { invalidPool } from '../errors.js';
import { idOf, labelsFault, nameFault, namespaceFault, type ObjectName, textFault } from '../names.js';
import {
  grownItemName,
  type Growth,
  type Item,
  type PoolSpec,
  PROTOCOLS,
  protocolsOf,
  slotCountOf,
  type WantedProtocol,
} from './pool.js';

const MAX_PORT = 65_535;
const MAX_ITEMS = 1000;
const MAX_BALANCERS = 100;
const MAX_NAMESPACES = 1000;
const MAX_EXCLUSIONS = 1000;
const DEFAULT_RETIRE_AFTER_MS = 600_000;
const MAX_QUOTA = 2 ** 31 - 1;
const MAX_ATTRIBUTE_BYTES = 16_384;

/** An item as the user wrote it. A `segmentLength` of 0 means 1, and no `protocols` means both. */
interface ItemInput extends Omit<Item, 'balancers' | 'protocols' | 'draining' | 'growth' | 'grownFrom'> {
  readonly growth?: (Pick<Growth, 'maxLoadBalancers'> & Partial<Growth>) | undefined;
  readonly protocols: readonly WantedProtocol[];
}

export interface PoolInput extends ObjectName, Omit<PoolSpec, 'id' | 'items' | 'adopt' | 'excludedPorts'> {
  readonly excludedPorts: readonly string[];
  readonly items: readonly ItemInput[];
}

/** `field` is `serviceTemplate`, or a field of the item. */
export interface ItemFault {
  readonly field: string;
  readonly fault: string;
}

/** The drivers' part in checking a pool. A method that gives no fault throws an Error that says what was expected. */
export interface BalancerRules {
  canonicalId(id: string, namespace: string): string;
  /** Whether the driver makes such load balancers itself, and so can make more. */
  canCreate(id: string): boolean;
  itemFault(item: Item, template: PoolSpec['serviceTemplate']): ItemFault | undefined;
  checkAttribute(id: string, attribute: PoolSpec['attribute']): void;
  checkProxyProtocol(id: string): void;
}

/** Throws INVALID_POOL for the field, unless `fault` is undefined. */
type Check = (field: string, fault: string | undefined) => void;

function countFault(list: readonly unknown[], max: number): string | undefined {
  return list.length > max ? `There are ${list.length}. Give at most ${max}.` : undefined;
}

function faultOf(work: () => void): string | undefined {
  try {
    work();
    return undefined;
  } catch (error) {
    return messageOf(error).replace(/\.?$/, '.');
  }
}

function checkRange({ startPort, endPort, segmentLength }: ItemInput, check: Check): void {
  for (const [field, port] of Object.entries({ startPort, endPort })) {
    if (!(port >= 1 && port <= MAX_PORT)) check(field, `${port} is not a port. Give 1 to ${MAX_PORT}.`);
  }
  if (endPort <= startPort) {
    check('endPort', `${endPort} is not above startPort ${startPort}. It is the port after the last one.`);
  }
  if (segmentLength < 0 || segmentLength > endPort - startPort) {
    check('segmentLength', `${segmentLength} does not fit the range. Give 1 to ${endPort - startPort}.`);
  }
}

function checkBalancers(
  ids: readonly string[],
  namespace: string,
  rules: BalancerRules,
  check: Check,
): string[] {
  if (ids.length === 0)
    check('loadBalancerIds', 'There is none. Give at least one, such as local:127.0.0.1.');
  check('loadBalancerIds', countFault(ids, MAX_BALANCERS));
  const canonical: string[] = [];
  for (const [position, id] of ids.entries()) {
    const field = `loadBalancerIds[${position}]`;
    const fault = textFault(id, 512) ?? faultOf(() => canonical.push(rules.canonicalId(id, namespace)));
    if (fault !== undefined) check(field, `${quote(id)} is not a load balancer's ID: ${fault}`);
    if (new Set(canonical).size <= position) check(field, `${quote(id)} is in this item twice. Remove one.`);
  }
  return canonical.sort();
}

function checkItem(input: ItemInput, namespace: string, rules: BalancerRules, check: Check): Item {
  const { name, startPort, endPort, external } = input;
  check('name', name === '' ? 'The item has no name. Give it 1 to 128 characters.' : textFault(name, 128));
  check('external', textFault(external, 1024));
  checkRange(input, check);
  const loadBalancerIds = input.loadBalancerIds.map((id) => id.trim());
  const offered = input.protocols.flatMap(protocolsOf);
  return {
    name,
    loadBalancerIds,
    balancers: checkBalancers(loadBalancerIds, namespace, rules, check),
    startPort,
    endPort,
    segmentLength: input.segmentLength || 1,
    protocols: PROTOCOLS.filter((protocol) => offered.length === 0 || offered.includes(protocol)),
    external,
    draining: false,
  };
}

/** Gives the item with its growth, and then the items that it may grow to. */
function checkGrowth(
  item: Item,
  { growth }: ItemInput,
  namespace: string,
  rules: BalancerRules,
  check: Check,
): [Item, ...Item[]] {
  if (!growth) return [item];
  const [id = '', ...others] = item.loadBalancerIds;
  const {
    maxLoadBalancers,
    spareSlots = Math.ceil(slotCountOf(item) / 2),
    retireAfterMs = DEFAULT_RETIRE_AFTER_MS,
  } = growth;
  if (others.length > 0 || !rules.canCreate(id))
    check('growth', 'Only an item with one load balancer of the form service:NAME can grow.');
  if (maxLoadBalancers < 1 || maxLoadBalancers > MAX_ITEMS)
    check('growth', `maxLoadBalancers is ${maxLoadBalancers}. Give 1 to ${MAX_ITEMS}.`);
  if (spareSlots < 1)
    check('growth', 'spareSlots is 0, but a load balancer must exist before it is needed. Give 1 or more.');
  const grown = Array.from({ length: maxLoadBalancers - 1 }, (_, i): Item => {
    const loadBalancerIds = [`${id}-${i + 2}`];
    const [balancer = ''] = checkBalancers(loadBalancerIds, namespace, rules, (_field, fault) =>
      check('growth', fault),
    );
    return {
      ...item,
      name: grownItemName(item.name, i + 2),
      loadBalancerIds,
      balancers: [],
      grownFrom: { item: item.name, balancer },
    };
  });
  return [{ ...item, growth: { maxLoadBalancers, spareSlots, retireAfterMs } }, ...grown];
}

function checkExclusions(texts: readonly string[], check: Check): PortSpan[] {
  check('excludedPorts', countFault(texts, MAX_EXCLUSIONS));
  const spans: PortSpan[] = [];
  for (const text of texts) {
    const fault = faultOf(() => spans.push(parsePortSpan(text)));
    check('excludedPorts', fault && `${quote(text)}: ${fault}`);
  }
  return mergeSpans(spans);
}

function checkQuotas(quotas: PoolSpec['quotas'], check: Check): void {
  check('namespaceQuotas', countFault(Object.keys(quotas), MAX_NAMESPACES));
  for (const [namespace, slots] of Object.entries(quotas)) {
    if (namespace !== '*') check('namespaceQuotas', namespaceFault(namespace));
    if (slots > MAX_QUOTA) check('namespaceQuotas', `${slots} is too large. Give at most ${MAX_QUOTA}.`);
  }
}

export function checkPool(input: PoolInput, rules: BalancerRules): PoolSpec {
  const id = idOf(input);
  const check: Check = (field, fault) => {
    if (fault !== undefined) throw invalidPool(id.slice(0, 320), field, fault);
  };
  const { policy, attribute, allowedNamespaces, labels, quotas, proxyProtocol, serviceTemplate } = input;
  const namespace = input.namespace || 'default';
  check('namespace', namespaceFault(namespace));
  check('name', nameFault(input.name));
  check('labels', labelsFault(labels));
  check('allowedNamespaces', countFault(allowedNamespaces, MAX_NAMESPACES));
  for (const allowed of allowedNamespaces) check('allowedNamespaces', namespaceFault(allowed));
  checkQuotas(quotas, check);
  const excludedPorts = checkExclusions(input.excludedPorts, check);
  check('items', countFault(input.items, MAX_ITEMS));

  const names = new Set<string>();
  const grown: Item[] = [];
  const declared = input.items.map((item, position) => {
    const checkField: Check = (field, fault) => check(`items[${position}].${field}`, fault);
    if (names.has(item.name)) checkField('name', `Two items are named ${quote(item.name)}. Rename one.`);
    names.add(item.name);
    const [checked, ...more] = checkGrowth(
      checkItem(item, namespace, rules, checkField),
      item,
      namespace,
      rules,
      checkField,
    );
    const { field = '', fault } = rules.itemFault(checked, serviceTemplate) ?? {};
    (field === 'serviceTemplate' ? check : checkField)(field, fault);
    if (grown.push(...more) + input.items.length > MAX_ITEMS)
      checkField('growth', `The pool could grow past ${MAX_ITEMS} items. Lower maxLoadBalancers.`);
    return checked;
  });
  const clash = grown.find(({ name }) => names.has(name));
  check('items', clash && `${quote(clash.name)} is the name that another item grows to. Rename it.`);
  const items = [...declared, ...grown];
  if (JSON.stringify(serviceTemplate).length > MAX_ATTRIBUTE_BYTES)
    check('serviceTemplate', `It is too large. Keep it under ${MAX_ATTRIBUTE_BYTES} characters of JSON.`);
  if (JSON.stringify(attribute).length > MAX_ATTRIBUTE_BYTES) {
    check('listenerAttribute', `It is too large. Keep it under ${MAX_ATTRIBUTE_BYTES} characters of JSON.`);
  }
  const unknown = findUnknownField(attribute);
  check(
    'listenerAttribute',
    unknown &&
      `It has no field ${quote(formatPath(unknown.path))}. Use one of ${unknown.siblings.join(', ')}.`,
  );
  for (const balancer of new Set(items.flatMap((item) => item.balancers))) {
    const fault = faultOf(() => rules.checkAttribute(balancer, attribute));
    check('listenerAttribute', fault);
    if (proxyProtocol)
      check(
        'proxyProtocol',
        faultOf(() => rules.checkProxyProtocol(balancer)),
      );
  }
  const access = { allowedNamespaces, quotas, excludedPorts };
  return { id, items, policy, attribute, ...access, labels, proxyProtocol, serviceTemplate, adopt: false };
}
