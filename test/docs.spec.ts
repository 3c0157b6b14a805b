import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { PROJECT_ROOT } from '#test/find-tool';
import { definitionOf, isProgramName } from '../libs/cli/src/launcher/serve.js';
import { buildProgram } from '../libs/cli/src/program.js';
import { flagOf, settingSpecsOf } from '#libs/service';

const read = (page) => fs.readFileSync(path.join(PROJECT_ROOT, page), 'utf8');
const docs = fs
  .readdirSync(path.join(PROJECT_ROOT, 'docs'), { recursive: true })
  .filter((name) => name.endsWith('.md'));
const pages = ['README.md', 'CHANGELOG.md', ...docs.map((name) => `docs/${name}`)];

const prose = (page) => read(page).replace(/^```[^]*?^```/gm, '');
const anchorsOf = (page) =>
  [...prose(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
    title
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function isBroken(page, link) {
  const [file, anchor] = link.split('#');
  const target = file === '' ? page : path.join(path.dirname(page), file);
  return (
    !fs.existsSync(path.join(PROJECT_ROOT, target)) ||
    (anchor !== undefined && !anchorsOf(target).includes(anchor))
  );
}

async function serveFlagsOf(name) {
  const specs = Object.entries(settingSpecsOf(await definitionOf(name)));
  return ['--help', ...specs.flatMap(([key, spec]) => [`--${flagOf(key, spec)}`, `-${spec.short}`])];
}

async function flagsOf(words: string[]) {
  if (words[0] === 'serve' && isProgramName(words[1])) return serveFlagsOf(words[1]);
  const { program } = buildProgram(process);
  const command = words.reduce(
    (parent, word) => parent.commands.find((child) => child.name() === word) ?? parent,
    program,
  );
  if (command === program && !words[0].startsWith('-')) throw new Error(`There is no command "${words[0]}".`);
  const options = [command, ...command.commands, command.parent ?? program, program].flatMap(
    (each) => each.options,
  );
  const passedOn = command.name() === 'render' ? await serveFlagsOf('router') : [];
  return ['--help', ...passedOn, ...options.flatMap(({ short, long }) => [short, long])];
}

describe.each(pages)('%s', (page) => {
  test('links only to what exists', () => {
    const links = [...prose(page).matchAll(/\]\((?!https?:)([^)]+)\)/g)].map(([, link]) => link);
    expect(links.filter((link) => isBroken(page, link))).toEqual([]);
  });

  test('uses only commands and flags that exist', async () => {
    const unknown = [];
    for (const [, line] of read(page)
      .replaceAll('\\\n', ' ')
      .matchAll(/(?:^|^\$ |`)fleetport ([a-z-][^`|&#\n]*)/gm)) {
      const words = line.trim().split(/\s+/);
      const known = await flagsOf(words);
      const used = words.flatMap((word) => /^--?[a-zA-Z][\w-]*/.exec(word) ?? []);
      unknown.push(
        ...used.filter((flag) => !known.includes(flag)).map((flag) => `${flag} in "fleetport ${line}"`),
      );
    }
    expect(unknown).toEqual([]);
  });
});

test('the README leads to the index, and the index to every page of the manual', () => {
  expect(read('README.md')).toContain('(docs/README.md)');
  const index = read('docs/README.md');
  expect(docs.filter((name) => name !== 'README.md' && !index.includes(`](${name})`))).toEqual([]);
});
