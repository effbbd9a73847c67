// The same deadlines for three contenders, one after another on the same servers.
import { setTimeout as sleep } from 'node:timers/promises';
import { namespacePath } from '../support/objects.js';
import type { Stack } from '../support/stack.js';
import {
  createNamespaces,
  type Due,
  latenessOf,
  RIVAL_KEY,
  schedule,
  summarise,
  untilQuiet,
  untilWaiting,
} from './load.js';
import { startProfile } from './processes.js';

const POLL_INTERVAL = 30_000;
const sleepUntil = (at: number) => sleep(Math.max(0, at - Date.now()));

/** The best that anything can do: a timer and a DELETE, with no read, no record and no memory of a crash. */
async function floor({ kube }: Stack, load: Due[]) {
  await Promise.all(
    load.map(({ name, deadline }) => sleepUntil(deadline + 1).then(() => kube.delete(namespacePath(name)))),
  );
}

/** Lists every 30 s and deletes what is due. Its ticks fall half an interval after the first deadline, its average luck. */
async function poller({ kube }: Stack, load: Due[], spread: number) {
  let left = load.length;
  for (let tick = load[0]!.deadline + (spread > 0 ? 0 : POLL_INTERVAL / 2); left > 0; tick += POLL_INTERVAL) {
    await sleepUntil(tick);
    const due = (await kube.list('/api/v1/namespaces')).filter(
      ({ metadata }: { metadata: { deletionTimestamp?: string; annotations?: Record<string, string> } }) =>
        !metadata.deletionTimestamp && Date.parse(metadata.annotations?.[RIVAL_KEY] ?? '') <= Date.now(),
    );
    await Promise.all(
      due.map(({ metadata }: { metadata: { name: string } }) => kube.delete(namespacePath(metadata.name))),
    );
    left -= due.length;
  }
}

export async function measureCurfew(stack: Stack, prefix: string, count: number, spread: number) {
  const worker = await stack.startWorker();
  const load = schedule(`${prefix}-curfew`, count, Date.now() + 15_000 + count * 50, spread);
  await createNamespaces(stack, load, true);
  await untilWaiting(stack, count, load[0]!.deadline - Date.now());
  await sleepUntil(load[0]!.deadline - 50);
  const profile = startProfile(stack, worker);
  // The worker's own log is cheap to poll, and tells when to stop the profile.
  await sleepUntil(load.at(-1)!.deadline);
  while (worker.output().split('"event":"delete"').length <= count) await sleep(200);
  const cpuSeconds = profile();
  const samples = await latenessOf(stack, load);
  return { worker, result: { ...summarise(samples), cpuSeconds, samples } };
}

export async function measureLateness(stack: Stack, prefix: string, count: number, spread: number) {
  const rival = async (name: string, run: typeof poller) => {
    const load = schedule(`${prefix}-${name}`, count, Date.now() + 5000, spread);
    await createNamespaces(stack, load, false);
    await run(stack, load, spread);
    const samples = await latenessOf(stack, load);
    await untilQuiet(stack);
    return { ...summarise(samples), samples };
  };
  const { worker, result: curfew } = await measureCurfew(stack, prefix, count, spread);
  await untilQuiet(stack);
  await worker.stop();
  return { curfew, floor: await rival('floor', floor), poller: await rival('poller', poller) };
}
