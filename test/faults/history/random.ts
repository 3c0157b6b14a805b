import { createHash } from 'node:crypto';

/** Choices that depend only on the seed and the name, so that one client's do not shift another's. */
export function randomOf(seed: number, name: string) {
  let draws = 0;
  const next = () =>
    createHash('sha256').update(`${seed} ${name} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    oneOf: <T>(items: readonly T[]) => items[between(0, items.length - 1)],
    shuffled: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, place: next() }))
        .sort((a, b) => a.place - b.place)
        .map(({ item }) => item),
  };
}

export type Random = ReturnType<typeof randomOf>;
