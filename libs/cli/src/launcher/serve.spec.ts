import { expect, test } from '@jest/globals';
import { settingSpecsOf } from '#libs/service';
import { definitionOf, PROGRAM_NAMES } from './serve.js';

test.each(PROGRAM_NAMES)('%s describes each setting in sentences', async (name) => {
  const descriptions = Object.values(settingSpecsOf(await definitionOf(name))).map(
    (spec) => spec.description,
  );
  expect(descriptions.filter((text) => !/^[A-Z].*\.$/s.test(text))).toEqual([]);
});
