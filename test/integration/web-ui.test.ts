import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../sandbox/loopback.js';
import { openWebUi, type WebUi } from '../support/browser.js';
import { startCodecServer } from '../support/codec-server.js';
import { deadlineOf, DRIVER, EPHEMERAL, type Objects, objectsOf } from '../support/objects.js';
import { type Stack, startStack } from '../support/stack.js';
import { until } from '../support/wait.js';

const HOSTILE = '**ops** <img src=x> [click](https://example.com) {namespace} "O\'Brien" a--b... 1/2';
const JOB = { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'dump', image: 'dump' }] } } };
const rules = [
  { name: 'previews', names: ['preview-*'], timeout: '3d' },
  { name: 'volumes', names: ['torn'], teardown: [{ name: 'disks', reclaimVolumes: true }] },
  // No kubelet runs here, so the Job never ends.
  { name: 'dumps', names: ['sticks'], teardown: [{ name: 'dump', timeout: '4s', job: { spec: JOB } }] },
];
let stack: Stack, cluster: Objects, ui: WebUi, workflows: string;

beforeAll(async () => {
  const temporal = { uiPort: await freePort() };
  [stack, ui] = await Promise.all([startStack({ temporal }), openWebUi()]);
  cluster = objectsOf(stack);
  workflows = `${stack.temporal.uiUrl}/namespaces/default/workflows`;
  await Promise.all([stack.startWorker({ settings: { rules } }), ui.visit(workflows)]);

  // These two live and die while the first tests run.
  await stack.curfew.up('story', { timeout: '6s', owner: 'payments', requester: 'ci' });
  await stack.curfew.extend('story', { by: '1s', requester: 'payments' });
  await stack.curfew.extend('story', { by: '2s', requester: 'on-call@example.com', reason: 'debugging' });
  await stack.curfew.up('torn', { timeout: '1s' });
}, 180_000);
afterAll(() => Promise.all([ui?.close(), stack?.stop()]));

async function open(name: string, tab = 'user-metadata') {
  const { runId } = await cluster.workflow(name).describe();
  await ui.visit(`${workflows}/default.namespace.${name}/${runId}/${tab}`);
  return runId;
}

/** The names that the list of workflows shows for a query, once Temporal's index has as many as `count`. */
async function listed(query: string, count: number) {
  await until(async () => (await stack.client.workflow.count(query)).count === count, { interval: 300, what: query });
  await ui.visit(`${workflows}?query=${encodeURIComponent(query)}`);
  const links = ui.page.getByRole('link', { name: 'default.namespace.' });
  await until(async () => (await links.count()) === count, { what: `${count} rows` });
  return (await links.allInnerTexts()).map((id) => id.trim().replace('default.namespace.', '')).toSorted();
}

/** Waits until Temporal's index has the run as closed, and with none of curfew's attributes. */
async function untilUnlisted(runId: string) {
  const unset = ['State', 'Deadline', 'Owner', 'Rule'].map((name) => `Curfew${name} IS NULL`);
  const query = [`RunId="${runId}"`, 'ExecutionStatus!="Running"', ...unset].join(' AND ');
  await until(async () => (await stack.client.workflow.count(query)).count === 1, { interval: 300, what: query });
}

test('the details give the state, the deadline and why, and the signal form extends', async () => {
  const options = { timeout: '2h', failureGrace: '4h', owner: 'payments', link: 'https://example.com/pull/42' };
  await stack.curfew.up('pr-42', { ...options, requester: 'ci' });
  await cluster.createPod('pr-42', 'e2e', DRIVER);
  await cluster.finishPod('pr-42', 'e2e', 'Failed');
  const before = await cluster.untilState('pr-42', 'grace');

  await open('pr-42');
  await ui.untilShown('Deletes the namespace pr-42 at its deadline');
  const shown = await ui.untilShown('pr-42: grace');
  for (const text of [before.deadline!.slice(0, 19), 'driver e2e failed at', 'payments', 'curfew extend pr-42 30m'])
    expect(shown).toContain(text);

  await ui.signal('extend', '"30m"');
  const keptUntil = await until(async () => (await cluster.annotations('pr-42'))['curfew/keep-until']);
  expect(Date.parse(keptUntil)).toBe(deadlineOf(before) + 1_800_000);
  await ui.untilShown('extend: kept until', { refresh: true });
  if (process.env.SCREENSHOT) await ui.screenshot(process.env.SCREENSHOT);
});

test('each refused signal shows with its reason and its sender', async () => {
  await stack.curfew.cancel('pr-42', { requester: 'payments' });
  for (const data of ['', '"30"', '"soon"']) await ui.signal('extend', data);
  await ui.signal('expire');
  const lines = (await ui.untilShown('refused expire', { refresh: true })).split('\n');
  expect(lines.filter((line) => line.includes('Z, from '))).toEqual(
    [
      /^refused expire: it is held\. Resume it first.* from someone in the Web UI/,
      /^refused extend: .*soon., which is not a duration.* from someone in the Web UI/,
      /^refused extend: .*30., which has no unit.* from someone in the Web UI/,
      /^refused extend: extend takes either a duration.* from someone in the Web UI/,
      /^hold: held until resumed.* from payments/,
      /^extend: kept until at least.* from someone in the Web UI/,
      /^up: created the namespace.* from ci/,
    ].map((line) => expect.stringMatching(line)),
  );
  expect(await cluster.isLive('pr-42')).toBe(true);
});

test('the timeline has a row for a refusal, and for curfew/extend', async () => {
  await cluster.annotate('pr-42', { 'curfew/extend': '1h' });
  await open('pr-42', 'timeline');
  expect(await ui.timeline('Extended by curfew/extend')).toContain('Refused a request');
});

test('the Call Stack tab says what the workflow waits for', async () => {
  await stack.curfew.up('waits', { timeout: '9h' });
  await open('waits', 'call-stack');
  expect(await ui.untilShown('namespaceLifecycle waits for')).toMatch(/a timer: .* \d{4}-/);
});

test("users' text stays as typed", async () => {
  await stack.curfew.up('pr--7', { owner: HOSTILE, link: 'javascript:alert(1)', requester: HOSTILE, timeout: '5h' });
  await open('pr--7');
  await ui.untilShown('Deletes the namespace pr--7 at its deadline');
  const shown = await ui.untilShown(`Owner: ${HOSTILE}`);
  for (const text of [`from ${HOSTILE}`, 'pr--7: waiting', 'curfew extend pr--7 30m']) expect(shown).toContain(text);
  expect(await ui.links('a[href^="javascript"], a[href*="example.com"], img[src="x"]')).toEqual([]);
});

test('after Request Cancellation the closed run points to the live one, and claims no state', async () => {
  await stack.curfew.up('kept', { owner: 'search', requester: 'ci' });
  const runId = await open('kept');
  await ui.untilShown('kept: waiting');
  await ui.cancel();
  expect(await ui.untilShown('This run is closed', { refresh: true })).not.toMatch(/held|waiting/);
  const closed = await stack.client.workflow.getHandle('default.namespace.kept', runId).describe();
  expect(JSON.stringify(closed.memo)).not.toMatch(/held|"state"/);
  await untilUnlisted(runId);

  const [href] = await ui.links('a:text("Open the live run")');
  await ui.visit(new URL(href!, workflows).href);
  await ui.page.getByRole('button', { name: 'Request Cancellation' }).waitFor();
  await ui.page.getByRole('tab', { name: 'User Metadata' }).click();
  const shown = await ui.untilShown('kept: held');
  for (const text of ['Deletes the namespace kept at its deadline', 'curfew resume kept', 'from ci'])
    expect(shown).toContain(text);
  expect(await listed('CurfewState="held" AND CurfewOwner="search"', 1)).toEqual(['kept']);
});

test('a bad value comes with the command that corrects it', async () => {
  await cluster.createNamespace('typo', EPHEMERAL, { 'curfew/timeout': '10ay' });
  await cluster.untilState('typo', 'blocked');
  await open('typo');
  const shown = await ui.untilShown('typo: blocked');
  expect(shown).toContain('kubectl annotate namespace typo curfew/timeout=DURATION --overwrite');
  expect(shown).not.toContain('Keep it longer');
});

test('the timeline reads as what happened, and who did it', async () => {
  await cluster.workflow('story').result();
  await open('story', 'timeline');
  const rows = await ui.timeline('Deleted by curfew');
  expect(rows.filter((row) => /Request|Delete/.test(row)).map((row) => row.replace(/^\w+ • /, ''))).toEqual([
    'Request from ci: up',
    'Request from payments: extend by 1s',
    'Request from on-call@example.com: extend by 2s (debugging)',
    'Deleted by curfew',
  ]);
  expect(rows.filter((row) => /^(tend\w+|core_patch)$/.test(row))).toEqual([]);
  expect(rows.at(-1)).toBe('Deleted by curfew');
});

test("a teardown's step is a labelled row", async () => {
  await cluster.workflow('torn').result();
  await open('torn', 'timeline');
  expect(await ui.timeline('runTeardownStep • Teardown: disks')).toContain('Deleted by curfew');
});

test('a failed step is a failed row, and Request Cancellation works again once the step is stuck', async () => {
  await stack.curfew.up('sticks', { timeout: '1s' });
  await cluster.untilState('sticks', 'terminating');
  const { runId } = await cluster.workflow('sticks').describe();
  await cluster.workflow('sticks').cancel();
  await until(async () => (await cluster.workflow('sticks').describe()).runId !== runId, { timeout: 60_000 });
  await ui.visit(`${workflows}/default.namespace.sticks/${runId}/timeline`);
  expect(await ui.timeline('Refused a request')).toContainEqual(expect.stringContaining('The step dump failed'));
  const { events } = await stack.client.workflow.getHandle('default.namespace.sticks', runId).fetchHistory();
  expect(events.filter((event) => event.activityTaskFailedEventAttributes)).toHaveLength(1);

  await open('sticks');
  await ui.untilShown('refused hold: it is already being torn down');
  await ui.cancel();
  await cluster.untilState('sticks', 'held');
});

test('after a teardown the details say why it was due, and what was skipped', async () => {
  await stack.curfew.expire('sticks', { force: true });
  await cluster.untilState('sticks', 'stuck');
  await stack.curfew.expire('sticks', { force: true });
  await cluster.untilState('sticks', 'deleted');
  await open('sticks');
  const why = /Why: .*/.exec(await ui.untilShown('sticks: deleted'))![0];
  for (const text of ['teardown', 'expired', 'dump']) expect(why).toContain(text);
});

test("the docs' queries list one owner's, and those due within the hour, with no ended run", async () => {
  const docs = readFileSync(new URL('../../docs/web-ui.md', import.meta.url), 'utf8');
  const [byOwner, byDeadline] = [...docs.matchAll(/```sql\n(.*)\n/g)].map(([, query]) => query!);
  const owner = 'é'.repeat(400);
  await stack.curfew.up('soon', { timeout: '30m', owner: 'payments' });
  await stack.curfew.up('preview-1', { owner });
  const inAnHour = new Date(Date.now() + 3_600_000).toISOString();
  expect(await listed(byOwner!, 2)).toEqual(['pr-42', 'soon']);
  expect(await listed(byDeadline!.replace(/"\d{4}-.*"/, `"${inAnHour}"`), 1)).toEqual(['soon']);
  const byRule = `CurfewRule="previews" AND CurfewOwner="${owner.slice(0, 254)}…"`;
  await until(async () => (await stack.client.workflow.count(byRule)).count === 1, { interval: 300, what: byRule });
});

test('Start Workflow Like This One says what to do instead, and why the first was deleted', async () => {
  const first = await open('story');
  await ui.untilShown('story: deleted');
  await ui.choose('Start Workflow Like This One');
  await ui.untilShown('"adopt"');
  await ui.page.getByRole('button', { name: 'Start Workflow' }).click();
  await until(async () => (await cluster.workflow('story').describe()).runId !== first);
  await cluster.workflow('story').result();

  const second = await open('story');
  const shown = await ui.untilShown('story: not found');
  for (const text of ['created nothing', 'curfew up story', 'Before: deleted by curfew at its deadline'])
    expect(shown).toContain(text);
  expect(await ui.links('a:text("Open that run")')).toEqual([expect.stringContaining(first)]);
  await untilUnlisted(second);
  expect((await stack.curfew.status('story')).reason).toContain('deleted by curfew');
  expect(await cluster.namespace('story')).toBeUndefined();
});

test('the start form creates a namespace, and a bad start says why it failed', async () => {
  async function start(name: string, input: object) {
    const fields = {
      workflowId: `default.namespace.${name}`,
      taskQueue: 'curfew-default',
      workflowType: 'namespaceLifecycle',
    };
    await ui.visit(`${workflows}/start-workflow`);
    for (const [id, value] of Object.entries(fields)) await ui.page.locator(`#${id}`).fill(value);
    await ui.page.locator('.cm-content').first().fill(JSON.stringify(input));
    // The form lays the input out when it loses the focus, which would move the button from under a click.
    await ui.page.locator('#workflowId').focus();
    await ui.untilShown('Task Queue is Active');
    await ui.page.getByRole('button', { name: 'Start Workflow' }).click();
    await until(() => cluster.workflow(name).describe());
    await open(name);
  }
  await start('by-form', { name: 'by-form', timeout: '2h' });
  await ui.untilShown('by-form: waiting', { refresh: true });
  await start('mistyped', { name: 'mistyped', timeout: '2 hurs' });
  expect(await ui.untilShown('Not started', { refresh: true })).toMatch(/Why: .*"2 hurs", which/);
});

test('a run after Terminate links to the one that has the earlier requests', async () => {
  const { runId } = await cluster.workflow('waits').describe();
  await cluster.workflow('waits').terminate();
  await stack.curfew.extend('waits', '1h');
  await open('waits');
  await ui.untilShown('its earlier runs');
  const [href] = await ui.links('a:text("its earlier runs")');
  expect(await listed(new URL(href!, workflows).searchParams.get('query')!, 1)).toEqual(['waits']);
  expect(await ui.page.locator(`a[href*="${runId}"]`).count()).toBeGreaterThan(0);
});

test('a namespace that is due in a pause with an end has curfew unpause as its next step', async () => {
  await cluster.annotate('default', { 'curfew/paused': new Date(Date.now() + 3_600_000).toISOString() });
  onTestFinished(() => cluster.annotate('default', { 'curfew/paused': null }));
  await stack.curfew.expire('by-form');
  await open('by-form');
  await ui.untilShown('Let deletion go on: curfew unpause', { refresh: true });
});

test('with a login, the sender is the user', async () => {
  const url = `${workflows}/default.namespace.waits/${await open('waits')}/user-metadata`;
  await ui.loadWith(url, { Auth: { Enabled: true } }, 'ann@example.com');
  await ui.signal('extend', '"5m"');
  await ui.untilShown('from ann@example.com in the Web UI', { refresh: true });
  expect((await stack.curfew.status('waits')).kept).toMatchObject({ requester: 'ann@example.com - webui' });
});

test('with a payload codec, an extend becomes a hold, and signals with no data work', async () => {
  const codec = await startCodecServer();
  onTestFinished(codec.stop);
  await ui.loadWith(ui.page.url(), { Codec: { Endpoint: codec.url } });
  await ui.signal('extend', '"5m"');
  expect(await ui.untilShown('waits: held', { refresh: true })).toContain('came through a payload codec');
  await ui.signal('expire', '{"force": true}');
  expect(await ui.untilShown('refused expire', { refresh: true })).toMatch(/refused expire: .*payload codec/);
  await ui.signal('resume');
  await ui.untilShown('waits: waiting', { refresh: true });
});
