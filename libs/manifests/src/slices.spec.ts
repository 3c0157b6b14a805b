import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { parseManifests, parseManifestsInSlices } from './parse.js';
import { checkInSlices } from './problems.js';

const configMaps = (names: string[]) =>
  names.map((name) => `apiVersion: v1\nkind: ConfigMap\nmetadata: { name: "${name}" }\n`).join('---\n');

describe('parsing in slices', () => {
  beforeEach(() => {
    let nowMs = 0;
    jest.spyOn(performance, 'now').mockImplementation(() => (nowMs += 4));
  });
  afterEach(() => void jest.restoreAllMocks());

  test('lets other work run, and gives the same objects', async () => {
    const text = configMaps(['a', 'b', 'c', 'd', 'e', 'f']);
    let hasRun = false;
    setImmediate(() => (hasRun = true));
    const manifests = await parseManifestsInSlices(text);
    expect(hasRun).toBe(true);
    expect(manifests.map(({ value }) => value)).toEqual(parseManifests(text).map(({ value }) => value));
  });

  test('reports the faults of several slices together', async () => {
    const parsing = parseManifestsInSlices(configMaps(['a/', 'b', 'c', 'd', 'e/']), 'f.yaml');
    await expect(parsing).rejects.toThrow(/^f.yaml:3: metadata.name: .*\nf.yaml:19: metadata.name: /);
  });

  test('stops once it has more faults than it shows', async () => {
    const [manifest] = parseManifests(configMaps(['a']));
    let checked = 0;
    const checking = checkInSlices(Array(50).fill(0), () => {
      checked++;
      throw manifest.fault([], 'is wrong.');
    });
    await expect(checking).rejects.toThrow('There are more problems.');
    expect(checked).toBe(11);
  });
});
