// Reads manifests into a route table, as the agent reads a cluster.
import { z } from 'zod';
import { isJsonObject } from '#libs/json';
import { keyOf } from '#libs/kube/resources';
import { checkEach, lenient, type Manifest, matchesSelector, parseSelector } from '#libs/manifests';
import { ingressClassOf, routeInputOf, secretContentOf, secretsOf, serviceOf } from './cluster/objects.js';
import { ENDPOINT_SLICE, EndpointIndex, SERVICE_LABEL, subsetOf } from './routes/endpoints.js';
import { INGRESS_CONTROLLER, type IngressRoutes, isOfClass, routesOfIngress } from './routes/ingress.js';
import type { RouteInput } from './routes/route.js';
import { RouteTable } from './routes/route-table.js';
import { selectorOf } from './routes/selection.js';
import type { RouterSettings } from './settings/settings.js';

export interface ManifestRoutes {
  readonly table: RouteTable;
  readonly endpoints: EndpointIndex;
  /** The Routes that the router selects, and its Ingresses with the Routes that were made from them. */
  readonly sources: readonly { readonly manifest: Manifest; readonly ingress?: IngressRoutes }[];
  /** How many Routes and Ingresses the selectors left out. */
  readonly unselected: number;
  readonly skipped: readonly { readonly manifest: Manifest; readonly why: string }[];
}

const KINDS_READ = ['EndpointSlice', 'IngressClass', 'Namespace', 'Secret', 'Service'];
const CRD_DEFAULT_WEIGHT = 100;

const METADATA = z.object({
  uid: lenient.text.optional(),
  creationTimestamp: lenient.text.optional(),
  labels: lenient.labels.optional(),
  annotations: lenient.annotations.optional(),
});
const TEXTS = z.record(z.string(), z.string()).optional();
const SECRET = z.object({ data: TEXTS, stringData: TEXTS });

function metadataOf(manifest: Manifest): z.infer<typeof METADATA> & { namespace: string; name: string } {
  return { ...manifest.check(METADATA, ['metadata']), namespace: manifest.namespace, name: manifest.name };
}

function withDefaultWeights(spec: unknown): unknown {
  if (!isJsonObject(spec)) return spec;
  const fill = (target: unknown = null): unknown => {
    if (Array.isArray(target)) return target.map((each) => fill(each));
    return isJsonObject(target) ? { ...target, weight: target.weight ?? CRD_DEFAULT_WEIGHT } : target;
  };
  return { ...spec, to: fill(spec.to), alternateBackends: fill(spec.alternateBackends) };
}

function endpointsAmong(manifests: readonly Manifest[], { allowLoopback }: RouterSettings): EndpointIndex {
  const index = new EndpointIndex();
  const slices = manifests.filter((manifest) => manifest.is('EndpointSlice'));
  checkEach(slices, (slice) => {
    const name = metadataOf(slice).labels?.[SERVICE_LABEL];
    const subset = subsetOf(slice.check(ENDPOINT_SLICE), allowLoopback);
    if (name !== undefined) index.set(keyOf({ namespace: slice.namespace, name }), keyOf(slice), subset);
  });
  return index;
}

// Knative also has kinds named Route and Ingress.
const isRoute = (manifest: Manifest): boolean =>
  manifest.is('Route') && /^(route\.openshift\.io)?$/i.test(manifest.group);
const isIngress = (manifest: Manifest): boolean =>
  manifest.is('Ingress') && /^(networking\.k8s\.io)?$/i.test(manifest.group);

export function readRoutes(manifests: readonly Manifest[], settings: RouterSettings): ManifestRoutes {
  const ofKind = (kind: string): Manifest[] => manifests.filter((manifest) => manifest.is(kind));
  const byKey = (kind: string): Map<string, Manifest> =>
    new Map(ofKind(kind).map((manifest) => [keyOf(manifest), manifest]));
  const [secrets, services] = [byKey('Secret'), byKey('Service')];
  const namespaceLabels = new Map(
    ofKind('Namespace').map((namespace) => [namespace.name, metadataOf(namespace).labels]),
  );
  const classes = ofKind('IngressClass').flatMap(
    (manifest) =>
      ingressClassOf({ ...manifest.value, metadata: metadataOf(manifest) }, settings.ingressClass) ?? [],
  );
  if (settings.ingressClass && ofKind('IngressClass').length === 0)
    classes.push({ name: settings.ingressClass, isDefault: false });
  const endpoints = endpointsAmong(manifests, settings);
  for (const [key, { value }] of services) endpoints.setIdled(key, serviceOf(value).idled);
  // An input with no Services at all is only about Routes.
  if (services.size > 0) endpoints.serviceExists = (key) => services.has(key);

  const table = new RouteTable(settings, endpoints);
  const contentOf = (key: string) => {
    const secret = secrets.get(key);
    return secret && secretContentOf({ metadata: {}, ...secret.check(SECRET) });
  };
  const add = (input: RouteInput): void => void table.set(keyOf(input), input, secretsOf(input, contentOf));
  const [selects, namespaceSelector] = [selectorOf(settings), parseSelector(settings.namespaceLabels ?? '')];
  const sources: ManifestRoutes['sources'][number][] = [];
  const skipped: ManifestRoutes['skipped'][number][] = [];
  let unselected = 0;
  checkEach(manifests.entries(), ([position, manifest]) => {
    if (!isRoute(manifest) && !isIngress(manifest)) {
      if (!KINDS_READ.some((kind) => manifest.is(kind)))
        skipped.push({ manifest, why: 'The router does not read this kind.' });
      return;
    }
    const { spec } = manifest.value;
    const read = routeInputOf({
      metadata: metadataOf(manifest),
      spec: isRoute(manifest) ? withDefaultWeights(spec) : spec,
    });
    // An object without a creationTimestamp counts as newer than all others, in the order of the input.
    const input = Number.isNaN(read.createdMs)
      ? { ...read, createdMs: Number.MAX_SAFE_INTEGER - manifests.length + position }
      : read;
    if (!selects(input) || !matchesSelector(namespaceSelector, namespaceLabels.get(input.namespace))) {
      unselected++;
    } else if (isRoute(manifest)) {
      add(input);
      sources.push({ manifest });
    } else if (isOfClass(input, classes)) {
      const portsOf = (name: string) =>
        serviceOf(services.get(keyOf({ namespace: input.namespace, name }))?.value).ports;
      const ingress = routesOfIngress(input, portsOf, settings);
      ingress.inputs.forEach(add);
      sources.push({ manifest, ingress });
    } else {
      skipped.push({
        manifest,
        why: `Its class is no IngressClass of the input that has the controller ${INGRESS_CONTROLLER}.`,
      });
    }
  });
  return { table, endpoints, sources, unselected, skipped };
}
