import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { command } from '#test/command-line';
import { startExporter } from '#test/exporter';
import { serve } from '#test/processes';
import { eventually } from '#test/wait';

test('targets are added, shown and deleted from the command line', async () => {
  const [gateway, source] = [await serve('metrics-gateway'), await startExporter('x 1\ny 2\n')];
  const cli = async (...args: string[]) => {
    const { code, stdout, stderr } = await command(['--gateway', gateway.grpcAddress, ...args]);
    return { code, output: stdout + stderr };
  };
  const tokenFile = path.join(scratchFolder(), 'token');
  fs.writeFileSync(tokenFile, '\ufeffsesame\r\n', 'utf16le');

  expect(await cli('add', 'target', 'node', source.url, '--dry-run')).toEqual({
    code: 0,
    output: 'target/node stored (dry run)\n',
  });
  expect((await cli('get', 'targets')).output).toContain('There are no targets.');
  const flags = [
    '--label',
    'zone=eu',
    '--target-token-file',
    tokenFile,
    '--body-size-limit',
    '1MB',
    '--scrape-timeout',
    '30.5s',
  ];
  expect(await cli('add', 'target', 'node', source.url, ...flags)).toEqual({
    code: 0,
    output: 'target/node stored\n',
  });
  await eventually(async () =>
    expect((await cli('get', 'targets')).output).toMatch(/^node +Up +1\/1 +2 +api +http:\S+ +-$/m),
  );
  expect(source.requests[0].headers.authorization).toBe('Bearer sesame');

  const { output } = await cli('get', 'target', 'node', '-o', 'json');
  expect(output).not.toContain('sesame');
  expect(JSON.parse(output)).toMatchObject({
    labels: { zone: 'eu' },
    limits: { bodySizeLimit: 2 ** 20 },
    scrapeTimeout: { seconds: 30, nanos: 5e8 },
    hasCredentials: true,
  });

  expect(await cli('add', 'target', 'bad', 'localhost:9100')).toEqual({
    code: 1,
    output: expect.stringMatching(/has a bad url: expected http.*INVALID_TARGET/),
  });
  expect(await cli('add', 'target', 'bad', source.url, '--label', 'zone')).toMatchObject({ code: 2 });
  await cli('add', 'target', 'other', source.url, '--label', 'zone=us');
  expect((await cli('get', 'targets', '-l', 'zone=eu')).output.match(/^\w+/gm)).toEqual(['NAME', 'node']);
  expect((await cli('delete', 'targets', '-l', 'zone!=eu')).output).toBe('target/other deleted\n');
  expect((await cli('get', 'targets', '-l', 'zone=us')).output).toBe(
    'There are no targets with these labels.\n',
  );
  expect(await cli('delete', 'target', 'node', 'typo')).toEqual({
    code: 1,
    output: expect.stringContaining('There is no target "typo"'),
  });
  const preview = await cli('delete', 'target', 'node', '--dry-run', '-o', 'json');
  expect(JSON.parse(preview.output)).toMatchObject({ dryRun: true, items: [{ name: 'node' }] });
  expect(await cli('delete', 'target', 'node')).toEqual({ code: 0, output: 'target/node deleted\n' });
  expect(await cli('get', 'target', 'node')).toMatchObject({ code: 1 });
});
