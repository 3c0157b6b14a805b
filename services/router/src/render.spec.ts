import path from 'node:path';
import { expect, it } from '@jest/globals';
import fc from 'fast-check';
import { parseManifests } from '#libs/manifests';
import { createAuthority } from '#test/authority';
import { aRoute, aSlice, customTemplate } from '#test/routes';
import { describeWithTools } from '#test/tools';
import { render } from './render.js';

const rendered = (objects, args = [], env = {}) => render(parseManifests(JSON.stringify(objects)), args, env);
const configOf = async (objects, env?) => (await rendered(objects, [], env)).files.get('haproxy.cfg');
const annotations = (values) => ({
  annotations: Object.fromEntries(
    Object.entries(values).map(([key, value]) => [`haproxy.router.openshift.io/${key}`, value]),
  ),
});

describeWithTools(['haproxy'], 'the built-in template, checked by HAProxy', () => {
  const pods = aSlice('web', [{ ip: '10.0.0.1', name: 'web-1' }]);

  it("follows the OpenShift router's variables", async () => {
    const expected = [
      ['ROUTER_MAX_CONNECTIONS', '123', '  maxconn 123'],
      ['ROUTER_THREADS', '1', '  nbthread 1'],
      ['ROUTER_SERVICE_HTTP_PORT', '81', '  bind 0.0.0.0:81 accept-proxy'],
      ['ROUTER_SERVICE_HTTPS_PORT', '444', '  bind 0.0.0.0:444 accept-proxy'],
      ['ROUTER_USE_PROXY_PROTOCOL', 'TRUE', 'global'],
      ['SSL_MIN_VERSION', 'TLSv1.3', '  ssl-default-bind-options ssl-min-ver TLSv1.3'],
      ['ROUTER_CIPHERS', 'AES256-SHA', '  ssl-default-bind-ciphers AES256-SHA'],
      ['ROUTER_DEFAULT_CONNECT_TIMEOUT', '1s', '  timeout connect 1000ms'],
      ['ROUTER_DEFAULT_CLIENT_TIMEOUT', '2s', '  timeout client 2000ms'],
      ['ROUTER_DEFAULT_SERVER_TIMEOUT', '3s', '  timeout server 3000ms'],
      ['ROUTER_DEFAULT_TUNNEL_TIMEOUT', '1d', '  timeout tunnel 86400000ms'],
      ['ROUTER_SLOWLORIS_TIMEOUT', '4000', '  timeout http-request 4000ms'],
      [
        'ROUTER_BACKEND_CHECK_INTERVAL',
        '7s',
        '  server pod:web-1:web:http:10.0.0.1:8080 10.0.0.1:8080 weight 1 check inter 7000ms maxconn 9',
      ],
      ['ROUTER_LOAD_BALANCE_ALGORITHM', 'leastconn', '  balance leastconn'],
      ['ROUTER_TCP_BALANCE_SCHEME', 'roundrobin', '  balance roundrobin'],
      ['ROUTER_SYSLOG_ADDRESS', 'stdout', '  log stdout len 2000 local3 warning'],
      ['ROUTER_LOG_MAX_LENGTH', '2000', 'global'],
      ['ROUTER_LOG_FACILITY', 'local3', 'global'],
      ['ROUTER_BUF_SIZE', '65536', '  tune.bufsize 65536'],
      ['ROUTER_MAX_REWRITE_SIZE', '4096', '  tune.maxrewrite 4096'],
      ['ROUTER_CLIENT_FIN_TIMEOUT', '5s', '  timeout client-fin 5000ms'],
      ['ROUTER_DEFAULT_SERVER_FIN_TIMEOUT', '6s', '  timeout server-fin 6000ms'],
      ['ROUTER_ABORT_ON_CLOSE', 'true', '  option abortonclose'],
      ['ROUTER_DONT_LOG_NULL', 'true', '  option dontlognull'],
      ['ROUTER_HTTP_IGNORE_PROBES', 'true', '  option http-ignore-probes'],
    ];
    const routes = [
      aRoute('a', {}, annotations({ 'pod-concurrent-connections': '9' })),
      aRoute('b', { tls: { termination: 'passthrough' } }),
    ];
    const env = { ...Object.fromEntries(expected), ROUTER_IDLE_CLOSE_ON_RESPONSE: 'false' };
    const config = await configOf([pods, ...routes], env);
    expect(config.split('\n')).toEqual(expect.arrayContaining(expected.map(([, , line]) => line)));
    expect(config).not.toContain('idle-close-on-response');
  });

  it("has the cookie key of OpenShift's configuration manager only with that manager's variable", async () => {
    const keyIsName = /cookie (\w+) insert .*\n {2}dynamic-cookie-key \1\n/;
    const route = aRoute('a', {}, { uid: 'private' });
    expect(await configOf([route], { ROUTER_HAPROXY_CONFIG_MANAGER: 'true' })).toMatch(keyIsName);
    expect(await configOf([route])).toContain('dynamic-cookie-key private\n');
  });

  it("refuses a template that leaves out the revocation lists of the clients' authority", async () => {
    const { caFile } = createAuthority({ points: ['http://127.0.0.1:1/ca.crl'] });
    const env = { ROUTER_MUTUAL_TLS_AUTH: 'required', ROUTER_MUTUAL_TLS_AUTH_CA: caFile };
    expect(await configOf([aRoute('a')], env)).toContain(' crl-file ');
    const TEMPLATE_FILE = customTemplate((text) => text.replace("['crl-file', clientCrl]", '[]'));
    await expect(configOf([aRoute('a')], { ...env, TEMPLATE_FILE })).rejects.toThrow(/without "crl-file"/);
  });

  it.each(['modern', 'intermediate', 'old'])('has ciphers for the profile %s', async (ROUTER_CIPHERS) => {
    expect(await configOf([], { ROUTER_CIPHERS })).toMatch(/ssl-default-bind-ciphers ECDHE/);
  });

  it('balances by the kind of Route, and takes 100 for a weight that is left out, as a cluster would', async () => {
    const split = aRoute('split', { alternateBackends: [{ name: 'next', weight: 50 }] });
    const config = await configOf([
      pods,
      aSlice('next', [{ ip: '10.0.0.2' }]),
      aRoute('one'),
      split,
      aRoute('tcp', { tls: { termination: 'passthrough' } }),
    ]);
    expect(config.match(/(?<=balance |weight )\w+/g)).toEqual([
      'random',
      '1',
      'roundrobin',
      '256',
      '128',
      'source',
      '1',
    ]);
  });

  it('overrides hosts, and selects by field and by namespace', async () => {
    const objects = [
      aRoute('moved', { host: 'a.old.test' }),
      aRoute('stays'),
      aRoute('admin', { to: { name: 'admin' } }),
      aRoute('foreign', {}, { namespace: 'other' }),
    ];
    const env = {
      ROUTER_SUBDOMAIN: '${name}.new.test',
      ROUTER_OVERRIDE_DOMAINS: 'old.test',
      ROUTE_FIELDS: 'spec.to.name!=admin',
    };
    const hostsWith = async (more) =>
      (await rendered(objects, ['--namespace=default'], { ...env, ...more })).routes.map(({ host }) => host);
    expect(await hostsWith({})).toEqual(['moved.new.test', 'stays.test']);
    expect(await hostsWith({ ROUTER_OVERRIDE_HOSTNAME: 'true' })).toEqual([
      'moved.new.test',
      'stays.new.test',
    ]);
  });

  it('shuffles the servers if asked', async () => {
    const many = aSlice(
      'web',
      Array.from({ length: 30 }, (_, index) => ({ ip: `10.0.0.${100 + index}` })),
    );
    const names = (
      await configOf([many, aRoute('a')], { ROUTER_BACKEND_PROCESS_ENDPOINTS: 'shuffle' })
    ).match(/ept:\S+/g);
    expect(new Set(names).size).toBe(30);
    expect(names).not.toEqual(names.toSorted());
  });

  it.each([
    ['adds a rule', '<% if (cookie) { %>', '  http-response set-header A b\n$&', true],
    [
      'leaves a Route out',
      '<% for await (const route of paced(routes)) { %>',
      "$&<% if (route.name === 'b') continue %>",
      true,
    ],
    ['adds a server option', '...server.options]', "...server.options, 'backup']", false],
    ['gives servers a default', '<% if (cookie) { %>', '  default-server maxqueue 9\n$&', false],
    ['counts the servers', '<% if (cookie) { %>', '  retries <%= route.servers.length %>\n$&', false],
    [
      'lists the servers in a map',
      "<%~ file('sni.map') %>",
      "<%~ file('pods.list') %><%= routes.flatMap((route) => route.servers.map(({ ip }) => ip)) %>$&",
      false,
    ],
  ])('when a template %s', async (_, from, to, keepsRuntimeUpdates) => {
    const template = customTemplate((text) => text.replace(from, to));
    const { warnings } = await rendered([pods, aRoute('a'), aRoute('b')], ['--template', template]);
    expect(warnings).toEqual(keepsRuntimeUpdates ? [] : [expect.stringMatching(/will be a reload/)]);
  });

  it.each([
    [/\.\.\.\(clientCa \?.*/, /TLS bind without "verify required"/],
    [/^ +(acl|http-request deny unless) allowed_client.*/gm, /does not apply --mutual-tls-filter/],
    [/^ +http-request del-header X-SSL.*/gm, /does not remove X-SSL headers/],
  ])('refuses client certificates with a template that lacks %s', async (lacking, message) => {
    const template = customTemplate((text) => text.replace(lacking, ''));
    const args = [
      '--mutual-tls=required',
      '--mutual-tls-filter=a',
      '--mutual-tls-ca',
      createAuthority().caFile,
    ];
    await expect(rendered([aRoute('a')], ['--template', template, ...args])).rejects.toThrow(message);
  });

  it("takes the first release's template, with runtime updates but not with client certificates", async () => {
    const args = ['--template', path.join(import.meta.dirname, 'testing/first-release.cfg.eta')];
    const objects = [pods, aRoute('a', { tls: { termination: 'edge' } })];
    const { files, warnings } = await rendered(objects, args);
    expect(files.get('https.map')).toContain('a.test/ be_edge_http:default:a');
    expect(warnings).toEqual([expect.stringMatching(/does not remove X-SSL headers/)]);
    const mutualTls = ['--mutual-tls=required', '--mutual-tls-ca', createAuthority().caFile];
    await expect(rendered(objects, [...args, ...mutualTls])).rejects.toThrow(
      /TLS bind without "verify required"/,
    );
  });

  it('keeps the password of the stats page out of the configuration', async () => {
    const config = await configOf([], {
      ROUTER_METRICS_TYPE: 'csv',
      STATS_PORT: '1936',
      STATS_USERNAME: 'a',
      STATS_PASSWORD: 'hunter2',
    });
    expect([config.includes('stats auth'), config.includes('hunter2')]).toEqual([true, false]);
  });

  it("lets no user's text add a line, or trouble HAProxy", async () => {
    const pieces = [
      '\n',
      '\r',
      ' ',
      '\t',
      "'",
      '"',
      '\\',
      '#',
      '$',
      '${HOME}',
      '%%',
      '%',
      '[',
      '{',
      ',',
      ';',
      'if',
      'é',
      '\n  bind :1\n',
    ];
    const text = fc.string({ unit: fc.constantFrom(...pieces), minLength: 1, maxLength: 4 });
    const fields = [
      (value) => [{ path: `/${value}` }],
      (value) => [{ host: `a${value}.test` }],
      (value) => [{ to: { name: value } }],
      (value) => [
        { httpHeaders: { actions: { response: [{ name: 'A', action: { type: 'Set', set: { value } } }] } } },
      ],
      (value) => [{ httpHeaders: { actions: { request: [{ name: value, action: { type: 'Delete' } }] } } }],
      ...['rewrite-target', 'timeout', 'ip_allowlist', 'hsts_header'].map((key) => (value) => [
        {},
        annotations({ [key]: `/${value}` }),
      ]),
    ];
    const samples = fc.sample(fc.tuple(fc.constantFrom(...fields), text), 1000);
    const { files, routes } = await rendered(
      samples.map(([field, value], index) => aRoute(`r${index}`, ...field(value))),
    );
    expect(routes.filter(({ message }) => /HAProxy|template/.test(message))).toEqual([]);
    const backends = files
      .get('haproxy.cfg')
      .split(/^(?=backend be_http)/m)
      .slice(1);
    expect(backends).toHaveLength(routes.filter(({ reason }) => !reason).length);
    expect(backends.length).toBeGreaterThan(300);
    const shape =
      /^backend .*\n {2}balance random\n( {2}(http-\w+ (set-path|set-header|del-header)|tcp-request content reject).*\n)? {2}cookie .*\n {2}dynamic-cookie-key \w+\n {2}tcp-request content set-var.*\n {2}use-server .*\n {2}http-after-response .*\n$/;
    expect(backends.filter((backend) => !shape.test(backend))).toEqual([]);
  });
});
