import { describe, expect, jest, test } from '@jest/globals';
import { command } from '#test/command-line';
import { freePorts } from '#test/ports';
import { Printer } from './output/printer.js';
import { buildProgram } from './program.js';

function capture() {
  const output = { stdout: '', stderr: '' };
  const streams = {
    stdout: { write: (text) => (output.stdout += text) },
    stderr: { write: (text) => (output.stderr += text) },
  };
  return { output, streams };
}

const cli = (...args: string[]) => command(args);

test('every command, argument and flag is described', () => {
  const undescribed = (command) => [
    ...[...command.options, ...command.registeredArguments]
      .filter((part) => !part.hidden && !part.description)
      .map((part) => `${command.name()} ${part.name()}`),
    ...(command.description() ? [] : [command.name()]),
    ...command
      .createHelp()
      .visibleCommands(command)
      .filter((child) => child.name() !== 'help')
      .flatMap(undescribed),
  ];
  expect(undescribed(buildProgram(capture().streams).program)).toEqual([]);
});

test("each command's help has an example with its own flags, and leaves out the global ones", () => {
  const { output, streams } = capture();
  const { program } = buildProgram(streams);
  const leavesOf = (parent) =>
    parent
      .createHelp()
      .visibleCommands(parent)
      .flatMap((child) => (child.commands.length > 0 ? leavesOf(child) : child));
  const faults = leavesOf(program)
    .filter((leaf) => leaf.name() !== 'help')
    .flatMap((leaf) => {
      output.stdout = '';
      leaf.outputHelp();
      const known = [...leaf.options, ...program.options].flatMap(({ short, long }) => [short, long]);
      const examples =
        output.stdout.match(new RegExp(`(?<=^ .*fleetport (\\w+ )?)${leaf.name()}\\b[^|#\\n]*`, 'gm')) ?? [];
      // These two pass unknown flags on to a service.
      const flags = ['serve', 'render'].includes(leaf.name())
        ? []
        : (examples.join(' ').match(/(?<= )--?[a-z][\w-]*/gi) ?? []);
      const unknown = flags.filter((flag) => !known.includes(flag));
      const isSound =
        examples.length > 0 && unknown.length === 0 && !output.stdout.includes('--server-name <');
      return isSound ? [] : `${leaf.name()} ${unknown.join()}`;
    });
  expect(faults).toEqual([]);
});

test.each([
  ['gett', "unknown command 'gett'"],
  ['get nonsense', 'There is no kind "nonsense" here. Choose from: '],
  ['get deployments', 'Deployments and the other objects that policies select are "resources".'],
  ['get pools -o xml', 'Expected one of table, json, yaml.'],
  ['get pools --allocator 7402', 'Expected HOST:PORT'],
  ['get pools --token-file /no/such/file', 'Cannot use the token or certificates: ENOENT'],
  ['get pools -A -n games', 'cannot be used with'],
  ['get pool/a target/b', 'one kind at a time'],
  ['up --target a=http://127.0.0.1:1 --target localhost:9100', 'A --target is not NAME=URL'],
  ['serve nonsense', 'Cannot serve "nonsense"'],
])('"%s" is wrong usage', async (line, message) => {
  expect(await cli('--port-base', String(await freePorts(5)), ...line.split(' '))).toEqual({
    code: 2,
    stdout: '',
    stderr: expect.stringContaining(message),
  });
});

test.each(['ALLOCATOR', 'TOKEN_FILE', 'CA_FILE', 'TOKEN'])(
  'a blank FLEETPORT_%s counts as unset',
  async (name) => {
    const base = String(await freePorts(5));
    const env = jest.replaceProperty(process, 'env', { ...process.env, [`FLEETPORT_${name}`]: ' ' });
    const result = await cli('get', 'pools', '--port-base', base).finally(() => env.restore());
    expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('Cannot reach port-allocator') });
  },
);

test('a request timeout of 0 sets no limit, as in kubectl', () => {
  const { streams } = capture();
  const { program, session } = buildProgram(streams);
  program.parseOptions(['--request-timeout', '0']);
  const connect = (_address, { timeoutMs }) => ({ timeoutMs, close: () => undefined });
  expect(session.client('port-allocator', connect).timeoutMs).toBe(Infinity);
});

test('a service that is not there is named, with what to do', async () => {
  const base = await freePorts(5);
  const { code, stderr } = await cli('get', 'pools', '--port-base', String(base));
  expect(code).toBe(1);
  expect(stderr).toMatch(
    new RegExp(
      `^error: Cannot reach port-allocator at 127.0.0.1:${base + 2} .*"fleetport up".*--allocator; if the service uses TLS, .* too.\n$`,
    ),
  );
});

describe('completion', () => {
  test.each([
    ['appl', 'apply'],
    ['get po', 'pools'],
    ['-o json get -n games tar', 'targets'],
    ['get pools -o y', 'yaml'],
    ['apply --dry', '--dry-run'],
    ['serve port', 'port-allocator'],
    ['serve metrics-gateway --tar', '--target'],
    ['completion f', 'fish'],
  ])('of "%s" offers %s', async (line, candidate) => {
    const { stdout } = await cli('__complete', '--', ...line.split(' '));
    expect(stdout.split('\n')).toContain(candidate);
  });

  test('leaves file names to the shell', async () => {
    expect((await cli('__complete', '--', 'apply', '-f', '')).stdout).toBe('');
  });
});

describe('output', () => {
  const items = [
    { name: 'a\x1b[2J\nb', on: 'no' },
    { name: 'c', on: '' },
  ];
  const columns = ['name', 'on'].map((field) => ({
    header: field.toUpperCase(),
    cell: (item) => item[field],
  }));
  const printed = (format, list = items) => {
    const { output, streams } = capture();
    new Printer(format, streams).list(list, columns, 'There are none.');
    return output;
  };

  test("a table keeps users' text from driving the terminal", () => {
    expect(printed('table').stdout).toBe('NAME           ON\na\\u001b[2J b   no\nc              -\n');
  });

  test('JSON and YAML keep every value', () => {
    expect(JSON.parse(printed('json').stdout)).toEqual({ items });
    expect(printed('yaml').stdout).toContain('"on": "no"');
  });

  test('an empty list is a sentence for people and a list for scripts', () => {
    expect(printed('table', [])).toEqual({ stdout: '', stderr: 'There are none.\n' });
    expect(JSON.parse(printed('json', []).stdout)).toEqual({ items: [] });
  });
});
