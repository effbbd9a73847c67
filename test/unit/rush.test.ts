import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Rush } from '../../activities/rush.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** When the result of each pass came back, for passes that take these times. */
async function returnTimes(durations: number[]) {
  const [rush, deadline] = [new Rush(), Date.now()];
  const times = durations.map(async (duration) => {
    await rush.run(deadline, () => new Promise((resolve) => setTimeout(resolve, duration)));
    return Date.now() - deadline;
  });
  await vi.runAllTimersAsync();
  return Promise.all(times);
}

test('a pass on its own returns at once', async () => {
  expect(await returnTimes([10])).toEqual([10]);
});

test('passes that overlap return with the last', async () => {
  expect(await returnTimes([10, 300, 40])).toEqual([300, 300, 300]);
});

test('a slow pass holds the others for less time than their workflows wait', async () => {
  expect(await returnTimes([10, 9000, 1800])).toEqual([1500, 9000, 1800]);
});
