import { connect, type Socket } from 'node:net';

const COMMANDS_PER_BATCH = 50;
const PROMPT = '\n> ';
// The longest timeout that HAProxy takes.
const KEEP_OPEN = 'set timeout cli 24d';

interface Waiter {
  readonly resolve: (answer: Buffer[]) => void;
  readonly reject: (error: Error) => void;
}

const textOf = (chunks: readonly Buffer[]): string => Buffer.concat(chunks).toString().trim();

/**
 * A connection to the runtime socket that stays open. It stays with the worker that accepted it, and keeps that
 * worker alive after a reload, which is the only way to read a worker's final counts.
 */
export class RuntimeSession {
  private readonly waiters: Waiter[] = [];
  private received: Buffer[] = [];
  private failure: Error | undefined;

  private constructor(private readonly socket: Socket) {
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('error', (error) => this.fail(error));
    socket.on('close', () => this.fail(new Error('HAProxy closed the connection to its runtime socket.')));
  }

  static async open(socketPath: string, signal: AbortSignal): Promise<RuntimeSession> {
    const session = new RuntimeSession(connect({ path: socketPath }));
    try {
      await session.send('prompt', signal);
      await session.send(KEEP_OPEN, signal);
      return session;
    } catch (error) {
      session.close();
      throw error;
    }
  }

  /** One command, without a payload. */
  async send(command: string, signal: AbortSignal): Promise<string> {
    return textOf(await this.sendForChunks(command, signal));
  }

  /** Pipelines commands in batches, between which other callers' commands get their turn. */
  async sendAll(commands: readonly string[], signal: AbortSignal): Promise<string[]> {
    const answers = [];
    for (let start = 0; start < commands.length; start += COMMANDS_PER_BATCH) {
      const batch = await this.exchange(commands.slice(start, start + COMMANDS_PER_BATCH), signal);
      answers.push(...batch.map(textOf));
    }
    return answers;
  }

  /** Megabytes of statistics are not copied. An abort only ends the wait: HAProxy may still carry the command out. */
  async sendForChunks(command: string, signal: AbortSignal): Promise<Buffer[]> {
    const [answer = []] = await this.exchange([command], signal);
    return answer;
  }

  close(): void {
    this.fail(new Error("The connection to HAProxy's runtime socket is closed."));
  }

  private async exchange(commands: readonly string[], signal: AbortSignal): Promise<Buffer[][]> {
    signal.throwIfAborted();
    if (this.failure) throw this.failure;
    const answers = commands.map(
      () => new Promise<Buffer[]>((resolve, reject) => this.waiters.push({ resolve, reject })),
    );
    this.socket.write(`${commands.join('\n')}\n`);
    let giveUp = (): void => undefined;
    try {
      return await new Promise<Buffer[][]>((resolve, reject) => {
        giveUp = () => reject(signal.reason as Error);
        signal.addEventListener('abort', giveUp);
        Promise.all(answers).then(resolve, reject);
      });
    } finally {
      signal.removeEventListener('abort', giveUp);
    }
  }

  private receive(chunk: Buffer): void {
    // The prompt may straddle two chunks, so the last bytes are always held apart and searched again.
    let rest = Buffer.concat([...this.received.splice(-1), chunk]);
    for (let at = rest.indexOf(PROMPT); at >= 0; at = rest.indexOf(PROMPT)) {
      this.waiters.shift()?.resolve([...this.received, rest.subarray(0, at + 1)]);
      this.received = [];
      rest = rest.subarray(at + PROMPT.length);
    }
    const held = Math.max(0, rest.length - PROMPT.length + 1);
    this.received.push(rest.subarray(0, held), rest.subarray(held));
  }

  private fail(error: Error): void {
    this.failure ??= error;
    this.socket.destroy();
    for (const waiter of this.waiters.splice(0)) waiter.reject(this.failure);
  }
}
