// Parses the annotations in which a pod asks for ports.
import { dnsLabelFault, dnsSubdomainFault } from '#libs/manifests/names';
import { FleetError, quote } from '#libs/service';
import { MAX_REQUESTS, type PortRequest } from '../../bindings/match-ports.js';
import { protocolsOf, type WantedProtocol } from '../../pools/pool.js';
import { ANNOTATIONS, isTrue, type Pod } from '../bcs.js';
import { declaredPort } from '../container-ports.js';
import { keepMsIn } from '../entries.js';

const PROTOCOLS: readonly WantedProtocol[] = ['TCP', 'UDP', 'TCP_UDP'];
const FORM =
  'Write POOL[/ITEM][.NAMESPACE] [PROTOCOL] PORT[/hostport|/passthrough], such as "my-pool TCP 8000".';

export interface PodRequest {
  readonly requests: readonly PortRequest[];
  readonly wantsReadinessGate: boolean;
  readonly warnings: readonly string[];
}

function badAnnotation(key: string, fault: string): FleetError {
  return new FleetError('INVALID_ARGUMENT', 'INVALID_ANNOTATION', `The annotation ${key} ${fault}`);
}

type Refuse = (fault: string) => FleetError;

function parsePool(text: string, ownNamespace: string, refuse: Refuse): Pick<PortRequest, 'pool' | 'item'> {
  const dot = text.lastIndexOf('.');
  const hasNamespace = dot > text.indexOf('/');
  const namespace = hasNamespace ? text.slice(dot + 1) : ownNamespace;
  const [name = '', ...item] = (hasNamespace ? text.slice(0, dot) : text).split('/');
  if (dnsSubdomainFault(name)) throw refuse(`${quote(name)} is not a pool's name.`);
  if (dnsLabelFault(namespace)) throw refuse(`${quote(namespace)} is not a namespace.`);
  if (item[0] === '') throw refuse('There is no item after the "/".');
  return { pool: `${namespace}/${name}`, item: item.join('/') };
}

function parseProtocol(text: string, refuse: Refuse): WantedProtocol {
  const protocol = PROTOCOLS.find((known) => known === text.toUpperCase());
  if (protocol) return protocol;
  throw refuse(`The protocol ${quote(text)} is not supported: only TCP, UDP and TCP_UDP are.`);
}

function parseEntry(entry: string, pod: Pod, namespace: string, warnings: string[]): PortRequest {
  const refuse: Refuse = (fault) =>
    badAnnotation(ANNOTATIONS.ports, `has the bad entry ${quote(entry)}. ${fault} ${FORM}`);
  const [poolText = '', ...words] = entry.split(/\s+/);
  const portText = words.pop();
  if (portText === undefined) throw refuse('It has no port.');
  if (words.length > 1) throw refuse('It has too many words; put ";" or a line break between entries.');
  const pool = parsePool(poolText, namespace, refuse);
  const given = words[0] === undefined ? undefined : parseProtocol(words[0], refuse);

  const port = portText.replace(/\/(?:hostport|passthrough)$/i, '');
  const declared = declaredPort(pod, /^\d+$/.test(port) ? Number(port) : port.toLowerCase(), given);
  if (!declared)
    throw refuse(`No container has ${quote(port)} among its ports, as a containerPort or a name.`);
  const protocol = given ?? parseProtocol(declared.protocol ?? 'TCP', refuse);
  const request = { ...pool, protocol, targetPort: declared.containerPort };
  if (port === portText) return request;
  if (/\/passthrough$/i.test(portText)) return { ...request, passthrough: true };
  if (declared.hostPort) return { ...request, hostPort: declared.hostPort };
  warnings.push(`The port of ${quote(entry)} has no hostPort, so its traffic goes to the pod's own address.`);
  return request;
}

/** If an annotation is malformed, the error quotes the bad part and shows the right form. */
export function parsePodRequest(pod: Pod, namespace: string): PodRequest {
  const annotations = pod.metadata.annotations ?? {};
  const entries = (annotations[ANNOTATIONS.ports] ?? '')
    .split(/[;\r\n]/)
    .map((entry) => entry.trim())
    .filter((entry) => entry !== '');
  if (entries.length === 0) throw badAnnotation(ANNOTATIONS.ports, `is missing or empty. ${FORM}`);
  if (entries.length > MAX_REQUESTS) {
    throw badAnnotation(ANNOTATIONS.ports, `has ${entries.length} entries. Give at most ${MAX_REQUESTS}.`);
  }
  if (keepMsIn(annotations) === undefined) {
    const fault = `is ${quote(annotations[ANNOTATIONS.keep] ?? '')}. Give a duration with a unit, such as "90s" or "1h30m".`;
    throw badAnnotation(ANNOTATIONS.keep, fault);
  }

  const warnings: string[] = [];
  if (!pod.metadata.name && keepMsIn(annotations) !== 0)
    warnings.push(
      `${ANNOTATIONS.keep} has no effect, as no later pod will have this pod's generated name. Use a StatefulSet.`,
    );
  const requests = entries.map((entry) => parseEntry(entry, pod, namespace, warnings));
  const variables = requests.flatMap(({ protocol, targetPort }) =>
    protocolsOf(protocol).map((one) => `${one} ${targetPort}`),
  );
  const repeated = variables.find((variable, position) => variables.indexOf(variable) !== position);
  if (repeated !== undefined)
    warnings.push(`Several entries are for ${repeated}. Its variable shows only the last.`);
  return { requests, wantsReadinessGate: isTrue(annotations[ANNOTATIONS.readinessGate]), warnings };
}
