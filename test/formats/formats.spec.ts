import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { systemClock } from '#libs/async';
import { openStoreAt } from '#libs/store/testing/open-store';
import { capturedLogger } from '#test/in-process';
import { startNeuVector } from '#test/neuvector';
import { POSTGRES_TOOLS } from '#test/postgres';
import { answersOf, SAMPLES, startSampleInProcess } from '#test/sample-state';
import { describeWithTools } from '#test/tools';
import { eventually } from '#test/wait';
import { DATABASES } from './databases.js';
import { CERTIFICATE, CONTROLLER, currentVersionOf, folderOf, storedVersionsOf } from './stored.js';

test.each(SAMPLES)(
  "each of $name's formats has a stored database; npm run fixtures makes the latest",
  (sample) => {
    const versions = Array.from({ length: currentVersionOf(sample) }, (_, position) => position + 1);
    expect(new Set(storedVersionsOf(sample))).toEqual(new Set(versions));
  },
);

/** Runs on from a past moment, so that nothing in an old database has expired. */
function clockFrom(time: string) {
  const offsetMs = Date.parse(time) - Date.now();
  return { ...systemClock, nowMs: () => Date.now() + offsetMs };
}

const FIXTURES = SAMPLES.flatMap((sample) =>
  storedVersionsOf(sample).map((version) => [sample.name, version, sample]),
);

for (const [kind, tools] of Object.entries({ sqlite: ['sqlite3'], postgres: POSTGRES_TOOLS })) {
  describeWithTools([...tools, 'openssl'], `stored databases on ${kind}`, () => {
    describe.each(FIXTURES)('%s, format %i', (name, version, sample) => {
      const read = (extension: string) =>
        fs.readFileSync(path.join(folderOf(sample, version), `${kind}.${extension}`), 'utf8');

      test('gives the answers that it gave, and takes writes', async () => {
        const [database, controller] = [await DATABASES[kind](name), await startNeuVector()];
        await database.load(
          read('sql')
            .replaceAll(CONTROLLER, controller.address)
            .replaceAll(CERTIFICATE, controller.fingerprint),
        );
        const { madeAt, answers } = JSON.parse(read('json'));
        const options = { args: database.args, env: controller.joinEnv(), clock: clockFrom(madeAt) };
        const { api, logs, stop } = await startSampleInProcess(sample, options);
        // Replies may have gained fields since.
        await eventually(
          async () =>
            expect(await answersOf(sample, api)).toMatchObject(sample.upgraded?.(answers) ?? answers),
          20_000,
        );
        await sample.write(api);
        await stop();
        expect(logs.filter(({ err }) => err)).toEqual([]);
      });

      test('has the tables that its migrations make today, as a released one is never edited', async () => {
        const [stored, fresh] = [await DATABASES[kind](name), await DATABASES[kind](name)];
        await stored.load(read('sql'));
        const migrations = sample.schema.migrations.slice(0, version);
        const schema = { ...sample.schema, migrations };
        await (await openStoreAt(fresh.location, schema, capturedLogger())).close();
        expect(await fresh.structure()).toEqual(await stored.structure());
      });
    });
  });
}
