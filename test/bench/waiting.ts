// What one worker costs while namespaces wait: with ten of them, and then with many.
import { setTimeout as sleep } from 'node:timers/promises';
import type { TestWorker } from '../support/stack.js';
import { startWorkers } from './contenders.js';
import { callsOf, countCalls, requestsOfLoad } from './counts.js';
import { createNamespaces, schedule, untilWaiting } from './load.js';
import { cpuSeconds, residentMegabytes, startProfile } from './processes.js';
import { againstRelease, type Run, type Scenario } from './scenario.js';

const FEW = 10;
/** Further off than the earliest warning. */
const LIFETIME = 30 * 86_400_000;
/** A resync that lists while workflows are being started checks all that it missed, so one must be over first. */
const SETTLING = { few: 10_000, many: 90_000 };
/** The default of `watch.repair`, so that it holds one resync. */
const WINDOW = 60_000;

/** No history gets an event, and nothing is billed as an Action, without one of these. */
const WRITES = /^(Start|Signal|Update|Execute|Query|Respond|RecordActivity)/;
const READS = /^(List|Count|Describe|Get)/;

async function costAtRest({ stack }: Run, worker: TestWorker, settling: number) {
  await sleep(settling);
  const [since, counted] = [Date.now(), await countCalls(stack)];
  await sleep(WINDOW);
  const calls = await counted();
  return {
    rssMegabytes: residentMegabytes(worker.pid),
    requests: requestsOfLoad(stack, since).length,
    writes: callsOf(calls, WRITES),
    reads: callsOf(calls, READS),
    calls,
  };
}

async function measure(run: Run) {
  const { stack, size } = run;
  // The controllers would fill each namespace, which only takes time.
  await stack.plane.controllerManager.kill();
  const worker = (await startWorkers(run, 1))[0]!;
  const startCpuSeconds = cpuSeconds(worker.pid);
  await createNamespaces(stack, schedule('few', FEW, Date.now() + LIFETIME, 0), true);
  await untilWaiting(stack, FEW);
  const few = await costAtRest(run, worker, SETTLING.few);

  const profile = startProfile(stack, [worker]);
  await createNamespaces(stack, schedule('many', size, Date.now() + LIFETIME, 0), true);
  await untilWaiting(stack, FEW + size);
  const adoptionCpuSeconds = profile();
  return { startCpuSeconds, adoptionCpuSeconds, few, many: await costAtRest(run, worker, SETTLING.many) };
}

export const waiting: Scenario<Awaited<ReturnType<typeof measure>>> = {
  size: 10_000,
  contenders: ['curfew', 'release'],
  isCounted: true,
  measure,
  rows({ curfew, release }) {
    const over = againstRelease({ curfew, release });
    const growth = (kind: 'requests' | 'writes' | 'reads') => curfew && curfew.many[kind] - curfew.few[kind];
    return [
      over("the worker's RSS", ({ many }) => many.rssMegabytes.now, 0.75),
      over("the worker's CPU to adopt them", ({ adoptionCpuSeconds }) => adoptionCpuSeconds.workers),
      ['API requests that they add to an idle minute', growth('requests'), { atMost: 0 }],
      ['calls that make an event or an Action, likewise', growth('writes'), { atMost: 0 }],
      ['reads from Temporal, likewise', growth('reads'), { atMost: 0 }],
    ];
  },
};
