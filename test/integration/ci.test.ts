// What a CI author and a developer do: run, the recipes, list and history, and all of them with no worker.
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { slug, withNamespace } from '../../client/index.js';
import { accountWith } from '../support/account.js';
import { launch, launchCli, MAIN } from '../support/cli.js';
import { startDeadEnd } from '../support/dead-end.js';
import { type StandIn, startStandIn } from '../support/forges.js';
import { deadlineOf, type Objects, objectsOf, podSpec, untilTime } from '../support/objects.js';
import { gitlabJobs, readRecipe, recipePath, recipeSettings, repository, stepsOf } from '../support/recipes.js';
import { findCondaProgram } from '../support/servers.js';
import { type Stack, startStack, type TestWorker } from '../support/stack.js';
import { until } from '../support/wait.js';

const HOUR = 3_600_000;
const BRANCH = 'kube-Feature/$(touch ../injected)"; touch ../injected; "';
// No Job ends in the sandbox, so this teardown gets stuck.
const teardown = [{ name: 'logs', job: { spec: { template: { spec: podSpec() } } }, timeout: '1s' }];

let settings: object;
let stack: Stack;
let worker: TestWorker;
let cluster: Objects;
let forges: Record<'github' | 'gitlab', StandIn>;
let runner: Awaited<ReturnType<typeof accountWith>>;

const startWorker = () => stack.startWorker({ settings, env: { FORGE_TOKEN: forges.github.token } });

beforeAll(async () => {
  stack = await startStack({ clusterResources: true });
  cluster = objectsOf(stack);
  forges = { github: await startStandIn('github'), gitlab: await startStandIn('gitlab') };
  const [previews, tests] = recipeSettings().rules;
  settings = {
    forges: Object.values(forges).map(({ kind, url }) => ({ kind, url, tokenEnv: 'FORGE_TOKEN', every: '1s' })),
    rules: [
      { name: 'torn', names: ['torn'], teardown },
      { ...previews, name: 'no-lifetime', names: ['preview-kube-*'], idle: undefined, grace: '1s' },
      { ...previews, grace: '1s' },
      tests,
    ],
  };
  await cluster.createNamespace('shop-ci', { 'curfew/team': 'shop' });
  [worker, runner] = await Promise.all([startWorker(), accountWith(stack.plane, 'curfew-admin', 'shop-ci', 'runner')]);
});
afterAll(async () => {
  for (const forge of Object.values(forges ?? {})) forge.stop();
  await stack?.stop();
});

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

  test.concurrent('says so when the deadline passes under the command, and lets that go on', async () => {
    const script = `process.on('SIGTERM', () => process.exit(0)); setTimeout(() => {}, 1e5)`;
    const runner = launchCli(['run', 'overrun', '--timeout', '2s', '--', process.execPath, '-e', script], stack.env);
    let notes = '';
    runner.child.stderr.on('data', (chunk) => (notes += chunk));
    await until(() => notes.includes('the deadline of overrun passed'), { timeout: 60_000 });
    runner.child.kill('SIGTERM');
    const { code, stderr } = await runner.done;
    expect([code, stderr.match(/while the command was running/g)?.length]).toEqual([0, 1]);
  });

  test.concurrent("fills in what is not given from the CI job's variables", async () => {
    const job = { GITLAB_CI: 'true', GITLAB_USER_LOGIN: 'ops', CI_JOB_URL: 'https://git.example.com/jobs/8' };
    const { stderr } = await stack.cli(['run', 'in-ci', '--owner', 'given', '--', 'true'], job);
    expect(await stack.curfew.status('in-ci')).toMatchObject({ owner: 'given', link: job.CI_JOB_URL });
    expect(stderr).not.toContain('warning');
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
  const pullRequest = (number: string, action: string) => ({
    'github.repository': 'acme/kube-Shop.Front',
    'github.event.pull_request.head.repo.full_name': 'acme/kube-Shop.Front',
    'github.event.repository.name': 'kube-Shop.Front',
    'github.event.number': number,
    'github.event.pull_request.html_url': forges.github.urlOf(number),
    'github.event.action': action,
  });

  test.concurrent('pass actionlint, and put no expression in a script', async () => {
    const actionlint = await findCondaProgram('actionlint', 'actionlint');
    expect(await launch(actionlint, GITHUB.map(recipePath)).done).toMatchObject({ code: 0, stdout: '' });
    expect(GITHUB.flatMap(stepsOf).filter(({ run }) => run?.includes('${{'))).toEqual([]);
  });

  test.concurrent.each([
    ['GitHub', `e2e-${BRANCH}-77-1`],
    ['GitLab', `e2e-${BRANCH}-88`],
  ])('test a branch of any name on %s', async (system, text) => {
    const { github, gitlab, read } = repository(stack, runner.kubeconfig);
    const values = { 'github.ref_name': BRANCH, 'github.run_id': '77', 'github.run_attempt': '1' };
    if (system === 'GitHub') await github('github-test', 'push', { ...values, 'github.actor': 'web' });
    else
      await gitlab('gitlab-test', 'e2e', {
        CI_COMMIT_BRANCH: BRANCH,
        CI_COMMIT_REF_NAME: BRANCH,
        CI_JOB_ID: '88',
        GITLAB_USER_LOGIN: 'web',
      });
    expect([read('given'), read('injected')]).toEqual([slug(text), undefined]);
    expect(await stack.curfew.status(slug(text))).toMatchObject({ outcome: 'succeeded', owner: 'web', team: 'shop' });
  });

  async function expectPreview(name: string, forge: StandIn, number: number, push: () => Promise<unknown>) {
    forge.set(number, 'open');
    await push();
    const first = await stack.curfew.status(name);
    await push();
    const second = await stack.curfew.status(name);
    expect(second).toMatchObject({ uid: first.uid, asleep: false, pullRequest: { url: forge.urlOf(number) } });
    expect(deadlineOf(second)).toBeGreaterThan(deadlineOf(first));
    // The setup lets CI deploy there.
    await until(() => runner.kube.post(`/api/v1/namespaces/${name}/configmaps`, { metadata: { name: 'deployed' } }));
    expect(cluster.deletes(name)).toEqual([]);
    // A forge's times are whole seconds, and a closing before the last push ends nothing.
    await untilTime(Date.now() + 2000);
    forge.set(number, 'merged');
    await cluster.deletedAt(name);
    return second;
  }

  test.concurrent('renew a GitHub preview on each push, with outputs and a summary, until it is merged', async () => {
    const { github, read } = repository(stack, runner.kubeconfig);
    const name = slug('preview-kube-Shop.Front-pr-42');
    let outputs;
    const push = async () =>
      (outputs = await github('github-preview', 'pull_request', pullRequest('42', 'synchronize')));
    const { run, deadline } = await expectPreview(name, forges.github, 42, push);
    // Its rule gives no lifetime.
    expect(Date.parse(deadline!)).toBeGreaterThan(Date.now() + 71 * HOUR);
    const expected = Object.entries({ name, run, deadline }).map(([key, each]) => [`steps.up.outputs.${key}`, each]);
    expect(outputs).toMatchObject(Object.fromEntries(expected));
    expect(read('given')).toBe(name);
    for (const part of [run, `kubectl curfew extend ${name} 1h`]) expect(read('summary')).toContain(part);
  });

  test.concurrent('run nothing for a fork', async () => {
    const { github, read } = repository(stack, runner.kubeconfig);
    const fork = { 'github.event.pull_request.head.repo.full_name': 'other/fork' };
    await github('github-preview', 'pull_request', { ...pullRequest('44', 'opened'), ...fork });
    expect(read('given')).toBeUndefined();
  });

  test.concurrent('by Temporal, the outputs and the summary also link to the Web UI', async () => {
    const files = { GITHUB_OUTPUT: `${stack.dir}/output`, GITHUB_STEP_SUMMARY: `${stack.dir}/summary` };
    await stack.cli(['up', 'linked'], files);
    for (const file of Object.values(files))
      expect(readFileSync(file, 'utf8')).toContain(stack.curfew.linkTo('linked'));
  });

  test('make one GitLab pipeline for each push when both are used, and the preview does not wait for the tests', () => {
    const both = readRecipe('gitlab-test', 'gitlab-preview');
    const push = { CI_PIPELINE_SOURCE: 'push', CI_COMMIT_BRANCH: 'fix' };
    expect(gitlabJobs(both, push)).toMatchObject([{ name: 'e2e' }]);
    expect(gitlabJobs(both, { ...push, CI_OPEN_MERGE_REQUESTS: 'acme/shop!9' })).toEqual([]);
    expect(gitlabJobs(both, { CI_PIPELINE_SOURCE: 'merge_request_event', CI_MERGE_REQUEST_IID: '9' })).toMatchObject([
      { name: 'e2e' },
      { name: 'preview', needs: [] },
    ]);
  });

  test.concurrent(
    'renew a GitLab preview on each push, with its lifetime from a rule, until it is merged',
    async () => {
      const { gitlab, read } = repository(stack, runner.kubeconfig);
      const project = { CI_PROJECT_ID: '5', CI_MERGE_REQUEST_PROJECT_URL: `${forges.gitlab.url}/acme/web/shop` };
      const push = () => gitlab('gitlab-preview', 'preview', { ...project, CI_MERGE_REQUEST_IID: '9' });
      const status = await expectPreview('preview-5-9', forges.gitlab, 9, push);
      expect([status.rule, status.idle]).toEqual(['previews', '72h']);
      expect(read('given')).toBe('preview-5-9');
    },
  );
});

describe('moving deadlines', () => {
  const cli = (command: string) => stack.cli(command.split(' '));

  test.concurrent('extend --for counts from now, and never shortens', async () => {
    await stack.curfew.up('for-now', { timeout: '1h' });
    const before = Date.now();
    const longer = deadlineOf((await cli('extend for-now --for 2h --json')).json);
    expect(longer).toBeGreaterThanOrEqual(before + 2 * HOUR);
    expect(longer).toBeLessThanOrEqual(Date.now() + 2 * HOUR + 1000);
    expect(deadlineOf((await cli('extend for-now --for 1h --json')).json)).toBe(longer);
  });

  test.concurrent('touch starts the idle time again', async () => {
    const before = deadlineOf((await cli('up idler --idle 3d --json')).json);
    expect(before).toBeGreaterThan(Date.now() + 71 * HOUR);
    await untilTime(Date.now() + 1000);
    expect(deadlineOf((await cli('touch idler --json')).json)).toBeGreaterThan(before);
  });

  test.concurrent("--owner acts on that owner's only, a dry run on none, and no hold gets shorter", async () => {
    const owners = { 'bulk-a': 'bulk', 'bulk-b': 'bulk', 'bulk-other': 'bulky' };
    const first = await Promise.all(Object.entries(owners).map(([name, owner]) => stack.curfew.up(name, { owner })));
    const statuses = () => Promise.all(Object.keys(owners).map((name) => stack.curfew.status(name)));
    const untilListed = (states: string) =>
      until(async () => (await stack.curfew.list({ owner: 'bulk' })).map(({ state }) => state).join() === states, {
        interval: 500,
      });
    await untilListed('waiting,waiting');

    const [dry, named, typo] = await Promise.all(
      ['hold --owner bulk --dry-run --json', 'hold bulk-a --dry-run', 'extend --owner blk 1h'].map(cli),
    );
    expect([dry.json.length, named.code, typo.code]).toEqual([2, 0, 1]);
    expect(typo.stderr).toContain('nothing has the owner "blk"');
    expect((await cli('extend --owner bulk 1 hour')).stderr).toContain('Extended 2 of 2.');
    const moved = (await statuses()).map((each, index) => deadlineOf(each) - deadlineOf(first[index]));
    expect(moved).toEqual([HOUR, HOUR, 0]);

    await stack.curfew.hold('bulk-b');
    await untilListed('waiting,held');
    const held = await cli(`hold --owner bulk --until ${new Date(Date.now() + 5 * HOUR).toISOString()}`);
    expect(held.stdout).toMatch(/bulk-b.*already held for as long/);
    expect(held.stderr).toContain('Held 1 of 2');
    expect((await cluster.annotations('bulk-b'))['curfew/hold']).toBe('forever');

    await untilListed('held,held');
    expect((await cli('resume --owner bulk')).code).toBe(0);
    expect((await statuses()).map(({ state }) => state)).toEqual(['waiting', 'waiting', 'waiting']);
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
    expect(namesIn((await stack.cli(['list', '--owner', 'lister', '--before', '1d'])).stdout)).toEqual(['list-soon']);
    // It gives up on a Temporal that is slow.
    await until(
      async () => (await stack.cli(['complete', '--', 'hold', 'list-s'])).stdout === 'list-soon\twaiting\n:4\n',
    );
  });

  test.concurrent('list --ended has what ended, and no name that was only asked about', async () => {
    await stack.curfew.expire('only-asked');
    await stack.curfew.up('let-go');
    await cluster.label('let-go', { 'curfew/ephemeral': null });
    const isListed = async (filter) => (await stack.curfew.list(filter)).some(({ name }) => name === 'let-go');
    await until(() => isListed({ ended: true }), { interval: 500 });
    const { stdout } = await stack.cli(['list', '--ended', '--since', '1h']);
    expect(stdout).toMatch(/^let-go +released +\S+Z .* is not labelled/m);
    expect(stdout).not.toMatch(/only-asked| waiting /);
    expect([await isListed({ since: '1ms' }), await isListed({})]).toEqual([false, false]);
  });

  test.concurrent(
    "a terminal gets the deadline in local time, a reason has days, and an annotation Go's hours",
    async () => {
      const { reason, deadline } = await stack.curfew.up('local', { timeout: '3d' });
      const command = `"${process.execPath}" "${MAIN}" status local`;
      const { stdout } = await launch('script', ['-qec', command, '/dev/null'], { ...stack.env, TZ: 'Asia/Tokyo' })
        .done;
      expect(reason).toMatch(/^timeout 3d from \S+Z$/);
      expect(stdout).toContain(reason);
      expect(stdout).toContain(new Date(deadline!).toLocaleString('sv', { timeZone: 'Asia/Tokyo' }));
      expect((await cluster.annotations('local'))['curfew/timeout']).toBe('72h');
    },
  );

  test.concurrent('why says what keeps a live namespace, also with no Temporal, and starts no workflow', async () => {
    const deadEnd = await startDeadEnd();
    await Promise.all([stack.curfew.up('kept'), cluster.createNamespace('plain')]);
    await stack.curfew.hold('kept', { reason: 'demo' });
    const [asked, alone, plain] = await Promise.all([
      stack.operatorCli(['why', 'kept']),
      stack.operatorCli(['why', 'kept', '--json'], { TEMPORAL_ADDRESS: deadEnd.address }),
      stack.operatorCli(['why', 'plain']),
    ]).finally(deadEnd.stop);
    expect(asked).toMatchObject({ stdout: expect.stringContaining('held until resumed (demo)'), stderr: '' });
    expect([alone.json.status.state, alone.stderr]).toEqual(['held', expect.stringContaining('settings given here')]);
    expect(plain.stdout).toContain('has not opted in');
    await expect(cluster.workflow('plain').describe()).rejects.toThrow('not found');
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
    for (const name of ['stored-cancel', 'stored-touch', 'spared']) await stack.curfew.up(name);
    await stack.curfew.up('torn', { timeout: '1s' });
    await cluster.untilState('torn', 'stuck');
    await until(async () => (await stack.curfew.list()).some(({ name }) => name === 'spared'));
    await worker.stop();
  });

  test.concurrent.each([
    ['extend stored-extend 30m', 0, 'is stored in Temporal'],
    ['cancel stored-cancel', 0, 'is stored in Temporal'],
    ['touch stored-touch', 0, 'is stored in Temporal'],
    ['hold torn', 0, 'is stored in Temporal'],
    ['extend torn 1h', 1, 'stuck in its teardown'],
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
    await startWorker();
    for (const name of ['stored-cancel', 'torn']) await cluster.untilState(name, 'held');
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
