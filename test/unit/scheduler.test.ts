import { expect, test } from 'vitest';
import { Lease } from '../../activities/scheduler/lease.js';
import { DeleteScheduler } from '../../activities/scheduler/scheduled-delete.js';

test("a lease does not ask Temporal until Temporal's clock has reached the deadline", async () => {
  const askedAt: number[] = [];
  async function describeWorkflow() {
    askedAt.push(performance.now());
    return { pendingActivities: [{ activityId: '1', attempt: 1, state: 2 }] };
  }
  const notBefore = performance.now() + 40.5;
  const attempt = { activityId: '1', attempt: 1 };
  await new Lease({ describeWorkflow } as never, attempt as never, undefined, 0, notBefore).confirm();
  expect(askedAt).toHaveLength(1);
  expect(askedAt[0]).toBeGreaterThanOrEqual(notBefore);
});

test('only a late delete shows that another worker has a queue', () => {
  const scheduler = new DeleteScheduler(async () => undefined);
  scheduler.sawDelete('default.namespace.prompt', 20);
  expect(scheduler.wereOthersBehind(60_000)).toBe(false);
  scheduler.sawDelete('default.namespace.queued', 900);
  expect(scheduler.wereOthersBehind(60_000)).toBe(true);
});
