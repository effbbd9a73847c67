import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { MINUTE, SECOND } from '../../model/values/duration.js';
import { FinalizerWatcher } from '../../worker/watcher/finalizers.js';
import { Resync } from '../../worker/watcher/resync.js';
import { WorkQueue } from '../../worker/watcher/work-queue.js';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** For each time that Temporal is asked about the finalizer of a namespace that goes after `span`: was one wanted? */
async function askedIfGoneAfter(span: number) {
  const since = Date.now();
  const terminating = { termination: { since, getsFinalizer: true, resourceVersion: '1' } };
  let entry: typeof terminating | undefined = terminating;
  const asked: boolean[] = [];
  const context = {
    settings: { finalize: { after: MINUTE } },
    now: Date.now,
    queue: new WorkQueue(expect.unreachable, new AbortController().signal),
    workflows: { idOf: () => 'finalizer', ensure: async (_, wanted) => void asked.push(wanted) },
  };
  const watcher = new FinalizerWatcher(context, { entry: () => entry, stuckAt: () => since + MINUTE });
  watcher.changed('pr-42', undefined);
  await vi.advanceTimersByTimeAsync(span);
  entry = undefined;
  watcher.changed('pr-42', terminating);
  await vi.runAllTimersAsync();
  return asked;
}

test('a namespace that goes before it is stuck costs Temporal no call for a finalizer', async () => {
  expect(await askedIfGoneAfter(10 * SECOND)).toEqual([]);
});

test('a stuck namespace gets a finalizer, which is looked up again when the namespace goes', async () => {
  expect(await askedIfGoneAfter(2 * MINUTE)).toEqual([true, false]);
});

test('a resync wakes a finalizer whose namespace has gone, and no other', () => {
  const namespaces = { names: () => [], entry: (name) => (name === 'there' ? {} : undefined) };
  const targets = { isSynced: true, namespaces, subjects: () => [], objects: {}, breaker: {} };
  const watcher = { scheduleChecks() {}, names: () => [] };
  const open = ['there', 'gone'].map((name) => ({ subject: { kind: 'finalizer', name }, state: 'terminating' }));
  expect(new Resync(targets, watcher, watcher, watcher).compare(open).behind).toEqual([open[1].subject]);
});
