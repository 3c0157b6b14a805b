import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { startAllocator } from '#services/port-allocator/src/testing/allocator';
import { ask, startBackends } from '#test/traffic';
import { scratchFolder } from '#test/cleanup';
import { command } from '#test/command-line';
import { PROJECT_ROOT } from '#test/find-tool';
import { freePorts } from '#test/ports';
import { FLEETPORT, start } from '#test/processes';
import { waitFor } from '#test/wait';

let address: string;
beforeAll(async () => void (address = (await startAllocator()).grpcAddress));

const cli = (line: string, input?: string) => command([...line.split(' '), '--allocator', address], input);

const manifestOf = (
  name: string,
  startPort: number,
  more = '',
) => `apiVersion: networkextension.bkbcs.tencent.com/v1
kind: PortPool
metadata:
  name: ${name}
spec:
  poolItems:
    - itemName: a
      loadBalancerIDs: ["local:127.0.0.1"]
      startPort: ${startPort}
      endPort: ${startPort + 10}
${more}`;

test('the example pool applies, lists and deletes', async () => {
  const file = path.join(PROJECT_ROOT, 'deploy/examples/port-pool.yaml');
  expect((await cli(`apply -f ${file}`)).stdout).toBe('PortPool default/demo created\n');
  expect((await cli(`apply -f ${file}`)).stdout).toBe('PortPool default/demo unchanged\n');
  expect((await cli('get pools demo')).stdout).toMatch(
    /^default +demo +local +TCP +20000-20099 +Ready +100 +0 +0 +0 /m,
  );
  expect((await cli(`delete -f ${file}`)).stdout).toBe('PortPool default/demo deleted\n');
  expect(await cli('get pool demo')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('(POOL_NOT_FOUND)'),
  });
});

test('allocate, set-target, release and delete', async () => {
  const [port, backend] = [await freePorts(10), await startBackends()];
  await cli('apply -n life -f -', manifestOf('edge', port));
  const allocated = await cli(
    `allocate web -n life --pool edge --target 127.0.0.1:${backend} --keep 1h --wait 30s`,
  );
  expect(allocated.stdout).toMatch(
    new RegExp(`web +edge +TCP +127.0.0.1:${port} +127.0.0.1:${backend} +Ready`),
  );
  expect(await ask('TCP', '127.0.0.1', port)).toBe(`127.0.0.1:${backend}`);

  await cli(`allocate game -n life --port life/edge:${backend}/UDP --label tier=test`);
  expect(JSON.parse((await cli('set-target game 127.0.0.1 -n life -o json')).stdout).state).toBe(
    'BINDING_STATE_READY',
  );
  expect((await cli('release web -n life')).stdout).toMatch(
    /^PortBinding life\/web released, and kept until /,
  );
  expect((await cli('get portbindings -n life')).stdout).toMatch(
    new RegExp(`web .* <none>:${backend} +Kept `),
  );
  expect((await cli('delete pool edge -n life')).stderr).toContain('(POOL_IN_USE)');
  expect((await cli('delete bindings -l tier=test')).stdout).toBe('PortBinding life/game released\n');
  await cli('delete binding web -n life');
  expect((await cli('delete pool edge -n life')).code).toBe(0);
});

test('deleting by name what is not there is no error, and does not spare the rest', async () => {
  await cli('apply -n twice -f -', manifestOf('edge', await freePorts(10)));
  await cli('allocate web -n twice --pool edge --port 80');
  expect(await cli('delete bindings gone web -n twice')).toMatchObject({
    code: 0,
    stdout: 'PortBinding twice/gone not found\nPortBinding twice/web released\n',
  });
  expect(await cli('delete pools gone edge -n twice')).toMatchObject({
    code: 0,
    stdout: 'PortPool twice/gone not found\nPortPool twice/edge deleted\n',
  });
});

test('an HTTP port in place of the gRPC port is pointed out', async () => {
  const { httpAddress } = await startAllocator();
  expect(await command(['get', 'pools', '--allocator', httpAddress])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(
      "That may be an HTTP port, so give the service's gRPC port in --allocator",
    ),
  });
});

test('--wait fails when the binding does not become ready', async () => {
  await cli('apply -n wait -f -', manifestOf('edge', await freePorts(10)));
  const result = await cli('allocate a -n wait --pool edge --port 80 --wait 50ms');
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('It has no target yet.') });
});

test.each(['', ' --keep 1h'])('--wait%s ends when the binding is released, and says so', async (keep) => {
  const name = keep ? 'kept' : 'gone';
  await cli('apply -n released -f -', manifestOf(name, await freePorts(10)));
  // Longer than one of Node's timers can be.
  const waiting = cli(`allocate ${name} -n released --pool ${name} --port 80 --wait 2000h${keep}`);
  await waitFor(async () => (await cli(`get binding ${name} -n released`)).code === 0);
  await cli(`release ${name} -n released`);
  expect(await waiting).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringContaining('was released before it was ready'),
  });
});

test('allocate warns of another target, and not of another spelling', async () => {
  await cli('apply -n spelling -f -', manifestOf('edge', await freePorts(10)));
  const allocate = (target: string, more = '') =>
    cli(`allocate a -n spelling --pool edge --port 80 --target ${target}${more}`);
  expect((await allocate('0:0::1', ' --dry-run')).stderr).not.toContain('leads to');
  expect((await allocate('::ffff:127.0.0.1')).stderr).toBe('');
  expect((await allocate('127.0.0.2')).stderr).toContain(
    'target_address was not applied: "fleetport set-target"',
  );
});

test.each([
  'allocate a --port 80',
  'allocate a --pool p',
  'allocate a --pool p --port 80/sctp',
  'allocate a --pool p --port 80 --keep 5',
])('"%s" is wrong usage', async (line) => expect((await cli(line)).code).toBe(2));

test.each([
  ['      segmentLength: 11', ':22: spec.poolItems[0].segmentLength: 11 does not fit the range.'],
  [
    '      protocol: TCP_SSL',
    ':22: spec.poolItems[0].protocol: must be TCP, UDP or TCP,UDP: TCP_SSL is not supported.',
  ],
  ['      segmentLenght: 2', ':22: spec.poolItems[0].segmentLenght: is not a known field.'],
  [
    '    - {itemName: b, loadBalancerIDs: [nlb], startPort: 1, endPort: 2}',
    ':22: spec.poolItems[1].loadBalancerIDs[0]: "nlb" is not',
  ],
])('a file with %j is refused at its line, and none of it is applied', async (line, message) => {
  const file = path.join(scratchFolder(), 'pools.yaml');
  fs.writeFileSync(file, `${manifestOf('good', 40_000)}---\n${manifestOf('bad', 41_000, line)}`);
  expect(await cli(`apply -n refused -f ${file}`)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(file + message),
  });
  expect((await cli('get pools -n refused')).stderr).toBe('There are no pools in namespace refused.\n');
});

test("a file as people save it, with the slips of BCS's example, gives the same pool as a clean one", async () => {
  const clean = manifestOf(
    'same',
    42_000,
    '      protocol: TCP,UDP\n  listenerAttribute: {sessionTime: 30}\n',
  );
  const messy = `\uFEFF---\n${clean}---\n`
    .replace('itemName', 'name')
    .replace('loadBalancerIDs: ["local:', 'loadBalancerID: ["local:')
    .replace(/42000|30(?=\})/g, '"$&"')
    .replace('TCP,UDP', 'udp, tcp')
    .replaceAll('\n', '\r\n');
  await cli('apply -f -', clean);
  const { stdout, stderr } = await cli('apply -f -', messy);
  expect(stdout).toBe('PortPool default/same unchanged\n');
  expect(stderr).toMatch(/name: was read as itemName\..*\n.*loadBalancerID: was read as loadBalancerIDs\./);
});

test('get --watch prints the current state and then each change', async () => {
  await cli('apply -n watch -f -', manifestOf('edge', await freePorts(10)));
  await cli('allocate a -n watch --pool edge --port 80');
  const watch = start(process.execPath, [
    FLEETPORT,
    'get',
    'bindings',
    '-w',
    '-n',
    'watch',
    '--allocator',
    address,
  ]);
  await watch.until(() => /^Added +watch +a /m.test(watch.output.stdout), 'the first event');
  await cli('release a -n watch');
  await watch.until(() => /^Deleted +watch +a /m.test(watch.output.stdout), 'the release');
  expect(watch.output.stdout.match(/^EVENT/gm)).toHaveLength(1);
});

test('renew, update and the history follow one match, and a pool moves off its load balancer only by force', async () => {
  const first = await freePorts(10);
  await cli('apply -f -', manifestOf('matches', first));
  const { uid } = JSON.parse(
    (await cli('allocate match --pool matches --target 127.0.0.1:9 --ttl 1m -o json')).stdout,
  );
  expect((await cli(`renew match --uid ${uid} --ttl 1h`)).stdout).toMatch(/Expires at/);
  expect((await cli('renew match --uid other')).stderr).toMatch(/has another uid/);
  expect((await cli('update match --label phase=playing --close')).stdout).toMatch(/Closed to new sessions/);
  expect((await cli('update match')).stderr).toMatch(/Say what to change/);
  expect((await cli(`get bindings -l phase=playing --port ${first}`)).stdout).toMatch(/^default +match /m);
  expect((await cli('get pools --port 1')).stderr).toMatch(/--port does not apply to pools/);

  const moved = manifestOf('matches', first).replace('127.0.0.1', '127.0.0.2');
  expect((await cli('apply -f -', moved)).stderr).toMatch(/would end every session.*--force/);
  expect((await cli('apply --force -f -', moved)).stdout).toBe('PortPool default/matches configured\n');
  await cli('release match');
  expect((await cli(`get history --port ${first}`)).stdout).toMatch(
    new RegExp(`^default +match +default/matches/a +TCP +${first} +127.0.0.1 +\\S+Z +\\S+Z`, 'm'),
  );
  expect((await cli(`get history --port ${first} --at 24h`)).stderr).toMatch(
    /no such holder[^]*complete only since/,
  );
  await cli('delete pool matches');
});
