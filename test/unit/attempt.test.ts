import { expect, test } from 'vitest';
import { holdupOf } from '../../activities/attempt.js';
import type { Dependencies } from '../../activities/context.js';
import { NAMESPACES, pathOf } from '../../activities/kube/resources.js';
import { Throttle } from '../../activities/throttle.js';

const brakeOn = (deadlineAge: number, inboxAge: number, slowAttempts = 0) => {
  const now = Date.now();
  const dependencies = { settings: { paused: false }, throttle: new Throttle(null) } as Dependencies;
  return holdupOf(now - deadlineAge, { emptiedAt: now - inboxAge, slowAttempts }, dependencies)?.brake;
};

test('an attempt needs an inbox that was emptied after the deadline, and only a moment ago', () => {
  expect(brakeOn(0, 0)).toBeUndefined();
  expect(brakeOn(10, 11)).toBe('inbox');
  expect(brakeOn(60_000, 10_000)).toBe('slow');
});

test('attempts that are always slow get through in the end, unless they are minutes stale', () => {
  expect(brakeOn(60_000, 10_000, 4)).toBeUndefined();
  expect(brakeOn(600_000, 120_000, 99)).toBe('slow');
});

test('the throttle grants its rate in any one second, and spreads out those that it turns away', () => {
  const throttle = new Throttle(2);
  expect([0, 100, 200, 200, 200].map((now) => throttle.take(now))).toEqual([0, 0, 800, 1300, 1800]);
  expect([1000, 1000, 1100].map((now) => throttle.take(now) === 0)).toEqual([true, false, true]);
});

test('a rate below one is one delete in so many seconds', () => {
  const throttle = new Throttle(0.25);
  expect([0, 3999, 4000].map((now) => throttle.take(now) === 0)).toEqual([true, false, true]);
});

test('an empty name never becomes a request for the whole collection', () => {
  expect(() => pathOf({ ...NAMESPACES, name: '' })).toThrow('a name is empty');
  expect(pathOf({ ...NAMESPACES, name: 'a/../b' })).toBe('/api/v1/namespaces/a%2F..%2Fb');
});
