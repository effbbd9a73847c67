import pLimit from 'p-limit';
import { expect, onTestFinished, test } from 'vitest';
import { deadlineOf, objectsOf } from '../support/objects.js';
import { startStack } from '../support/stack.js';
import { until } from '../support/wait.js';

const SIGNALS = 10_000;

test('10,000 signals to one workflow lose none, and keep its history bounded', { timeout: 420_000 }, async () => {
  const stack = await startStack();
  onTestFinished(() => stack.stop());
  await stack.startWorker();
  const before = await stack.curfew.up('flood');
  const handle = stack.client.workflow.getHandle(before.workflowId);

  // Each adds one second, so the deadline counts them.
  await pLimit(8).map(Array.from({ length: SIGNALS }), () => handle.signal('extend', '1s'));
  const after = await handle.executeUpdate<{ deadline: string }, [string]>('extend', { args: ['1s'] });

  expect(deadlineOf(after) - deadlineOf(before)).toBe((SIGNALS + 1) * 1000);
  expect(Date.parse((await objectsOf(stack).annotations('flood'))['curfew/keep-until']!)).toBe(deadlineOf(after));
  const lengths = await until(async () => {
    const closed = [];
    for await (const run of stack.client.workflow.list({ query: "ExecutionStatus = 'ContinuedAsNew'" }))
      closed.push(run.historyLength);
    return closed.length >= 2 && closed;
  });
  // Temporal warns at 10,240 events.
  expect(Math.max(...lengths)).toBeLessThan(8192);
});
