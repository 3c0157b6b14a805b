// The example matchmaker, run as its own first lines say.
import fs from 'node:fs';
import path from 'node:path';
import { beforeAll, expect, test } from '@jest/globals';
import { connectPorts } from '#libs/contracts/ports';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { joinAsPlayer } from '#test/edge';
import { PROJECT_ROOT } from '#test/find-tool';
import { freePorts } from '#test/ports';
import { run, serve, start } from '#test/processes';
import { describeWithTools } from '#test/tools';
import { ask, startBackends } from '#test/traffic';
import { eventually, waitFor } from '#test/wait';

/** Debian's Python, which has Debian's gRPC. */
const PYTHON = '/usr/bin/python3';

describeWithTools([PYTHON, 'protoc', 'grpc_python_plugin'], 'the matchmaker in Python', () => {
  const cwd = path.join(scratchFolder(), 'deploy/clients');

  beforeAll(async () => {
    for (const folder of ['deploy/clients', 'proto'])
      fs.cpSync(path.join(PROJECT_ROOT, folder), path.join(cwd, '../..', folder), { recursive: true });
    const [, generate] = /^ +protoc (.*)$/m.exec(fs.readFileSync(path.join(cwd, 'matchmaker.py'), 'utf8'));
    expect(await run('protoc', generate.split(' '), { cwd })).toMatchObject({ code: 0 });
  });

  async function startMatch() {
    const [address, port, serverPort] = [
      `127.0.0.1:${await freePorts()}`,
      await freePorts(),
      await startBackends(),
    ];
    const args = ['--grpc-addr', address, '--data-dir', scratchFolder()];
    const [allocator, api] = [await serve('port-allocator', args), connectPorts(address)];
    onCleanUp(() => api.close());
    await api.applyPool({
      pool: {
        name: 'demo',
        items: [{ name: 'a', loadBalancerIds: ['local:127.0.0.1'], startPort: port, endPort: port + 1 }],
      },
    });
    const matchmaker = start(
      PYTHON,
      ['matchmaker.py', address, 'demo', 'match-1', '127.0.0.1', String(serverPort)],
      { cwd, input: null },
    );
    const says = (text: string) => matchmaker.until(() => matchmaker.output.stdout.includes(text), text);
    await says(`Players join 127.0.0.1:${port}`);
    const bindings = async () => (await api.listBindings({})).bindings;
    return { allocator, args, matchmaker, says, bindings, port, server: `127.0.0.1:${serverPort}` };
  }

  test('keeps its port through an outage that outlasts its lease, closes it to latecomers, and gives it back', async () => {
    const { allocator, args, matchmaker, says, bindings, port, server } = await startMatch();
    const [{ uid, expireTime }] = await bindings();
    await allocator.stop('SIGKILL');
    await waitFor(() => Date.now() > expireTime.getTime() + 2000);
    await serve('port-allocator', args);
    await eventually(async () => {
      // The outage has put the end off further than a renewal does.
      expect((await bindings())[0].expireTime.getTime()).toBeLessThanOrEqual(Date.now() + 6000);
    });
    const player = joinAsPlayer('UDP', '127.0.0.1', port);
    await player.say();

    matchmaker.child.stdin.write('start\n');
    await says('takes no more players');
    expect(await bindings()).toMatchObject([{ uid, labels: { phase: 'playing' } }]);
    expect([await player.say(), await ask('UDP', '127.0.0.1', port)]).toEqual([server, undefined]);
    matchmaker.child.stdin.end();
    await says('The match is over.');
    expect(await bindings()).toEqual([]);
  });

  test('loses its port when it is killed', async () => {
    const { matchmaker, bindings } = await startMatch();
    await matchmaker.stop('SIGKILL');
    await eventually(async () => expect(await bindings()).toEqual([]));
  });
});
