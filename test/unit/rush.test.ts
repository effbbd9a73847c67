import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Rush } from '../../activities/rush.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** When the results came back, for passes with one deadline that take these times. */
async function returnTimes(durations: number[]) {
  const [rush, deadline] = [new Rush(), Date.now()];
  const times = durations.map(async (duration) => {
    const leave = rush.join(deadline);
    await rush.run(deadline, () => new Promise((resolve) => setTimeout(resolve, duration)));
    leave();
    return Date.now() - deadline;
  });
  await vi.runAllTimersAsync();
  const all = await Promise.all(times);
  expect(rush.isCrowded(deadline)).toBe(false);
  return [...new Set(all)];
}

const quick = (count: number) => Array.from({ length: count }, () => 10);

test('a few passes do not wait for each other', async () => {
  expect(await returnTimes([10, 300, 40])).toEqual([10, 300, 40]);
});

test('a crowd returns with its last pass', async () => {
  expect(await returnTimes([...quick(100), 300])).toEqual([300]);
});

test('a crowd does not wait for ever for one pass', async () => {
  expect(await returnTimes([...quick(100), 50_000])).toEqual([30_000, 50_000]);
});

test('a large crowd takes turns', async () => {
  expect(await returnTimes(quick(400))).toEqual([30]);
});

test('deadlines seconds apart are no crowd', () => {
  const rush = new Rush();
  for (let index = 0; index < 200; index++) rush.join(index * 300);
  expect(rush.isCrowded(30_000)).toBe(false);
});
