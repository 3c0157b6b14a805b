import { expect, test } from '@jest/globals';
import { PageBlocks } from './page-blocks.js';

test('a block is used again only when every reader of its page has finished', () => {
  const page = new PageBlocks();
  const block = page.take(64);
  page.addReader();
  page.addReader();
  page.finishReading();
  expect(new PageBlocks().take(64)).not.toBe(block);
  page.finishReading();
  expect(new PageBlocks().take(128)).toHaveLength(128);
  expect(new PageBlocks().take(64)).toBe(block);
  expect(new PageBlocks().take(64)).not.toBe(block);
});
