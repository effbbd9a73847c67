import { expect, test } from 'vitest';
import { DeleteScheduler } from '../../activities/scheduler/scheduled-delete.js';

test('only a late delete shows that another worker has a queue', () => {
  const scheduler = new DeleteScheduler(async () => undefined);
  scheduler.sawDelete('default.namespace.prompt', 20);
  expect(scheduler.wereOthersBehind(60_000)).toBe(false);
  scheduler.sawDelete('default.namespace.queued', 900);
  expect(scheduler.wereOthersBehind(60_000)).toBe(true);
});
