import { setTimeout as sleep } from 'node:timers/promises';
import type { Stack } from '../support/stack.js';
import { createNamespaces, latenessOf, schedule, summarise, untilWaiting } from './load.js';

/** Two workers share deadlines at the spread load's rate. One is killed, and the next 10 s are measured. */
export async function measureFailover(stack: Stack) {
  const [doomed] = await Promise.all([stack.startWorker(), stack.startWorker()]);
  const load = schedule('failover', 50, Date.now() + 15_000, 15_000);
  await createNamespaces(stack, load, true);
  await untilWaiting(stack, load.length, load[0]!.deadline - Date.now());
  await sleep(load[0]!.deadline + 5000 - Date.now());
  const killedAt = Date.now();
  await doomed.kill();
  const after = load.filter(({ deadline }) => deadline >= killedAt && deadline <= killedAt + 10_000);
  const adoptedByIt = after.filter((due) => doomed.logs().some(({ name }) => name === due.name)).length;
  return { deadlines: after.length, adoptedByIt, ...summarise(await latenessOf(stack, after)) };
}
