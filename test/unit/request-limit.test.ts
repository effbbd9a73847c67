import { expect, onTestFinished, test, vi } from 'vitest';
import { RequestLimit } from '../../concurrency/request-limit.js';

test('slow requests make room for others, up to a bound, and one that gives up takes no room', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const limit = new RequestLimit();
  const admitted: (() => void)[] = [];
  const ask = (signal = new AbortController().signal) =>
    limit.acquire(signal).then((release) => admitted.push(release));
  const after = (ms: number) => vi.advanceTimersByTimeAsync(ms).then(() => admitted.length);

  for (let index = 0; index < 32; index++) void ask();
  const impatient = new AbortController();
  const abandoned = ask(impatient.signal);
  for (let index = 0; index < 1000; index++) void ask();
  impatient.abort(new Error('gave up'));
  await expect(abandoned).rejects.toThrow('gave up');
  expect([await after(0), await after(1000), await after(60_000)]).toEqual([32, 64, 256]);
  admitted[0]!();
  admitted[0]!();
  expect(await after(0)).toBe(257);
});
