import fs from 'node:fs';
import path from 'node:path';
import { expect, test } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { PROJECT_ROOT } from '#test/find-tool';
import { fleetport } from '#test/processes';
import { aRoute } from '#test/routes';
import { describeWithTools } from '#test/tools';

const EXAMPLE = path.join(PROJECT_ROOT, 'deploy/routes/shop.yaml');
const render = (args, options?) => fleetport(['router', 'render', ...args], options);

describeWithTools(['haproxy'], 'fleetport router render', () => {
  test('prints the files for the example', async () => {
    const { code, stdout, stderr } = await render(['-f', EXAMPLE]);
    expect([code, stderr]).toEqual([0, 'HAProxy accepts the configuration. Routes admitted: 1 of 1.\n']);
    expect(stdout).toContain('  server pod:shop-a:shop:http:10.244.1.5:8080 10.244.1.5:8080 weight 1 check');
    expect(stdout).toContain('# https.map\nshop.example.com/ be_edge_http:default:shop\n');
  });

  test('warns of a variable of the OpenShift router that would do nothing', async () => {
    const { code, stderr } = await render(['-f', EXAMPLE], { env: { RELOAD_SCRIPT: '/bin/reload' } });
    expect([code, stderr]).toEqual([0, expect.stringContaining('RELOAD_SCRIPT does nothing')]);
  });

  test('names what will differ from OpenShift, and what it skips', async () => {
    const annotated = (name, key, value) =>
      aRoute(name, {}, { annotations: { [`haproxy.router.openshift.io/${key}`]: value } });
    const objects = [
      annotated('commas', 'ip_whitelist', '192.0.2.1,192.0.2.2'),
      annotated('folded', 'ip_whitelist', '192.0.2.0/24 198.51.100.0/24\n'),
      annotated('mixed', 'ip_allowlist', '192.0.2.1, 192.0.2.2'),
      annotated('plain', 'ip_allowlist', '192.0.2.1 192.0.2.2'),
      annotated('typo', 'timeuot', '5s'),
      annotated('case', 'h1-adjust-case', 'true'),
      { apiVersion: 'networking.k8s.io/v1', kind: 'Ingress', metadata: { name: 'classless' }, spec: {} },
      { apiVersion: 'gateway.networking.k8s.io/v1', kind: 'HTTPRoute', metadata: { name: 'new' } },
    ];
    const { code, stderr } = await render(['-f', '-'], { input: JSON.stringify(objects) });
    expect([code, stderr.trim().split('\n')]).toEqual([
      0,
      [
        /Ingress classless is skipped. Its class/,
        /HTTPRoute new is skipped/,
        /commas: OpenShift ignores the allowlist .* only 192.0.2.1 192.0.2.2/,
        /folded: OpenShift ignores the allowlist/,
        /mixed: OpenShift skips the entries/,
        /typo: The annotation \S+timeuot does nothing/,
        /Routes admitted: 6 of 6/,
      ].map((line) => expect.stringMatching(line)),
    ]);
  });

  test('renders the example of an Ingress', async () => {
    const { code, stdout, stderr } = await render([
      '-f',
      path.join(PROJECT_ROOT, 'deploy/routes/ingress.yaml'),
    ]);
    expect([code, stderr]).toEqual([
      0,
      expect.stringMatching(/^HAProxy accepts.* Ingresses admitted whole: 1 of 1.\n$/),
    ]);
    expect(stdout).toMatch(/^blog.example.com\/ be_http:default:blog_\w+$/m);
  });

  test("takes the router's flags, names each rejected Route by its line, and then fails", async () => {
    const routes = [
      aRoute('first', { host: 'www.a.test', wildcardPolicy: 'Subdomain' }),
      aRoute('second', { host: 'x.a.test' }, { namespace: 'other' }),
    ];
    const input = routes.map((route) => JSON.stringify(route)).join('\n---\n');
    const { code, stdout, stderr } = await render(['--allow-wildcard-routes', '-f', '-', '-o', 'json'], {
      input,
    });
    expect(JSON.parse(stdout).routes.map(({ reason }) => reason)).toEqual([undefined, 'HostAlreadyClaimed']);
    expect([code, stderr]).toEqual([
      1,
      expect.stringMatching(/:3: Route other\/second is rejected: .*\(HostAlreadyClaimed\)/),
    ]);
  });

  test.each([
    [['-f', '-'], /^The input has no Route/],
    [['-f', EXAMPLE, '--route-labels', 'shard=b'], /^Routes left out by --route-labels .*: 1\./],
  ])('with %j it has no Route to check, says why, and fails', async (args, why) => {
    const { code, stderr } = await render(args, { input: '' });
    expect([code, stderr]).toEqual([1, expect.stringMatching(why)]);
  });

  test.each([
    ['global\n  no-such-keyword\n', /haproxy.cfg:2\].*no-such-keyword.*check the template/],
    ['global\n<%= nothing %>\n', /fails at line 2: nothing is not defined/],
    ['\n', /--template .*it is empty/],
    ['<% if ( %>', /--template .*Bad template syntax/],
    ['<%= "open %>', /--template .*unclosed string at line 1/],
  ])('says what is wrong with the template %j', async (text, cause) => {
    const template = path.join(scratchFolder(), 'my.eta');
    fs.writeFileSync(template, text);
    const { code, stdout, stderr } = await render(['-f', EXAMPLE, '--template', template]);
    expect([code > 0, stdout, stderr]).toEqual([true, '', expect.stringMatching(cause)]);
  });
});
