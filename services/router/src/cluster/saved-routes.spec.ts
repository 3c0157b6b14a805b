import fs from 'node:fs';
import path from 'node:path';
import { describe, expect, it } from '@jest/globals';
import { scratchFolder } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { settingsWith } from '../testing/samples.js';
import { SavedRoutes } from './saved-routes.js';

function aFolder() {
  const folder = { path: scratchFolder() };
  let stop;
  const tasks = { run: (_name, task) => (stop = () => task(AbortSignal.abort())) };
  const saved = new SavedRoutes(settingsWith(), folder, tasks, new ManualClock(), capturedLogger().logger);
  saved.onApplicationBootstrap();
  return { saved, stop, file: path.join(folder.path, 'routes.jsonl') };
}

describe('the saved Routes', () => {
  it('hold a Secret once, on disk and after a restart, however many paths name it', async () => {
    const { saved, stop, file } = aFolder();
    const [secret, caSecret] = [{ certificate: 'c'.repeat(60_000), key: 'k' }, { certificate: 'ca' }];
    const rows = Array.from({ length: 1000 }, (_, at) => ({ key: `shop/${at}`, secret, caSecret }));
    saved.save('routes', () => rows);
    await stop();
    expect(fs.statSync(file).size).toBeLessThan(200_000);
    const loaded = await saved.load('routes');
    expect(loaded).toEqual(rows);
    expect(loaded[999].secret).toBe(loaded[0].secret);
  });

  it('open from format 1', async () => {
    const { saved, file } = aFolder();
    const row = { key: 'shop/web', secret: { certificate: 'c', key: 'k' }, lastCertificate: { text: 't' } };
    fs.writeFileSync(file, `{"format":1,"allowLoopback":false}\n${JSON.stringify(row)}\n`);
    expect(await saved.load('routes')).toEqual([row]);
  });
});
