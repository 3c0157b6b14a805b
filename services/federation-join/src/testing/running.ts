import { afterEach } from '@jest/globals';
import { connectFederation } from '#libs/contracts/federation';
import { startInProcess } from '#test/in-process';
import { ManualClock } from '#test/manual-clock';
import { scrape } from '#test/metrics';
import { type Options, startNeuVector } from '#test/neuvector';
import { waitFor } from '#test/wait';
import { service } from '../definition.js';

export const LOGIN = 'POST /v1/auth';
export const JOIN = 'POST /v1/fed/join';

const stops: (() => unknown)[] = [];
afterEach(async () => {
  for (const stop of stops.splice(0).reverse()) await stop();
});

/** A controller, and a clock that it shares with the services started against it. */
export async function startWorld(options: Options = {}) {
  const clock = new ManualClock();
  const controller = await startNeuVector({ clock, ...options });
  stops.push(controller.stop);

  async function startExporter(env: Record<string, string> = {}, args: string[] = []) {
    const running = await startInProcess(service, {
      clock,
      args,
      env: { CTRL_API_SERVICE: controller.address, ...env },
    });
    const client = connectFederation(running.grpcAddress);
    stops.push(running.stop, client.close);
    const until = (state: string, attempts?: number) =>
      waitFor(
        async () => {
          const status = await client.getStatus({});
          if (status.state === `JOIN_STATE_${state}` && (attempts ?? status.attempts) === status.attempts)
            return status;
          throw new Error(`The status is ${JSON.stringify(status)}`);
        },
        `the state ${state}`,
        20_000,
      );
    /** Waits for that attempt to fail, lets its backoff pass, and gives the status and the backoff. */
    const passBackoff = async (attempts: number) => {
      const status = await until('RETRYING', attempts);
      const delayMs = status.nextAttemptTime.getTime() - clock.nowMs();
      await waitFor(() => clock.pendingMs.includes(delayMs), 'the backoff to begin');
      await clock.advance(delayMs);
      return { ...status, delayMs };
    };
    /** Waits until the service sleeps between two reads of the membership, and lets that time pass. */
    const passPoll = async () => {
      await waitFor(() => clock.pendingMs.includes(60_000), 'the poll to sleep');
      await clock.advance(60_000);
    };
    return {
      ...running,
      passPoll,
      client,
      until,
      passBackoff,
      scrape: (path?: string) => scrape(running.httpAddress, path),
    };
  }

  const startJoin = (env: Record<string, string> = {}, args: string[] = []) =>
    startExporter({ ...controller.joinEnv(), ...env }, args);
  return { clock, controller, startExporter, startJoin };
}
