import type { Term } from '#libs/store';
import { type Binding, BINDINGS, sameForwarding } from '../bindings/binding.js';
import { itemOf } from '../bindings/hold.js';
import { type Outcome, withOutcomes } from '../bindings/progress.js';
import type { Assigned } from './wanted.js';

const BINDINGS_PER_WRITE = 2000;

/** Stores what is news, on the bindings that still want what the driver was given. */
export async function recordOutcomes(
  term: Term,
  id: string,
  assigned: readonly Assigned[],
  failureOf: (one: Assigned) => string | undefined,
): Promise<void> {
  const byBinding = new Map<Binding, Outcome[]>();
  for (const one of assigned) {
    const outcomes = byBinding.get(one.binding) ?? [];
    outcomes.push({ position: one.position, failure: failureOf(one) });
    byBinding.set(one.binding, outcomes);
  }
  const news = [...byBinding].filter(
    ([binding, outcomes]) => withOutcomes(binding, id, outcomes) !== binding,
  );
  for (let at = 0; at < news.length; at += BINDINGS_PER_WRITE) {
    await term.write((tx) => {
      for (const [given, outcomes] of news.slice(at, at + BINDINGS_PER_WRITE)) {
        const binding = tx.get(BINDINGS, given.id);
        if (!binding || !sameForwarding(binding, given)) continue;
        const stillHere = outcomes.filter(({ position }) => {
          const port = binding.ports[position];
          return port && itemOf(tx, port)?.balancers.includes(id);
        });
        tx.put(BINDINGS, withOutcomes(binding, id, stillHere));
      }
    });
  }
}
