// The load that the benchmarks of port-allocator's gRPC API put on it.
import { Client, credentials } from '@grpc/grpc-js';
import { service as healthService } from 'grpc-health-check';
import { inParallel } from '#libs/async';
import { connectPorts } from '#libs/contracts/ports';
import { onCleanUp } from '#test/cleanup';
import { serve } from '#test/processes';
import { elapsedMs } from './benchmark.js';

const IN_FLIGHT = 64;
export const CALLS = 4000;
/** The slots of each item. */
export const SLOTS = 50_000;

/** Calls per second. */
export async function rateOf(call: (position: number) => Promise<unknown>, calls = CALLS) {
  const positions = [...Array(calls).keys()];
  const ms = await elapsedMs(() =>
    inParallel(positions, IN_FLIGHT, async (position) => void (await call(position))),
  );
  return calls / (ms / 1000);
}

export async function startReplica(args: string[], options?: Parameters<typeof serve>[2]) {
  const replica = await serve('port-allocator', args, options);
  const api = connectPorts(replica.grpcAddress);
  const channel = new Client(replica.grpcAddress, credentials.createInsecure(), {
    'grpc.enable_channelz': 0,
  });
  onCleanUp(() => [api.close(), channel.close()]);
  const { path: method, requestSerialize, responseDeserialize } = healthService.Check;
  const checkHealth = () =>
    new Promise((resolve, reject) => {
      const settle = (error, reply) => (error ? reject(error) : resolve(reply));
      channel.makeUnaryRequest(
        method,
        requestSerialize,
        responseDeserialize,
        { service: '' },
        { deadline: Date.now() + 30_000 },
        settle,
      );
    });
  return { ...replica, api, checkHealth };
}

export type Replica = Awaited<ReturnType<typeof startReplica>>;

let names = 0;
export const newName = () => `server-${names++}`;

export async function allocationRate(replicas: Replica[], pool: string, calls = CALLS) {
  const given = new Set<string>();
  const rate = await rateOf(async (position) => {
    const { api } = replicas[position % replicas.length];
    const { ports } = await api.allocate({ name: newName(), ports: [{ pool, targetPort: 8000 }] });
    given.add(`${ports[0].item} ${ports[0].startPort}`);
  }, calls);
  if (given.size !== calls) throw new Error(`${calls} calls got only ${given.size} different ports.`);
  return rate;
}
