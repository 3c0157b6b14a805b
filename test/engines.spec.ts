import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '@jest/globals';
import semver from 'semver';
import { PROJECT_ROOT } from '#test/find-tool';

const { packages } = JSON.parse(fs.readFileSync(path.join(PROJECT_ROOT, 'package-lock.json'), 'utf8'));

test('every locked package accepts the oldest Node that we do, so that no install warns', () => {
  const oldest = semver.minVersion(packages[''].engines.node);
  const refusing = Object.keys(packages).filter(
    (name) => !semver.satisfies(oldest, packages[name].engines?.node ?? '*'),
  );
  expect(refusing).toEqual([]);
});

// npm ignores the overrides of a package that it installs, so only the bundle brings them to our users.
test('an overridden package is bundled', () => {
  const { overrides } = JSON.parse(fs.readFileSync(path.join(PROJECT_ROOT, 'package.json'), 'utf8'));
  for (const name of Object.keys(overrides))
    expect(packages[`node_modules/${name}`]).toMatchObject({ inBundle: true });
});
