import { expect, test } from '@jest/globals';
import { startExporter } from '#test/exporter';
import { negotiate } from '../exposition/formats.js';
import { startGateway } from '../testing/gateway.js';
import { PageBuilder } from './page-builder.js';

const SERIES = 2000;

test('a slow reader of a shared scrape gets its own samples, although later scrapes reuse memory', async () => {
  const source = await startExporter((_, response) => {
    const value = source.requests.length;
    response.end(Array.from({ length: SERIES }, (_, i) => `x{i="${i}"} ${value}\n`).join(''));
  });
  const pages = (await startGateway({ targets: { a: source.url } })).app.get(PageBuilder);
  const request = { output: negotiate('*/*', ''), via: [], timeoutMs: Infinity };
  const open = () => pages.mergedPage({ ...request, signal: new AbortController().signal });
  const valuesIn = async (chunks) => {
    let text = '';
    for await (const chunk of chunks) text += chunk;
    return [...text.matchAll(/^x\{.*\} (\d+)$/gm)].map(([, value]) => Number(value));
  };

  const [quick, slow] = await Promise.all([open(), open()]);
  expect(await valuesIn(quick)).toEqual(Array(SERIES).fill(1));
  for (const value of [2, 3]) expect(await valuesIn(await open())).toEqual(Array(SERIES).fill(value));
  expect(await valuesIn(slow)).toEqual(Array(SERIES).fill(1));
});
