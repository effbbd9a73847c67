// What is old goes only with notice.
import { describe, expect, test } from 'vitest';
import { coverOf } from '../../model/lifecycle/cover.js';
import { ownershipOf } from '../../model/policy/policy.js';
import { DAY, HOUR, MINUTE } from '../../model/values/duration.js';
import { formatTime } from '../../model/values/time.js';
import { kindOf, settingsFrom } from './kinds.js';
import { aged, at, Story } from './story.js';

const left = (story: Story) => story.deadline - story.now;
const rule = (fields: string, top = '') => `${top}\nrules: [{name: a, names: [pr-*], ${fields}}]`;
const deployment = (age: number, annotations = {}, settings = '') =>
  aged(age, `kinds: [deployments]\n${settings}`, { annotations }, 'deployments.apps');

describe('a timeout on a Deployment that is 200 days old', () => {
  test('leaves 3 days and a warning, and says how to count from now', () => {
    const story = deployment(200 * DAY, { 'curfew/timeout': '8h' }).look();
    expect([left(story), story.given]).toEqual([3 * DAY, ['overdue', 'warning']]);
    expect(story.reason).toMatch(/counts from creation; to count from now, set the annotation curfew\/started-at/);
    expect(left(story.after(HOUR).annotate({ 'curfew/started-at': formatTime(story.now) }))).toBe(8 * HOUR);
  });

  test('keeps that notice if its start is backdated', () => {
    const story = deployment(200 * DAY, { 'curfew/timeout': '8h' })
      .look()
      .after(9 * HOUR);
    expect(left(story.annotate({ 'curfew/started-at': formatTime(story.now - 8 * HOUR + MINUTE) }))).toBe(
      3 * DAY - 9 * HOUR,
    );
  });

  test('is then deleted by that timeout, with no word of maxLifetime', () => {
    const story = deployment(200 * DAY, { 'curfew/timeout': '8h' }, 'maxLifetime: 14d').look();
    expect(story.runUntil(Infinity).due).toEqual({ type: 'delete', at: at('10:00') + 3 * DAY, cause: 'timeout' });
    expect(story.given).not.toContain('over-limit');
  });
});

test.each([
  [10 * MINUTE, '', 5 * MINUTE],
  [10 * HOUR, '', HOUR],
  [400 * DAY, '', 3 * DAY],
  [400 * DAY, 'defaults: {overdueGrace: 1m}', MINUTE],
  [10 * HOUR, 'defaults: {grace: 2h}', 2 * HOUR],
])('what is found overdue at the age of %d ms, with %j, has %d ms left', (age, settings, expected) => {
  expect(left(aged(age, settings, { annotations: { 'curfew/timeout': '1m' } }).look())).toBe(expected);
});

test.each(['', rule('timeout: 1d')])('a hold that another tool removes leaves the notice, with %j', (settings) => {
  const story = aged(40 * DAY, settings, { annotations: { 'curfew/hold': 'forever' } }).look();
  expect([left(story.annotate({ 'curfew/hold': null })), story.given]).toEqual([3 * DAY, ['overdue', 'warning']]);
});

test.each([
  ['resume', (story: Story) => story.ask('resume')],
  ['an edit', (story: Story) => story.annotate({ 'curfew/hold': null })],
])('a hold that %s ends just before the timeout leaves the grace', (_, end) => {
  const story = aged(MINUTE, '', { annotations: { 'curfew/timeout': '10m', 'curfew/hold': 'forever' } }).look();
  expect(left(end(story.after(9 * MINUTE - 1000)))).toBe(5 * MINUTE);
});

test('a hold that is removed long before the timeout leaves that as it was', () => {
  const story = aged(MINUTE, '', { annotations: { 'curfew/timeout': '1h', 'curfew/hold': 'forever' } }).look();
  expect(left(story.annotate({ 'curfew/hold': null }))).toBe(59 * MINUTE);
});

test('a hold that is cut short leaves the notice', () => {
  const story = aged(20 * DAY, '').ask('cancel');
  expect(left(story.ask('cancel', { until: formatTime(story.now + MINUTE) }))).toBe(2 * DAY);
});

describe('what a rule finds overdue', () => {
  test('at over 30 days waits for approve, though it is the only one, and an Event says so', () => {
    const story = aged(400 * DAY, rule('timeout: 1m'))
      .look()
      .after(100 * DAY)
      .look();
    expect(story.last.report).toMatchObject({ state: 'blocked', deadline: null, awaitingApproval: true });
    expect(story.last.messages).toMatchObject([
      { type: 'awaiting-approval', text: expect.stringMatching(/curfew approve pr-42$/) },
    ]);
    expect(left(story.ask('approve'))).toBe(3 * DAY);
  });

  const waiting = () => aged(59 * DAY, rule('idle: 2d, timeout: 60d'));
  const cover = coverOf(
    { kind: 'object', resource: 'secrets', namespace: 'pr-42', name: 'a' },
    { annotations: { 'curfew/keep-until': '2027-01-05T11:00:00Z' } },
  );
  test.each([
    ['a probe that fails', (story: Story) => Object.assign(story.look(), { activity: { problem: 'down' } }).look()],
    [
      'done',
      (story: Story) =>
        Object.assign(story, { activity: { activeAt: -Infinity } })
          .look()
          .ask('done'),
    ],
    ['a cover', (story: Story) => Object.assign(story, { cover, activity: { activeAt: -Infinity } }).look()],
  ])('does not get past approve by %s', (_, act) => {
    const story = Object.assign(act(waiting()), { activity: { activeAt: -Infinity } });
    expect(story.after(20 * DAY).look().last.report.awaitingApproval).toBe(true);
  });

  test.each([
    ['runs out', (story: Story) => story.after(HOUR)],
    ['is removed', (story: Story) => Object.assign(story, { cover: undefined })],
  ])('that is covered when it is found waits for approval once the cover %s', (_, end) => {
    const story = Object.assign(aged(200 * DAY, rule('timeout: 1d')), { cover }).look();
    expect([story.last.report.state, story.last.report.awaitingApproval]).toEqual(['waiting', undefined]);
    expect(
      end(story.look())
        .look()
        .after(20 * DAY)
        .look().last.report.awaitingApproval,
    ).toBe(true);
  });

  test.each([
    [29 * DAY, '', 2.9 * DAY],
    [400 * DAY, 'breaker: off', 3 * DAY],
  ])('at %d ms, with %j, needs no approval', (age, top, expected) => {
    expect(left(aged(age, rule('timeout: 1m', top)).look())).toBe(expected);
  });
});

describe('a lifetime with a `when`', () => {
  const UNUSED = 'rules: [{name: a, kinds: [persistentvolumeclaims], when: metadata.labels.unused, timeout: 7d}]';
  const unused = () => aged(400 * DAY, UNUSED, { labels: { unused: 'yes' } }, 'persistentvolumeclaims').look();

  test('counts from the start of the match, and needs no approval', () => {
    const story = unused();
    expect([left(story), story.reason]).toEqual([7 * DAY, 'rule a: timeout 7d from its match at 2027-01-05T10:00:00Z']);
    expect(story.runUntil(Infinity).due).toMatchObject({ at: at('10:00') + 7 * DAY });
  });

  test.each([
    ['its workflow saw', (story: Story) => story.look()],
    ['ended its workflow', (story: Story) => (story.look().state = {})],
  ])('counts anew after a break that %s', (_, observe) => {
    const story = unused().after(6 * DAY);
    story.metadata.labels = {};
    observe(story);
    expect([story.phase, story.last.changes]).toEqual(['released', {}]);
    story.metadata.labels = { unused: 'yes' };
    expect(left(story.after(HOUR).look())).toBe(7 * DAY);
  });
});

describe('a timeout that is cut to a minute from now', () => {
  const cut = (age: number, from: string, fields: string) => {
    const story = aged(age, rule(`timeout: ${from}`)).look();
    return Object.assign(story, { settings: settingsFrom(rule(fields)) });
  };

  test.each(['look', 'loseWorkflow'] as const)('leaves the notice and a warning, at the next %s', (next) => {
    const story = cut(7 * DAY - MINUTE, '30d', 'timeout: 7d')[next]();
    expect([left(story), story.given]).toEqual([(7 * DAY - MINUTE) / 10, ['moved', 'warning']]);
  });

  test('leaves an overdueGrace in its place, which does not stretch a new namespace', () => {
    expect(left(cut(7 * DAY - MINUTE, '30d', 'timeout: 7d, overdueGrace: 2d').look())).toBe(2 * DAY);
    expect(left(aged(0, rule('timeout: 10m, overdueGrace: 2d')).look())).toBe(10 * MINUTE);
  });

  test('never leaves more than it had', () => {
    const story = aged(0, rule('timeout: 8d'))
      .look()
      .runUntil(at('10:00') + 8 * DAY - HOUR);
    story.now = story.deadline - HOUR;
    story.settings = settingsFrom(rule('timeout: 7d23h1m'));
    expect(left(story.look())).toBe(HOUR);
  });
});

describe('when a pause ends', () => {
  function paused(act = (story: Story) => story) {
    const story = Object.assign(aged(0, rule('timeout: 6d')), { isPaused: true });
    act(story.look()).runUntil(at('10:00') + 20 * DAY);
    expect(story.last.report).toMatchObject({ state: 'due', paused: true });
    return Object.assign(story, { isPaused: false, now: at('10:00') + 20 * DAY, given: [] }).look();
  }

  test('what fell due gets its notice and a warning, once', () => {
    const story = paused();
    expect([left(story), story.given]).toEqual([2 * DAY, ['overdue', 'warning']]);
    expect(story.runUntil(Infinity).now).toBe(at('10:00') + 22 * DAY);
  });

  test('what fell due can be extended, although the pause took it past maxLifetime', () => {
    const story = paused((each) =>
      Object.assign(each, { settings: settingsFrom(rule('timeout: 6d', 'maxLifetime: 7d')) }),
    );
    expect(story.ask('extend', '1d').answer.result).toBe('applied');
  });

  test('a probe that fails does not cost the notice', () => {
    const story = Object.assign(aged(0, rule('idle: 6d')), { isPaused: true })
      .look()
      .runUntil(at('10:00') + 7 * DAY);
    Object.assign(story, { isPaused: false, activity: { problem: 'down' }, now: at('10:00') + 20 * DAY }).look();
    story.activity = { activeAt: -Infinity };
    expect(left(story.look())).toBe(2 * DAY);
  });

  test.each(['expire', 'done'] as const)('what was sent %s goes at once', (type) => {
    expect(paused((story) => story.ask(type)).due).toBeDefined();
  });

  test('by its own time while no worker runs, what fell due gets its notice too', () => {
    const story = new Story().look().runUntil(at('10:55')).at('15:00');
    expect(story.look([], undefined, { pauseEndedAt: at('14:00') }).phase).toBe('waiting 15:30');
  });
});

describe('no notice is given for', () => {
  const old = () => aged(100 * DAY, '').up({ timeout: '30d' });

  test.each([
    ['expire', (story: Story) => story.ask('expire'), 0],
    ['up', (story: Story) => story.after(HOUR).up({ timeout: '10m' }), 10 * MINUTE],
    ['done', (story: Story) => story.ask('done'), 5 * MINUTE],
    ['a driver that finishes', (story: Story) => story.startDriver('e2e').finish('e2e'), 5 * MINUTE],
  ])('%s', (_, act, expected) => expect(left(act(old()))).toBe(expected));

  test('up, but it stands if the run is overdue as it begins', () => {
    const story = aged(200 * DAY, 'dialects: [janitor]', { labels: {}, annotations: { 'janitor/ttl': '1d' } });
    expect(left(story.look().after(HOUR).up())).toBe(3 * DAY - HOUR);
  });

  test('a done with no grace whose reply was lost', () => {
    const story = aged(20 * DAY, '').up({ timeout: '30d', grace: '0s' });
    const { state } = story;
    expect(Object.assign(story.ask('done'), { state }).after(1000).look().due).toBeDefined();
  });

  test('a driver that finishes, but it is for one that had finished while the namespace was blocked', () => {
    const story = old().startDriver('e2e').annotate({ 'curfew/grace': 'soon' }).finish('e2e');
    expect(left(story.after(9 * DAY).annotate({ 'curfew/grace': null }))).toBe(3 * DAY);
  });

  test('the end of a run, but it is for a hold that goes with that', () => {
    const story = old().ask('cancel');
    expect(left(story.annotate({ 'curfew/hold': null, 'curfew/done-at': formatTime(story.now) }))).toBe(3 * DAY);
  });
});

describe("a platform's own namespace", () => {
  const typeOf = (name: string, condition: string, kind = 'namespaces') => {
    const settings = settingsFrom(`rules: [{name: a, kinds: [${kind}], ${condition}, timeout: 1d}]`);
    const place = kind === 'namespaces' ? { name } : { name: 'cattle-system', namespace: name };
    const about = { kind: kindOf(kind, { namespaced: kind !== 'namespaces' }) };
    return ownershipOf({ ...place, creationTimestamp: '2020-01-01T00:00:00Z' }, settings, about).type;
  };

  test.each(['calico-system', 'cattle-system', 'gke-managed-cim', 'gmp-public'])('%s matches no broad rule', (name) => {
    const broad = ['names: ["*"]', 'when: metadata.name', 'selector: "!keep"', `namespaces: [${name[0]}*]`];
    for (const kind of ['namespaces', 'secrets'])
      expect(broad.map((condition) => typeOf(name, condition, kind))).toEqual(broad.map(() => 'foreign'));
  });

  test('matches a rule that names it, and a broad rule still matches others', () => {
    expect([
      typeOf('cattle-system', 'names: [cattle-system]'),
      typeOf('cattle-system', 'names: [cattle-*]'),
      typeOf('gmp-public', 'namespaces: [gmp-public]', 'secrets'),
      typeOf('pr-1-system', 'names: ["*"]'),
      typeOf('cattle-system', 'names: [cattle-system]', 'secrets'),
    ]).toEqual(['managed', 'managed', 'managed', 'managed', 'foreign']);
  });
});

describe('what 0.2.0 left', () => {
  test('in an overdue grace keeps that deadline, and is then deleted by its first cause', () => {
    const until = '2027-01-05T12:00:00Z';
    const annotations = { 'curfew/keep-until': until, 'curfew/found-overdue': `u1 ${until}` };
    const story = aged(400 * DAY, rule('timeout: 1d'), { annotations });
    story.state = { uid: 'u1', deadline: Date.parse(until), keptBy: { keepUntil: until } };
    expect(story.look().runUntil(Infinity).due).toEqual({ type: 'delete', at: Date.parse(until), cause: 'timeout' });
  });

  test('waiting for approval under a `when` still waits', () => {
    const annotations = { 'curfew/found-overdue': 'u1 blocked' };
    const story = aged(20 * DAY, rule('when: metadata.name, timeout: 1d'), { annotations });
    story.state = { uid: 'u1', deadline: null };
    expect(
      story
        .look()
        .after(9 * DAY)
        .look().last.report.awaitingApproval,
    ).toBe(true);
  });

  test('blocked gets its notice once it is corrected, though its run is done', () => {
    const annotations = { 'curfew/timeout': '30d', 'curfew/done-at': '2027-01-05T09:59:00Z' };
    const story = aged(20 * DAY, 'notify: {before: 0s}', { annotations });
    story.state = { uid: 'u1', deadline: null };
    expect(left(story.look())).toBe(2 * DAY);
  });

  test('due gets its notice, since the upgrade may end a pause', () => {
    const story = aged(20 * DAY, 'notify: {before: 0s}');
    story.state = { uid: 'u1', deadline: at('11:00') - 20 * DAY };
    expect(left(story.look())).toBe(2 * DAY);
  });
});

test.each([rule('timeout: 1h, grace: 8h'), 'defaults: {grace: 8h, overdueGrace: 1m}'])(
  'a hold that an edit removes after the timeout leaves the grace, under %j',
  (settings) => {
    for (const isSettled of [true, false]) {
      const story = aged(0, settings)
        .look()
        .ask('cancel')
        .after(2 * HOUR);
      story.breaker = { limit: 10, count: 1, isSettled };
      story.annotate({ 'curfew/hold': null }).breaker.isSettled = true;
      expect(left(story.look())).toBe(8 * HOUR);
    }
  },
);

test('a hold that an edit removes leaves the grace, also through an approval or a failed probe', () => {
  const held = (lifetime: string) =>
    aged(0, rule(`${lifetime}, grace: 8h`), { labels: {} })
      .look()
      .ask('cancel')
      .after(2 * HOUR);
  const blocked = held('timeout: 1h');
  blocked.breaker = { limit: 10, count: 11, isSettled: true };
  expect(blocked.annotate({ 'curfew/hold': null }).look().last.report.awaitingApproval).toBe(true);
  expect(
    blocked
      .after(5 * MINUTE)
      .ask('approve')
      .runUntil(Infinity).now,
  ).toBe(at('20:00'));

  const idle = held('idle: 1h');
  idle.activity = { problem: 'Prometheus is down' };
  idle.annotate({ 'curfew/hold': null }).activity = { activeAt: -Infinity };
  expect(idle.after(1000).look().runUntil(Infinity).now).toBe(at('20:00'));
});

test('a warning that arrives in a pause does not stand in for the notice after it', () => {
  const story = aged(0, rule('timeout: 20d, notify: {url: "https://example.com/hook"}')).look();
  [story.isPaused, story.isWebhookUp] = [true, false];
  story.runUntil(at('10:00') + 21 * DAY).now = at('10:00') + 21 * DAY;
  story.isWebhookUp = true;
  story.look().after(5 * MINUTE).isPaused = false;
  expect(story.look([], undefined, { pauseEndedAt: story.now }).runUntil(Infinity).now).toBeGreaterThan(
    at('12:00') + 23 * DAY,
  );
});

test("extend counts from the end of its own hold, also under another's that has none", () => {
  const story = new Story().look().ask('cancel', { until: '2027-01-05T15:00:00Z' });
  const secret = { kind: 'object', resource: 'secrets', namespace: 'pr-42', name: 'token' } as const;
  story.cover = coverOf(secret, { annotations: { 'curfew/hold': 'forever' } });
  story.look().ask('extend', '2h').cover = undefined;
  expect(story.look().deadline).toBe(at('17:00'));
});
