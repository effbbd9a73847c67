// When a namespace falls asleep and wakes. The stories begin on a Tuesday at 10:00 UTC.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { withChanges } from '../../model/kubernetes/objects.js';
import { DAY, HOUR, MINUTE } from '../../model/values/duration.js';
import { settingsFrom } from './kinds.js';
import { at, Story } from './story.js';

const HOURS = 'awake: Mon-Fri 07:00-20:00 UTC';
const settingsWith = (fields: string) => settingsFrom(`rules: [{name: a, names: [pr-*], ${fields}}]`);
const sleeper = (fields = HOURS, annotations = {}) =>
  new Story({ labels: {}, annotations }, settingsWith(fields)).look();
const preview = (fields = HOURS) => sleeper(`timeout: 30d, ${fields}`);
const isLabelled = (story: Story) => story.metadata.labels?.['curfew/asleep'] === 'true';
const iso = (time: string, days = 0) => new Date(at(time) + days * DAY).toISOString();

/** Reports the work that the last reconcile asked for as done. */
function settle(story: Story, result = {}) {
  const { phase, since } = story.last.sleep!;
  return story.look([], undefined, { slept: { phase, since, ...result } });
}
const asleep = (story: Story) => settle(story.at('20:00').look(), { runningPods: 2 });

test('a namespace sleeps outside its hours, and wakes as they begin', () => {
  const story = preview();
  expect(story.last.report).toMatchObject({ asleep: false, sleepsAt: iso('20:00') });
  const { deadline } = story;
  expect([isLabelled(story.runUntil(at('20:00'))), story.last.sleep?.phase]).toEqual([true, 'stopping']);
  expect(settle(story, { runningPods: 2 }).last.report).toMatchObject({
    asleep: true,
    wakesAt: iso('07:00', 1),
    runningPods: 2,
  });
  expect([story.last.sleep, story.requeue]).toEqual([undefined, { type: 'time', at: at('07:00') + DAY }]);
  expect([isLabelled(story.runUntil(at('07:00') + DAY)), story.last.sleep?.phase]).toEqual([false, 'waking']);
  expect(settle(story).metadata.annotations).not.toHaveProperty('curfew/sleep-state');
  expect(story.deadline).toBe(deadline);
});

test('sleeping and waking by the clock move no idle deadline', () => {
  const story = sleeper(`idle: 3d, ${HOURS}`);
  expect(asleep(story).runUntil(at('08:00') + DAY).deadline).toBe(at('10:00') + 3 * DAY);
});

test('the work stands until its own result comes, also with a new workflow', () => {
  const story = preview().at('20:00').look();
  const task = story.last.sleep;
  expect(settle(story, { since: 1 }).last.sleep).toEqual(task);
  expect(settle(story, { problem: 'no' }).last.report.warnings).toEqual(['it is not yet asleep: no']);
  expect(story.loseWorkflow().last.sleep).toEqual(task);
});

describe('at night', () => {
  test.each([
    ['wake', (story: Story) => story.ask('wake'), '01:00'],
    ['wake --for', (story: Story) => story.ask('wake', { for: '30m' }), '23:30'],
    ['the signal wake with a duration', (story: Story) => story.send('wake', '30m'), '23:30'],
    ['touch', (story: Story) => story.send('touch'), '01:00'],
    ['up', (story: Story) => story.up(), '01:00'],
    [
      'removing the label',
      (story: Story) => {
        story.metadata.labels = withChanges(story.metadata.labels, { 'curfew/asleep': null });
        return story.look();
      },
      '01:00',
    ],
  ])('%s wakes it, ahead of others', (_, act, until) => {
    const story = act(asleep(preview()).at('23:00'));
    expect([isLabelled(story), story.last.sleep]).toMatchObject([false, { phase: 'waking', isUrgent: true }]);
    expect(story.last.report.sleepsAt).toBe(iso(until, until < '12:00' ? 1 : 0));
    expect(isLabelled(story.runUntil(at('02:00') + DAY))).toBe(true);
  });

  test('a wake that reaches the morning lasts until the evening', () => {
    expect(asleep(preview()).at('23:00').ask('wake', { for: '9h' }).last.report.sleepsAt).toBe(iso('20:00', 1));
  });

  test('a hold does not stop sleep', () => {
    expect(isLabelled(preview().ask('cancel').runUntil(at('20:00')))).toBe(true);
  });

  test('an active driver does, until it finishes', () => {
    const story = preview().startDriver('e2e').at('21:00').look();
    expect([isLabelled(story), story.ask('sleep').answer.text]).toEqual([
      false,
      'it cannot sleep: the driver e2e is active.',
    ]);
    expect(isLabelled(story.finish('e2e'))).toBe(true);
  });

  test('a teardown wakes it', () => {
    const story = asleep(preview(`${HOURS}, teardown: [{name: web, delete: [deployments]}]`));
    expect(isLabelled(story.ask('expire').beginTeardown())).toBe(false);
  });
});

test('a deploy in the last minute of the hours gets time to finish', () => {
  expect(preview().at('19:59').up().last.report.sleepsAt).toBe(iso('20:14'));
});

test('`sleep` lasts until the next hours begin, or a wake', () => {
  const story = preview().ask('wake', { for: '3d' }).ask('sleep');
  expect(story.last.report).toMatchObject({ asleep: true, wakesAt: iso('07:00', 1) });
  expect(isLabelled(story.after(HOUR).look())).toBe(true);
  expect(isLabelled(story.ask('wake'))).toBe(false);
  expect(isLabelled(story.ask('sleep').runUntil(at('07:00') + DAY))).toBe(false);
});

test('`sleep` works with no hours, and gives way to hours that come later', () => {
  const story = new Story({ annotations: { 'curfew/timeout': '7d' } }).look().ask('sleep');
  expect([story.answer.text, isLabelled(story)]).toEqual(['asleep until it is woken', true]);
  expect(isLabelled(story.annotate({ 'curfew/awake': 'Mon-Fri 07:00-20:00 UTC' }).runUntil(at('07:00') + DAY))).toBe(
    false,
  );
});

describe('sleepAfter', () => {
  const BOTH = `${HOURS}, sleepAfter: 3h`;

  test('counts from the last activity that a probe finds', () => {
    const story = preview('sleepAfter: 3h');
    story.activity = { activeAt: at('12:00') };
    expect(story.runUntil(at('14:00')).last.report).toMatchObject({ asleep: false, sleepsAt: iso('15:00') });
    expect(story.runUntil(at('15:00')).last.report).toMatchObject({ asleep: true, wakesAt: undefined });
  });

  test('wakes it with its hours only if it was used in the last span', () => {
    const story = preview(BOTH).runUntil(at('13:00'));
    expect(story.last.report).toMatchObject({ asleep: true, wakesAt: iso('07:00', 1) });
    expect(story.runUntil(at('07:00') + DAY).last.report).toMatchObject({ asleep: false, sleepsAt: iso('10:00', 1) });
    expect(story.runUntil(at('10:00') + DAY).last.report).toMatchObject({ asleep: true, wakesAt: undefined });
  });

  test('keeps it awake while the probe fails, but not outside its hours, and then wakes it', () => {
    const story = preview(BOTH);
    story.activity = { problem: 'Prometheus is down' };
    expect(story.runUntil(at('19:00') + 2 * DAY).last.report).toMatchObject({
      asleep: false,
      warnings: ['it is kept awake: its activity could not be checked: Prometheus is down'],
    });
    expect(isLabelled(story.runUntil(at('21:00') + 2 * DAY))).toBe(true);
  });
});

test('a pause puts nothing to sleep and wakes nothing, but a wake and the hours still do', () => {
  const awake = Object.assign(preview(), { isPaused: true });
  expect([isLabelled(awake.at('21:00').look()), awake.last.awaitsUnpause]).toEqual([false, true]);
  expect(awake.ask('sleep').answer.result).toBe('refused');
  const sleeping = () => Object.assign(asleep(preview()), { isPaused: true });
  expect(isLabelled(sleeping().look())).toBe(true);
  expect(isLabelled(sleeping().ask('wake'))).toBe(false);
  expect(
    isLabelled(
      sleeping()
        .look()
        .runUntil(at('07:00') + DAY),
    ),
  ).toBe(false);
  expect(Object.assign(preview().at('20:00').look(), { isPaused: true }).look().last.sleep).toBeUndefined();
});

test('without the policy it stays awake, and says why', () => {
  const story = preview().at('21:00').look([], undefined, { whyNoSleep: 'no policy' });
  expect([isLabelled(story), story.last.report.warnings]).toEqual([false, ['it is kept awake: no policy']]);
});

test('hours that cannot be read keep it awake, say why, and block nothing', () => {
  const story = asleep(preview()).annotate({ 'curfew/awake': 'Mon-Fri 7-20 Mars/Olympus' });
  expect([isLabelled(story), story.last.report.state]).toEqual([false, 'waiting']);
  expect(story.last.report.warnings?.join()).toMatch(/kept awake: curfew\/awake/);
});

test('no pod is stopped if the cluster will not take the label', () => {
  const story = Object.assign(preview(), { writeRefusal: { message: 'denied', dropped: false } });
  expect(story.at('21:00').look().last.sleep).toBeUndefined();
  expect(story.last.report).toMatchObject({
    asleep: false,
    warnings: expect.arrayContaining(['it is not yet asleep: denied']),
  });
});

describe('a namespace that only sleeps', () => {
  test.each(['expire', 'done', 'extend', 'cancel'] as const)('refuses %s', (type) => {
    const input = { expire: { force: true }, extend: '1h', done: {}, cancel: {} }[type];
    expect(sleeper().ask(type, input).answer).toMatchObject({
      result: 'refused',
      text: expect.stringMatching(/only sleeps/),
    });
  });

  test('refuses up, which would give it a lifetime', () => {
    expect(sleeper().planUp().action).toBe('refuse');
  });

  test.each([
    { 'curfew/expired-at': '2027-01-05T10:00:00Z' },
    { 'curfew/done-at': '2027-01-05T10:00:00Z' },
    { 'curfew/timeout': '1m' },
    { 'curfew/idle': '1m' },
    { 'curfew/teardown': '{"uid":"u1","id":"x","ended":[]}' },
  ])('is never due, also with %j', (annotations) => {
    const story = sleeper(HOURS, annotations).runUntil(at('10:00') + 20 * DAY);
    expect([story.last.plan.type, story.last.report.deadline, story.given]).toEqual(['wait', null, []]);
  });

  test.each(['{}', 'protect: [pr-42]'])('is woken, and then left alone, when the settings become %s', (text) => {
    const story = asleep(sleeper());
    story.settings = settingsFrom(text);
    expect(isLabelled(story.look())).toBe(false);
    expect(settle(story).look().last.report.state).toBe('released');
  });
});

test('whatever is asked and missed, it is awake in its hours unless it was sent to sleep that day', () => {
  const step = fc.tuple(
    fc.integer({ min: 1, max: 20 * 60 }),
    fc.constantFrom('look', 'wake', 'sleep', 'touch', 'lose', 'pause', 'settle'),
  );
  const settings = settingsWith(HOURS);
  fc.assert(
    fc.property(fc.array(step, { maxLength: 25 }), (steps) => {
      const story = new Story({ labels: {} }, settings).look();
      let sentAt = -Infinity;
      for (const [minutes, action] of steps) {
        story.after(minutes * MINUTE);
        if (action === 'pause') story.isPaused = !story.isPaused;
        if (action === 'lose') story.state = {};
        if (action === 'wake' || action === 'sleep' || action === 'touch') story.ask(action);
        else if (action === 'settle' && story.last.sleep) settle(story);
        else story.look();
        if (action === 'sleep') sentAt = story.now;
        const date = new Date(story.now);
        const opened = story.now - (story.now % DAY) + 7 * HOUR;
        const isOpen = date.getUTCDay() % 6 !== 0 && story.now >= opened && date.getUTCHours() < 20;
        if ((isOpen && sentAt < opened) || action === 'wake') expect(isLabelled(story)).toBe(false);
        expect(story.last.report.asleep).toBe(isLabelled(story));
        expect(story.due).toBeUndefined();
      }
    }),
    { seed: 19, numRuns: 150 },
  );
});

test('falling asleep does not fight a writer that undoes every write', () => {
  const story = preview().at('21:00').look();
  const writes = Array.from({ length: 100 }, () => {
    Object.assign(story.metadata, { labels: {}, annotations: {} });
    return story.after(1000).look().last.changes;
  });
  expect(writes.filter((changes) => Object.keys(changes).length > 0).length).toBeLessThanOrEqual(4);
  expect(isLabelled(story.runUntil(at('21:10')))).toBe(true);
});
