/**
 * Shares the calls that may be in flight among sources. Each source keeps one lane until it is done, and the spare
 * ones go to whoever has many calls to make, so a source that hangs cannot starve another.
 */
export class Lanes {
  private readonly waiting: (() => void)[] = [];

  constructor(private spare: number) {}

  /** Makes a lane spare, such as that of a source that is done. */
  release(): void {
    const next = this.waiting.shift();
    if (next) next();
    else this.spare++;
  }

  /** Visits every item, on the caller's lane and as many spare ones as come free. Then throws the first failure. */
  async forEach<T>(items: readonly T[], visit: (item: T) => Promise<void>): Promise<void> {
    const failures: unknown[] = [];
    const helpers: Promise<void>[] = [];
    let next = 0;
    const work = async (): Promise<void> => {
      while (next < items.length)
        await visit(items[next++] as T).catch((error: unknown) => failures.push(error));
    };
    const recruit = (): void => {
      if (next >= items.length) return;
      this.acquire(() => {
        helpers.push(work().finally(() => this.release()));
        recruit();
      });
    };
    const own = work();
    recruit();
    await own;
    await Promise.all(helpers);
    if (failures.length > 0) throw failures[0];
  }

  private acquire(use: () => void): void {
    if (this.spare === 0) {
      this.waiting.push(use);
      return;
    }
    this.spare--;
    use();
  }
}
