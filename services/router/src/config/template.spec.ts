import { describe, expect, it } from '@jest/globals';
import { findCulprits } from './bisect.js';
import { Template } from './template.js';

const render = async (source, name?) => Object.fromEntries(await new Template(source).render({ name }));

describe('a template', () => {
  it.each([
    ['plain-word_1:2/3', 'plain-word_1:2/3'],
    ['two words # ${HOME} \\', "'two words # ${HOME} \\'"],
    ["it's", "'it'\\''s'"],
    [['a b', 5, []], "'a b' 5"],
  ])('prints %j as %s', (value, want) =>
    expect(render('x <%= name %>', value)).resolves.toEqual({ 'haproxy.cfg': `x ${want}\n` }),
  );

  it.each(['a\nb', 'a\rb', 'a\0b', undefined, {}])('refuses to print %j, and names the line', (value) => {
    return expect(render('one\r\n<%= name %>', value)).rejects.toThrow(/^The template fails at line 2: /);
  });

  it('writes several files, and escapes for each', async () => {
    const source =
      "a <%= name %>\n\n<%~ file('b.map') %>\n<%= name %> 1\n<%~ file('haproxy.cfg') %>\nc <%= name %>";
    expect(await render(source, '/$x')).toEqual({ 'haproxy.cfg': "a '/$x'\nc '/$x'\n", 'b.map': '/$x 1\n' });
    for (const value of ['a b', '#a', ''])
      await expect(render(source, value)).rejects.toThrow(/cannot stand in a map/);
  });

  it('refuses a word so long that HAProxy would read the end of its line as another entry', async () => {
    const source = "<%~ file('b.map') %><%= name %> <%= name %>";
    expect(Buffer.byteLength((await render(source, '😀'.repeat(2000)))['b.map'])).toBeLessThan(16_384);
    await expect(render(source, `${'😀'.repeat(2000)}a`)).rejects.toThrow(/over 8000 bytes/);
  });

  it.each(['../x', 'agent.cfg', 'ports.map'])('may not write %s', (name) => {
    return expect(render('<%~ file(name) %>', name)).rejects.toThrow(/not a name/);
  });

  it('in Go is recognised', () => {
    expect(() => new Template('{{- define "conf/haproxy.config" }}')).toThrow(/Go template/);
  });
});

describe('the search for what breaks a configuration', () => {
  const items = Array.from({ length: 1000 }, (_, index) => index);

  it('finds each bad item in few trials', async () => {
    let trials = 0;
    const trial = async (tried) => (trials++, tried.find((item) => item % 400 === 7)?.toString());
    expect([...(await findCulprits(items, () => true, trial)).values()]).toEqual(['7', '407', '807']);
    expect(trials).toBeLessThan(3 * 2 * 10);
  });

  it('blames the later of two that fail only together', async () => {
    const trial = async (tried) => (tried.includes(3) && tried.includes(900) ? 'clash' : undefined);
    expect([...(await findCulprits(items, (item) => item === 3, trial))]).toEqual([[900, 'clash']]);
  });
});
