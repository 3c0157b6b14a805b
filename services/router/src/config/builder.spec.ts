import { describe, expect, it } from '@jest/globals';
import { EndpointIndex } from '../routes/endpoints.js';
import { aCheckedRoute, settingsWith } from '../testing/samples.js';
import { ConfigBuilder } from './builder.js';

describe('the search for refused Routes', () => {
  it('does not run HAProxy for each Route that shares a refused certificate', async () => {
    let checks = 0;
    const template = { render: () => new Map() };
    const folders = { write: (_files, pems) => ({ pems }), discard() {} };
    const program = {
      check({ pems }) {
        checks++;
        const bad = pems.find(({ text }) => text === 'bad');
        return bad && `unable to load '../certs/${bad.name}'`;
      },
    };
    const builder = new ConfigBuilder(
      settingsWith(),
      {},
      undefined,
      template,
      program,
      folders,
      new EndpointIndex(),
    );
    const routesWith = (text, length) =>
      Array.from({ length }, (_, at) => ({
        ...aCheckedRoute({}, { name: `${text}-${at}` }),
        certificate: { name: text, text },
      }));
    const bad = routesWith('bad', 200);
    const routes = [...routesWith('good', 3), ...bad];
    const { culprits } = await builder.build({ routes, poolPorts: [], heldHosts: new Map() }, () => true);
    expect([...culprits.keys()]).toEqual(bad);
    expect(checks).toBeLessThan(20);
  });
});
