// The annotation curfew/paused on the namespace default. It holds for the whole cluster, so these tests take turns.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startOptionsOf } from '../../model/contract.js';
import { createMany } from '../support/cleaners.js';
import { EPHEMERAL, podSpec, untilTime } from '../support/objects.js';
import { type Stack, startStack } from '../support/stack.js';
import {
  followWorkflow,
  type ListeningWorker,
  startListeningWorker,
  type Targets,
  targetsOf,
} from '../support/targets.js';
import { isDeleteIn } from '../support/traffic.js';
import { until } from '../support/wait.js';

const SETTINGS = {
  kinds: ['secrets'],
  breaker: null,
  allow: ['shop-*'],
  defaults: { grace: '0s' },
  configGc: { minAge: '1s' },
};

let stack: Stack;
let targets: Targets;
let worker: ListeningWorker;

beforeAll(async () => {
  stack = await startStack({ proxy: true });
  targets = targetsOf(stack);
  worker = await startListeningWorker(stack, SETTINGS);
});
afterAll(() => stack?.stop());

const pause = (value: string | null) =>
  targets.target('namespaces', undefined, 'default').annotate({ 'curfew/paused': value });
const untilMetric = (value: number) => until(async () => (await worker.metric('curfew_paused')) === value);

/** One of each thing that curfew deletes, all due in a second or two. */
async function makeDue(name: string) {
  const shop = `shop-${name}`;
  const annotations = { 'curfew/timeout': '1s' };
  await targets.namespace(shop);
  const things = await Promise.all([
    targets.namespace(name, { labels: EPHEMERAL, annotations }),
    targets.create('secrets', shop, 'token', { annotations }),
    targets.create('pods', shop, 'load', { labels: { app: 'load' }, body: { spec: podSpec() } }),
    targets.configMap(shop, 'unused', { labels: { 'curfew/collect': 'true' } }),
  ]);
  const reaper = followWorkflow(stack, { kind: 'reaper', namespace: shop, name: 'load' });
  await stack.client.workflow.start('podReaper', {
    ...startOptionsOf('default', reaper.subject),
    args: [{ name: 'load', namespace: shop, selector: 'app=load', lifetime: '2s' }],
  });
  const watched = [things[0], things[1], followWorkflow(stack, { kind: 'config', name: shop })];
  return {
    startWorkflows: () => Promise.all(watched.map((each) => each.start())),
    untilHeldUp: () => Promise.all([...watched, reaper].map((each) => each.until(/deletion is paused until/))),
    deletes: () => things.flatMap((each) => each.deletes()),
    firstDeletedAt: async () =>
      Math.min(...(await Promise.all(things.map((each) => each.deleted()))).map(({ receivedAt }) => receivedAt)),
  };
}

test('a pause keeps namespaces, objects, pods and ConfigMaps, also across a restart, until it is taken off', async () => {
  await pause('forever');
  await untilMetric(1);
  const due = await makeDue('paused');
  for (const status of await due.untilHeldUp()) {
    expect(status).toMatchObject({ state: 'due', reason: expect.stringContaining('curfew unpause') });
  }
  await worker.kill();
  worker = await startListeningWorker(stack, SETTINGS);
  await untilMetric(1);
  const endedAt = Date.now();
  await pause(null);
  expect(await due.firstDeletedAt()).toBeGreaterThanOrEqual(endedAt);
  await untilMetric(0);
});

test('a worker whose watch is silent obeys a pause all the same', async () => {
  stack.proxy.silenceWatches();
  await pause('forever');
  const due = await makeDue('unseen');
  await due.startWorkflows();
  await due.untilHeldUp();
  expect([await worker.metric('curfew_paused'), due.deletes()]).toEqual([0, []]);
  stack.proxy.expireWatches();
  await untilMetric(1);
  const endedAt = Date.now();
  await pause(null);
  expect(await due.firstDeletedAt()).toBeGreaterThanOrEqual(endedAt);
});

test('a pause in the middle of a sweep of ConfigMaps keeps the rest, and the count of those that went', async () => {
  const collector = followWorkflow(stack, { kind: 'config', name: 'shop-many' });
  await pause('forever');
  await targets.namespace('shop-many');
  const labels = { 'curfew/collect': 'true', 'curfew/obsolete': 'true' };
  const annotations = { 'curfew/unused-since': '2020-01-01T00:00:00Z' };
  await createMany(20, (name) => targets.configMap('shop-many', name, { labels, annotations }));
  await untilTime(Date.now() + 1000);
  await collector.until(/deletion is paused.*20 unused/);
  const lift = stack.proxy.intercept(async (request) => {
    if (!isDeleteIn('shop-many')(request)) return;
    await pause('forever');
    await untilMetric(1);
  });
  await pause(null);
  const status = await collector.until(/deletion is paused(?!.*20 unused)/);
  lift();
  const left = await stack.kube.list('/api/v1/namespaces/shop-many/configmaps');
  expect(left.length).toBeGreaterThanOrEqual(4);
  expect(status).toMatchObject({ state: 'due', deleted: 20 - left.length });
  await pause(null);
  await untilMetric(0);
});

test('a pause with a time ends by itself', async () => {
  const endsAt = Date.now() + 8000;
  await pause(new Date(endsAt).toISOString());
  const due = await makeDue('timed');
  expect(await due.firstDeletedAt()).toBeGreaterThanOrEqual(endsAt);
  await untilMetric(0);
});
