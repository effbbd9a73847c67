// The wiring of the notice, of holds that cover other objects, and of what curfew says afterwards. The unit tests of the
// same names have each decision.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Aged, agedOf, DAY } from '../support/aged.js';
import { workloadSpec } from '../support/cleaners.js';
import { CRDS, defineKind } from '../support/custom-kinds.js';
import { deadlineOf, EPHEMERAL, untilTime } from '../support/objects.js';
import { type Stack, startStack, type TestWorker } from '../support/stack.js';
import { type Target, type Targets, targetsOf } from '../support/targets.js';
import { startTeardownHooks, type TeardownHooks } from '../support/teardown-hooks.js';
import { until } from '../support/wait.js';

const TTL = 'cleanup.kyverno.io/ttl';
const lasting = (timeout: string, annotations = {}) => ({ annotations: { 'curfew/timeout': timeout, ...annotations } });
const ephemeral = (timeout: string) => ({ labels: EPHEMERAL, ...lasting(timeout) });
const custom = (kind: string) => ({ body: { apiVersion: 'example.com/v1', kind } });

let stack: Stack;
let targets: Targets;
let aged: Aged;
let hooks: TeardownHooks;
let worker: TestWorker;

const RULES = [
  { name: 'mistyped', names: ['pay*', 'c*'], timeout: '1m' },
  { name: 'brief', names: ['brief-*'], timeout: '2s' },
  { name: 'unused', kinds: ['secrets'], when: 'metadata.labels.unused', timeout: '7d' },
];
const teardownRule = () => ({
  name: 'torn',
  names: ['torn-*'],
  teardown: [{ name: 'database', timeout: '1s', webhook: { url: hooks.url } }],
});
const settingsWith = (rules: object[]) => ({
  kinds: ['configmaps', 'deployments', 'widgets.example.com', 'gadgets.example.com'],
  dialects: ['kyverno'],
  defaults: { grace: '0s' },
  maxLifetime: '14d',
  rules,
});
const auditOf = (name: string) =>
  until(() => worker.logs().find((line) => line.event === 'delete' && line.name === name));

beforeAll(async () => {
  [stack, hooks] = await Promise.all([startStack({ proxy: true }), startTeardownHooks()]);
  [targets, aged] = [targetsOf(stack), agedOf(stack)];
  await Promise.all([targets.namespace('shop'), ...['Widget', 'Gadget'].map((kind) => defineKind(stack.kube, kind))]);
  worker = await stack.startWorker({ settings: settingsWith([...RULES, teardownRule()]) });
});
afterAll(async () => {
  hooks?.stop();
  await stack?.stop();
});

describe.concurrent('with a worker running', () => {
  test('an old Deployment gets 3 days and a warning, and can be held under maxLifetime', async () => {
    const body = { spec: { replicas: 0, ...workloadSpec({ app: 'web' }) } };
    const web = await aged.create(200 * DAY, 'deployments.apps', 'shop', 'web', { body });
    const annotatedAt = Date.now();
    await web.annotate({ 'curfew/timeout': '8h' });
    expect(deadlineOf(await web.until(/counts from creation/))).toBeGreaterThanOrEqual(annotatedAt + 3 * DAY);
    await until(async () => (await web.events()).some(({ reason }) => reason === 'DeletionSoon'));
    expect(deadlineOf(await web.ask('cancel'))).toBeGreaterThanOrEqual(annotatedAt + 14 * DAY);
    expect((await web.events()).map(({ reason }) => reason)).not.toContain('PastMaxLifetime');
  });

  test("a mistyped rule takes neither one old namespace, which an Event says, nor a platform's", async () => {
    const [calico, payments] = [
      await aged.namespace(DAY, 'calico-system'),
      await aged.namespace(400 * DAY, 'payments'),
    ];
    expect(await payments.until(/over 30 days old/)).toMatchObject({ state: 'blocked', awaitingApproval: true });
    const event = await until(async () =>
      (await payments.events()).find(({ reason }) => reason === 'AwaitingApproval'),
    );
    expect(event.message).toContain('curfew approve payments');
    expect([payments.deletes(), calico.writes(), await calico.hasWorkflow()]).toEqual([[], [], false]);
    const { stdout } = await stack.operatorCli(['plan', '--config', `${stack.dir}/worker-1.yaml`]);
    expect(stdout).toMatch(/calico-system .*platform's own namespace/);
  });

  test('a lifetime with a `when` counts from the match', async () => {
    const secret = await aged.create(400 * DAY, 'secrets', 'shop', 'old');
    const matchedAt = Date.now();
    await secret.label({ unused: 'yes' });
    expect(deadlineOf(await secret.until(/from its match/))).toBeGreaterThanOrEqual(matchedAt + 7 * DAY);
  });

  test('a held object keeps its namespace past the deadline, until expire --force', async () => {
    const namespace = await targets.namespace('holder', ephemeral('1h'));
    const held = await targets.configMap('holder', 'held', lasting('1h'));
    await held.until('waiting');
    await held.ask('cancel');
    await namespace.annotate({ 'curfew/timeout': '1s' });
    await namespace.until(/^held until .* with configmaps\/held -n holder$/);
    await expect(namespace.ask('expire')).rejects.toThrow(/configmaps\/held -n holder is held/);
    expect(namespace.deletes()).toEqual([]);
    await namespace.ask('expire', { force: true });
    expect(await held.until('deleted')).toMatchObject({ reason: 'deleted with its namespace' });
  });

  test('a hold on what is no target keeps no namespace, and the audit line has the first cause', async () => {
    const namespace = await targets.namespace('brief-1', { annotations: { 'curfew/owner': 'shop' } });
    await targets.configMap('brief-1', 'plain', { annotations: { 'curfew/hold': 'forever' } });
    await namespace.deleted();
    expect(await auditOf('brief-1')).toMatchObject({ cause: 'timeout', rule: 'brief', owner: 'shop' });
  });

  test("a namespace's extension covers an object in it, until it is taken off", async () => {
    const namespace = await targets.namespace('extended', ephemeral('1h'));
    await namespace.until('waiting');
    const kept = deadlineOf(await namespace.ask('extend', { by: '2d' }));
    const inside = await targets.configMap('extended', 'inside', lasting('1s'));
    expect([deadlineOf(await inside.until(/with its namespace/)), inside.deletes()]).toEqual([kept, []]);
    await namespace.annotate({ 'curfew/keep-until': null });
    await inside.deleted();
  });

  test('an object can be extended in a namespace whose expired-at is still far off', async () => {
    const annotations = { 'curfew/expired-at': new Date(Date.now() + 7 * DAY).toISOString() };
    await targets.namespace('dated', { labels: EPHEMERAL, annotations });
    const inside = await targets.configMap('dated', 'inside', lasting('1h'));
    const before = deadlineOf(await inside.until('waiting'));
    expect(deadlineOf(await inside.ask('extend', { by: '1d' }))).toBe(before + DAY);
  });

  test('a hold that could not be written on a namespace still covers an object in it', async () => {
    const namespace = await targets.namespace('unwritable', ephemeral('1h'));
    await namespace.until('waiting');
    stack.proxy.intercept(({ method, path }) =>
      method === 'PATCH' && path === namespace.path ? { status: 403, message: 'no edits' } : undefined,
    );
    expect(await namespace.ask('cancel')).toMatchObject({ stored: true });
    const inside = await targets.configMap('unwritable', 'inside', lasting('1s'));
    await inside.until(/it is kept with unwritable/);
    expect(inside.deletes()).toEqual([]);
  });

  test("an object's hold is not acknowledged while a delete of its namespace, which takes no write, is on its way", async () => {
    const namespace = await targets.namespace('unfenced', ephemeral('1h'));
    const inside = await targets.configMap('unfenced', 'inside', lasting('1h'));
    await inside.until('waiting');
    let answer: Promise<unknown> | undefined;
    stack.proxy.intercept(async ({ method, path, body }) => {
      if (path !== namespace.path) return undefined;
      if (body?.metadata?.annotations?.['curfew/seen-keep']) return { status: 403, message: 'no edits' };
      if (method !== 'DELETE') return undefined;
      answer ??= inside.ask('cancel').catch(String);
      await Promise.race([answer, until(async () => (await inside.status()).error)]);
      return 'arrive-late';
    });
    await namespace.annotate({ 'curfew/timeout': '1s' });
    await namespace.deleted();
    expect(await answer).toMatch(/being deleted|already gone/);
  });

  test("a key that an object's controller has too gives it no lifetime, and one of its own does", async () => {
    const labels = { [TTL]: '1s' };
    const parent = await targets.configMap('shop', 'ingress', { labels, annotations: { 'curfew/hold': 'forever' } });
    const ownerReferences = [
      { apiVersion: 'v1', kind: 'ConfigMap', name: 'ingress', uid: parent.uid, controller: true },
    ];
    const owned = { ...custom('Widget'), ownerReferences };
    const copy = await targets.create('widgets.example.com', 'shop', 'copy', { ...owned, labels });
    const own = await targets.create('widgets.example.com', 'shop', 'own', { ...owned, ...lasting('2s') });
    await Promise.all([copy.until('released'), own.deleted()]);
    expect([Object.keys(await copy.annotations()), copy.deletes()]).toEqual([['curfew/copied-keys'], []]);
  });

  test('an object that goes with its CustomResourceDefinition says so', async () => {
    const gadget = await targets.create('gadgets.example.com', 'shop', 'one', {
      ...custom('Gadget'),
      ...lasting('1h'),
    });
    await gadget.until('waiting');
    await stack.kube.delete(`${CRDS}/gadgets.example.com`);
    expect(await gadget.until('deleted')).toMatchObject({ reason: 'deleted with its CustomResourceDefinition' });
  });

  test('a hold by kubectl abandons a stuck teardown, and a forced expire is the cause of the next', async () => {
    hooks.answer('torn-stuck', 'database', 500);
    const namespace = await targets.namespace('torn-stuck', ephemeral('1s'));
    await namespace.until('stuck');
    await namespace.annotate({ 'curfew/hold': 'forever' });
    hooks.answer('torn-stuck', 'database', 200);
    await namespace.until('held');
    expect(namespace.deletes()).toEqual([]);
    await namespace.ask('expire', { force: true });
    expect(await auditOf('torn-stuck')).toMatchObject({ cause: 'expire' });
  });

  test('up refuses a label that grants rights, and creates nothing', async () => {
    const { code, stderr } = await stack.cli(['up', 'x', '--label', 'pod-security.kubernetes.io/enforce=privileged']);
    expect([code, await targets.target('namespaces', undefined, 'x').read()]).toEqual([1, undefined]);
    expect(stderr).toContain('allowLabels');
  });
});

test('what fell due in a pause gets its notice when that ends', async () => {
  const pause = (value: string | null) =>
    targets.target('namespaces', undefined, 'default').annotate({ 'curfew/paused': value });
  await pause('forever');
  // It begins a run, so that its deadline comes at once.
  const old = await aged.namespace(20 * DAY, 'paused', ephemeral('30d'));
  await old.until('waiting');
  await old.ask('up', { name: 'paused', timeout: '1s' });
  await old.until(/deletion is paused/);
  const endedAt = Date.now();
  await pause(null);
  expect(deadlineOf(await old.until(/fell due in a pause/))).toBeGreaterThanOrEqual(endedAt + 2 * DAY);
  expect(old.deletes()).toEqual([]);
});

describe('after a restart with other settings', () => {
  let namespace: Target;
  let owed: Target;
  let cut: Target;
  let covered: Target;

  beforeAll(async () => {
    [namespace, owed] = [
      await targets.namespace('outage', ephemeral('1h')),
      await targets.namespace('torn-owed', ephemeral('1h')),
    ];
    cut = await aged.namespace(7 * DAY - 120_000, 'week-old', ephemeral('13d'));
    const inside = await targets.configMap('outage', 'inside', lasting('1h'));
    await Promise.all([namespace, owed, cut, inside].map((each) => each.until('waiting')));
    const home = await targets.namespace('home', ephemeral('1h'));
    await home.until('waiting');
    covered = await targets.configMap('home', 'covered', lasting('15s'));
    await covered.until('waiting');
    const deadline = deadlineOf(await namespace.ask('up', { name: 'outage', timeout: '15s' }));
    await worker.kill();
    await home.handle.signal('cancel');
    await Promise.all([inside.handle.signal('cancel'), cut.annotate({ 'curfew/timeout': null }), untilTime(deadline)]);
    const rules = [{ name: 'week', names: ['week-*'], timeout: '7d' }];
    worker = await stack.startWorker({ settings: settingsWith(rules) });
  });

  test('a hold that was signalled to an object or a namespace while no worker ran covers the other', async () => {
    await Promise.all([namespace.until('held'), covered.until('held')]);
    expect([...namespace.deletes(), ...covered.deletes()]).toEqual([]);
  });

  test('a timeout that was cut to two minutes from now leaves the notice', async () => {
    expect(deadlineOf(await cut.until(/came closer/))).toBeGreaterThan(Date.now() + 0.69 * DAY);
  });

  test('a namespace whose teardown no rule gives any more is blocked, until expire --force', async () => {
    await owed.until(/owed a teardown/);
    await expect(owed.ask('expire')).rejects.toThrow(/owed a teardown/);
    await owed.ask('expire', { force: true });
    await owed.deleted();
  });
});
