import fs from 'node:fs';
import path from 'node:path';
import { Client, credentials, status } from '@grpc/grpc-js';
import { describe, expect, test } from '@jest/globals';
import { errorDetailsOf } from '#libs/contracts/error-details';
import { type ErrorCode, FleetError } from '#libs/service';
import { startSample } from '#libs/service/testing/sample-service';
import { onCleanUp } from '#test/cleanup';
import { DEFINITIONS, failureOfCall, METHODS } from '#test/contracts';
import { PROJECT_ROOT } from '#test/find-tool';
import { startNeuVector } from '#test/neuvector';
import { SAMPLES, startSampleInProcess } from '#test/sample-state';

const read = (file: string) => fs.readFileSync(path.join(PROJECT_ROOT, file), 'utf8');

/** Each place where the source spells out a code and a reason, so that a new one is walked without being named here. */
function failuresIn(...folders: string[]) {
  return folders
    .flatMap((folder) =>
      fs.readdirSync(path.join(PROJECT_ROOT, folder), { recursive: true }).map((name) => `${folder}/${name}`),
    )
    .filter((file) => /(?<!\.spec)\.ts$/.test(file) && !/\/(generated|testing)\//.test(file))
    .flatMap((file) => [...read(file).matchAll(/(?:new FleetError\(|\[)\s*'([A-Z_]+)',\s*'(\w+)',/g)])
    .filter(([, code]) => code in status)
    .map(([, code, reason]) => ({ code: code as ErrorCode, reason }));
}

const FAILURES = failuresIn('libs', 'services');
const CODES = new Map(FAILURES.map(({ reason, code }) => [reason, code]));

describe('every reason', () => {
  test('is in upper snake case, and has one code wherever it is raised', () => {
    expect(CODES.size).toBeGreaterThan(70);
    expect(
      FAILURES.filter(({ code, reason }) => CODES.get(reason) !== code || !/^[A-Z_]+$/.test(reason)),
    ).toEqual([]);
  });

  test('reaches a client with its code and without its cause, from a call and from a stream', async () => {
    let thrown: FleetError;
    async function* watchBindings() {
      yield await Promise.reject(thrown);
    }
    const { client } = await startSample({
      handlers: { getBinding: () => Promise.reject(thrown), watchBindings },
    });
    for (const [reason, code] of CODES) {
      thrown = new FleetError(
        code,
        reason,
        'The message.',
        { name: 'a' },
        { cause: new Error('SELECT hunter2') },
      );
      for (const call of [() => client.getBinding({}), () => client.watchBindings({}).next()]) {
        const error = await call().catch((failure) => failure);
        expect([status[error.code], error.details, errorDetailsOf(error)]).toEqual([
          code,
          'The message.',
          { reason, metadata: { name: 'a' } },
        ]);
        expect(Object.values(error.metadata.getMap()).join()).not.toContain('hunter2');
      }
    }
  });

  test('that any service may give is in the manual, with its code', () => {
    const neverSent = ['INVALID_SETTING', 'CANNOT_LISTEN', 'CANNOT_OPEN_DATABASE', 'LEASE_LOST'];
    const common = failuresIn('libs/service', 'libs/store').filter(
      ({ reason }) => !neverSent.includes(reason),
    );
    const listed = [...read('docs/clients.md').matchAll(/^\| (`\w+`[^|]*)\| `([A-Z_]+)` /gm)].flatMap(
      ([, reasons, code]) => reasons.match(/\w+/g).map((reason) => `${reason} ${code}`),
    );
    expect(new Set(listed)).toEqual(new Set(common.map(({ reason, code }) => `${reason} ${code}`)));
  });
});

function definitionOf(typeName: string, owner) {
  const name = typeName.split('.').at(-1);
  const isNamed = (full: string) => `.${full}`.endsWith(`.${typeName.replace(/^\./, '')}`);
  return (
    owner.nestedType.find((nested) => nested.name === name) ??
    Object.entries(DEFINITIONS).find(([full]) => isNamed(full))[1].type
  );
}

/** A message with every field set, to `text` or to `number`. */
function filled(type, text: string, number: number, depth = 0) {
  const valueOf = (field) => {
    if (field.type === 'TYPE_STRING') return text;
    if (field.type === 'TYPE_BOOL') return number < 0;
    if (field.type === 'TYPE_BYTES') return Buffer.from(text);
    if (field.type !== 'TYPE_MESSAGE') return number;
    return depth < 4 ? filled(definitionOf(field.typeName, type), text, number, depth + 1) : {};
  };
  const entries = type.field.map((field) => {
    return [field.name, field.label === 'LABEL_REPEATED' ? [valueOf(field)] : valueOf(field)];
  });
  return Object.fromEntries(entries);
}

/** "demo" names something in every service, so such a request gets past the first lookup. */
function badRequestsFor({ requestType: { type } }) {
  const whole = [
    filled(type, 'demo', 1),
    filled(type, 'demo', -1),
    filled(type, 'demo', 2 ** 31 - 1),
    filled(type, ` '"\0\n%é😀`, 0),
    filled(type, 'x'.repeat(20_000), 0),
  ];
  const oneField = whole.flatMap((request) =>
    Object.entries(request).map(([field, value]) => ({ name: 'demo', [field]: value })),
  );
  // Without the last, a watch that matches nothing would never answer.
  return [{}, ...whole, ...oneField].map((request) => ({ ...request, send_synced: true }));
}

test.each(SAMPLES)(
  '$name refuses a bad request to any RPC with a reason, and leaks nothing',
  async (sample) => {
    const env = (await startNeuVector()).joinEnv();
    const { api, grpcAddress, logs } = await startSampleInProcess(sample, { env });
    await sample.fill(api, grpcAddress);
    const channel = new Client(grpcAddress, credentials.createInsecure());
    onCleanUp(() => channel.close());

    const leak = new RegExp(
      `\\n +at |\\.[jt]s:\\d|SELECT |INSERT |SQLITE_|example-only|${env.JOIN_TOKEN.slice(-40, -4)}`,
    );
    const [reasons, faults] = [new Set(), []];
    for (const method of METHODS) {
      for (const request of badRequestsFor(method)) {
        const error = await failureOfCall(channel, method, request);
        if (error?.code === status.UNIMPLEMENTED) break;
        if (!error) continue;
        const [code, reason] = [status[error.code], errorDetailsOf(error)?.reason];
        reasons.add(reason);
        const isSound =
          reason && code === (CODES.get(reason) ?? code) && !['UNKNOWN', 'INTERNAL'].includes(code);
        if (!isSound || leak.test(error.details))
          faults.push(
            `${method.path} ${JSON.stringify(request).slice(0, 200)}: ${code} ${reason} ${error.details}`,
          );
      }
    }
    expect(faults).toEqual([]);
    expect(logs.filter(({ level }) => level === 'ERROR')).toEqual([]);
    expect(reasons.size).toBeGreaterThan(0);
  },
);
