// What the commands say is true: of a name that is used again, a long name, an old object, and without Temporal.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { agedOf, DAY } from '../support/aged.js';
import { startDeadEnd } from '../support/dead-end.js';
import { type Stack, startStack, type TestWorker } from '../support/stack.js';
import { type Targets, targetsOf } from '../support/targets.js';
import { until } from '../support/wait.js';

const ROLES = 'clusterroles.rbac.authorization.k8s.io';
const TIMEOUT = { annotations: { 'curfew/timeout': '1h' } };
const SLOWLY = { interval: 500, timeout: 60_000 };
const settings = {
  kinds: ['clusterroles', 'configmaps'],
  rules: [{ name: 'previews', names: ['pr-*'], timeout: '3d' }],
};

const deadEnd = await startDeadEnd();
let stack: Stack;
let worker: TestWorker;
let targets: Targets;
let config: string;

beforeAll(async () => {
  stack = await startStack();
  targets = targetsOf(stack);
  config = join(stack.dir, 'settings.yaml');
  writeFileSync(config, JSON.stringify(settings));
  worker = await stack.startWorker({ settings });
});
afterAll(deadEnd.stop);
afterAll(() => stack?.stop());

const planned = async (name: string) => {
  const { json, stderr } = await stack.operatorCli(['plan', '--json', '--config', config]);
  return { row: json.find((each) => each.name === name), stderr };
};

describe.concurrent('the commands', () => {
  test('why never says that a namespace is safe when it has neither Temporal nor the settings', async () => {
    const [ruled] = await Promise.all([targets.namespace('pr-why'), targets.namespace('unruled')]);
    const written = await until(async () => (await ruled.annotations())['curfew/deadline']);
    const why = (...args: string[]) => stack.operatorCli(['why', ...args], { TEMPORAL_ADDRESS: deadEnd.address });
    const [marked, unmarked, configured, otherCluster] = await Promise.all([
      why('pr-why', '--json'),
      why('unruled'),
      why('pr-why', '--json', '--config', config),
      stack.operatorCli(['why', 'pr-why', '--json', '--cluster', 'typo']),
    ]);
    const unknown = { state: 'unknown', deadline: new Date(written).toISOString() };
    expect([marked.json.status, otherCluster.json.status]).toMatchObject([unknown, unknown]);
    expect(unmarked.stdout).toContain('Whether curfew will delete it is not known');
    expect(configured.json.status).toMatchObject({ state: 'waiting', rule: 'previews' });
  });

  test('a hold of many shortens none on a blocked target, and skips none that is only covered', async () => {
    const mine = { 'curfew/owner': 'many' };
    const held = { annotations: { 'curfew/hold': 'forever', 'curfew/timout': '1h', ...mine } };
    const blocked = await targets.namespace('pr-blocked', held);
    const covered = await targets.namespace('pr-covered', { annotations: mine });
    await targets.configMap('pr-covered', 'web', { annotations: { ...TIMEOUT.annotations, 'curfew/hold': 'forever' } });
    const states = async () => (await stack.curfew.list({ owner: 'many' })).map(({ state }) => state).join();
    await until(async () => (await states()) === 'blocked,held', SLOWLY);
    const time = new Date(Date.now() + DAY).toISOString().replace(/\.\d+/, '');
    expect((await stack.cli(['hold', '--owner', 'many', '--until', time])).code).toBe(0);
    const holds = await Promise.all([blocked, covered].map(async (each) => (await each.annotations())['curfew/hold']));
    expect(holds).toEqual(['forever', time]);
  });

  test('expire --wait fails if the workflow is terminated while the namespace is still there', async () => {
    await stack.curfew.up('lingers');
    await targets.configMap('lingers', 'guarded', { finalizers: ['example.com/guard'] });
    const waiting = stack.cli(['expire', 'lingers', '--wait']);
    await until(async () => (await stack.curfew.status('lingers')).state === 'terminating');
    // The watcher starts another, perhaps before the command has seen the end of this one.
    let code: number | undefined;
    void waiting.then((result) => (code = result.code));
    await until(async () => {
      await stack.client.workflow
        .getHandle('default.namespace.lingers')
        .terminate()
        .catch(() => {});
      return code !== undefined;
    }, SLOWLY);
    expect(code).toBe(1);
  });

  test('a reason is shown as it was typed', async () => {
    const reason = 'keep for 72h, until 2027-01-05T10:00:00Z';
    await stack.curfew.up('typed');
    expect((await stack.cli(['hold', 'typed', '--reason', reason])).stdout).toContain(reason);
    expect((await stack.cli(['history', 'typed'])).stdout).toContain(reason);
  });

  test('a request is in the audit log before it is answered, so that no crash loses its line', async () => {
    await stack.curfew.up('audited');
    for (const count of [1, 2, 3]) {
      await stack.curfew.extend('audited', '1m');
      const lines = worker.logs().filter(({ audit, name, event }) => audit && name === 'audited' && event === 'extend');
      // A workflow task that is done again logs again.
      expect(new Set(lines.map(({ deadline }) => deadline)).size).toBe(count);
    }
  });

  test('each life of a name has its own record, when `up` follows `expire` at once', async () => {
    const { curfew } = stack;
    const first = await curfew.up('again', { owner: 'first' });
    await curfew.expire('again');
    // An `up` that comes before the DELETE keeps the namespace, and begins a new run in it.
    await targets.target('namespaces', undefined, 'again').deleted();
    const second = await curfew.up('again', { owner: 'second' });
    expect(second.uid).not.toBe(first.uid);

    const ended = async () => (await curfew.list({ since: '1h' })).filter(({ name }) => name === 'again');
    const gone = { uid: first.uid, state: 'deleted', owner: 'first' };
    expect(await curfew.wait(first)).toMatchObject(gone);
    await until(async () => (await ended()).length > 0, SLOWLY);
    expect(await ended()).toMatchObject([gone]);
    const deletions = worker
      .logs()
      .filter(({ audit, name, event }) => audit && name === 'again' && event === 'deleted');
    expect(new Set(deletions.map(({ uid }) => uid))).toEqual(new Set([first.uid]));
    const story = (await curfew.history('again')).filter(({ event }) => ['up', 'deleted'].includes(event));
    expect(story.map(({ event, uid }) => [event, uid])).toEqual([
      ['up', first.uid],
      ['deleted', first.uid],
      ['up', second.uid],
    ]);

    await curfew.expire('again');
    await until(async () => (await ended()).length > 1, SLOWLY);
    expect((await ended()).map(({ uid }) => uid)).toEqual([second.uid, first.uid]);
  });

  test('--default-timeout gives way to a rule, also where an earlier run had a timeout', async () => {
    await stack.curfew.up('pr-ruled', { timeout: '1h' });
    expect(await stack.curfew.up('pr-ruled', { defaultTimeout: '2h' })).toMatchObject({ rule: 'previews' });
    await stack.curfew.up('no-rule', { defaultTimeout: '2h' });
    expect((await targets.target('namespaces', undefined, 'no-rule').annotations())['curfew/timeout']).toBe('2h');
  });

  test.each([
    ['513 characters', 'x'.repeat(513)],
    ['4,096 bytes', 'é'.repeat(2048)],
  ])('a ClusterRole with a name of %s is listed, extended and deleted', async (_, name) => {
    const role = await targets.create(ROLES, undefined, name, TIMEOUT);
    await role.until('waiting');
    await until(async () => (await stack.curfew.list()).some((each) => each.name === name), SLOWLY);
    expect((await stack.cli(['extend', `clusterrole/${name}`, '1h', '--json'])).json.applied).toBe(true);
    await role.annotate({ 'curfew/hold': 'never' });
    await until(async () => (await role.events()).length > 0, SLOWLY);
    await stack.curfew.expire(role.subject, { force: true });
    await role.until('deleted');
    expect(await role.read()).toBeUndefined();
  });

  test('a longer name is kept, and an Event and plan say why', async () => {
    const role = await targets.create(ROLES, undefined, 'y'.repeat(4097), { annotations: { 'curfew/timeout': '1s' } });
    const why = expect.stringContaining('longer than 4096 bytes');
    expect(await until(async () => (await role.events())[0], SLOWLY)).toMatchObject({ message: why });
    expect((await planned(role.name)).row).toMatchObject({ state: 'blocked', deadline: null, reason: why });
    expect([await role.hasWorkflow(), role.deletes()]).toEqual([false, []]);
  });

  test("plan shows a platform's namespace that a broad rule passes over", async () => {
    await targets.namespace('calico-system');
    const broad = join(stack.dir, 'broad.yaml');
    writeFileSync(broad, JSON.stringify({ rules: [{ name: 'all', names: ['*'], timeout: '3d' }] }));
    expect((await stack.operatorCli(['plan', '--config', broad])).stdout).toMatch(
      /^namespace\/calico-system +ignored /m,
    );
  });

  test('plan, doctor and approve know of one old namespace that waits, though the breaker has not tripped', async () => {
    const old = await agedOf(stack).namespace(400 * DAY, 'pr-old');
    await until(async () => (await stack.curfew.list({ awaitingApproval: true })).length === 1, SLOWLY);
    const [plan, doctor] = await Promise.all([planned('pr-old'), stack.operatorCli(['doctor', '--config', config])]);
    expect(plan.row).toMatchObject({ awaitingApproval: true });
    expect(plan.stderr).toMatch(/would not trip: .* 1 object over 30 days old would still wait for `curfew approve`/);
    expect(doctor.stdout).toMatch(/^warning +approval: awaited for 1 object: pr-old$/m);
    expect((await stack.cli(['approve', '--all'])).stderr).toContain('Approved 1 of 1');
    expect(Date.parse((await old.until('waiting')).deadline!)).toBeGreaterThan(Date.now() + 2 * DAY);
    expect(old.deletes()).toEqual([]);
  });
});
