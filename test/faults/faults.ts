// The faults, in two lanes that overlap: one ends and freezes processes, the other meddles in the proxy.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Action, ProxiedRequest } from '../support/proxy.js';
import type { TestWorker } from '../support/stack.js';
import { type Dice, diceFor } from './dice.js';
import { Ephemeral } from './workload/namespaces.js';
import { POD_HOSTS, Reaper } from './workload/reapers.js';
import { holdBack, insist, sleepUntil, type World } from './world.js';

export interface Scene extends World {
  workers: TestWorker[];
  startWorker(): Promise<TestWorker>;
}

type Fault = (scene: Scene, dice: Dice, name: string) => Promise<unknown>;

/** No worker runs while a deadline passes, and signals arrive on both sides of it. Only the inbox can save them. */
const outage: Fault = async (scene, dice, name) => {
  const [early, late] = [new Ephemeral(scene, `${name}-early`, 4000), new Ephemeral(scene, `${name}-late`, 4000)];
  const reaper = new Reaper(scene, name, dice.pick(POD_HOSTS));
  await reaper.begin('library', 5000);
  // Last, so that however slow the reaper was, their deadlines are still ahead.
  await Promise.all([early.begin('up'), late.begin('up')]);
  await Promise.all(scene.workers.map((worker) => worker.kill()));
  // A DELETE that is already on its way is the final attempt, and may win.
  await Promise.all(scene.delayed);
  const period = { from: Date.now(), to: Infinity };
  scene.ledger.outages.push(period);

  const terms = { span: scene.provocationSpan };
  const bystanders = dice.shuffle([...scene.live]).slice(0, 8);
  await Promise.all(bystanders.map((each) => each.steer('extend', 'signal', { span: 4000 })));
  await early.steer('extend', 'signal', terms);
  await sleepUntil(Math.max(early.deadline, late.deadline, reaper.deadline) + 300);
  await Promise.all([late, reaper].map((each) => each.steer('extend', 'signal', terms)));

  period.to = Date.now();
  scene.workers = await Promise.all(scene.workers.map(() => scene.startWorker()));
};

const PROCESS_FAULTS: Record<string, Fault> = {
  async 'wipe-temporal'({ stack, ledger }) {
    const period = { from: Date.now(), to: Infinity };
    ledger.wipes.push(period);
    await stack.temporal.wipe();
    period.to = Date.now();
  },
  'kill-api-server': ({ stack: { plane } }) => plane.apiServer.kill().then(() => plane.apiServer.start()),
  'kill-all-workers': outage,
  async 'kill-worker'(scene, dice) {
    const victim = dice.between(0, scene.workers.length - 1);
    await scene.workers[victim]!.kill();
    scene.workers[victim] = await scene.startWorker();
  },
  async 'freeze-worker'({ workers }, dice) {
    const victim = dice.pick(workers);
    victim.signal('SIGSTOP');
    await sleep(dice.between(2000, 7000));
    victim.signal('SIGCONT');
  },
  'kill-temporal': ({ stack: { temporal } }) => temporal.kill().then(() => temporal.start()),
};

const isWrite = ({ method, path }: ProxiedRequest) => method !== 'GET' && !path.endsWith('/events');

/** Meddles with most of the requests that match for a few seconds, and until it has hit one. */
function meddle(
  matches: (request: ProxiedRequest) => boolean,
  act: (scene: Scene, dice: Dice) => Promise<Action | void>,
) {
  return async (scene: Scene, dice: Dice) => {
    const duration = dice.between(1000, 3000);
    let hits = 0;
    const remove = scene.stack.proxy.intercept((request) => {
      if (!matches(request) || !dice.chance(0.7)) return undefined;
      hits++;
      return act(scene, dice);
    });
    await sleep(duration);
    await insist('a request to meddle with', () => hits).finally(remove);
  };
}

const onWatches =
  (action: 'silenceWatches' | 'expireWatches'): Fault =>
  async ({ stack: { proxy } }) => {
    await insist('an open watch', proxy.openWatches);
    proxy[action]();
  };

const ERRORS = [{ status: 500 }, { status: 503 }, { status: 504 }, { status: 502, html: '<h1>Bad Gateway</h1>' }];

const PROXY_FAULTS: Record<string, Fault> = {
  'http-429': meddle(Boolean, async () => ({ status: 429, retryAfter: 1 })),
  'http-5xx': meddle(Boolean, async (_, dice) => dice.pick(ERRORS)),
  'lost-replies': meddle(isWrite, async () => 'lose-reply'),
  'delayed-writes': meddle(isWrite, (scene, dice) => holdBack(scene, sleep(dice.between(200, 7000)))),
  'silent-watches': onWatches('silenceWatches'),
  'expired-watches': onWatches('expireWatches'),
};

const FAULTS = { ...PROCESS_FAULTS, ...PROXY_FAULTS };
export const FAULT_NAMES = Object.keys(FAULTS);

/** The lanes of a run. The first round has every kind once, in a fixed order. */
export function planFaults(seed: number, count: number, isWanted: (kind: string) => boolean) {
  const dice = diceFor(seed, 'faults');
  const kinds = FAULT_NAMES.filter(isWanted);
  while (kinds.length > 0 && kinds.length < count) {
    // A wipe excuses what lived in Temporal alone, so the last part of a run has none.
    const mayWipe = kinds.length < count * 0.4;
    const round = [...FAULT_NAMES, ...Object.keys(PROXY_FAULTS)].filter(isWanted);
    kinds.push(...dice.shuffle(round).map((kind) => (kind === 'wipe-temporal' && !mayWipe ? 'kill-worker' : kind)));
  }
  const plan = kinds.slice(0, count).map((kind, index) => ({
    kind,
    inject: (scene: Scene) => FAULTS[kind]!(scene, diceFor(seed, `fault ${index}`), `outage-${index}`),
  }));
  return [PROCESS_FAULTS, PROXY_FAULTS].map((lane) => plan.filter(({ kind }) => kind in lane));
}
