// Adds up the counters that HAProxy and the kernel keep for each port into totals for each binding.
import type { Listener } from '#libs/contracts/router';

export interface Counts {
  readonly received: number;
  readonly sent: number;
  readonly sessions: number;
}

/** The counters of one HAProxy process, or of the kernel, by port. They never go down while their source lasts. */
export type Reading = ReadonlyMap<number, Counts>;

const NOTHING: Counts = { received: 0, sent: 0, sessions: 0 };

/** The totals of one protocol. */
export class Traffic {
  /** By the binding's uid. */
  totals = new Map<string, Counts & { readonly binding: string }>();
  private readonly lastReadings = new WeakMap<object, Reading>();

  /** Credits what each port has carried since the last reading to its present holder, and forgets the holders that are gone. */
  add(readings: ReadonlyMap<object, Reading>, listeners: ReadonlyMap<number, Listener>): void {
    const totals = new Map(
      [...listeners.values()].map(({ holder, binding }) => [
        holder,
        this.totals.get(holder) ?? { ...NOTHING, binding },
      ]),
    );
    for (const [source, reading] of readings) {
      for (const [port, now] of reading) {
        const holder = listeners.get(port)?.holder ?? '';
        const [total, last] = [totals.get(holder), this.lastReadings.get(source)?.get(port) ?? NOTHING];
        if (!total) continue;
        const grown = (key: keyof Counts): number =>
          total[key] + now[key] - (now[key] < last[key] ? 0 : last[key]);
        totals.set(holder, {
          ...total,
          received: grown('received'),
          sent: grown('sent'),
          sessions: grown('sessions'),
        });
      }
      this.lastReadings.set(source, reading);
    }
    this.totals = totals;
  }
}
