import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';

type Truthy<T> = Exclude<T, false | 0 | '' | null | undefined>;

/** Polls until `check` returns something truthy without throwing, and returns that. Times are in milliseconds. */
export async function until<T>(
  check: () => T | Promise<T>,
  { timeout = 30_000, interval = 100, what = String(check) } = {},
): Promise<Truthy<T>> {
  // Made here, so that its stack shows the test that waited.
  const failure = new Error();
  const giveUpAt = Date.now() + timeout;
  let last;
  do {
    try {
      const value = await check();
      if (value) return value as Truthy<T>;
      last = `value: ${inspect(value)}`;
    } catch (error) {
      last = `error: ${error instanceof Error ? error.message : inspect(error)}`;
    }
    await sleep(interval);
  } while (Date.now() < giveUpAt);
  failure.message = `waited ${timeout} ms for ${what}; the last ${last}`;
  throw failure;
}
