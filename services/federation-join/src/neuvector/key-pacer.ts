import PQueue from 'p-queue';
import { type Clock, pause } from '#libs/async';
import { API_KEY_PACING as PACING } from '#libs/retry';

/** Sends the calls that use an API key one at a time, with a rest after each. */
export class KeyPacer {
  private readonly turns = new PQueue({ concurrency: 1 });

  constructor(private readonly clock: Clock) {}

  async inTurn<T>(send: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
    // The queue holds on to finished turns while it has a backlog, so the answer is taken out of their reach.
    const answers: T[] = [];
    await new Promise((resolve, reject) => {
      const takeTurn = (): Promise<void> => {
        const call = send().then((answer) => void answers.push(answer));
        call.then(resolve, reject);
        return this.holdTurn(call);
      };
      this.turns.add(takeTurn, { ...(signal && { signal }) }).catch(reject);
    });
    return answers.pop() as T;
  }

  private async holdTurn(call: Promise<unknown>): Promise<void> {
    const { clock } = this;
    const startedMs = clock.monotonicMs();
    const ended = new AbortController();
    void Promise.allSettled([call]).then(() => ended.abort());
    await pause(clock, PACING.longestTurnMs, ended.signal);
    await clock.sleep(Math.min((clock.monotonicMs() - startedMs) * PACING.restShare, PACING.longestRestMs));
  }
}
