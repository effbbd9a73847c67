// The worker's side of requests through Kubernetes, with two workers. The roles' table is in test/deploy.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { installClusterResources } from '../../sandbox/cluster-resources.js';
import { nextSecond } from '../support/cleaners.js';
import { requestsOf } from '../support/lifetime-requests.js';
import { type Stack, startStack, type TestWorker } from '../support/stack.js';
import { followWorkflow, type Targets, targetsOf } from '../support/targets.js';
import { until } from '../support/wait.js';

const HOUR = 3_600_000;
const EPHEMERAL = { 'curfew/ephemeral': 'true' };
const EXTEND = { action: 'extend', with: '1h' };
const POD = { spec: { containers: [{ name: 'main', image: 'none' }] } };
const settings = {
  kinds: ['configmaps'],
  maxLifetime: '1d',
  defaults: { overdueGrace: '0s' },
  rules: [
    { name: 'shop', names: ['shop-pr-*'], from: ['shop-ci'], timeout: '1h' },
    { name: 'capped', names: ['capped-*'], timeout: '10s', maxLifetime: '10s' },
  ],
};

let stack: Stack;
let targets: Targets;
let requests: ReturnType<typeof requestsOf>;
let workers: TestWorker[];

const startWorkers = async (count: number, more = {}) =>
  (workers = await Promise.all(
    Array.from({ length: count }, () => stack.startWorker({ settings: { ...settings, ...more } })),
  ));
const auditLines = () => workers.flatMap((worker) => worker.logs()).filter(({ audit }) => audit);
const workerCalls = () =>
  stack.audit().filter(({ user, resource }) => user === 'curfew' && resource === 'lifetimerequests');

async function ephemeral(name: string, timeout = '1h', labels = {}) {
  const namespace = await targets.namespace(name, {
    labels: { ...EPHEMERAL, ...labels },
    annotations: { 'curfew/timeout': timeout },
  });
  await until(async () => (await namespace.status()).uid);
  return namespace;
}

/** Stores a request that no workflow hears of until `release`: it waits behind one whose answer cannot be written. */
async function storeUnheard(namespace: string, spec: { action: string; target?: string; with: unknown }) {
  const name = `ahead-${randomUUID()}`;
  const release = stack.proxy.intercept(({ path }) => (path.endsWith(`${name}/status`) ? { status: 503 } : undefined));
  await requests.create(namespace, { action: 'extend', target: spec.target, with: 'soon' }, { name });
  const request = await requests.create(namespace, spec);
  return async () => (release(), (await requests.answered(request)).status);
}

beforeAll(async () => {
  stack = await startStack({ proxy: true });
  [targets, requests] = [targetsOf(stack), requestsOf(stack.kube)];
  await targets.namespace('shop-ci', { labels: { 'curfew/team': 'shop' } });
  await startWorkers(2);
});
afterAll(() => stack.stop());

test('deletes without a look for requests where they are not installed, and takes them once they are', async () => {
  await (await ephemeral('plain', '2s')).deleted();
  expect(workerCalls().filter(({ namespace }) => namespace)).toEqual([]);

  await installClusterResources(stack.plane.kubeconfig);
  await ephemeral('first');
  await until(async () => (await requests.ask('first', { action: 'status' })).result === 'Applied');
});

describe.concurrent('with two workers', () => {
  test('an extend counts once, and says whether its name is verified', async () => {
    const namespace = await ephemeral('once', '1h', { 'curfew/team': 'blue' });
    const { user } = await requests.whoAmI();
    const answer = await requests.ask('once', { action: 'extend', with: { by: '2h' }, requester: user });
    const deadline = new Date(namespace.createdAt + 3 * HOUR).toISOString();
    expect(answer).toMatchObject({
      result: 'Applied',
      message: expect.stringContaining('kept until'),
      reply: { applied: true, deadline, team: 'blue', kept: { requester: user, verified: true } },
    });
    const line = await until(() => auditLines().find(({ name, event }) => name === 'once' && event === 'extend'));
    expect(line).toMatchObject({ requester: user, verified: true, team: 'blue' });

    const { reply } = await requests.ask('once', { action: 'extend', with: { by: '1h', requester: 'the boss' } });
    expect(reply.kept).toMatchObject({ requester: 'the boss', verified: false });
    expect(Date.parse(reply.deadline)).toBe(namespace.createdAt + 4 * HOUR);
    const { events } = await namespace.handle.fetchHistory();
    expect(events!.filter((event) => event.workflowExecutionUpdateAcceptedEventAttributes)).toHaveLength(2);
    expect((await requests.ask('once', { action: 'extend', with: '2d' })).message).toContain('maxLifetime');
  });

  test('refuses what is malformed or out of scope, with the cause', async () => {
    const [own, other] = await Promise.all([ephemeral('strict'), ephemeral('neighbour')]);
    const refusal = async (spec: object) => {
      const { result, code, message } = await requests.ask('strict', spec);
      return `${result} ${code}: ${message}`;
    };
    expect(await refusal({ action: 'extend', with: { by: 'soon' } })).toMatch(/^Refused invalid: by is "soon"/);
    expect(await refusal({ action: 'hold', with: { until: '2020-01-01T00:00:00Z' } })).toMatch(
      /^Refused refused: strict: .*in the past/,
    );
    expect(await refusal({ action: 'hold', target: 'widget/x' })).toMatch(/^Refused invalid: "widget" is not a kind/);
    expect(await refusal({ action: 'hold', target: 'cm/missing' })).toMatch(/^Refused not-found/);
    const [there, absent] = [
      await refusal({ action: 'expire', target: 'neighbour' }),
      await refusal({ action: 'expire', target: 'nobody' }),
    ];
    expect(there).toMatch(/^Refused refused: a request in strict cannot steer neighbour/);
    expect(absent).toBe(there.replace('neighbour', 'nobody'));
    for (const each of [own, other]) expect(await each.annotations()).not.toHaveProperty(['curfew/applied-request']);
  });

  test("an object is steered by any name of its kind, and has its namespace's team", async () => {
    const home = await targets.namespace('home', { labels: { 'curfew/team': 'red' } });
    const map = await targets.configMap('home', 'notes', { annotations: { 'curfew/timeout': '1h' } });
    const { reply } = await requests.ask('home', { action: 'hold', target: 'cm/notes' });
    expect(reply).toMatchObject({ state: 'held', resource: 'configmaps' });
    await until(async () => (await map.status()).team === 'red');
    await home.label({ 'curfew/team': 'green' });
    await until(async () => (await stack.client.workflow.count("CurfewTeam = 'green'")).count === 1);
    await requests.ask('home', { action: 'expire', target: 'ConfigMap/notes', with: { force: true } });
    const line = await until(() => auditLines().find(({ name, event }) => name === 'notes' && event === 'delete'));
    expect(line.team).toBe('green');
  });

  test('an expire is answered before its namespace goes', async () => {
    const namespace = await ephemeral('own-end');
    const { metadata } = await requests.create('own-end', { action: 'expire' });
    const deletion = await namespace.deleted();
    const answer = await until(() =>
      workerCalls().find((each) => each.name === metadata.name && each.subresource && each.code === 200),
    );
    expect(answer.receivedAt).toBeLessThanOrEqual(deletion.receivedAt);
  });

  test('a restored or re-applied copy of an answered request shortens nothing', async () => {
    const namespace = await ephemeral('restored');
    await requests.ask('restored', { action: 'hold' });
    const original = await requests.create('restored', { action: 'resume' }, { name: 'resume' });
    const { metadata, spec } = await requests.answered(original);
    await requests.ask('restored', { action: 'hold' });

    const restored = await requests.ask('restored', spec, { annotations: metadata.annotations });
    expect(restored).toMatchObject({ result: 'Refused', message: expect.stringContaining('a copy') });
    await stack.kube.delete(requests.pathOf(original));
    const applied = await requests.ask('restored', spec, { name: 'resume' });
    expect(applied).toMatchObject({ result: 'Refused', message: expect.stringContaining('counts once') });
    expect(await namespace.annotations()).toHaveProperty(['curfew/hold']);
  });

  test('takes options that are too long to keep in memory', async () => {
    const namespace = await ephemeral('wordy');
    const reason = 'because '.repeat(127).trim();
    expect(await requests.ask('wordy', { action: 'hold', with: { reason } })).toMatchObject({ result: 'Applied' });
    expect((await namespace.annotations())['curfew/reason']).toBe(reason);
  });

  test('under a rule with from, Temporal can only keep, and no payload claims otherwise', async () => {
    const name = 'shop-pr-1';
    const namespace = targets.target('namespaces', undefined, name);
    await expect(stack.curfew.up('shop-pr-0')).rejects.toThrow('--from shop-ci');
    const up = await requests.ask('shop-ci', { action: 'up', target: name });
    expect(up).toMatchObject({ result: 'Applied', reply: { team: 'shop', run: expect.any(String) } });
    expect(await targets.target('namespaces', undefined, 'shop-pr-0').read()).toBeUndefined();
    const map = await targets.configMap(name, 'data', { annotations: { 'curfew/timeout': '1h' } });
    await map.until('waiting');

    await expect(namespace.ask('expire')).rejects.toThrow('only through Kubernetes');
    await expect(map.ask('expire')).rejects.toThrow('only through Kubernetes');
    await expect(stack.curfew.gc(name)).rejects.toThrow('only through Kubernetes');
    await expect(stack.curfew.finalize(name, { workloadsOnly: true })).rejects.toThrow('only through Kubernetes');
    const reaper = { name: 'all', namespace: name, selector: 'app=x', lifetime: '1s' };
    await expect(stack.curfew.reap(reaper)).rejects.toThrow('only through Kubernetes');
    expect(await namespace.ask('cancel')).toMatchObject({ state: 'held' });
    const soon = new Date(Date.now() + 60_000).toISOString();
    expect(await namespace.ask('cancel', { until: soon })).toMatchObject({ applied: false });

    const { metadata } = await requests.answered(await requests.create('shop-ci', { action: 'expire', target: name }));
    for (const lifetimeRequest of [`shop-ci/${metadata.name}`, 'shop-ci/none']) {
      await expect(namespace.ask('expire', { force: true, lifetimeRequest })).rejects.toThrow(
        'no open LifetimeRequest',
      );
      await expect(stack.curfew.reap({ ...reaper, lifetimeRequest } as never)).rejects.toThrow(
        'no open LifetimeRequest',
      );
    }
    expect([...namespace.deletes(), ...map.deletes()]).toEqual([]);

    const force = { action: 'expire', with: { force: true } };
    expect(await requests.ask('shop-ci', { ...force, target: `${name}/configmap/data` })).toMatchObject({
      result: 'Applied',
    });
    await map.deleted();
    await requests.ask('shop-ci', { ...force, target: name });
    await namespace.until('deleted');
    const after = await requests.ask('shop-ci', { action: 'status', target: name });
    expect(after.reply).toMatchObject({ state: 'deleted', uid: up.reply.uid });
  });

  test('a reaper is started and steered through Kubernetes', async () => {
    const name = 'shop-pr-2';
    await requests.ask('shop-ci', { action: 'up', target: name });
    const pod = await until(() => targets.create('pods', name, 'load', { labels: { app: 'load' }, body: POD }));
    const target = `${name}/reaper/load`;
    const started = await requests.ask('shop-ci', {
      action: 'reap',
      target,
      with: { selector: 'app=load', lifetime: '1h' },
    });
    expect(started).toMatchObject({ result: 'Applied', reply: { state: 'waiting', count: 1 } });
    await until(() => Date.now() > pod.createdAt + 2000);
    await requests.ask('shop-ci', { action: 'expire', target });
    await followWorkflow(stack, { kind: 'reaper', name: 'load', namespace: name }).until('reaped');
  });

  test('a reaper outlasts a failed first read, and an expire that is older than its extension', async () => {
    const { name, path: place } = await ephemeral('shop-pr-load');
    await targets.create('pods', name, 'load', { labels: { app: 'load' }, body: POD });
    const lift = stack.proxy.intercept(({ path, query }) => {
      if (path !== `${place}/pods` || query.labelSelector !== 'app=load') return undefined;
      lift();
      return { status: 400 };
    });
    const target = `${name}/reaper/load`;
    const reap = { action: 'reap', target, with: { selector: 'app=load', lifetime: '1h' } };
    expect(await requests.ask('shop-ci', reap)).toMatchObject({ result: 'Applied', reply: { state: 'waiting' } });

    const release = await storeUnheard('shop-ci', { action: 'expire', target, with: {} });
    await nextSecond();
    await stack.curfew.extend({ kind: 'reaper', name: 'load', namespace: name }, '1h');
    expect(await release()).toMatchObject({ result: 'Refused', message: expect.stringContaining('came after it') });
  });

  test('a stuck namespace is finalized with the options of a request from another, and not those of a start', async () => {
    const namespace = await targets.namespace('shop-pr-6');
    await targets.configMap(namespace.name, 'guarded', { finalizers: ['example.com/guard'] });
    await stack.kube.delete(namespace.path);
    const finalizer = followWorkflow(stack, { kind: 'finalizer', name: namespace.name });
    const start = { workflowId: finalizer.handle.workflowId, taskQueue: 'curfew-default' };
    await stack.client.workflow.start('namespaceFinalizer', {
      ...start,
      args: [{ name: namespace.name, workloadsOnly: true }],
    });
    await finalizer.until('stuck');
    const finalize = { action: 'finalize', target: namespace.name, with: { workloadsOnly: true } };
    expect(await requests.ask('shop-ci', finalize)).toMatchObject({ result: 'Applied', reply: { state: 'finalized' } });
  });

  test.each([
    { due: 'namespace', asked: 'namespace', name: 'wait-1' },
    { due: 'namespace', asked: 'object', name: 'wait-2' },
    { due: 'object', asked: 'namespace', name: 'wait-3' },
    { due: 'namespace', asked: 'namespace', name: 'shop-pr-5', from: 'shop-ci' },
  ])(
    'the delete of the $due in $name waits for a stored request for the $asked',
    async ({ due, asked, name, from }) => {
      const namespace = await ephemeral(name);
      const map = await targets.configMap(name, 'work', { annotations: { 'curfew/timeout': '1h' } });
      await map.until('waiting');
      const release = await storeUnheard(from ?? name, { ...EXTEND, target: asked === 'object' ? 'cm/work' : name });
      const target = due === 'object' ? map : namespace;
      await target.annotate({ 'curfew/timeout': '1s' });
      await target.until(/waiting for the answer to the LifetimeRequest/);
      expect(await release()).toMatchObject({ result: 'Applied' });
      await until(async () => Date.parse((await target.status()).deadline!) > Date.now() + HOUR / 2);
      expect(target.deletes()).toEqual([]);
    },
  );

  test('a reaper waits for a stored request too', async () => {
    await ephemeral('wait-4');
    const pod = await until(() => targets.create('pods', 'wait-4', 'load', { labels: { app: 'load' }, body: POD }));
    const release = await storeUnheard('wait-4', { ...EXTEND, target: 'reaper/load' });
    await stack.curfew.reap({ name: 'load', namespace: 'wait-4', selector: 'app=load', lifetime: '2s' });
    await followWorkflow(stack, { kind: 'reaper', name: 'load', namespace: 'wait-4' }).until(/waiting for the answer/);
    expect(await release()).toMatchObject({ result: 'Applied', reply: { state: 'waiting' } });
    expect(pod.deletes()).toEqual([]);
  });

  test('an expire that a hold has overtaken is refused', async () => {
    const namespace = await ephemeral('overtaken');
    const release = await storeUnheard('overtaken', { action: 'expire', with: { force: true } });
    const storedAt = Date.now();
    await until(() => Date.now() > storedAt + 1000);
    await namespace.ask('cancel');
    expect(await release()).toMatchObject({ result: 'Refused', message: expect.stringContaining('came after it') });
  });

  test('a flood holds up no other namespace, and keeps nothing past maxLifetime', async () => {
    const calm = await ephemeral('calm');
    const flooded = await targets.namespace('capped-flood');
    // On a slow machine the namespace may go before the last is stored.
    const flood = await Promise.allSettled(
      Array.from({ length: 600 }, () => requests.create(flooded.name, { action: 'extend', with: '1h' })),
    );
    expect(await requests.ask(calm.name, { action: 'extend', with: '1h' })).toMatchObject({ result: 'Applied' });
    const { receivedAt } = await flooded.deleted();
    const answers = workerCalls().filter(
      (each) => each.namespace === flooded.name && each.subresource && each.code === 200,
    );
    expect(answers.filter((each) => each.receivedAt < receivedAt).length).toBeLessThan(flood.length);
  });
});

test('what is stored before the deadline is honoured through an outage of Temporal and of the workers', async () => {
  const [own, unasked, waiting] = await Promise.all([
    ephemeral('no-worker'),
    ephemeral('unasked'),
    ephemeral('no-temporal'),
  ]);

  await stack.temporal.kill();
  const first = await requests.create('no-temporal', EXTEND);
  const stored = [first, await requests.create('shop-ci', { action: 'up', target: 'shop-pr-4' })];
  const said = await until(async () => (await stack.kube.get(requests.pathOf(first))).status);
  expect(said).toEqual({ message: expect.stringContaining('waits for Temporal') });
  await Promise.all(workers.map((worker) => worker.kill()));
  const old = await requests.create('shop-ci', { action: 'touch', target: 'shop-pr-3' });
  const answeredAt = new Date(Date.now() - HOUR / 2).toISOString();
  await stack.kube.put(`${requests.pathOf(old)}/status`, { ...old, status: { result: 'Applied', answeredAt } });
  await targets.namespace('elsewhere');
  const foreign = await requests.create('elsewhere', EXTEND);
  stored.push(await requests.create('no-worker', EXTEND));
  for (const each of [own, unasked, waiting]) await each.annotate({ 'curfew/timeout': '1s' });
  await stack.temporal.start();
  await startWorkers(1, { only: ['no-*', 'un*', 'shop-*'] });

  await unasked.deleted();
  for (const request of stored) expect((await requests.answered(request)).status.result).toBe('Applied');
  for (const each of [own, waiting]) {
    await until(async () => Date.parse((await each.status()).deadline!) > Date.now() + HOUR / 2);
    expect(each.deletes()).toEqual([]);
  }
  expect(await targets.target('namespaces', undefined, 'shop-pr-4').read()).toBeDefined();
  // It is outside `only`, so another installation may still honour it.
  expect(await stack.kube.get(requests.pathOf(foreign))).not.toHaveProperty('status');
  // An answer is removed once it is old, and no sooner.
  await until(async () => !(await stack.kube.get(requests.pathOf(old))));
  expect(await stack.kube.get(requests.pathOf(first))).toBeDefined();
}, 180_000);

test('refuses every request once the admission policy is gone', async () => {
  const namespace = await ephemeral('unchecked');
  await stack.kube.delete('/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/curfew-requests');
  await until(() => workers[0]!.output().includes('LifetimeRequests are refused'));
  const answer = await requests.ask('unchecked', { action: 'expire' });
  expect(answer).toMatchObject({ result: 'Refused', message: expect.stringContaining('curfew-requests is missing') });
  expect(await namespace.annotations()).not.toHaveProperty(['curfew/expired-at']);
});
