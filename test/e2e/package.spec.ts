// These install from the npm registry, or from npm's cache, so they run with the suites that need real tools.
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { VERSION } from '#libs/service';
import { scratchFolder } from '#test/cleanup';
import { DOCKERFILE, entryPointOf, instructionsOf, TARGETS } from '#test/dockerfile';
import { PROJECT_ROOT } from '#test/find-tool';
import { freePorts } from '#test/ports';
import { run, serve, start } from '#test/processes';
import { describeWithTools, findTool } from '#test/tools';
import { startUp } from '#test/up';

const INSTALL_MS = 600_000;
const QUIET = ['--prefer-offline', '--no-audit', '--no-fund', '--omit=optional'];

async function succeed(command, args, cwd = PROJECT_ROOT) {
  // The variables that `npm test` sets would point a nested npm back at this checkout.
  const env = Object.fromEntries(
    Object.keys(process.env)
      .filter((name) => /^npm_(?!config_registry)/.test(name))
      .map((name) => [name, undefined]),
  );
  // The registry may be one that only the developer's own CA vouches for.
  const { NODE_EXTRA_CA_CERTS } = process.env;
  const result = await run(command, args, { cwd, env: { ...env, NODE_EXTRA_CA_CERTS } });
  if (result.code !== 0)
    throw new Error(`${command} ${args.join(' ')} failed:\n${result.stdout}${result.stderr}`);
  return result.stdout;
}

/** Installs a package into a new project. A dependency that refuses this Node fails the install, where it would warn. */
async function projectWith(source: string) {
  const project = scratchFolder();
  fs.writeFileSync(path.join(project, 'package.json'), '{ "type": "module" }');
  await succeed('npm', ['install', ...QUIET, '--engine-strict', source], project);
  return project;
}

async function expectToRun(project: string, node: string) {
  const installed = path.join(project, 'node_modules/fleetport');
  const first = await freePorts(2);
  const pool = fs.readFileSync(path.join(installed, 'deploy/examples/port-pool.yaml'), 'utf8');
  fs.writeFileSync(
    path.join(project, 'pool.yaml'),
    pool.replace('20000', `${first}`).replace('20100', `${first + 2}`),
  );
  fs.copyFileSync(path.join(installed, 'deploy/clients/allocate.mjs'), path.join(project, 'allocate.mjs'));

  const up = await startUp([], { command: [node, 'node_modules/.bin/fleetport'], cwd: project });
  const example = () => run(node, ['allocate.mjs', `127.0.0.1:${up.portBase + 2}`], { cwd: project });
  expect(await example()).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('There is no pool "demo"'),
  });
  expect((await up.cli('apply', '-f', 'pool.yaml')).code).toBe(0);
  expect(await example()).toMatchObject({ code: 0, stdout: `Players join 127.0.0.1:${first}\n` });
  expect((await up.cli('check')).code).toBe(0);
  expect(await up.stop('SIGINT')).toMatchObject({ code: 0, stderr: 'Stopped.\n' });
}

describeWithTools(['node24'], 'the package from npm pack', () => {
  let project;
  beforeAll(async () => {
    const folder = scratchFolder();
    await succeed('npm', ['pack', '--pack-destination', folder]);
    project = await projectWith(path.join(folder, fs.readdirSync(folder)[0]));
  }, INSTALL_MS);

  test('runs, with the example client, on this Node', () => expectToRun(project, process.execPath));
  test('runs, with the example client, on Node 24', () => expectToRun(project, findTool('node24')));

  test('gives other programs their types', async () => {
    const program = `import { ports } from 'fleetport';
      const binding = await ports.connectPorts('x:1').allocate({ name: 'a', ports: [{ pool: 'p' }] });
      export const port: string = binding.ports[0].startPort;`;
    fs.writeFileSync(path.join(project, 'typed.ts'), program);
    const tsc = path.join(PROJECT_ROOT, 'node_modules/typescript/bin/tsc');
    const { stdout } = await run(
      process.execPath,
      [tsc, '--noEmit', '--skipLibCheck', '--module', 'nodenext', 'typed.ts'],
      { cwd: project },
    );
    expect(stdout).toMatch(
      /^typed\.ts\(3,\d+\): error TS2322: Type 'number' is not assignable to type 'string'\.\n$/,
    );
  });
});

describeWithTools(['node24', 'du'], 'the client package', () => {
  test(
    'installs in under 15 MiB, has its types, and makes a call with no argument',
    async () => {
      const folder = scratchFolder();
      await succeed(process.execPath, ['scripts/pack-client.js', folder]);
      const project = await projectWith(path.join(folder, fs.readdirSync(folder)[0]));
      expect(parseInt(await succeed('du', ['-sb', 'node_modules'], project))).toBeLessThan(15 * 2 ** 20);
      const program = `import { ports } from '@fleetport/client';
        const allocator = ports.connectPorts('${(await serve('port-allocator')).grpcAddress}');
        console.log((await allocator.listPools()).pools.length);
        allocator.close();`;
      fs.writeFileSync(path.join(project, 'typed.ts'), program);
      const tsc = path.join(PROJECT_ROOT, 'node_modules/typescript/bin/tsc');
      await succeed(
        process.execPath,
        [tsc, '--skipLibCheck', '--strict', '--module', 'nodenext', 'typed.ts'],
        project,
      );
      expect(await succeed(process.execPath, ['typed.js'], project)).toBe('0\n');
    },
    INSTALL_MS,
  );
});

describeWithTools(['node24', 'git'], 'the package from a git URL', () => {
  test(
    'builds itself and runs',
    async () => expectToRun(await projectWith(`git+file://${PROJECT_ROOT}`), process.execPath),
    INSTALL_MS,
  );
});

describeWithTools(['node24', 'haproxy'], "the Dockerfile's targets", () => {
  const treeOf = (target: string) => /--from=packages \/staged\/(\w+)/.exec(instructionsOf(target))[1];
  let staged;
  beforeAll(async () => {
    staged = scratchFolder();
    for (const [, args] of DOCKERFILE.matchAll(/node (scripts\/stage\.js [^&\\\n]*)/g))
      await succeed(process.execPath, args.trim().replace('/staged', staged).split(' '));
    for (const tree of new Set(TARGETS.map(treeOf)))
      fs.cpSync(path.join(staged, 'program'), path.join(staged, tree), { recursive: true });
  }, INSTALL_MS);

  test("are one per program, and hold no development tools or other platforms' binaries", () => {
    expect(TARGETS).toEqual([
      'federation-join',
      'port-allocator',
      'policy-detector',
      'metrics-gateway',
      'router',
    ]);
    const has = (target, name) => fs.existsSync(path.join(staged, treeOf(target), 'node_modules', name));
    expect(TARGETS.filter((target) => has(target, 'typescript'))).toEqual([]);
    expect(TARGETS.filter((target) => has(target, 'tencentcloud-sdk-nodejs'))).toEqual(['port-allocator']);
    const files = fs.readdirSync(path.join(staged, 'full'), { recursive: true });
    expect(files.filter((file) => /\.(node|exe|dll|dylib)$/.test(file))).toEqual([
      expect.stringContaining(`${process.platform}-${process.arch}`),
    ]);
  });

  test("are labelled with the package's version", () =>
    expect(DOCKERFILE).toContain(`org.opencontainers.image.version=${VERSION} `));

  test.each(TARGETS)('%s starts from its pruned tree, and is not root', async (name) => {
    expect(instructionsOf(name)).toMatch(/^USER [1-9]/m);
    const port = await freePorts(3);
    const env = {
      FLEETPORT_GRPC_ADDR: `127.0.0.1:${port}`,
      FLEETPORT_HTTP_ADDR: `127.0.0.1:${port + 1}`,
      FLEETPORT_DATA_DIR: scratchFolder(),
      FLEETPORT_ALLOCATOR: `127.0.0.1:${port + 2}`,
      FLEETPORT_NAME: 'edge',
      FLEETPORT_BIND_ADDRESS: '127.0.0.1',
    };
    const service = start(findTool('node24'), ['bin/fleetport.js', ...entryPointOf(name).slice(1)], {
      cwd: path.join(staged, treeOf(name)),
      env,
    });
    await service.until(() => service.output.stderr.includes('"msg":"started"'), `${name} started`);
    expect((await fetch(`http://127.0.0.1:${port + 1}/healthz`)).status).toBe(200);
    expect((await service.stop()).code).toBe(0);
  });
});
