import { describe, expect, it } from '@jest/globals';
import { capturedLogger } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { ClusterTokens } from './cluster-tokens.js';

/** A cluster that allows the tokens in `valid`. It lists the tokens that it was asked about. */
function aCluster(...tokens) {
  const [clock, valid, asked] = [new ManualClock(), new Set(tokens), []];
  const request = async ({ body: { kind, spec } }) => {
    if (kind !== 'TokenReview') return { status: { allowed: true } };
    asked.push(spec.token);
    if (spec.token === 'unlucky') throw new Error('The server is away.');
    return { status: { authenticated: valid.has(spec.token), user: { username: 'scraper' } } };
  };
  const reviews = new ClusterTokens(
    { name: 'public' },
    { clock, client: { request }, logger: capturedLogger().logger },
  );
  const check = (token) =>
    reviews.check(token).then(
      () => 'OK',
      ({ code }) => code,
    );
  return { clock, valid, asked, check };
}

describe("a cluster's tokens", () => {
  it('are reviewed once, and again after 10 s', async () => {
    const { clock, valid, asked, check } = aCluster('good');
    expect(await Promise.all([check('good'), check('good')])).toEqual(['OK', 'OK']);
    valid.clear();
    await clock.advance(9999);
    expect([await check('good'), asked.length]).toEqual(['OK', 1]);
    await clock.advance(1);
    expect(await check('good')).toBe('UNAUTHENTICATED');
  });

  it('are refused if the review fails', async () =>
    expect(await aCluster().check('unlucky')).toBe('UNAVAILABLE'));

  it('are reviewed 16 at a time, and 1,000 are remembered', async () => {
    const { asked, check } = aCluster();
    const codes = await Promise.all(Array.from({ length: 17 }, (_, at) => check(`t${at}`)));
    expect([codes[15], codes[16], asked.length]).toEqual(['UNAUTHENTICATED', 'RESOURCE_EXHAUSTED', 16]);
    for (let at = 16; at <= 1000; at++) await check(`t${at}`);
    asked.length = 0;
    for (const token of ['t1', 't0']) await check(token);
    expect(asked).toEqual(['t0']);
  });
});
