import { createHash } from 'node:crypto';

export type Dice = ReturnType<typeof diceFor>;

/** Each life and each fault has dice of its own, so that a seed makes the same choices whatever the timing. */
export function diceFor(seed: number, owner: string) {
  let throws = 0;
  const next = () => createHash('sha256').update(`${seed} ${owner} ${throws++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (low: number, high: number) => low + Math.floor(next() * (high - low + 1));
  return {
    between,
    chance: (probability: number) => next() < probability,
    pick: <T>(choices: readonly T[]) => choices[between(0, choices.length - 1)]!,
    shuffle: <T>(items: readonly T[]) =>
      items
        .map((item) => ({ item, rank: next() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
