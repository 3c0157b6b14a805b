// `fleetport router render`: admits Routes and checks the configuration as the agent does, but reads manifests.
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { systemClock } from '#libs/async';
import { keyOf } from '#libs/kube/resources';
import type { Manifest } from '#libs/manifests';
import { type Environment, readSettings } from '#libs/service';
import { Readiness } from '#libs/service/health/readiness';
import { createLogger } from '#libs/service/logger';
import { BackgroundTasks } from '#libs/service/tasks/background-tasks';
import { FileWatcher } from '#libs/service/tasks/file-watcher';
import { ConfigBuilder } from './config/builder.js';
import { followDefaultTls } from './config/default-tls.js';
import { ConfigFolders } from './config/folders.js';
import { HaproxyProgram } from './config/haproxy-program.js';
import type { ConfigPlan, DefaultTls } from './config/plan.js';
import type { Files } from './config/output.js';
import { readStatsLogin } from './config/stats-login.js';
import { Template } from './config/template.js';
import { forgedHeaderFault } from './config/template-checks.js';
import { type ManifestRoutes, readRoutes } from './manifest-routes.js';
import { distributionPointsOf, revocationFileOf } from './revocation/revocation-list.js';
import { certificatesIn } from './routes/certificates.js';
import { differencesOf } from './routes/differences.js';
import { type IngressOutcome, outcomeOf } from './routes/ingress.js';
import type { Verdict } from './routes/route.js';
import type { RouteDecision } from './routes/route-table.js';
import { ignoredVariablesIn } from './settings/ignored-variables.js';
import { checkSettings, type RouterSettings, routerSettings } from './settings/settings.js';

export { DEFAULT_TEMPLATE_FILE } from './config/template.js';

interface Finding {
  readonly key: string;
  /** The file and the line. */
  readonly origin: string;
  /** What it does otherwise than on OpenShift. */
  readonly differences: readonly string[];
}

export interface Rendered {
  readonly files: Files;
  readonly routes: readonly (Finding & Verdict)[];
  readonly ingresses: readonly (Finding & IngressOutcome)[];
  /** How many Routes and Ingresses of the input the selectors left out. */
  readonly unselected: number;
  /** What the operator should know about the settings, the template and the objects that were skipped. */
  readonly warnings: readonly string[];
}

const originOf = (manifest: Manifest): string => `${manifest.file}:${manifest.lineOf()}`;

async function readDefaultTls(settings: RouterSettings): Promise<DefaultTls> {
  const logger = createLogger('router', 'error');
  const tasks = new BackgroundTasks(new Readiness(), systemClock, logger);
  // With its tasks already stopped, a watcher reads each file once and does not poll.
  await tasks.beforeApplicationShutdown();
  const tls = (
    await followDefaultTls(new FileWatcher(tasks, systemClock, logger), settings, () => undefined)
  )();
  const authorities =
    tls.clientCa && !tls.clientCrl ? certificatesIn(tls.clientCa.text, '--mutual-tls-ca') : [];
  // Nothing is downloaded here, but the template must be tried with the file that the agent would give it.
  return authorities.flatMap(distributionPointsOf).length > 0
    ? { ...tls, clientCrl: revocationFileOf([]) }
    : tls;
}

function findingsOf(
  { sources }: ManifestRoutes,
  { admitted, verdicts }: RouteDecision,
): Pick<Rendered, 'routes' | 'ingresses'> {
  const differences = new Map(admitted.map((route) => [route.key, differencesOf(route)]));
  // A later manifest of the same object replaces an earlier one.
  const routes = new Map<string, Rendered['routes'][number]>();
  const ingresses = new Map<string, Rendered['ingresses'][number]>();
  for (const { manifest, ingress } of sources) {
    const key = keyOf(manifest);
    const all = (ingress?.inputs.map(keyOf) ?? [key]).flatMap((each) => differences.get(each) ?? []);
    const finding = { key, origin: originOf(manifest), differences: [...new Set(all)] };
    const outcome = ingress && outcomeOf(ingress, (input) => verdicts.get(keyOf(input))?.verdict);
    const verdict = ingress ? undefined : verdicts.get(key)?.verdict;
    if (outcome) ingresses.set(key, { ...finding, ...outcome });
    if (verdict) routes.set(key, { ...finding, ...verdict });
  }
  return { routes: [...routes.values()], ingresses: [...ingresses.values()] };
}

function warningsOf(
  { skipped }: ManifestRoutes,
  plan: ConfigPlan,
  files: Files,
  settings: RouterSettings,
  env: Environment,
): string[] {
  return [
    ...ignoredVariablesIn(env).map(
      (variable) => `${variable} does nothing in this router; see docs/router-from-openshift.md.`,
    ),
    forgedHeaderFault(files, settings),
    !plan.runtimeUpdates &&
      settings.runtimeUpdates === undefined &&
      'The template changes the server lines, so each change of endpoints will be a reload; see docs/router-template.md.',
    ...skipped.map(
      ({ manifest, why }) => `${originOf(manifest)}: ${manifest.kind} ${manifest.name} is skipped. ${why}`,
    ),
  ].filter((warning) => typeof warning === 'string');
}

/** `args` are flags of `fleetport serve router`. */
export async function render(
  manifests: readonly Manifest[],
  args: readonly string[],
  env: Environment,
): Promise<Rendered> {
  const settings = readSettings(routerSettings, args, env);
  checkSettings(settings);
  const login = await readStatsLogin(settings);
  const template = await Template.load(settings.template);
  const program = new HaproxyProgram(settings, env, login);
  await program.onModuleInit();
  const tls = await readDefaultTls(settings);
  const input = readRoutes(manifests, settings);
  const { table, endpoints, unselected } = input;

  const scratch = await mkdtemp(path.join(tmpdir(), 'fleetport-render-'));
  try {
    const folders = new ConfigFolders({ path: scratch });
    await folders.onModuleInit();
    const builder = new ConfigBuilder(settings, env, login, template, program, folders, endpoints);
    for (;;) {
      const decision = table.decide();
      const plan = await builder.planOf({
        routes: decision.admitted,
        heldHosts: decision.heldHosts,
        tls,
        poolPorts: [],
      });
      const built = await builder.build(plan, () => true);
      if ('files' in built) {
        const { files } = built;
        return {
          files,
          unselected,
          ...findingsOf(input, decision),
          warnings: warningsOf(input, plan, files, settings, env),
        };
      }
      for (const [route, fault] of built.culprits) table.refuse(route, fault);
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
