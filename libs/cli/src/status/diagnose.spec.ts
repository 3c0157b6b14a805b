import { expect, test } from '@jest/globals';
import { JoinStatus, Store } from '#libs/contracts/federation';
import { sectionsOf } from '#libs/overview';
import { diagnoseNode, diagnoseService, diagnoseOverview } from './diagnose.js';

const DAY_SECONDS = 86_400;
const info = (program = 'port-allocator', version = '1.0.0') =>
  `fleetport_build_info{program="${program}",version="${version}"} 1\n`;
const expiringIn = (days) =>
  `${info()}fleetport_tls_certificate_expiry_timestamp_seconds ${days * DAY_SECONDS}\n`;
const login = (state) =>
  ['accepted', 'suspended']
    .map(
      (each) =>
        `fleetport_neuvector_login_state{credentials="join",state="${each}"} ${Number(each === state)}\n`,
    )
    .join('');
const sources = (...ups) =>
  `fleetport_neuvector_up ${Math.max(...ups)}\n` +
  ups.map((up, i) => `fleetport_neuvector_source_up{source="s${i}"} ${up}\n`).join('');

test.each([
  [`${info()}fleetport_store_up 1\n`, 'ok', '1.0.0, ready'],
  [info('policy-detector'), 'problem', 'answered by policy-detector'],
  [`${info()}fleetport_not_ready{reason="no \\"pods\\" yet"} 1\n`, 'problem', 'Not ready: no "pods" yet.'],
  [`${info()}fleetport_store_up 0\n`, 'problem', 'database failed'],
  [info('port-allocator', '0.9.0'), 'warning', 'It is 0.9.0 and this command is 1.0.0'],
  [`${info()}fleetport_gateway_config_last_reload_successful 0\n`, 'problem', 'config file is refused'],
  [info() + login('accepted') + sources(1, 1), 'ok', 'ready'],
  [info() + login('accepted') + sources(0, 1, 0), 'problem', 'metrics are missing: s0, s2.'],
  [info() + login('accepted') + sources(0, 0), 'problem', 'controller gives no metrics'],
  [
    info() + login('suspended') + sources(0, 0),
    'problem',
    "join's login to NeuVector is in the state suspended",
  ],
  [expiringIn(14), 'ok', 'ready'],
  [expiringIn(13.9), 'warning', 'has 13 days left'],
  [expiringIn(-0.1), 'problem', 'has expired'],
])('%j is %s', (page, result, message) => {
  expect(diagnoseService('port-allocator', page, '1.0.0', 0)).toMatchObject([
    { result, message: expect.stringContaining(message) },
  ]);
});

test('Node must be 20.20 or later', () => {
  const results = ['18.99.0', '20.19.9', '20.20.0', '24.0.0'].map((version) => diagnoseNode(version).result);
  expect(results).toEqual(['problem', 'problem', 'ok', 'ok']);
});

const workOf = (findings) =>
  diagnoseOverview(sectionsOf({ targets: [], pools: [], propagation: [], join: [], ...findings }));

const ports = (parts) => ({ items: [], namespaces: [], routers: [], ...parts });
const resultsOf = (findings) => workOf(findings).map(({ result }) => result);

test.each([
  ['SERVING', []],
  ['STOPPED', ['warning']],
  ['FAILING', ['problem']],
  ['LOST', ['problem']],
])('a router that is %s gives %j', (state, results) => {
  const routers = [{ name: 'edge', instance: 'a', state: `ROUTER_STATE_${state}` }];
  expect(resultsOf({ pools: [{ source: '', data: ports({ routers }) }] })).toEqual(results);
});

test.each([
  [{ state: 'JOIN_STATE_JOINED', membership: { linkStatus: 'connected' } }, []],
  [{ state: 'JOIN_STATE_JOINED', membership: { linkStatus: 'disconnected' } }, ['problem']],
  [{ state: 'JOIN_STATE_SKIPPED' }, ['problem']],
  [{ state: 'JOIN_STATE_LEFT', membershipWanted: true }, ['problem']],
  [{ state: 'JOIN_STATE_LEFT' }, []],
  [{ state: 'JOIN_STATE_RETRYING' }, ['warning']],
  [{ state: 'JOIN_STATE_DISABLED' }, []],
])('a store with %j gives %j', (status, results) => {
  expect(
    resultsOf({ join: [{ source: '', data: { status: JoinStatus.create(status), stores: [] } }] }),
  ).toEqual(results);
});

test("a fleet's outage gives a hundred findings, and a count of the rest", () => {
  const stores = Array.from({ length: 3000 }, (_, i) =>
    Store.create({ storeId: `s${i}`, state: 'STORE_STATE_MISSING' }),
  );
  const findings = workOf({ join: [{ source: '', data: { status: JoinStatus.create(), stores } }] });
  expect([findings.length, findings.at(-1).message]).toEqual([101, expect.stringContaining('And 2900 more')]);
});

test('a list that could not be read is a problem', () => {
  expect(workOf({ pools: [{ source: '', error: 'No answer.' }] })).toEqual([
    { subject: 'Port pools', result: 'problem', message: 'No answer.' },
  ]);
});

test.each([
  ['Ready', 1],
  ['Draining', 0],
])('an item that is %s and has no free slot makes %d problems', (state, count) => {
  const use = { namespace: 'a', pool: 'b', state, capacity: 3, free: 0 };
  expect(workOf({ pools: [{ source: '', data: ports({ items: [use] }) }] })).toHaveLength(count);
});

test.each([
  [{}, 0],
  [{ protocol: 'UDP' }, 1],
  [{ pool: 'other' }, 1],
  [{ state: 'Draining' }, 1],
])('a full item beside one with room that has %j makes %d problems', (other, count) => {
  const full = { namespace: 'a', pool: 'b', protocol: 'TCP', state: 'Ready', capacity: 3, free: 0 };
  expect(
    workOf({ pools: [{ source: '', data: ports({ items: [full, { ...full, free: 3, ...other }] }) }] }),
  ).toHaveLength(count);
});

test('a malformed policy is a problem', () => {
  const policies = ['', 'spec.placement is missing'].map((problem) => ({
    namespace: '',
    name: 'a',
    strategy: '',
    problem,
  }));
  expect(workOf({ propagation: [{ source: '', data: { policies, rollouts: [] } }] })).toMatchObject([
    { subject: 'Policies', message: expect.stringContaining('Problem: spec.placement is missing') },
  ]);
});

test('a halted rollout is found behind more running ones than a table shows', () => {
  const rollouts = [...Array(100).fill('RUNNING'), 'HALTED'].map((state) => ({
    namespace: '',
    name: 'a',
    state: `ROLLOUT_STATE_${state}`,
    awaiting: 'AWAITING_UNSPECIFIED',
    steps: [],
    clusters: [],
  }));
  expect(workOf({ propagation: [{ source: '', data: { policies: [], rollouts } }] })).toMatchObject([
    { subject: 'Rollouts', message: expect.stringContaining('Halted') },
  ]);
});
