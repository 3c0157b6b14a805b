import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { COLUMNS } from './columns.js';
import { readStatsCsv } from './csv.js';
import { pagePartsOf, writePage } from './page.js';
import { NEW_PROCESS, CounterTotals } from './totals.js';

const lines = Array.from({ length: 50 }, (_, index) => `be_http:n:r,s${index},2,UP,1,2,3,\n`);
const chunks = ['# pxname,svname,type,status,stot,bin,bout,\n', ...lines].map((line) => Buffer.from(line));

/** Runs work on a machine so slow that every look at the clock finds it 20 ms later. */
async function letsOthersRun(work) {
  let [nowMs, othersRan] = [0, false];
  jest.spyOn(performance, 'now').mockImplementation(() => (nowMs += 20));
  setImmediate(() => (othersRan = true));
  await work();
  return othersRan;
}

afterEach(() => void jest.restoreAllMocks());

describe('on a slow machine, even a few rows let a health check through', () => {
  it('while they are read', async () => {
    expect(await letsOthersRun(() => readStatsCsv(chunks))).toBe(true);
  });

  it('while they are added up', async () => {
    const { rows } = await readStatsCsv(chunks);
    expect(await letsOthersRun(() => new CounterTotals().add(rows, NEW_PROCESS))).toBe(true);
  });

  it('while they are written', async () => {
    const { rows } = await readStatsCsv(chunks);
    const totals = new CounterTotals();
    await totals.add(rows, NEW_PROCESS);
    const series = totals.currentSeries(rows);
    const columnNumbers = new Set(COLUMNS.map(({ number }) => number));
    const options = { head: '', columnNumbers, fullBackends: false, maxBytes: Infinity };
    expect(await letsOthersRun(() => pagePartsOf(series, options))).toBe(true);
    const parts = await pagePartsOf(series, options);
    expect(await letsOthersRun(() => writePage(parts))).toBe(true);
  });
});
