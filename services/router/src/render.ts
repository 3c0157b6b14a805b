// `fleetport router render`: admits Routes and checks the configuration as the agent does, but reads manifests.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { z } from 'zod';
import { systemClock } from '#libs/async';
import { isJsonObject } from '#libs/json';
import { keyOf } from '#libs/kube/resources';
import { checkEach, lenient, type Manifest, matchesSelector, parseSelector } from '#libs/manifests';
import { type Environment, readSettings } from '#libs/service';
import { Readiness } from '#libs/service/health/readiness';
import { createLogger } from '#libs/service/logger';
import { BackgroundTasks } from '#libs/service/tasks/background-tasks';
import { FileWatcher } from '#libs/service/tasks/file-watcher';
import { routeInputOf, secretContentOf } from './cluster/objects.js';
import { ConfigBuilder } from './config/builder.js';
import { followDefaultTls } from './config/default-tls.js';
import { ConfigFolders } from './config/folders.js';
import type { DefaultTls } from './config/model.js';
import type { Files } from './config/output.js';
import { Template } from './config/template.js';
import { HaproxyProgram } from './config/haproxy-program.js';
import { readStatsLogin } from './config/stats-login.js';
import { secretNameOf } from './routes/check-route.js';
import { ENDPOINT_SLICE, EndpointIndex, SERVICE_LABEL, subsetOf } from './routes/endpoints.js';
import type { Verdict } from './routes/route.js';
import { RouteTable } from './routes/route-table.js';
import { ignoredVariablesIn } from './settings/ignored-variables.js';
import { type RouterSettings, routerSettings } from './settings/settings.js';

export { DEFAULT_TEMPLATE_FILE } from './config/template.js';

export interface Rendered {
  readonly files: Files;
  readonly routes: readonly (Verdict & { readonly key: string; readonly origin: string })[];
  /** How many Routes of the input the label selectors left out. */
  readonly unselected: number;
  /** Variables of the OpenShift router that are set, and do nothing here. */
  readonly ignoredVariables: readonly string[];
}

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

function tableOf(
  routes: readonly Manifest[],
  manifests: readonly Manifest[],
  settings: RouterSettings,
  endpoints: EndpointIndex,
): RouteTable {
  const table = new RouteTable(settings, endpoints);
  const byKey = (kind: string, key: (manifest: Manifest) => string): Map<string, Manifest> =>
    new Map(manifests.filter((manifest) => manifest.is(kind)).map((manifest) => [key(manifest), manifest]));
  const [secrets, namespaces] = [byKey('Secret', keyOf), byKey('Namespace', ({ name }) => name)];
  const routeSelector = parseSelector(settings.routeLabels ?? '');
  const namespaceSelector = parseSelector(settings.namespaceLabels ?? '');
  checkEach(routes.entries(), ([position, route]) => {
    const input = routeInputOf({ metadata: metadataOf(route), spec: withDefaultWeights(route.value.spec) });
    const namespace = namespaces.get(route.namespace);
    if (!matchesSelector(routeSelector, input.labels)) return;
    if (!matchesSelector(namespaceSelector, namespace && metadataOf(namespace).labels)) return;
    const secret = secrets.get(keyOf({ namespace: route.namespace, name: secretNameOf(input) }));
    // A Route without a creationTimestamp counts as newer than all others, in the order of the input.
    const createdMs = Number.isNaN(input.createdMs)
      ? Number.MAX_SAFE_INTEGER - routes.length + position
      : input.createdMs;
    const content = secret && secretContentOf({ metadata: {}, ...secret.check(SECRET) });
    table.set(keyOf(route), { ...input, createdMs }, content);
  });
  return table;
}

async function readDefaultTls(settings: RouterSettings): Promise<DefaultTls> {
  const logger = createLogger('router', 'error');
  const tasks = new BackgroundTasks(new Readiness(), systemClock, logger);
  // With its tasks already stopped, a watcher reads each file once and does not poll.
  await tasks.beforeApplicationShutdown();
  return (await followDefaultTls(new FileWatcher(tasks, systemClock, logger), settings, () => undefined))();
}

/** `args` are flags of `fleetport serve router`. */
export async function render(
  manifests: readonly Manifest[],
  args: readonly string[],
  env: Environment,
): Promise<Rendered> {
  const settings = readSettings(routerSettings, args, env);
  const login = await readStatsLogin(settings);
  const template = await Template.load(settings.template);
  const program = new HaproxyProgram(settings, env, login);
  await program.onModuleInit();
  const tls = await readDefaultTls(settings);
  // Knative also has a kind named Route.
  const routes = manifests.filter(
    (manifest) => manifest.is('Route') && /^(route\.openshift\.io)?$/i.test(manifest.group),
  );
  const origins = new Map(routes.map((route) => [keyOf(route), `${route.file}:${route.lineOf()}`]));
  const endpoints = endpointsAmong(manifests, settings);
  const table = tableOf(routes, manifests, settings, endpoints);

  const scratch = await mkdtemp(path.join(tmpdir(), 'fleetport-render-'));
  try {
    const folders = new ConfigFolders({ path: scratch });
    await folders.onModuleInit();
    const builder = new ConfigBuilder(settings, env, login, template, program, folders, endpoints);
    for (;;) {
      const { admitted, verdicts } = table.decide();
      const built = await builder.build({ routes: admitted, tls, poolPorts: [] }, () => true);
      if ('files' in built) {
        return {
          files: built.files,
          unselected: origins.size - verdicts.size,
          ignoredVariables: ignoredVariablesIn(env),
          routes: [...verdicts].map(([key, { verdict }]) => ({
            key,
            origin: origins.get(key) ?? '',
            ...verdict,
          })),
        };
      }
      for (const [route, fault] of built.culprits) table.refuse(route, fault);
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
