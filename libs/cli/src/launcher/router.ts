import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import type { Rendered } from '#services/router/src/render';
import { type FileFlags, withFileFlags } from '../flags.js';
import type { Session } from '../session.js';
import { usageError } from '../usage-error.js';

const RENDER_HELP = `
It reads Routes, Ingresses, IngressClasses, Services, EndpointSlices, Secrets and Namespaces, and takes
the flags and variables of "fleetport serve router". It names what would differ from OpenShift.
The exit status is 1 if a Route or a rule of an Ingress would be rejected, or if there is none.

Examples:
  fleetport router render -f routes.yaml
  fleetport router render -f manifests/ --template my.eta --allow-wildcard-routes`;

function printFindings({ printer }: Session, { routes, ingresses, warnings }: Rendered): void {
  for (const warning of warnings) printer.warn(warning);
  for (const { origin, key, reason, message, differences } of routes) {
    if (reason) printer.note(`${origin}: Route ${key} is rejected: ${message} (${reason})`);
    else
      for (const text of [message, ...differences].filter(Boolean))
        printer.warn(`${origin}: Route ${key}: ${text}`);
  }
  for (const { origin, key, problems, differences } of ingresses) {
    const texts = problems.map(({ reason, message }) => (reason ? `${message} (${reason})` : message));
    for (const text of [...texts, ...differences]) printer.warn(`${origin}: Ingress ${key}: ${text}`);
  }
}

function print(session: Session, rendered: Rendered): void {
  const { printer } = session;
  const { files, routes, ingresses, unselected, warnings } = rendered;
  const sections = [...files].map(([name, text]) => `# ${name}\n${text}`);
  printer.result({ files: Object.fromEntries(files), routes, ingresses, warnings }, () =>
    sections.join('\n'),
  );
  printFindings(session, rendered);
  const total = routes.length + ingresses.length;
  if (unselected > 0)
    printer.note(
      `Routes left out by --route-labels or another selector: ${unselected}. --namespace-labels goes by the Namespaces in the input.`,
    );
  else if (total === 0)
    printer.note(
      'The input has no Route of route.openshift.io, and no Ingress of this router. Check -f, and add -R for folders inside a folder.',
    );
  const admitted = routes.filter(({ reason }) => !reason).length;
  const whole = ingresses.filter(
    ({ isServed, problems }) => isServed && !problems.some(({ reason }) => reason),
  ).length;
  const ofIngresses =
    ingresses.length > 0 ? ` Ingresses admitted whole: ${whole} of ${ingresses.length}.` : '';
  printer.note(
    `HAProxy accepts the configuration. Routes admitted: ${admitted} of ${routes.length}.${ofIngresses}`,
  );
  if (total === 0 || admitted + whole < total) session.exitCode = 1;
}

export function addRouter(program: Command, session: Session): void {
  const router = program
    .command('router')
    .description('take a router out of service, or try its template without a cluster');
  withFileFlags(router.command('render'))
    .description("print HAProxy's configuration for some manifests, and check it")
    .allowUnknownOption()
    .allowExcessArguments()
    .addHelpText('after', RENDER_HELP)
    .action(async ({ filename, recursive }: FileFlags, { args }: Command) => {
      if (!filename) throw usageError('Say what to render: -f FILE, -f FOLDER, or -f - for standard input.');
      const { readManifests } = await import('#libs/manifests');
      const { render } = await import('#services/router/src/render');
      print(session, await render(await readManifests(filename, { recursive }), args, process.env));
    });
  router
    .command('template')
    .description('print the built-in template, to start one of your own from')
    .action(async () => {
      const { DEFAULT_TEMPLATE_FILE } = await import('#services/router/src/render');
      session.streams.stdout.write(await readFile(DEFAULT_TEMPLATE_FILE, 'utf8'));
    });
}
