// Nothing is forgotten, and no outage ends in a surprise.
import { afterAll, beforeAll, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type Cleaners, cleanersOf } from '../support/cleaners.js';
import { deadlineOf, EPHEMERAL, namespacePath, type Objects, objectsOf, untilTime } from '../support/objects.js';
import {
  type ObservedWorker,
  recordDeletePaths,
  runningScheduledDelete,
  SCHEDULED_DELETE,
  startObservedWorker,
} from '../support/observed-worker.js';
import { type Stack, startStack } from '../support/stack.js';
import { followWorkflow } from '../support/targets.js';
import { RESOURCE_EXHAUSTED, startTemporalProxy, type TemporalProxy, UNAVAILABLE } from '../support/temporal-proxy.js';
import { eventually, until } from '../support/wait.js';

vi.setConfig({ maxConcurrency: 20 });

const FAILURES = 'curfew_scheduled_delete_failures_total';
const SHORT_LIFE = { 'curfew/timeout': '2s', 'curfew/grace': '1s' };
const taskQueue = 'curfew-default';
let stack: Stack, cluster: Objects, cleaners: Cleaners, temporal: TemporalProxy, worker: ObservedWorker;

beforeAll(async () => {
  stack = await startStack({ proxy: true });
  [cluster, cleaners, temporal] = [objectsOf(stack), cleanersOf(stack), await startTemporalProxy(stack)];
});
afterAll(async () => {
  await stack?.stop();
  temporal?.stop();
});

const startWorker = (settings: object, wait = true) =>
  startObservedWorker(stack, { settings, env: temporal.env, wait });
const eventsOf = async (name: string, reason: string) =>
  (await cluster.events(name)).filter((event: { reason: string }) => event.reason === reason);

describe('the repair', () => {
  beforeAll(async () => {
    worker = await startWorker({ watch: { repair: '1s' } });
  });
  afterAll(() => worker.kill());

  /** As JSON text, since no serializer need be able to write it. */
  const DEEP = '['.repeat(5000) + ']'.repeat(5000);
  const payloadsOf = (...texts: string[]) => ({
    payloads: texts.map((text) => ({ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(text) })),
  });

  test('a timeout that passes while its worker is frozen in the create is kept, with no notice', async () => {
    const lift = stack.proxy.intercept(({ method, path }) => {
      if (method !== 'POST' || path !== '/api/v1/namespaces') return;
      lift();
      worker.signal('SIGSTOP');
      void untilTime(Date.now() + 1200).then(() => worker.signal('SIGCONT'));
    });
    expect((await stack.curfew.up('frozen', { timeout: '1s' })).reason).toMatch(/^timeout 1s/);
    await cluster.deletedAt('frozen');
  });

  describe.concurrent('of a bad start or request', () => {
    test.each([
      ['an input nested 5,000 deep', 'deep-input', [DEEP]],
      ['a field nested 5,000 deep', 'deep-field', [`{"name":"deep-field","timeout":${DEEP}}`]],
      ['a stray second input', 'stray-text', ['{"name":"stray-text"}', '"1h"']],
      ['a second input of the wrong shape', 'stray-state', ['{"name":"stray-state"}', '{"inbox":{"letters":1}}']],
    ])('%s fails the workflow, and leaves the name usable', async (_, name, inputs) => {
      await stack.client.workflowService.startWorkflowExecution({
        namespace: 'default',
        workflowId: cluster.workflow(name).workflowId,
        workflowType: { name: 'namespaceLifecycle' },
        taskQueue: { name: taskQueue },
        requestId: name,
        input: payloadsOf(...inputs),
      });
      await until(async () => (await cluster.workflow(name).describe()).status.name === 'FAILED');
      await expect(cluster.workflow(name).result()).rejects.toMatchObject({ cause: { type: 'InvalidInput' } });
      expect(await cluster.namespace(name)).toBeUndefined();
      await stack.curfew.up(name, { timeout: '1s' });
      await cluster.deletedAt(name, 30_000);
    });

    // Where a depth overflows the stack, if it does, depends on the code that reads it.
    test.each([1000, 3500, 5000])('a signal nested %i deep is refused, and the deadline is kept', async (depth) => {
      const name = `deep-${depth}`;
      const status = await stack.curfew.up(name, { timeout: '10s' });
      await stack.client.workflowService.signalWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: status.workflowId },
        signalName: 'extend',
        input: payloadsOf(`{"by":"1h","reason":${'['.repeat(depth)}${']'.repeat(depth)}}`),
      });
      expect(await cluster.deletedAt(name, 40_000)).toBeGreaterThanOrEqual(deadlineOf(status));
      expect((await stack.curfew.history(name)).map(({ event }) => event)).toContain('refused');
    });

    test.each([
      ['task queue', 'wrong-queue', 'namespaceLifecycle', 'curfew'],
      ['type', 'wrong-type', 'NamespaceLifecycle', taskQueue],
      ["type of curfew's own", 'other-type', 'clusterBinding', taskQueue],
    ])('a workflow with the right id and a wrong %s is replaced', async (_, name, type, queue) => {
      const { workflowId } = cluster.workflow(name);
      await stack.client.workflow.start(type, { workflowId, taskQueue: queue, args: [{ name }] });
      await cluster.createNamespace(name, EPHEMERAL, SHORT_LIFE);
      await cluster.deletedAt(name, 40_000);
    });

    test("a workflow on another cluster's queue, with that cluster's id, is left alone", async () => {
      const options = { workflowId: 'east.namespace.shared', taskQueue: 'curfew-east', args: [{ name: 'shared' }] };
      const theirs = await stack.client.workflow.start('namespaceLifecycle', options);
      await cluster.createNamespace('shared', EPHEMERAL, SHORT_LIFE);
      await cluster.untilGone('shared');
      expect((await theirs.describe()).status.name).toBe('RUNNING');
    });

    test('a reaper that is refused also answers an update that arrives during its first reconcile', async () => {
      await cluster.createNamespace('not-allowed');
      await cluster.createPod('not-allowed', 'load', { app: 'load' });
      const reaper = cleaners.handleOf({ kind: 'reaper', name: 'load', namespace: 'not-allowed' });
      const answers: Record<string, unknown> = {};
      const lift = stack.proxy.intercept(async ({ path }) => {
        if (path !== namespacePath('not-allowed')) return;
        lift();
        const update = await reaper.startUpdate('extend', { args: ['1h'], waitForStage: 'ACCEPTED' });
        void update.result().then(
          (reply) => (answers.update = reply),
          (error) => (answers.update = error),
        );
      });
      const input = { name: 'load', namespace: 'not-allowed', selector: 'app=load', lifetime: '1s' };
      void stack.curfew.reap(input).catch((error) => (answers.reap = error));

      await until(() => answers.update && answers.reap);
      expect(answers).toMatchObject({ reap: { code: 'refused' }, update: { cause: { type: 'Refused' } } });
      await until(async () => (await reaper.describe()).status.name === 'FAILED');
      expect(await cleaners.names('not-allowed', 'pods')).toEqual(['load']);
    });
  });

  test('a namespace is adopted again while visibility still lists its lost workflow as running', async () => {
    const { workflowId } = await stack.curfew.up('ghost');
    const listing = await until(() =>
      temporal.calls.find(({ method, reply }) => method === 'ListWorkflowExecutions' && reply?.includes(workflowId)),
    );
    let staleAnswers = 0;
    const isListing = ({ method }: { method: string }) => method === listing.method;
    onTestFinished(temporal.intercept((call) => (isListing(call) ? (staleAnswers++, listing.reply) : undefined)));
    await until(() => staleAnswers > 1);
    await cluster.workflow('ghost').terminate();
    await until(async () => (await cluster.workflow('ghost').describe()).status.name === 'RUNNING');
    await cluster.untilState('ghost', 'waiting');
  });
});

describe('a scheduled delete', () => {
  const settings = { notify: { before: '0s' }, watch: { repair: '1h' } };
  beforeAll(async () => {
    worker = await startWorker(settings);
  });
  afterAll(() => worker.kill());

  test('is made as usual while Temporal throttles hints', async () => {
    onTestFinished(
      temporal.intercept(({ method }) => (method.startsWith('ResetSticky') ? RESOURCE_EXHAUSTED : undefined)),
    );
    const paths = recordDeletePaths(stack, 'hinted');
    const status = await stack.curfew.up('hinted', { timeout: '4s' });
    expect(await cluster.deletedAt('hinted')).toBeGreaterThanOrEqual(deadlineOf(status));
    expect(paths).toEqual([SCHEDULED_DELETE]);
    expect(await worker.metric(FAILURES)).toBe(0);
  });

  test('that cannot ask Temporal for signals is logged and counted, and the namespace goes once it can', async () => {
    const lift = temporal.intercept(({ method, request }) =>
      method === 'DescribeWorkflowExecution' && request.includes('.throttled') ? RESOURCE_EXHAUSTED : undefined,
    );
    onTestFinished(lift);
    const before = await worker.metric(FAILURES);
    const status = await stack.curfew.up('throttled', { timeout: '2s' });
    await until(async () => (await worker.metric(FAILURES)) > before, { interval: 500 });
    await eventually(() => expect(worker.warningsAbout('throttled')).not.toEqual([]));
    lift();
    expect(await cluster.deletedAt('throttled')).toBeGreaterThanOrEqual(deadlineOf(status));
  });

  test('that a dead worker held is logged and counted by the next, which with no warnings gives no grace', async () => {
    const status = await stack.curfew.up('orphan', { timeout: '8s', grace: '1h' });
    await until(() => runningScheduledDelete(stack, 'orphan'));
    await worker.kill();
    await untilTime(deadlineOf(status));
    worker = await startWorker(settings);
    await cluster.deletedAt('orphan');
    expect(await eventsOf('orphan', 'DeadlinePassed')).toEqual([]);
    await eventually(async () => {
      expect(await worker.metric(FAILURES)).toBe(1);
      expect(worker.warningsAbout('orphan')).not.toEqual([]);
    });
  });
});

test('a worker that starts while visibility is down deletes, without search attributes', async () => {
  const isVisibility = (method: string) => /^(List|Count|Scan)\w*WorkflowExecutions$/.test(method);
  onTestFinished(temporal.intercept(({ method }) => (isVisibility(method) ? UNAVAILABLE : undefined)));
  await cluster.createNamespace('found', EPHEMERAL, SHORT_LIFE);
  worker = await startWorker({}, false);
  onTestFinished(async () => {
    await worker.kill();
  });
  await until(() => worker.output().includes('"msg":"ready'), { timeout: 60_000 });

  const status = await stack.curfew.up('unlisted', { timeout: '2s' });
  expect(await cluster.deletedAt('unlisted')).toBeGreaterThanOrEqual(deadlineOf(status));
  const { events } = await cluster.workflow('unlisted').fetchHistory();
  expect(JSON.stringify(events)).not.toMatch(/CurfewState|CurfewDeadline/);
  await cluster.deletedAt('found', 30_000);
});

describe('search attributes that could not be set', () => {
  let isDown = false;
  beforeEach(async () => {
    worker = await startWorker({ watch: { repair: '1s' } });
    const lift = temporal.intercept(({ method }) =>
      isDown && method === 'CountWorkflowExecutions' ? UNAVAILABLE : undefined,
    );
    return async () => {
      isDown = false;
      lift();
      await worker.kill();
    };
  });

  const outagesSeen = () => worker.warningsAbout('cannot check the search attributes').length;
  async function goDown() {
    const before = outagesSeen();
    isDown = true;
    await until(() => outagesSeen() > before);
  }
  const isListed = async (name: string, condition: string) =>
    (await stack.client.workflow.count(`WorkflowId = 'default.namespace.${name}' AND ${condition}`)).count === 1;
  const signalsTo = (name: string) => followWorkflow(stack, { kind: 'namespace', name }).signals();

  test('are set once they can be, and no other workflow is woken', async () => {
    await Promise.all(['indexed', 'moved'].map((name) => stack.curfew.up(name, { owner: 'ada' })));
    await goDown();
    const deadline = deadlineOf(await stack.curfew.extend('moved', '3h'));
    await stack.curfew.up('missed', { owner: 'grace' });
    await stack.curfew.cancel('missed');
    // A range, since on SQLite `=` never matches a time whose milliseconds end in 0.
    const [from, to] = [deadline - 1, deadline + 1].map((time) => new Date(time).toISOString());
    const isMoved = () => isListed('moved', `CurfewDeadline BETWEEN '${from}' AND '${to}'`);
    expect([await isListed('missed', "CurfewState = 'held'"), await isMoved()]).toEqual([false, false]);

    isDown = false;
    await until(() => isListed('missed', "CurfewState = 'held' AND CurfewOwner = 'grace'"));
    await until(isMoved);
    expect(await signalsTo('indexed')).toEqual([]);
  });

  test('are set in the end if a second outage begins as their workflow is woken', async () => {
    await goDown();
    await stack.curfew.up('twice', { owner: 'ada' });
    const before = (await signalsTo('twice')).length;
    let isWaking = false;
    const deliver = temporal.intercept(({ method, request }) => {
      if (method !== 'SignalWorkflowExecution' || !request.includes('.twice')) return undefined;
      isWaking = true;
      return UNAVAILABLE;
    });
    onTestFinished(deliver);
    isDown = false;
    await until(() => isWaking);

    await goDown();
    deliver();
    await until(async () => (await signalsTo('twice')).length > before);
    await until(async () => {
      const { pendingWorkflowTask, pendingActivities } = (await cluster.workflow('twice').describe()).raw;
      return !pendingWorkflowTask && !pendingActivities?.length;
    });
    expect(await isListed('twice', "CurfewOwner = 'ada'")).toBe(false);

    isDown = false;
    await until(() => isListed('twice', "CurfewOwner = 'ada'"));
  });
});

describe('an outage over the warning and the deadline', () => {
  const GRACE = 4000;
  const startDirectWorker = () => startObservedWorker(stack, { settings: { notify: { before: '1s' } } });
  beforeAll(async () => {
    worker = await startDirectWorker();
  });

  test.each([
    ['the workers', () => worker.kill(), async () => (worker = await startDirectWorker())],
    ['Temporal', () => stack.temporal.kill(), () => stack.temporal.start()],
  ])('of %s ends in one notice and its warnings', async (what, fail, recover) => {
    const name = what.toLowerCase().replace(' ', '-');
    const status = await stack.curfew.up(name, { timeout: '8s', grace: `${GRACE}ms` });
    await fail();
    await untilTime(deadlineOf(status));
    expect(await cluster.events(name)).toEqual([]);
    const returnedAt = Date.now();
    await recover();

    const deletedAt = await cluster.deletedAt(name, 90_000);
    await until(async () => (await eventsOf(name, 'DeletionSoon')).length >= 2);
    await cluster.untilEvent(name, 'DeadlinePassed');
    const [graces, warnings] = [await eventsOf(name, 'DeadlinePassed'), await eventsOf(name, 'DeletionSoon')];
    // One warning as the notice begins, and one at notify.before.
    expect([graces.length, warnings.length]).toEqual([1, 2]);
    const keptUntil = Date.parse(
      cluster.deletes(name)[0]!.response.metadata.annotations['curfew/notice'].split(' ')[1],
    );
    expect(keptUntil).toBeGreaterThanOrEqual(returnedAt + GRACE);
    expect(deletedAt).toBeGreaterThanOrEqual(keptUntil);
    expect(Date.parse(warnings[0].firstTimestamp)).toBeLessThan(deletedAt);
  });
});
