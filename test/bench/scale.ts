// What waiting costs: API requests, memory, the time to adopt, and a restart.
import { setTimeout as sleep } from 'node:timers/promises';
import { readAudit } from '../support/audit.js';
import { type Stack, startStack } from '../support/stack.js';
import { createNamespaces, schedule, untilWaiting } from './load.js';
import { residentMegabytes, startProfile } from './processes.js';

const MINUTE = 60_000;
/** Every watch is renewed once in this time. */
const WATCH_CYCLE = 3 * MINUTE;

/** A watch counts when it is opened, any other request when it is answered. */
function requestsSince({ plane }: Stack, since: number) {
  const all = [
    ...readAudit(plane.auditLog).filter(({ verb }) => verb !== 'watch'),
    ...readAudit(plane.auditLog, 'ResponseStarted'),
  ];
  return all.filter(({ user, receivedAt }) => user === 'curfew' && receivedAt >= since);
}

/** Creates namespaces while no worker runs, and times a new worker from ready until all `total` wait. */
async function adopt(stack: Stack, count: number, total: number) {
  await createNamespaces(stack, schedule(`waiting-${total}`, count, Date.now() + 600 * MINUTE, 0), true);
  const worker = await stack.startWorker();
  const [started, profile] = [Date.now(), startProfile(stack, worker)];
  await untilWaiting(stack, total);
  return { worker, adoption: { count, seconds: (Date.now() - started) / 1000, cpuSeconds: profile() } };
}

export async function measureScale(stack: Stack) {
  const few = await startStack();
  await adopt(few, 10, 10);
  const small = await adopt(stack, 1000, 1000);
  const idleSince = Date.now();
  await sleep(WATCH_CYCLE);
  const perMinute = (each: Stack) => requestsSince(each, idleSince).length / (WATCH_CYCLE / MINUTE);
  const requestsPerMinute = { 10: perMinute(few), 1000: perMinute(stack) };
  const smallRss = residentMegabytes(small.worker.pid);
  await Promise.all([few.stop(), small.worker.stop()]);

  const large = await adopt(stack, 9000, 10_000);
  await sleep(WATCH_CYCLE);
  const largeRss = residentMegabytes(large.worker.pid);
  await large.worker.stop();
  const listing = Date.now();
  const listed = (await stack.curfew.list()).length;
  const list = { listed, seconds: (Date.now() - listing) / 1000 };

  const restartedAt = Date.now();
  await stack.startWorker();
  await sleep(30_000);
  // A workflow that wakes reads its namespace.
  const reads = requestsSince(stack, restartedAt).filter(
    ({ verb, name }) => verb === 'get' && name?.startsWith('waiting-'),
  );
  return {
    requestsPerMinute,
    rssMegabytes: { 1000: smallRss, 10_000: largeRss },
    adoption: [small.adoption, large.adoption],
    list,
    wokenByRestart: reads.length,
  };
}
