import { expect, it } from '@jest/globals';
import { Samples } from './samples.js';

it('encodes a family again once another source has added to it', async () => {
  const samples = new Samples();
  const lines = async () => String(Buffer.concat(await samples.encode())).match(/^nv_.*/gm);
  samples.add('nv_log_events', { log: 'threat' }, 1);
  expect(await lines()).toEqual(['nv_log_events{log="threat"} 1']);
  samples.add('nv_log_events', { log: 'incident' }, 2);
  expect(await lines()).toEqual(['nv_log_events{log="threat"} 1', 'nv_log_events{log="incident"} 2']);
});
