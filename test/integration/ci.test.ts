// What a CI author and a developer do: run, the recipes, list and history, and all of them with no worker.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { slug, withNamespace } from '../../client/index.js';
import { findCondaProgram } from '../../worker/sandbox/programs.js';
import { launch, launchCli } from '../support/cli.js';
import { deadlineOf, type Objects, objectsOf } from '../support/objects.js';
import { checkout, readRecipe, recipePath, stepsOf } from '../support/recipes.js';
import { type Stack, startStack, type TestWorker } from '../support/stack.js';
import { until } from '../support/wait.js';

const HOUR = 3_600_000;
const BRANCH = 'Feature/$(touch injected)"; touch injected; "';

let stack: Stack;
let worker: TestWorker;
let cluster: Objects;

beforeAll(async () => {
  stack = await startStack();
  cluster = objectsOf(stack);
  worker = await stack.startWorker();
});
afterAll(() => stack?.stop());

const outcomeOf = async (name: string) => (await cluster.annotations(name))['curfew/outcome'];

describe('run', () => {
  test.concurrent('gives the command its namespace, its token, its flags and standard output', async () => {
    const script = 'echo "$CURFEW_NAMESPACE $CURFEW_RUN $*"';
    const { code, stdout } = await stack.cli(['run', 'passing', '--', 'sh', '-c', script, 'sh', '--timeout', '1s']);
    const annotations = await cluster.annotations('passing');
    expect([code, stdout]).toEqual([0, `passing ${annotations['curfew/run']} --timeout 1s\n`]);
    expect(annotations['curfew/outcome']).toBe('succeeded');
    expect(annotations).not.toHaveProperty(['curfew/timeout']);
  });

  test.concurrent.each([
    ['failing', ['sh', '-c', 'exit 7'], 7],
    ['killed', ['sh', '-c', 'kill -9 $$'], 137],
    ['missing', ['no-such-command'], 127],
  ])('exits as a %s command does, and starts the failure grace', async (name, command, code) => {
    expect((await stack.cli(['run', name, '--failure-grace', '4h', '--', ...command])).code).toBe(code);
    const doneAt = Date.parse((await cluster.annotations(name))['curfew/done-at']);
    expect(deadlineOf(await stack.curfew.status(name))).toBe(doneAt + 4 * HOUR);
  });

  test.concurrent.each(['SIGINT', 'SIGTERM'] as const)(
    'passes %s on, and still reports the outcome',
    async (signal) => {
      const script = `process.on('${signal}', () => process.exit(42)); console.log('ready'); setTimeout(() => {}, 1e5)`;
      const name = signal.toLowerCase();
      const runner = launchCli(['run', name, '--', process.execPath, '-e', script], stack.env);
      await until(() => runner.output().includes('ready'), { timeout: 60_000 });
      runner.child.kill(signal);
      expect((await runner.done).code).toBe(42);
      expect(await outcomeOf(name)).toBe('failed');
    },
  );

  test.concurrent('leaves a killed runner to the timeout', async () => {
    const before = Date.now();
    const { code } = await stack.cli(['run', 'orphan', '--timeout', '10s', '--', 'sh', '-c', 'kill -9 $PPID']);
    expect(code).toBeNull();
    expect(await cluster.deletedAt('orphan')).toBeGreaterThanOrEqual(before + 10_000);
    expect(await stack.curfew.status('orphan')).not.toHaveProperty('outcome');
  });

  test.concurrent('does not start the command when the namespace is refused', async () => {
    const { code, stdout, stderr } = await stack.cli(['run', 'kube-system', '--', 'echo', 'ran']);
    expect([code, stdout]).toEqual([1, '']);
    expect(stderr).toContain('kube-system is protected');
  });

  test.concurrent('withNamespace returns or throws as the work did, and reports which', async () => {
    const options = { connection: { address: stack.temporal.address, cluster: 'default' } };
    expect(await withNamespace('returns', options, ({ name }) => cluster.isLive(name))).toBe(true);
    await expect(withNamespace('throws', options, () => Promise.reject(new Error('red')))).rejects.toThrow('red');
    expect([await outcomeOf('returns'), await outcomeOf('throws')]).toEqual(['succeeded', 'failed']);
  });
});

describe('the recipes', () => {
  const GITHUB = ['github-test', 'github-preview'];

  test.concurrent('pass actionlint, and put no expression in a script', async () => {
    const actionlint = await findCondaProgram('actionlint', 'actionlint');
    expect(await launch(actionlint, GITHUB.map(recipePath)).done).toMatchObject({ code: 0, stdout: '' });
    expect(GITHUB.flatMap(stepsOf).filter(({ run }) => run?.includes('${{'))).toEqual([]);
  });

  test.concurrent.each([
    ['GitHub', `e2e-${BRANCH}-77-1`],
    ['GitLab', `e2e-${BRANCH}-88`],
  ])('test a branch of any name on %s', async (system, text) => {
    const { github, gitlab, read } = checkout(stack);
    const values = { 'github.ref_name': BRANCH, 'github.run_id': '77', 'github.run_attempt': '1' };
    if (system === 'GitHub') await github('github-test', { ...values, 'github.actor': 'web' });
    else await gitlab('gitlab-test', 'e2e', { CI_COMMIT_REF_NAME: BRANCH, CI_JOB_ID: '88', GITLAB_USER_LOGIN: 'web' });
    expect([read('given'), read('injected')]).toEqual([slug(text), undefined]);
    expect(await stack.curfew.status(slug(text))).toMatchObject({ outcome: 'succeeded', owner: 'web' });
  });

  async function expectPreview(name: string, push: () => Promise<unknown>, close: () => Promise<unknown>) {
    await push();
    const first = await stack.curfew.status(name);
    await push();
    const second = await stack.curfew.status(name);
    expect(second.uid).toBe(first.uid);
    expect(deadlineOf(second)).toBeGreaterThan(deadlineOf(first));
    expect(cluster.deletes(name)).toEqual([]);
    await close();
    await cluster.deletedAt(name);
    return second;
  }

  test.concurrent(
    'renew a GitHub preview on each push and expire it on closing, with outputs and a summary',
    async () => {
      const { github, read } = checkout(stack);
      const name = slug('Shop.Front-pr-42');
      const values = { 'github.event.repository.name': 'Shop.Front', 'github.event.number': '42' };
      const on = (action: string) => github('github-preview', { ...values, 'github.event.action': action });
      let outputs;
      const push = async () => (outputs = await on('synchronize'));
      const { run, deadline } = await expectPreview(name, push, () => on('closed'));
      const url = stack.curfew.linkTo(name);
      const expected = Object.entries({ name, run, deadline, url }).map(([key, each]) => [
        `steps.up.outputs.${key}`,
        each,
      ]);
      expect(outputs).toMatchObject(Object.fromEntries(expected));
      expect(read('given')).toBe(name);
      for (const part of [run, url, `curfew extend ${name} 1h`]) expect(read('summary')).toContain(part);
    },
  );

  test.concurrent('renew a GitLab preview on each push and expire it on closing', async () => {
    const { gitlab, read } = checkout(stack);
    const job = (name: string) => () =>
      gitlab('gitlab-preview', name, { CI_PROJECT_ID: '5', CI_MERGE_REQUEST_IID: '9' });
    const stop = readRecipe('gitlab-preview').preview.environment.on_stop;
    await expectPreview('preview-5-9', job('preview'), job(stop));
    expect(read('given')).toBe('preview-5-9');
  });
});

describe('looking', () => {
  const namesIn = (table: string) => table.match(/^\S+/gm)?.slice(1);

  test.concurrent(
    'history says who extended it and why it went, after the deletion and across continue-as-new',
    async () => {
      await stack.curfew.up('story', { requester: 'ci' });
      const { runId } = await cluster.workflow('story').describe();
      await stack.curfew.extend('story', { by: '30m', reason: 'debugging', requester: 'payments' });
      await cluster.workflow('story').cancel();
      await until(async () => (await cluster.workflow('story').describe()).runId !== runId);
      await cluster.untilState('story', 'held');
      const signal = ['--workflow-id', 'default.namespace.story', '--name', 'expire', '--input', '{"force":true}'];
      expect((await stack.temporalCli(['workflow', 'signal', ...signal, '--identity', 'on-call'])).code).toBe(0);
      await cluster.untilState('story', 'deleted');
      // This starts a run that finds nothing, which must not hide the story.
      await stack.curfew.expire('story');

      const story = await until(async () => {
        const entries = await stack.curfew.history('story');
        return entries[0].event === 'up' && entries.at(-1)?.event === 'deleted' && entries;
      });
      expect(story.filter(({ event }) => !['waiting', 'due', 'terminating'].includes(event))).toMatchObject([
        { event: 'up', by: 'ci' },
        { event: 'extend', by: 'payments', text: expect.stringContaining('debugging') },
        { event: 'received', text: 'Cancel' },
        { event: 'cancel' },
        { event: 'held' },
        { event: 'received', by: 'on-call', text: 'expire {"force":true}' },
        { event: 'expire' },
        { event: 'deleted', text: expect.stringContaining('expired on request') },
      ]);
      expect((await stack.cli(['history', 'story'])).stdout).toMatch(/^TIME +EVENT +BY +WHAT\n.*extend +payments /s);

      const audit = worker.logs().filter(({ audit, name }) => audit && name === 'story');
      expect(audit).toContainEqual(expect.objectContaining({ event: 'extend', requester: 'payments' }));
      expect(audit).toContainEqual(expect.objectContaining({ event: 'deleted', uid: expect.any(String) }));
      await expect(stack.curfew.history('unheard-of')).rejects.toMatchObject({ code: 'not-found' });
    },
  );

  test.concurrent('list is soonest first, filters by owner and state, and says why something is blocked', async () => {
    const timeouts = { 'list-late': '3d', 'list-held': '1h', 'list-soon': '2h', 'list-blocked': '1h' };
    for (const [name, timeout] of Object.entries(timeouts)) await stack.curfew.up(name, { timeout, owner: 'lister' });
    await stack.curfew.cancel('list-held');
    await cluster.annotate('list-blocked', { 'curfew/timeout': '10ay' });
    await until(async () => {
      const listed = await stack.curfew.list({ owner: 'lister' });
      return listed.map(({ state }) => state).join() === 'waiting,waiting,blocked,held';
    });
    const { stdout } = await stack.cli(['list', '--owner', 'lister']);
    expect(namesIn(stdout)).toEqual(['list-soon', 'list-late', 'list-blocked', 'list-held']);
    expect(stdout).toMatch(/^list-soon +waiting +(2h|1h\d+m) +\S+Z +lister$/m);
    expect(stdout).toMatch(/^list-blocked .* curfew\/timeout is "10ay"/m);
    const { json } = await stack.cli(['list', '--owner', 'lister', '--state', 'held,due', '--json']);
    expect(json).toMatchObject([{ name: 'list-held', deadline: null, workflowId: 'default.namespace.list-held' }]);
  });

  test.concurrent('list --watch prints each change once, to the end', async () => {
    await stack.curfew.up('watched', { owner: 'watcher' });
    const watcher = launchCli(['list', '--watch', '--owner', 'watcher'], stack.env);
    const shown = (state: string) => until(() => watcher.output().includes(state), { timeout: 60_000 });
    try {
      await shown('waiting');
      await stack.curfew.cancel('watched');
      await shown('held');
      await cluster.label('watched', { 'curfew/ephemeral': null });
      await shown('released');
    } finally {
      watcher.child.kill();
    }
    expect(watcher.output().match(/(?<=^\S+ +)\S+/gm)).toEqual(['STATE', 'waiting', 'held', 'released']);
  });

  test.concurrent('an owner or a reason cannot steer the terminal or forge a line', async () => {
    const text = '\x1b[2J\x9b\u202e\nforged';
    await stack.curfew.up('hostile', { owner: text });
    await stack.curfew.cancel('hostile', { reason: text, requester: text });
    await until(async () => (await stack.curfew.list({ owner: text })).length === 1);
    for (const command of ['list', 'status hostile', 'history hostile', 'status hostile --json']) {
      const { stdout } = await stack.cli(command.split(' '), { FORCE_COLOR: '1', CI: 'true' });
      expect(stdout).toContain('forged');
      expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
      expect(stdout).not.toMatch(/^forged/m);
    }
  });
});

test('a dialect is off by default', async () => {
  await cluster.createNamespace('foreign', { 'cleanup.kyverno.io/ttl': '1s' }, { 'janitor/ttl': '1s' });
  await expect(stack.curfew.expire('foreign')).rejects.toThrow('leaves it alone');
  expect(await cluster.annotations('foreign')).toEqual({ 'janitor/ttl': '1s' });
  expect(await cluster.isLive('foreign')).toBe(true);
});

describe('with no worker', () => {
  let before: number;

  beforeAll(async () => {
    before = deadlineOf(await stack.curfew.up('stored-extend'));
    for (const name of ['stored-cancel', 'spared']) await stack.curfew.up(name);
    await until(async () => (await stack.curfew.list()).some(({ name }) => name === 'spared'));
    await worker.stop();
  });

  test.concurrent.each([
    ['extend stored-extend 30m', 0, 'is stored in Temporal'],
    ['cancel stored-cancel', 0, 'is stored in Temporal'],
    ['expire spared --wait', 1, 'no worker is answering'],
    ['up never-made', 1, 'no worker is answering'],
  ])('%s exits %i and says so', async (command, code, text) => {
    expect(await stack.cli(command.split(' '))).toMatchObject({
      code,
      stdout: '',
      stderr: expect.stringContaining(text),
    });
  });

  test.concurrent('list and status still answer, with a warning, and every other request ends', async () => {
    const { curfew } = stack;
    const reaper = { name: 'load', namespace: 'spared', selector: 'app=load', lifetime: '1s' };
    const requests = [curfew.done('spared'), curfew.resume('spared'), curfew.reap(reaper)];
    const ends = Promise.allSettled([...requests, curfew.gc('spared'), curfew.finalize('spared')]);
    for (const command of [['list'], ['status', 'spared']]) {
      const { code, stdout, stderr } = await stack.cli(command);
      expect([code, stdout, stderr]).toEqual([
        0,
        expect.stringContaining('spared'),
        expect.stringMatching(/no worker/),
      ]);
    }
    for (const end of await ends) expect(end).toMatchObject({ reason: { code: 'no-worker' } });
  });

  test('the worker that returns applies what was stored, once, and nothing that was given up', async () => {
    await stack.startWorker();
    await cluster.untilState('stored-cancel', 'held');
    // Requests are answered in order, so these come after whatever Temporal still held.
    for (const name of ['stored-extend', 'spared', 'never-made']) {
      await until(() => stack.curfew.done(name, { run: 'stale' }), { timeout: 60_000 });
    }
    expect(deadlineOf(await stack.curfew.status('stored-extend'))).toBe(before + HOUR / 2);
    expect(await stack.curfew.status('spared')).toMatchObject({ state: 'waiting' });
    expect(cluster.deletes('spared')).toEqual([]);
    expect(await cluster.namespace('never-made')).toBeUndefined();
  });
});
