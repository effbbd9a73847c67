// The workflows' loop on a real Temporal server, with stubs in place of the activities.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Client, Connection, defaultPayloadConverter } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { TemporalClient, temporalEndpoint } from '../../client/temporal.js';
import { ACTIVITY_TYPES, READ_TYPES } from '../../model/status/activity-types.js';
import { startTemporal } from '../../sandbox/temporal.js';
import { AttributeRegistry } from '../../worker/temporal/search-attributes.js';
import { FAILURE, SENT_AT_HEADER } from '../../model/contract.js';
import { until } from '../support/wait.js';

const MINUTE = 60_000;
const dataDir = mkdtempSync(join(tmpdir(), 'curfew-test-'));
let temporal, connection, client, worker, running;

/** By the name of the target: what its activities do, and how they were called. */
const stubs = new Map();

beforeAll(async () => {
  Runtime.install({
    logger: new DefaultLogger('ERROR'),
    telemetryOptions: { logging: { filter: 'OFF', forward: {} } },
  });
  temporal = await startTemporal({ dataDir });
  connection = await NativeConnection.connect({ address: temporal.address });
  client = new Client({ connection: await Connection.connect({ address: temporal.address }) });
  const stub = (kind) => (task) => {
    const { calls, ...steps } = stubs.get(task.name ?? task.reap.name);
    calls[kind].push(task);
    return steps[kind](task, calls[kind].length);
  };
  worker = await Worker.create({
    connection,
    taskQueue: 'curfew-default',
    workflowBundle: { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) },
    activities: {
      [ACTIVITY_TYPES.reconcileTarget]: stub('reconcile'),
      [ACTIVITY_TYPES.reconcilePods]: stub('reconcile'),
      [ACTIVITY_TYPES.deleteOnTime]: stub('remove'),
      ...Object.fromEntries(Object.values(READ_TYPES).map((type) => [type, (task) => task && stub('reconcile')(task)])),
    },
  });
  running = worker.run();
});
afterAll(async () => {
  for (const release of held) release();
  worker.shutdown();
  await running;
  await Promise.all([connection.close(), client.connection.close(), temporal.kill()]);
  rmSync(dataDir, { recursive: true });
});

const held: (() => void)[] = [];
const forever = () => new Promise<void>((resolve) => held.push(resolve));

function result({ requests = [] }, state, at?, extra = {}) {
  const report = { state, deadline: at === undefined ? null : new Date(at).toISOString(), reason: state, uid: 'u' };
  const answers = requests.map(() => ({ result: 'applied', text: 'done' }));
  const requeue = at === undefined ? undefined : { type: 'time', at };
  return { result: { report, state: { uid: 'u' }, answers, requeue, ...extra } };
}

async function start(
  name,
  reconcile,
  remove = forever,
  { type = 'namespaceLifecycle', id = `namespace.${name}`, args = [{ name, adopt: true }] } = {},
) {
  const calls = { reconcile: [], remove: [] };
  stubs.set(name, { calls, reconcile, remove });
  const handle = await client.workflow.start(type, { workflowId: `default.${id}`, taskQueue: 'curfew-default', args });
  const requests = () => calls.reconcile.flatMap((task) => task.requests ?? []);
  const events = async (kind) =>
    (await handle.fetchHistory()).events.filter((event) => event[`${kind}EventAttributes`]);
  return { handle, calls, requests, events };
}

const failureOf = (promise) => promise.then(String, (error) => error.cause ?? error);

describe.concurrent('a deadline', () => {
  test('that is near is handed to an activity at once, whose result ends the workflow', async () => {
    const at = Date.now() + MINUTE;
    const { handle, calls, events } = await start(
      'near',
      (task) => result(task, 'waiting', at),
      (task) => result(task, 'deleted'),
    );
    expect(await handle.result()).toMatchObject({ state: 'deleted' });
    expect(calls).toMatchObject({ reconcile: [{}], remove: [{ at, state: { uid: 'u' } }] });
    expect(await events('timerStarted')).toEqual([]);
  });

  test('that is far has one timer, which ends 1 to 4 minutes ahead of it and outlasts a wake-up', async () => {
    const at = Date.now() + 60 * MINUTE;
    const { handle, calls, events } = await start('far', (task) => result(task, 'waiting', at));
    await until(async () => (await events('timerStarted')).length);
    await handle.signal('look');
    await until(async () => calls.reconcile.length === 2 && !(await handle.describe()).raw.pendingWorkflowTask);
    const [timer, ...others] = await events('timerStarted');
    const fires =
      Number(timer.eventTime.seconds) + Number(timer.timerStartedEventAttributes.startToFireTimeout.seconds);
    expect([Math.abs(at - fires * 1000 - 2.5 * MINUTE) < 1.7 * MINUTE, others, calls.remove]).toEqual([true, [], []]);
  });

  test('is taken back from the activity in the very task that takes a request in', async () => {
    const at = Date.now() + MINUTE;
    const { handle, calls, events } = await start('saved', (task, count) =>
      count > 1 ? result(task, 'held') : result(task, 'waiting', at),
    );
    await until(() => calls.remove.length);
    await handle.signal('cancel');
    const cancelled = await until(async () => (await events('activityTaskCancelRequested'))[0]);
    const [signal] = await events('workflowExecutionSignaled');
    const task = (await events('workflowTaskCompleted')).find(
      ({ eventId }) => Number(eventId) > Number(signal.eventId),
    );
    expect(cancelled.activityTaskCancelRequestedEventAttributes.workflowTaskCompletedEventId).toEqual(task.eventId);
  });

  test('whose delete fails is tried again with no reconcile between', async () => {
    const at = Date.now();
    const remove = (task, count) =>
      count > 2 ? result(task, 'deleted') : result(task, 'due', at, { requeue: { type: 'backoff' } });
    const { handle, calls } = await start('retried', (task) => result(task, 'due', at), remove);
    await handle.result();
    expect([calls.reconcile.length, calls.remove.length]).toEqual([1, 3]);
  });

  test('is not handed over while a request cannot be written', async () => {
    const at = Date.now() + 2000;
    let isDown = true;
    const reconcile = (task) =>
      task.requests.length && isDown ? { problem: 'down' } : result(task, 'waiting', isDown ? at : undefined);
    const { handle, calls, requests } = await start('owed', reconcile);
    await until(() => calls.remove.length);
    await handle.signal('extend', '1h');
    await until(() => requests().length >= 3);
    isDown = false;
    expect([calls.remove.length, new Set(requests().map(({ key }) => key)).size]).toEqual([1, 1]);
  });
});

describe.concurrent('requests', () => {
  const waiting = (task) => result(task, 'waiting');

  async function sendUpdate(name, update, sentAt) {
    const header = { [SENT_AT_HEADER]: defaultPayloadConverter.toPayload(sentAt) };
    const stamping = { startUpdate: (input, next) => next({ ...input, headers: header }) };
    const stamped = new Client({ connection: client.connection, interceptors: { workflow: [stamping] } });
    return stamped.workflow
      .getHandle(`default.namespace.${name}`)
      .executeUpdate(update, { args: [update === 'extend' ? '1h' : {}] });
  }

  test('that shorten are turned away when old, or older than an extension; those that keep are not', async () => {
    const { requests } = await start('aged', waiting);
    expect(await failureOf(sendUpdate('aged', 'expire', Date.now() - MINUTE))).toMatchObject({ type: FAILURE.stale });
    expect(await failureOf(sendUpdate('aged', 'expire', Date.now() + MINUTE))).toMatchObject({ type: FAILURE.stale });
    const before = Date.now() - 1000;
    await sendUpdate('aged', 'extend', Date.now() - 60 * MINUTE);
    const { type, details } = await failureOf(sendUpdate('aged', 'expire', before));
    expect([type, requests().map((each) => each.type)]).toEqual([FAILURE.stale, ['extend']]);
    expect(await sendUpdate('aged', 'expire', details[0].now)).toMatchObject({ applied: true });
  });

  test('that a codec has encrypted become a hold if they keep, and are left to be refused if not', async () => {
    const { handle, requests } = await start('encrypted', waiting);
    const input = { payloads: [{ metadata: { encoding: Buffer.from('binary/encrypted') }, data: Buffer.from([7]) }] };
    for (const signalName of ['extend', 'expire']) {
      await client.workflowService.signalWorkflowExecution({
        namespace: 'default',
        workflowExecution: { workflowId: handle.workflowId },
        signalName,
        input,
      });
    }
    expect(await until(() => requests().length === 2 && requests())).toMatchObject([
      { type: 'cancel', input: { reason: expect.stringContaining('codec') } },
      { type: 'expire', input: expect.stringContaining('codec') },
    ]);
  });

  test('that were withdrawn stay so in a run that continues this one, which keeps the status too', async () => {
    let release;
    const gate = new Promise((resolve) => (release = resolve));
    const { handle, requests } = await start('withdrawn', (task) =>
      task.requests.length ? gate.then(() => waiting(task)) : waiting(task),
    );
    // The Cancel button makes it continue as new, straight after this write.
    await handle.cancel();
    await until(() => requests().length);
    await handle.signal('withdraw', 'regretted');
    release();
    await until(async () => (await handle.describe()).runId !== handle.firstExecutionRunId);
    const late = client.workflow
      .getHandle(handle.workflowId)
      .executeUpdate('expire', { args: [{ requestId: 'regretted' }] });
    expect((await failureOf(late)).message).toContain('withdrew');
    expect(requests().map(({ type }) => type)).toEqual(['cancel']);
    expect((await client.workflow.getHandle(handle.workflowId).describe()).memo).toMatchObject({
      status: { state: 'waiting' },
    });
  });

  test('that a Reset delivers again keep their keys and are marked, and later ones get new keys', async () => {
    const { handle, requests, events } = await start('reset', waiting);
    const latest = client.workflow.getHandle(handle.workflowId);
    await until(async () => (await events('workflowTaskCompleted')).length);
    await handle.signal('extend', '1h');
    await until(() => requests().length === 1);
    await client.workflowService.resetWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: handle.workflowId },
      workflowTaskFinishEventId: (await events('workflowTaskCompleted'))[0].eventId,
      requestId: 'reset',
    });
    await until(() => requests().length === 2);
    await latest.signal('extend', '1h');
    const [first, again, later] = await until(() => requests().length === 3 && requests());
    expect([again.key === first.key, later.key === first.key]).toEqual([true, false]);
    expect([first, again, later].map(({ replayed }) => replayed !== undefined)).toEqual([false, true, false]);
  });

  test('that wait when a reaper is refused are answered too', async () => {
    let release;
    const gate = new Promise((resolve) => (release = resolve));
    const args = [{ name: 'refused', namespace: 'a', selector: 'a=b', lifetime: '1h' }];
    const refuse = (task) => gate.then(() => result(task, 'blocked', undefined, { refused: true }));
    const { handle, calls } = await start('refused', refuse, forever, {
      type: 'podReaper',
      id: 'reaper.a.refused',
      args,
    });
    await until(() => calls.reconcile.length);
    const update = await handle.startUpdate('extend', { args: ['1h'], waitForStage: 'ACCEPTED' });
    release();
    expect(await Promise.all([update.result(), handle.result()].map(failureOf))).toMatchObject([
      { type: FAILURE.refused },
      { type: FAILURE.refused },
    ]);
  });
});

test.concurrent.each([
  ['namespace', 'Deleted with its namespace'],
  ['kind', 'Deleted with its CustomResourceDefinition'],
])('the last row of what went with its %s says so', async (deletedBy, row) => {
  const state = { uid: 'u', deletedBy };
  const { handle, events } = await start(`with-${deletedBy}`, (task) => result(task, 'deleted', undefined, { state }));
  await handle.result();
  const { details } = (await events('markerRecorded')).at(-1).markerRecordedEventAttributes;
  expect(defaultPayloadConverter.fromPayload(details.data.payloads[0])).toMatchObject({ activity_type: row });
});

test('a search attribute that cannot be registered is left out, and the others are set', async () => {
  const asInt = { namespace: 'default', searchAttributes: { CurfewRule: 3 } };
  await client.connection.operatorService.addSearchAttributes(asInt);
  const own = await TemporalClient.open(
    temporalEndpoint({ address: temporal.address, namespace: 'default' }),
    'default',
  );
  const warnings: string[] = [];
  const attributes = new AttributeRegistry(own, { warn: (text) => warnings.push(text) });
  await attributes.ensure().finally(() => own.close());
  expect(warnings).toEqual([expect.stringContaining('CurfewRule exists with another type')]);

  const report = { state: 'held', deadline: null, reason: 'held', uid: 'u', owner: 'payments', rule: 'previews' };
  await start('partly', (task) => ({ ...result(task, 'held', undefined, { report }), attributes: attributes.usable }));
  const query = 'CurfewState="held" AND CurfewOwner="payments" AND CurfewRule IS NULL';
  await until(async () => (await client.workflow.count(query)).count === 1);
});
