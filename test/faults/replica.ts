import { onCleanUp } from '#test/cleanup';
import { freePorts } from '#test/ports';
import { serve } from '#test/processes';
import { startLink } from '#test/tcp-link';

/** A real process with its own link to the database, at an address that stays the same after a restart. */
export async function startReplica(service: string, databaseUrl: string, connect, options?) {
  const url = new URL(databaseUrl);
  const link = await startLink(Number(url.port));
  url.port = String(link.port);
  const address = `127.0.0.1:${await freePorts()}`;
  const processes = [];
  const api = connect(address, { channelOptions: { 'grpc.max_reconnect_backoff_ms': 200 } });
  onCleanUp(api.close);
  const replica = {
    api,
    address,
    link,
    process: undefined as Awaited<ReturnType<typeof serve>>,
    async start() {
      replica.process = await serve(service, ['--grpc-addr', address, '--database-url', url.href], options);
      processes.push(replica.process);
    },
    log: () => processes.map(({ output }) => output.stderr).join(''),
  };
  await replica.start();
  return replica;
}

export type Replica = Awaited<ReturnType<typeof startReplica>>;
