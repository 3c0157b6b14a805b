import { expect, test } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { findTool, PROJECT_ROOT } from '#test/find-tool';
import { shellBlocksOf } from '#test/markdown';
import { inOwnNetwork } from '#test/network';
import { run, start } from '#test/processes';
import { describeWithTools } from '#test/tools';

describeWithTools(['grpcurl', 'curl'], "the README's five minutes", () => {
  test('go as it says', async () => {
    const [launch, tour] = shellBlocksOf('README.md', 'Five minutes');
    // The tour's ports are fixed, so it gets a network to itself where the system allows that.
    const isolated = inOwnNetwork(['bash', '-c', launch]);
    const [shell, ...args] = isolated ?? ['bash', '-c', launch];
    const env = { FLEETPORT_DATA_DIR: scratchFolder() };
    const up = start(shell, args, { cwd: PROJECT_ROOT, env, detached: true });
    await up.until(() => up.output.stdout.includes('Fleetport is ready'), 'npm start was ready');
    expect(up.output.stdout).toMatch(/port-allocator +127\.0\.0\.1:7402 +http:\/\/127\.0\.0\.1:7412/);

    const enter = [
      'nsenter',
      '-t',
      String(up.child.pid),
      '-n',
      ...(process.getuid() ? ['-U', '--preserve-credentials'] : []),
    ];
    const [terminal, ...flags] = [...(isolated ? enter : []), 'bash', '-e', '-O', 'expand_aliases'];
    const type = (commands: string) => {
      const input = `grpcurl() { ${findTool('grpcurl')} "$@"; }\n${commands.replace(/^#.*/gm, 'echo ----')}`;
      return run(terminal, flags, { cwd: PROJECT_ROOT, input });
    };
    const toured = await type(tour);
    expect(toured).toMatchObject({ code: 0, stderr: '' });
    const [, port, edit, release, call, metrics] = toured.stdout.split('----\n');

    expect(port).toMatch(/127\.0\.0\.1:20000 .* Ready .*\nok\n$/);
    expect(edit).toContain('Nothing moves.');
    expect(edit).toMatch(/nginx-deployment +global +member1,member2 +member1,member2,member3 /);
    expect(release).toMatch(/nginx-deployment +global +member1,member2,member3 +- /);
    expect(release).toMatch(/redis-deployment +global +member1,member2 +member1,member2,member3 /);
    expect(JSON.parse(call)).toMatchObject({ state: 'BINDING_STATE_READY', ports: [{ startPort: 20000 }] });
    for (const job of ['federation-join', 'port-allocator', 'policy-detector']) {
      expect(metrics).toMatch(new RegExp(`^up\\{job="${job}".*\\} 1$`, 'm'));
    }

    const suggested = up.output.stdout.split('in another terminal:\n')[1];
    expect(await type(suggested)).toMatchObject({ code: 0, stdout: expect.stringContaining('default/demo') });

    // Ctrl-C signals the whole process group.
    process.kill(-up.child.pid, 'SIGINT');
    expect((await up.exited).stderr).toBe('Stopped.\n');
  });
});
