// The prometheus.io/* annotations. Whoever may edit a pod writes them, so each is checked, and none can change the host.
import { formatAddress, quote } from '#libs/service';
import { InvalidTargetError } from '../targets/target.js';

const META = '__meta_kubernetes_';
const NOT_RUNNING = ['Pending', 'Succeeded', 'Failed'];
/** The labels that an annotated target gets, and the meta labels that they come from. */
const COPIED_LABELS = {
  namespace: ['namespace'],
  service: ['service_name'],
  pod: ['pod_name'],
  node: ['pod_node_name', 'endpointslice_endpoint_node_name'],
};

function badAnnotation(name: string, value: string, expected: string): InvalidTargetError {
  return new InvalidTargetError('url', `prometheus.io/${name} is ${quote(value)}; expected ${expected}`);
}

function withPort(address: string, port: string): string {
  if (!/^\d{1,5}$/.test(port) || Number(port) < 1 || Number(port) > 65_535)
    throw badAnnotation('port', port, 'a number from 1 to 65535');
  const host = address.replace(/:\d+$/, '').replace(/^\[|\]$/g, '');
  return formatAddress({ host, port: Number(port) });
}

/** Changes the labels of a candidate from Kubernetes as its annotations say, and returns whether it is to be read. */
export function applyAnnotations(labels: Map<string, string>): boolean {
  const meta = (name: string): string | undefined => labels.get(META + name);
  const prefix = `${META}${meta('endpointslice_name') ? 'service' : 'pod'}_annotation_prometheus_io_`;
  const annotation = (name: string): string => labels.get(prefix + name)?.trim() ?? '';
  if (annotation('scrape').toLowerCase() !== 'true' || NOT_RUNNING.includes(meta('pod_phase') ?? ''))
    return false;

  const [port, path, scheme] = [annotation('port'), annotation('path'), annotation('scheme').toLowerCase()];
  const protocol = meta('endpointslice_port_protocol') ?? meta('pod_container_port_protocol') ?? 'TCP';
  if (port !== '') labels.set('__address__', withPort(labels.get('__address__') ?? '', port));
  else if (protocol !== 'TCP') return false;

  if (!['', 'http', 'https'].includes(scheme)) throw badAnnotation('scheme', scheme, 'http or https');
  // An annotation may turn TLS on but never off, or it could have the job's credentials sent in the clear.
  if (scheme === 'https') labels.set('__scheme__', scheme);
  if (path !== '') labels.set('__metrics_path__', path);
  for (const [name, value] of [...labels]) {
    if (name.startsWith(`${prefix}param_`)) labels.set(`__${name.slice(prefix.length)}`, value);
  }
  for (const [name, sources] of Object.entries(COPIED_LABELS)) {
    const value = sources.map(meta).find(Boolean);
    if (value !== undefined) labels.set(name, value);
  }
  return true;
}
