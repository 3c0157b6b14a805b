import { setTimeout as delay } from 'node:timers/promises';
import type { Replica } from '../replica.js';
import type { Random } from './random.js';
import { type Router, ROUTER_LEASE_MS } from './routing.js';

/** One replica of each service, one router if the run has any, and the database. */
interface Targets {
  replicas: Replica[];
  router?: Router;
  postgres: { stop(): Promise<unknown>; resume(): Promise<unknown> };
  random: Random;
}

const restartAfter =
  (signal: NodeJS.Signals) =>
  ({ replicas }: Targets) =>
    Promise.all(replicas.map((replica) => replica.process.stop(signal).then(replica.start)));

const lasting =
  (leastMs: number, begin: (replica: Replica) => void, end: (replica: Replica) => void) =>
  async ({ replicas, random }: Targets) => {
    replicas.forEach(begin);
    await delay(leastMs + random.between(0, 500));
    replicas.forEach(end);
  };

const signalWith = (signal: NodeJS.Signals) => (replica: Replica) => void replica.process.child.kill(signal);
const restoreLink = ({ link }: Replica) => link.restore();
const pause = (ms: number) => lasting(ms, signalWith('SIGSTOP'), signalWith('SIGCONT'));

/** Each fault breaks something, and resolves once that thing is repaired. */
export const BRIEF_FAULTS = {
  kill: restartAfter('SIGKILL'),
  pause: pause(1000),
  'cut the link': lasting(300, ({ link }) => link.cut(), restoreLink),
  'lose the answer to a commit': lasting(500, ({ link }) => link.cutAtReply('COMMIT'), restoreLink),
  'silence the link': lasting(800, ({ link }) => link.silence(), restoreLink),
};

const partition =
  (ms: number, how: 'cut' | 'silence') =>
  async ({ router }: Targets) => {
    router.link[how]();
    await delay(ms);
    router.link.restore();
  };

export const ROUTER_FAULTS = {
  'cut off a router': partition(6000, 'cut'),
  // The allocator takes 15 s to notice the silence.
  'silence a router past its lease': partition(ROUTER_LEASE_MS + 18_000, 'silence'),
  'kill a router': ({ router }: Targets) =>
    router.process
      .stop('SIGKILL')
      .then(() => delay(4000))
      .then(router.start),
  'restart a router': ({ router }: Targets) => router.process.stop().then(router.start),
};

export const ALL_FAULTS = {
  ...BRIEF_FAULTS,
  ...ROUTER_FAULTS,
  terminate: restartAfter('SIGTERM'),
  'pause past the lease': pause(18_000),
  'silence the link until it is given up': lasting(8000, ({ link }) => link.silence(), restoreLink),
  'restart the database': ({ postgres }: Targets) => postgres.stop().then(postgres.resume),
};
