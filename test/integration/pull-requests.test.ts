// Previews that end with their pull requests: two workers, a real Gitea, and stand-ins for GitHub and GitLab.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ForgeClient } from '../../activities/forges/client.js';
import { type StandIn, startStandIn, STOPPING, UNCLEAR } from '../support/forges.js';
import { type Gitea, startGitea } from '../support/gitea.js';
import { EPHEMERAL } from '../support/objects.js';
import { type ObservedWorker, startObservedWorker } from '../support/observed-worker.js';
import { type Stack, startStack } from '../support/stack.js';
import { type Target, targetsOf, textIn } from '../support/targets.js';
import { eventually, until } from '../support/wait.js';

const PATIENTLY = { timeout: 90_000 };

let stack: Stack;
let gitea: Gitea;
let github: StandIn;
let gitlab: StandIn;
/** One for each answer that stops a whole forge. */
let stopping: StandIn[];
let workers: ObservedWorker[];
let giteaToken: string;

const fileOf = (name: string) => join(stack.dir, name);

beforeAll(async () => {
  stack = await startStack();
  [gitea, github, gitlab, ...stopping] = await Promise.all([
    startGitea(stack.dir),
    startStandIn('github'),
    startStandIn('gitlab'),
    ...STOPPING.map(() => startStandIn('github')),
  ]);
  writeFileSync(fileOf('gitea-token'), (giteaToken = await gitea.createToken('first')));
  const settings = {
    forges: [
      { kind: 'gitea', url: gitea.url, tokenFile: fileOf('gitea-token'), every: '1s' },
      ...[github, gitlab, ...stopping].map(({ kind, url }) => ({ kind, url, tokenEnv: 'FORGE_TOKEN', every: '1s' })),
    ],
    allow: ['up-*'],
    breaker: null,
    defaults: { timeout: '2h', grace: '0s', overdueGrace: '0s' },
    rules: [
      { name: 'previews', names: ['shop-pr-*'], timeout: '2h', pullRequest: `${gitea.url}/ana/shop/pulls/$1` },
      { name: 'torn', names: ['torn-*'], teardown: [{ name: 'secrets', delete: ['secrets'] }] },
    ],
  };
  writeFileSync(fileOf('settings.yaml'), JSON.stringify(settings));
  const options = { settings, env: { FORGE_TOKEN: github.token } };
  workers = await Promise.all([startObservedWorker(stack, options), startObservedWorker(stack, options)]);
});
afterAll(async () => {
  for (const each of [github, gitlab, ...(stopping ?? [])]) each?.stop();
  await gitea?.stop();
  await stack?.stop();
});

const untilStatus = (target: Target, wanted: (status: Awaited<ReturnType<Target['status']>>) => unknown) =>
  until(
    async () => {
      const status = await target.status();
      if (wanted(status)) return status;
      throw new Error(JSON.stringify(status));
    },
    { ...PATIENTLY, what: `${target.name}: ${String(wanted)}` },
  );
const untilOpen = (target: Target) =>
  untilStatus(target, ({ pullRequest, warnings }) => pullRequest?.state === 'open' && !warnings);
const untilWarning = (target: Target, text: RegExp) =>
  untilStatus(target, ({ warnings }) => text.test(String(warnings)));

/** A namespace whose pull request curfew has seen open. */
async function preview(name: string, url: string, annotations = {}) {
  const manifest = { labels: EPHEMERAL, annotations: { 'curfew/pull-request': url, ...annotations } };
  const target = await targetsOf(stack).namespace(name, manifest);
  const status = await untilOpen(target);
  // A forge's times are whole seconds, and an end in the second of the start is not after it.
  await until(() => Date.now() > target.createdAt + 1000);
  return { ...target, opened: status };
}

async function expectDeletedFor(target: Target, reason: RegExp) {
  await target.deleted();
  const isDelete = ({ event, name, resource }) =>
    event === 'delete' && name === target.name && resource === 'namespaces';
  expect((await until(() => workers.flatMap((each) => each.logs()).find(isDelete))).reason).toMatch(reason);
}

/** It has not been deleted so far, and its timeout still deletes it. */
async function expectOnlyTheTimeout(target: Target) {
  expect(target.deletes()).toEqual([]);
  await target.annotate({ 'curfew/timeout': '1s' });
  await expectDeletedFor(target, /timeout 1s/);
}

const doctor = async () => {
  const args = ['doctor', '--config', fileOf('settings.yaml'), '--json'];
  const checks: { check: string; result: string; detail: string }[] = JSON.parse(
    (await stack.operatorCli(args, { FORGE_TOKEN: github.token })).stdout,
  );
  return Object.fromEntries(checks.map(({ check, result, detail }) => [check, `${result}: ${detail}`]));
};

describe.concurrent('a preview', () => {
  test('goes when its pull request is merged on Gitea, in a private repository that its rule names', async () => {
    const pull = await (await gitea.createRepository('shop', true)).open('basket');
    const target = await targetsOf(stack).namespace('shop-pr-1');
    const { pullRequest } = await untilOpen(target);
    expect(pullRequest).toEqual({ url: pull.url, state: 'open', title: 'Add a basket', author: 'ana' });
    await until(() => Date.now() > target.createdAt + 1000);
    await pull.merge();
    await expectDeletedFor(target, /pulls\/1 was merged at \S+; grace 0s/);
    expect((await untilStatus(target, ({ state }) => state === 'deleted')).pullRequest?.state).toBe('merged');
  });

  test('follows a close, a reopening and a renamed repository on Gitea', async () => {
    const repository = await gitea.createRepository('web');
    const pull = await repository.open('basket');
    const target = await preview('reopened', `${pull.url}/files#diff`, { 'curfew/grace': '1h' });
    expect(target.opened.pullRequest).toMatchObject({ url: pull.url, title: 'Add a basket' });
    await pull.close();
    expect((await target.until('grace')).reason).toMatch(/was closed at/);
    await pull.reopen();
    expect(await untilOpen(target)).toMatchObject({ state: 'waiting', deadline: target.opened.deadline });

    await target.annotate({ 'curfew/grace': '0s' });
    await repository.rename('site');
    await pull.close();
    await expectDeletedFor(target, /was closed at/);
  });

  test("is asked about when Gitea's list of updates shows its close", async () => {
    const repository = await gitea.createRepository('listed');
    const [first] = [await repository.open('one'), await repository.open('two')];
    const forge = { kind: 'gitea', url: gitea.url, tokenEnv: null, tokenFile: null, every: 1000 } as const;
    const updates = () => new ForgeClient(forge, Date).latestUpdates('ana/listed');
    const before = await until(async () => (await updates()).get(2));
    await until(() => Date.now() > before + 1000);
    await first.close();
    await until(async () => {
      const [[number, at] = []] = await updates();
      return number === 1 && at! > before;
    });
  });

  test('goes with a merge request on GitLab, but not while that is locked', async () => {
    gitlab.set(1, 'locked');
    const target = await preview('merged', gitlab.urlOf(1));
    gitlab.set(1, 'merged');
    await expectDeletedFor(target, /merge_requests\/1 was merged/);
  });

  test('takes its pull request from up, which refuses any other URL', async () => {
    github.set(1, 'open');
    const up = (url: string) => stack.cli(['up', 'up-1', '--pull-request', url, '--grace', '1h']);
    const refused = await up(github.urlOf(1).replace('/pull/', '/issues/'));
    expect([refused.code, refused.stderr]).toEqual([
      expect.toSatisfy(Boolean),
      expect.stringMatching(/not a pull request's URL/),
    ]);
    const target = targetsOf(stack).target('namespaces', undefined, 'up-1');
    expect(await target.read()).toBeUndefined();

    await up(`${github.urlOf(1)}/files`);
    await untilOpen(target);
    const startedAt = Date.parse((await target.annotations())['curfew/started-at']);
    await until(() => Date.now() > startedAt + 1000);
    github.set(1, 'closed');
    await target.until('grace');
    await up(github.urlOf(1));
    expect((await untilWarning(target, /before this run began/)).state).toBe('waiting');
  });

  test('never has a URL on another server fetched', async ({ onTestFinished }) => {
    const other = await startStandIn('github');
    onTestFinished(other.stop);
    other.set(1, 'closed');
    const manifest = { labels: EPHEMERAL, annotations: { 'curfew/pull-request': other.urlOf(1) } };
    const target = await targetsOf(stack).namespace('elsewhere', manifest);
    await untilWarning(target, /not on one of the forges/);
    await expectOnlyTheTimeout(target);
    expect(other.requests).toEqual([]);
  });

  test.each([
    [2, 'unconfirmed'],
    [3, 'torn-unconfirmed'],
  ])('is kept if only the answer before the delete is unclear: %i, %s', async (number, name) => {
    github.set(number, 'open');
    const target = await preview(name, github.urlOf(number));
    // Only the question before a delete has no ETag.
    github.overrides.set(number, (headers) => (headers['if-none-match'] ? undefined : { status: 502 }));
    github.set(number, 'closed');
    await until(() => github.about(number).filter(({ status }) => status === 502).length >= 2, PATIENTLY);
    expect(target.keysWritten().filter((key) => key === 'delete' || key === 'curfew/teardown')).toEqual([]);
    github.overrides.delete(number);
    await expectDeletedFor(target, /was closed at/);
  });

  const cases = [
    ...UNCLEAR.map((each, index) => [...each, () => (index % 2 ? github : gitlab)] as const),
    ...STOPPING.map((each, index) => [...each, () => stopping[index]!] as const),
  ].map((each, index) => [...each, 100 + 2 * index] as const);

  test.each(cases)('is kept after %s, until its timeout', async (_, reply, problem, forgeOf, number) => {
    const forge = forgeOf();
    forge.set(number, 'open');
    const target = await preview(`unclear-${number}`, forge.urlOf(number));
    forge.overrides.set(number, () => reply(number));
    expect(await untilWarning(target, problem)).toMatchObject({ state: 'waiting', deadline: target.opened.deadline });
    await expectOnlyTheTimeout(target);
  });
});

test('a revoked token ends nothing, doctor says so, and a new one in its file needs no restart', async () => {
  const pull = await (await gitea.createRepository('secret', true)).open('plan', 'Buy the competitor');
  const target = await preview('revoked', pull.url);
  // No rule names this repository, so whoever named its pull request learns only the state.
  expect(target.opened.pullRequest).toEqual({ url: pull.url, state: 'open' });

  await gitea.revokeToken('first');
  await untilWarning(target, /answered 401/);
  await pull.close();
  await eventually(async () =>
    expect(await doctor()).toMatchObject({
      [`forge ${gitea.url}`]: expect.stringMatching(/^failed: .*401/),
      [`forge ${github.url}`]: expect.stringMatching(/^ok/),
      [`forge ${gitlab.url}`]: expect.stringMatching(/^ok/),
      'pull requests': expect.stringMatching(/^warning: no clear answer for .*revoked.*401/),
    }),
  );
  const metrics = await Promise.all(workers.map(async (each) => (await each.get('/metrics')).text));
  expect(metrics.join('')).toContain(`curfew_forge_answers_total{forge="${gitea.url}",result="unclear"`);
  expect([target.deletes(), (await target.status()).deadline]).toEqual([[], target.opened.deadline]);

  writeFileSync(fileOf('gitea-token'), `${await gitea.createToken('second')}\n`);
  await expectDeletedFor(target, /was closed at/);
  await eventually(async () => expect((await doctor())[`forge ${gitea.url}`]).toMatch(/^ok/));
  const written = [await target.historyText(), textIn(stack.audit()), ...workers.map((each) => each.output())].join();
  for (const secret of [giteaToken, github.token, 'competitor']) expect(written).not.toContain(secret);
});

test('one worker asks, which adds no history event, and the other goes on when it dies', async () => {
  github.set(5, 'open');
  const target = await preview('quiet', github.urlOf(5));
  const follower = stack.client.workflow.getHandle('default.pull-requests');
  const measure = async () => ({
    answers: await Promise.all(workers.map((each) => each.metric('curfew_forge_answers_total'))),
    events: await Promise.all([follower, target.handle].map(async (each) => (await each.describe()).historyLength)),
  });
  // It looks again if the workflow was still settling, or a stalled machine moved the activity.
  const [asker] = await until(async () => {
    const before = await measure();
    const { length } = github.about(5);
    await until(() => github.about(5).length >= length + 3);
    const after = await measure();
    const asking = workers.filter((_, index) => after.answers[index] !== before.answers[index]);
    expect([asking.length, after.events, github.about(5).at(-1)?.status]).toEqual([1, before.events, 304]);
    return asking;
  }, PATIENTLY);

  const { historyLength } = await follower.describe();
  await asker!.kill();
  github.set(5, 'merged');
  await expectDeletedFor(target, /was merged at/);
  expect((await follower.describe()).historyLength).toBe(historyLength);
});
