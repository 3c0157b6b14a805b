import { describe, expect, it } from '@jest/globals';
import { liveServerOf, planServerUpdate } from './server-commands.js';

const server = (name, more = {}) => ({
  name,
  address: '10.0.0.1:80',
  weight: 1,
  options: ['check'],
  checked: false,
  ...more,
});
const liveOf = (...servers) => new Map(servers.map((each) => [each.name, liveServerOf(each)]));
const steps = (live, ...wanted) =>
  planServerUpdate({ backend: 'b', hasCookie: true, hasCookieMap: true }, live, wanted);

describe('the steps from the live servers to those wanted', () => {
  it('are none when nothing differs', () =>
    expect(steps(liveOf(server('a')), server('a')).commands).toEqual([]));

  it('make the new server usable before the old one goes', () => {
    expect(steps(liveOf(server('old')), server('new')).commands).toEqual([
      'add server b/new 10.0.0.1:80 weight 1 check',
      'add map sticky-cookies.map 22af645d1859cb5ca6da0c484f1f37ea@b new',
      'enable dynamic-cookie backend b',
      'set server b/new state ready',
      'set server b/new health up',
      'set server b/old state maint',
    ]);
  });

  it('bring back a server that was waiting to be deleted', () => {
    const { after } = steps(liveOf(server('a', { checked: true })));
    expect(steps(after, server('a', { checked: true, weight: 2 })).commands).toEqual([
      'set server b/a weight 2',
      'set server b/a state ready',
    ]);
  });

  it("leave a change of a server's options to a reload", () => {
    expect(steps(liveOf(server('a')), server('a', { options: ['proto', 'h2'] }))).toBeUndefined();
  });
});
