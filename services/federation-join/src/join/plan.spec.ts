import { describe, expect, it } from '@jest/globals';
import { settingsWith, TOKEN } from '../testing/settings.js';
import { isJoinEnabled, joinCredentialsOf, planJoin } from './plan.js';
import { joinBody } from './request.js';
import { decodeToken } from './token.js';

const UUID = '3f2b8c1e-7a4d-4e0b-9c55-0d1e2f3a4b5c';
const base64 = (value: unknown) => Buffer.from(JSON.stringify(value)).toString('base64');
const planWith = (changes = {}) => planJoin(settingsWith(changes));

describe('the plan of a join', () => {
  it('has the default limit and backoff', () => {
    expect(planWith()).toMatchObject({ maxRetries: 10, backoff: { initialMs: 10_000, maxMs: 300_000 } });
  });

  it.each([
    [undefined, false],
    ['', false],
    ['False', false],
    ['0', false],
    [' TRUE\r\n', true],
  ])('reads ENABLE_FED_JOIN=%j as %s', (ENABLE_FED_JOIN, enabled) => {
    expect(isJoinEnabled(settingsWith({ ENABLE_FED_JOIN }))).toBe(enabled);
  });

  it.each([
    [{}, {}],
    [{ MASTER_CLUSTER_PORT: '8443' }, { port: 8443 }],
    [{ MASTER_CLUSTER_ADDRESS: 'hq.example.com' }, { server: 'hq.example.com', port: 443 }],
    [
      { MASTER_CLUSTER_ADDRESS: 'fd00::1', MASTER_CLUSTER_PORT: '65535' },
      { server: '[fd00::1]', port: 65_535 },
    ],
    [
      { MASTER_CLUSTER_ADDRESS_TEMPLATE: 'primary-r{storeId}.example.com' },
      { server: 'primary-rs1042b.example.com', port: 443 },
    ],
  ])("with %j overrides the token's address by %j", (changes, override) => {
    expect(joinBody(planWith(changes), 'name', decodeToken(TOKEN))).toEqual({
      name: 'name',
      join_token: TOKEN,
      joint_rest_info: { server: 'store.example.com', port: 10_443 },
      ...override,
    });
  });

  it('takes a store id with hyphens', () => {
    expect(planWith({ PAAS_STORE_ID: 'store-0042' }).storeId).toBe('store-0042');
  });

  it('puts the store id into JOINT_REST_SERVER', () => {
    expect(planWith({ JOINT_REST_SERVER: 'nv.{storeId}.example.com' }).joint.host).toBe(
      'nv.s1042b.example.com',
    );
  });

  it.each([
    ['PAAS_STORE_ID', 's 1042'],
    ['PAAS_STORE_ID', '-1042'],
    ['REJOIN_INTERVAL', 'often'],
    ['JOINT_REST_SERVER', 'https://store.example.com'],
    ['JOINT_REST_SERVER', 'store.example.com:10443'],
    ['JOINT_REST_PORT', '0'],
    ['JOINT_REST_PORT', '65536'],
    ['MASTER_CLUSTER_PORT', '44 3'],
    ['MASTER_CLUSTER_ADDRESS_TEMPLATE', 'r{store_id}.example.com'],
    ['MAX_JOIN_RETRIES', '-1'],
    ['MAX_JOIN_RETRIES', '1.5'],
  ])('names %s when it is %j', (variable, value) => {
    expect(() => planWith({ [variable]: value })).toThrow(
      `${variable} is ${JSON.stringify(value)}: expected`,
    );
  });

  it('does not repeat a token that was put into another variable', () => {
    expect(() => planWith({ PAAS_STORE_ID: `${TOKEN}=` })).toThrow(/^PAAS_STORE_ID is not valid: /);
  });

  it.each([
    ['https://tokens.example.com/t', 'false', true],
    ['http://127.0.0.1:8080/t', 'false', true],
    ['http://tokens.example.com/t', 'true', true],
    ['http://tokens.example.com/t', 'false', false],
    ['http://127.0.0.1.example.com/t', 'false', false],
    ['file:///token', 'true', false],
    ['tokens.example.com', 'true', false],
  ])('for the URL %s, insecure %s, is valid: %s', (JOIN_TOKEN_URL, JOIN_TOKEN_URL_INSECURE, valid) => {
    const plan = () => planWith({ JOIN_TOKEN: '', JOIN_TOKEN_URL, JOIN_TOKEN_URL_INSECURE });
    if (valid) expect(plan().token).toMatchObject({ url: { href: JOIN_TOKEN_URL } });
    else expect(plan).toThrow(/^JOIN_TOKEN_URL is not valid: expected an https/);
  });

  it("prefers the join's API key, and wants its user and password together", () => {
    const user = { JOIN_USERNAME: 'joiner', JOIN_PASSWORD: ' secret ' };
    expect(joinCredentialsOf(settingsWith())).toBeUndefined();
    expect(joinCredentialsOf(settingsWith(user))).toEqual({ username: 'joiner', password: ' secret ' });
    expect(joinCredentialsOf(settingsWith({ ...user, JOIN_API_KEY: 'a:b\n' }))).toEqual({ apiKey: 'a:b' });
    expect(() => planWith({ JOIN_PASSWORD: 'secret' })).toThrow('together');
  });
});

describe('a join token', () => {
  const padded = base64({ s: 'hq', p: 11443, t: '???>>>~' });

  it.each([
    ['clean', padded],
    ['with a BOM and CRLF', `\uFEFF${padded}\r\n`],
    ['wrapped', padded.replace(/.{16}/g, '$&\n')],
    ['quoted', `"${padded}"`],
    ['URL-safe and unpadded', Buffer.from(padded, 'base64').toString('base64url')],
  ])('is sent in its original form when given %s', (_form, text) => {
    expect(decodeToken(text)).toEqual({ host: 'hq', port: 11_443, ticket: '???>>>~', text: padded });
  });

  it.each([
    ['not a token!', 'not base64 of JSON'],
    [base64(['s']), 'not base64 of JSON'],
    [TOKEN.slice(0, 40), 'not base64 of JSON'],
    [base64({ s: 'hq', p: '11443', t: 'x' }), 'integer port'],
    [base64({ s: 'hq', p: 11443 }), 'no ticket'],
    [UUID, 'set MASTER_CLUSTER_ADDRESS'],
  ])('%s is refused, without being repeated: %s', (JOIN_TOKEN, cause) => {
    expect(() => planWith({ JOIN_TOKEN })).toThrow(cause);
    expect(() => planWith({ JOIN_TOKEN })).not.toThrow(JOIN_TOKEN);
  });

  it('is refused beyond 64 KiB', () => {
    expect(() => decodeToken('A'.repeat(65_537))).toThrow('longer than');
  });

  it("wraps a primary's fixed token with the configured address", () => {
    const { token } = planWith({
      JOIN_TOKEN: UUID,
      MASTER_CLUSTER_ADDRESS: 'hq',
      MASTER_CLUSTER_PORT: '11443',
    });
    expect(token).toMatchObject({ text: base64({ s: 'hq', p: 11443, t: UUID }) });
  });
});
