// Stores a database of each service's current format, unless there is one: npm run fixtures
import fs from 'node:fs';
import path from 'node:path';
import { cleanUp } from '#test/cleanup';
import { startNeuVector } from '#test/neuvector';
import { answersOf, SAMPLES, startSampleInProcess } from '#test/sample-state';
import { DATABASES } from './databases.js';
import { CERTIFICATE, CONTROLLER, currentVersionOf, folderOf } from './stored.js';

async function filesFor(sample, kind: string) {
  const [database, controller] = [await DATABASES[kind](sample.name), await startNeuVector()];
  const { api, grpcAddress, stop } = await startSampleInProcess(sample, {
    args: database.args,
    env: controller.joinEnv(),
  });
  await sample.fill(api, grpcAddress);
  const expected = { madeAt: new Date(), answers: await answersOf(sample, api) };
  await stop();
  return {
    [`${kind}.sql`]: (await database.dump())
      .replaceAll(controller.address, CONTROLLER)
      .replaceAll(controller.fingerprint, CERTIFICATE),
    [`${kind}.json`]: `${JSON.stringify(expected, null, 1)}\n`,
  };
}

try {
  for (const sample of SAMPLES) {
    const folder = folderOf(sample, currentVersionOf(sample));
    if (fs.existsSync(folder)) {
      console.log(`Kept ${path.relative('.', folder)}`);
      continue;
    }
    const files = { ...(await filesFor(sample, 'sqlite')), ...(await filesFor(sample, 'postgres')) };
    fs.mkdirSync(folder, { recursive: true });
    for (const [name, text] of Object.entries(files)) fs.writeFileSync(path.join(folder, name), text);
    console.log(`Made ${path.relative('.', folder)}`);
  }
} finally {
  await cleanUp();
}
