// The reloader and the server sync together, with stand-ins for HAProxy and its files.
import { EventEmitter } from 'node:events';
import fs from 'node:fs';
import { describe, expect, it } from '@jest/globals';
import { Registry } from 'prom-client';
import { systemClock } from '#libs/async';
import { BackgroundTasks, Readiness } from '#libs/service/nest';
import { onCleanUp, scratchFolder } from '#test/cleanup';
import { capturedLogger } from '#test/in-process';
import { eventually } from '#test/wait';
import { ConfigBuilder } from '../config/builder.js';
import { ConfigFolders } from '../config/folders.js';
import { Template } from '../config/template.js';
import { OldServers } from '../haproxy/old-servers.js';
import { ReloadQueue } from '../haproxy/reload-queue.js';
import { ServerSync } from '../haproxy/server-sync.js';
import { AgentMetrics } from '../metrics/agent-metrics.js';
import { Reloader } from './reloader.js';
import { EndpointIndex } from '../routes/endpoints.js';
import { aCheckedRoute, settingsWith } from '../testing/samples.js';

async function aRig() {
  const [settings, { logger }] = [settingsWith({ RELOAD_INTERVAL: '0s' }), capturedLogger()];
  const tasks = new BackgroundTasks(new Readiness(), systemClock, logger);
  onCleanUp(() => tasks.beforeApplicationShutdown());
  const [folders, endpoints] = [new ConfigFolders({ path: scratchFolder() }), new EndpointIndex()];
  await folders.onModuleInit();
  const supervisor = {
    current: undefined,
    events: new EventEmitter(),
    endWorkersOverLimit() {},
    whileStarting() {},
    async replace() {
      supervisor.whileStarting();
      return (supervisor.current = {
        exited: new Promise(() => undefined),
        sendAll: async (commands) => commands.map(() => ''),
      });
    },
  };
  const admitted = [];
  const routes = {
    decide: async () => ({ admitted: [...admitted] }),
    retryRefused() {},
    publish() {},
    defaultTls() {},
  };
  const metrics = new AgentMetrics(settings, new Registry());
  const common = [metrics, tasks, systemClock, logger];
  const queue = new ReloadQueue(systemClock, logger, metrics);
  const builder = new ConfigBuilder(
    settings,
    {},
    undefined,
    await Template.load(),
    undefined,
    folders,
    endpoints,
  );
  const servers = new ServerSync(
    settings,
    builder,
    endpoints,
    queue,
    new OldServers(builder, tasks, systemClock, logger),
    ...common,
  );
  const reloader = new Reloader(settings, queue, builder, folders, supervisor, servers, ...common, routes);
  await reloader.onApplicationBootstrap();
  const serve = (route) => {
    admitted[0] = route;
    return queue.requestAndWait(tasks.signal);
  };
  return { folders, endpoints, supervisor, servers, serve };
}

describe('the reloader', () => {
  it('reloads again for a change of servers that came during a load, and that no command can make', async () => {
    const { folders, endpoints, supervisor, servers, serve } = await aRig();
    const setPod = (h2c) => {
      endpoints.set('shop/web', 'slice', {
        addresses: [{ ip: '10.0.0.1' }],
        ports: [{ port: 80, portName: '', h2c }],
      });
      servers.serviceChanged('shop/web');
    };
    setPod(false);
    supervisor.whileStarting = () => setPod(true);
    servers.onApplicationBootstrap();
    await serve(aCheckedRoute());
    await eventually(() =>
      expect(fs.readFileSync(`${folders.root}/current/haproxy.cfg`, 'utf8')).toContain('proto h2'),
    );
  });

  it('keeps no backlog of past Routes', async () => {
    const { servers, serve } = await aRig();
    for (const name of ['a', 'b', 'c']) await serve(aCheckedRoute({}, { name }));
    expect([...servers.backlog]).toEqual(['be_http:shop:c']);
  });
});
