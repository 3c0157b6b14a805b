// The rules that a pool must meet by itself. Those that involve stored state are in apply-pools.ts.
import { mergeSpans, parsePortSpan, type PortSpan } from '#libs/addresses';
import { messageOf, quote } from '#libs/service';
import { invalidPool } from '../errors.js';
import { idOf, labelsFault, nameFault, namespaceFault, type ObjectName, textFault } from '../names.js';
import { type Item, type PoolSpec, PROTOCOLS, protocolsOf, type WantedProtocol } from './pool.js';

const MAX_PORT = 65_535;
const MAX_ITEMS = 1000;
const MAX_BALANCERS = 100;
const MAX_NAMESPACES = 1000;
const MAX_EXCLUSIONS = 1000;
const MAX_QUOTA = 2 ** 31 - 1;
const MAX_ATTRIBUTE_BYTES = 16_384;

/** An item as the user wrote it. A `segmentLength` of 0 means 1, and no `protocols` means both. */
interface ItemInput extends Omit<Item, 'balancers' | 'protocols' | 'draining'> {
  readonly protocols: readonly WantedProtocol[];
}

export interface PoolInput extends ObjectName, Omit<PoolSpec, 'id' | 'items' | 'adopt' | 'excludedPorts'> {
  readonly excludedPorts: readonly string[];
  readonly items: readonly ItemInput[];
}

/** The drivers' part in checking a pool. Each method throws an Error that says what was expected. */
export interface BalancerRules {
  canonicalId(id: string): string;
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

function checkBalancers(ids: readonly string[], rules: BalancerRules, check: Check): string[] {
  if (ids.length === 0)
    check('loadBalancerIds', 'There is none. Give at least one, such as local:127.0.0.1.');
  check('loadBalancerIds', countFault(ids, MAX_BALANCERS));
  const canonical: string[] = [];
  for (const [position, id] of ids.entries()) {
    const field = `loadBalancerIds[${position}]`;
    const fault = textFault(id, 512) ?? faultOf(() => canonical.push(rules.canonicalId(id)));
    if (fault !== undefined) check(field, `${quote(id)} is not a load balancer's ID: ${fault}`);
    if (new Set(canonical).size <= position) check(field, `${quote(id)} is in this item twice. Remove one.`);
  }
  return canonical.sort();
}

function checkItem(input: ItemInput, rules: BalancerRules, check: Check): Item {
  const { name, startPort, endPort, external } = input;
  check('name', name === '' ? 'The item has no name. Give it 1 to 128 characters.' : textFault(name, 128));
  check('external', textFault(external, 1024));
  checkRange(input, check);
  const loadBalancerIds = input.loadBalancerIds.map((id) => id.trim());
  const offered = input.protocols.flatMap(protocolsOf);
  return {
    name,
    loadBalancerIds,
    balancers: checkBalancers(loadBalancerIds, rules, check),
    startPort,
    endPort,
    segmentLength: input.segmentLength || 1,
    protocols: PROTOCOLS.filter((protocol) => offered.length === 0 || offered.includes(protocol)),
    external,
    draining: false,
  };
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
  const { policy, attribute, allowedNamespaces, labels, quotas, proxyProtocol } = input;
  check('namespace', namespaceFault(input.namespace || 'default'));
  check('name', nameFault(input.name));
  check('labels', labelsFault(labels));
  check('allowedNamespaces', countFault(allowedNamespaces, MAX_NAMESPACES));
  for (const namespace of allowedNamespaces) check('allowedNamespaces', namespaceFault(namespace));
  checkQuotas(quotas, check);
  const excludedPorts = checkExclusions(input.excludedPorts, check);
  check('items', countFault(input.items, MAX_ITEMS));

  const names = new Set<string>();
  const items = input.items.map((item, position) => {
    const checkField: Check = (field, fault) => check(`items[${position}].${field}`, fault);
    if (names.has(item.name)) checkField('name', `Two items are named ${quote(item.name)}. Rename one.`);
    names.add(item.name);
    return checkItem(item, rules, checkField);
  });
  if (JSON.stringify(attribute).length > MAX_ATTRIBUTE_BYTES) {
    check('listenerAttribute', `It is too large. Keep it under ${MAX_ATTRIBUTE_BYTES} characters of JSON.`);
  }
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
  return { id, items, policy, attribute, ...access, labels, proxyProtocol, adopt: false };
}
