// Builds the real images with buildah and runs them. docs/images.md says how to make the base image that this needs.
import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, describe, expect, test } from '@jest/globals';
import { portsOf, VERSION } from '#libs/service';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { TARGETS } from '#test/dockerfile';
import { findTool, PROJECT_ROOT } from '#test/find-tool';
import { sampleValue } from '#test/metrics';
import { inOwnNetwork } from '#test/network';
import { run, start } from '#test/processes';
import { eventually } from '#test/wait';

const BASE_IMAGE = process.env.FLEETPORT_BASE_IMAGE;
const BUILD_MS = 1_800_000;
const VFS = '--storage-driver=vfs';
/** A listener on 127.0.0.1 does not answer here, just as it does not answer a probe or a published port. */
const OUTSIDE = '127.0.0.2';
const BACKEND = `require('node:http').createServer((_, reply) => reply.end('hello')).listen(8000, () => console.log('up'))`;

async function buildah(...args: string[]) {
  const { code, stdout, stderr } = await run('buildah', [VFS, ...args]);
  if (code !== 0) throw new Error(`buildah ${args.join(' ')} failed:\n${stdout}${stderr}`);
  return stdout;
}

function build(context: string, ...flags: string[]) {
  const how = ['--isolation=chroot', '--pull-never', '--layers', `--build-arg=NODE_IMAGE=${BASE_IMAGE}`];
  return buildah('build', ...how, `--file=${context}/deploy/Dockerfile`, ...flags, context);
}

/** Finds a stage's image in a build's log, where each step ends with `--> ID`. */
function imageIn(log: string, target: string) {
  const stages = log.split(/^\[\d+\/\d+\] STEP 1\/\d+: FROM \S+ AS /m);
  const stage = stages.find((text) => text.startsWith(`${target}\n`));
  return [...stage.matchAll(/^--> ([0-9a-f]+)$/gm)].at(-1)[1];
}

const inspect = async (image: string) => JSON.parse(await buildah('inspect', '--type=image', image)).OCIv1;

async function containerOf(image: string) {
  const container = (await buildah('from', '--pull-never', image)).trim();
  onCleanUp(() => buildah('rm', container));
  return container;
}

/** Sends SIGTERM to the service itself, as an engine would. `buildah run` would turn the signal into SIGKILL. */
function terminate({ child, exited }: ReturnType<typeof start>) {
  const childOf = (parent: string) =>
    execFileSync('pgrep', ['-n', '-P', parent], { encoding: 'utf8' }).trim();
  let pid = String(child.pid);
  while (path.basename(fs.readlinkSync(`/proc/${pid}/exe`)) !== 'node') pid = childOf(pid);
  process.kill(Number(pid), 'SIGTERM');
  return exited;
}

/** A network namespace for containers to share, as those of a pod do. It has a web server at port 8000. */
async function startPod() {
  const [program, ...args] = inOwnNetwork([process.execPath, '-e', BACKEND]);
  const backend = start(program, args);
  await backend.until(() => backend.output.stdout !== '', 'the backend listened');
  const startHere = (tool: string, ...rest: string[]) =>
    start('nsenter', ['-t', String(backend.child.pid), '-n', findTool(tool), ...rest]);
  const get = async (url: string, ...flags: string[]) =>
    (await startHere('curl', '--silent', '--noproxy', '*', ...flags, url).exited).stdout;
  return {
    get,
    statusOf: (url: string, ...flags: string[]) =>
      get(url, '-o', '/dev/null', '-w', '%{http_code}', ...flags),
    grpcHealth: (address: string, ...flags: string[]) =>
      startHere('grpcurl', '-plaintext', ...flags, address, 'grpc.health.v1.Health/Check').exited,
    startIn: (container: string, command: string[], flags: string[] = []) =>
      startHere('buildah', VFS, 'run', '--isolation=chroot', ...flags, container, '--', ...command),
  };
}

(BASE_IMAGE ? describe : describe.skip)('the images, built from FLEETPORT_BASE_IMAGE', () => {
  const images: Record<string, string> = {};
  const containers: Record<string, string> = {};
  const configs = {};
  beforeAll(async () => {
    // vfs copies the whole image at every step, cached or not, so one build of all stages is far quicker than five.
    const log = await build(PROJECT_ROOT, '--skip-unused-stages=false');
    for (const target of TARGETS) {
      images[target] = imageIn(log, target);
      containers[target] = await containerOf(images[target]);
      configs[target] = (await inspect(images[target])).config;
    }
  }, BUILD_MS);

  /** `buildah run` uses the image's user, variables and folder, but not its entry point. */
  const launch = (pod, target: string, args: string[] = [], flags: string[] = []) =>
    pod.startIn(containers[target], [...configs[target].Entrypoint, ...args], flags);

  async function serve(pod, target: string, args?: string[], flags?: string[]) {
    const service = launch(pod, target, args, flags);
    await service.until(() => service.output.stderr.includes('"msg":"started"'), `${target} started`);
    return service;
  }

  const shell = async (container: string, script: string) =>
    (await buildah('run', '--isolation=chroot', container, '--', 'sh', '-c', script)).trim();

  test.each(TARGETS)('%s has its labels, is not root, and holds one native binary', async (target) => {
    expect(configs[target].Labels).toMatchObject({
      'org.opencontainers.image.title': `Fleetport ${target}`,
      'org.opencontainers.image.description': expect.any(String),
      'org.opencontainers.image.version': VERSION,
      'org.opencontainers.image.licenses': 'Apache-2.0',
    });
    expect(Object.keys(configs[target].ExposedPorts)).toEqual([`${portsOf(target).http}/tcp`]);
    expect(await shell(containers[target], 'id -u')).toBe('1000');
    expect(await shell(containers[target], "find /app -name '*.node'")).toMatch(/^\S+\/linux-\w+\/\S+$/);
  });

  test.each(TARGETS.filter((target) => target !== 'router'))(
    '%s serves HTTP to the outside and gRPC on loopback, and stops cleanly',
    async (target) => {
      const [pod, { grpc, http }] = [await startPod(), portsOf(target)];
      const service = await serve(pod, target);
      await eventually(async () =>
        expect(await pod.statusOf(`http://${OUTSIDE}:${http}/readyz`)).toBe('200'),
      );
      const page = await pod.get(`http://${OUTSIDE}:${http}/metrics`);
      expect(sampleValue(page, 'fleetport_build_info', { program: target })).toBe(1);
      expect(sampleValue(page, 'fleetport_store_up')).toBe(1);
      expect((await pod.grpcHealth(`127.0.0.1:${grpc}`)).stdout).toContain('"SERVING"');
      expect((await pod.grpcHealth(`${OUTSIDE}:${grpc}`)).stderr).toContain('connection refused');
      expect(await terminate(service)).toMatchObject({
        code: 0,
        stderr: expect.stringContaining('"stopped"'),
      });
    },
  );

  test("the router's HAProxy forwards a port that port-allocator gave out", async () => {
    const pod = await startPod();
    await serve(pod, 'port-allocator');
    await serve(pod, 'router', ['--name=edge', '--allocator=127.0.0.1:7402', '--allow-loopback']);
    const script = `sed s/local:127.0.0.1/router:edge/ deploy/examples/port-pool.yaml | fleetport apply -f - &&
      fleetport allocate web --pool demo --target 127.0.0.1:8000 --wait 30s`;
    await eventually(async () =>
      expect(await pod.startIn(containers.router, ['sh', '-c', script]).exited).toMatchObject({ code: 0 }),
    );
    expect(await pod.get('http://127.0.0.1:20000')).toBe('hello');
    expect((await pod.grpcHealth('127.0.0.1:7405')).stdout).toContain('"SERVING"');
    expect(sampleValue(await pod.get(`http://${OUTSIDE}:7415/metrics`), 'haproxy_up')).toBe(1);
    expect(await shell(containers.router, 'nft --version && conntrack --version')).toMatch(
      /^nftables v.*\nconntrack v/,
    );
  });

  test('gRPC beyond loopback needs tokens, and --http-auth guards the pages with them', async () => {
    const pod = await startPod();
    const open = '--grpc-addr=0.0.0.0:7404';
    expect((await launch(pod, 'metrics-gateway', [open]).exited).stderr).toContain('nothing authenticates');

    const [folder, token] = [scratchFolder(), 'a-token-of-some-length'];
    fs.writeFileSync(path.join(folder, 'tokens.csv'), `${token},reader,read-only\n`);
    fs.chmodSync(folder, 0o755);
    const args = [open, '--auth-tokens=/run/secrets/tokens.csv', '--http-auth'];
    const gateway = await serve(pod, 'metrics-gateway', args, [`--volume=${folder}:/run/secrets:ro`]);
    // grpcurl learns the contract by reflection, which needs the token.
    const header = ['-H', `authorization: Bearer ${token}`];
    expect((await pod.grpcHealth(`${OUTSIDE}:7404`, ...header)).stdout).toContain('"SERVING"');
    expect([
      await pod.statusOf(`http://${OUTSIDE}:7414/healthz`),
      await pod.statusOf(`http://${OUTSIDE}:7414/metrics`),
      await pod.statusOf(`http://${OUTSIDE}:7414/metrics`, '--oauth2-bearer', token),
    ]).toEqual(['200', '401', '200']);
    await gateway.stop();
  });

  test("EXPORTER_PORT, which the Compose file sets, still chooses federation-join's port", async () => {
    const pod = await startPod();
    const service = await serve(pod, 'federation-join', [], ['--env=EXPORTER_PORT=8068']);
    expect(await pod.statusOf(`http://${OUTSIDE}:8068/healthz`)).toBe('200');
    await service.stop();
  });

  test(
    'an edit of the sources installs nothing, and changes only the last layer',
    async () => {
      const context = scratchFolder();
      const tracked = (await run('git', ['ls-files', '-z'], { cwd: PROJECT_ROOT })).stdout;
      for (const file of tracked.split('\0').filter(Boolean))
        fs.cpSync(path.join(PROJECT_ROOT, file), path.join(context, file));
      const mark = `edited at ${Date.now()}`;
      fs.appendFileSync(path.join(context, 'libs/cli/src/main.ts'), `console.log('${mark}');\n`);
      const log = await build(context, '--target=router');
      const edited = imageIn(log, 'router');
      expect(log).not.toMatch(/^added \d+ packages|^Unpacking /m);

      const [before, after] = [await inspect(images.router), await inspect(edited)].map(
        ({ rootfs }) => rootfs.diff_ids,
      );
      expect(after.filter((layer: string) => !before.includes(layer))).toEqual([after.at(-1)]);
      expect(await shell(await containerOf(edited), 'fleetport completion bash')).toContain(mark);
    },
    BUILD_MS,
  );
});
