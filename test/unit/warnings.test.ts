import { describe, expect, test } from 'vitest';
import { adviceFor } from '../../model/messages/message.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../model/values/duration.js';
import { digest } from '../../model/values/text.js';
import { settingsFrom } from './kinds.js';
import { at, Story } from './story.js';

const living = (timeout: string, settings = '') =>
  new Story({ annotations: { 'curfew/timeout': timeout } }, settingsFrom(settings));
const warnings = (story: Story) => story.given.filter((type) => type === 'warning').length;

/** How long before its deadline each warning comes, until it is due. */
function leadsOf(story: Story) {
  const leads = [];
  for (let count = warnings(story); !story.look().due; count = warnings(story)) {
    if (warnings(story.look()) > count) leads.push(story.deadline - story.now);
    story.now = story.requeue.at;
  }
  return leads;
}

describe('the leads', () => {
  test.each([
    ['14d', '', [DAY, 10 * MINUTE]],
    ['3d', '', [HOUR, 10 * MINUTE]],
    ['1h', '', [10 * MINUTE]],
    ['10m', '', []],
    ['4h', 'notify: {before: [10m, 2h, 1h]}', [2 * HOUR, HOUR, 10 * MINUTE]],
    ['4h', 'notify: {before: [1d, 4h, 10m]}', [10 * MINUTE]],
    ['30m', 'notify: {before: [1d, 1h]}', []],
    ['14d', 'notify: {before: 10m}', [10 * MINUTE]],
    ['14d', 'notify: {before: 0s}', []],
  ])('of a lifetime of %s, with %j, are %j, and move no deadline', (timeout, settings, leads) => {
    const story = living(timeout, settings);
    const { deadline } = story.look();
    expect([leadsOf(story), story.now]).toEqual([leads, deadline]);
  });

  test('are at most half an idle period', () => {
    const settings = settingsFrom('notify: {before: [1d, 1h, 10m]}');
    expect(leadsOf(new Story({ annotations: { 'curfew/idle': '1h' } }, settings))).toEqual([30 * MINUTE, 10 * MINUTE]);
  });

  test('give one warning where several are past, and start again for a new deadline', () => {
    const story = living('4h', 'notify: {before: [3h, 2h, 10m]}').at('12:30');
    expect(leadsOf(story)).toEqual([90 * MINUTE, 10 * MINUTE]);
    expect([warnings(story.send('extend', '1h')), leadsOf(story)]).toEqual([3, [10 * MINUTE]]);
  });

  test.each([
    ['10m', '13:50', '[3h, 10m]', []],
    ['3h', '11:00', '[3h, 10m]', [10 * MINUTE]],
    ['3h', '11:00', '[1h, 10m]', [HOUR, 10 * MINUTE]],
  ])('count a warning that before: %s gave at %s, once it is %s', (old, time, leads, expected) => {
    const story = living('4h', `notify: {before: ${old}}`).look().runUntil(at(time));
    story.settings = settingsFrom(`notify: {before: ${leads}}`);
    expect([warnings(story), leadsOf(story)]).toEqual([1, expected]);
  });

  test.each([
    [[''], [10 * MINUTE]],
    [['', `:${HOUR}`], [10 * MINUTE]],
    [[], [30 * MINUTE, 10 * MINUTE]],
  ])('count the warnings that 0.2.0 gave: %j', (suffixes, expected) => {
    const story = living('4h').at('13:30');
    const announced = suffixes.map((suffix) => `warning:${digest(String(at('14:00')))}${suffix}`);
    story.state = { uid: 'u1', deadline: at('14:00'), announced };
    expect([leadsOf(story), story.deadline]).toEqual([expected, at('14:00')]);
  });
});

describe('after an outage', () => {
  test('no notice is owed if any warning was given', () => {
    expect(living('4h').look().runUntil(at('13:00')).at('15:00').look().phase).toBe('due 14:00');
    expect(living('4h').look().at('15:00').look().phase).toBe('waiting 15:30');
  });

  test('a warning that is late gets the lead that it should have had', () => {
    expect(living('3h').look().at('12:59').look().phase).toBe('waiting 13:09');
  });
});

describe('while the webhook is down', () => {
  /** Due at 14:00, with a notice of 24 minutes. Its first warning arrived. */
  function failing() {
    const story = living('4h', 'notify: {url: "http://127.0.0.1:1/"}').look().runUntil(at('13:30'));
    story.isWebhookUp = false;
    return story.runUntil(at('13:50'));
  }
  const recover = (story: Story) => Object.assign(story, { isWebhookUp: true }).look();

  test('the warning stays owed, and the deletion waits for it', () => {
    const story = failing().runUntil(at('14:10'));
    expect([story.phase, story.due, story.last.messages]).toMatchObject(['due 14:00', undefined, [{ isOwed: true }]]);
    expect(story.reason).toContain('kept until its warning has arrived, or until 2027-01-05T14:24:00Z');
  });

  test.each([
    ['13:50:30', '14:00'],
    ['13:55', '14:05'],
    ['14:05', '14:15'],
    ['14:20', '14:24'],
  ])('a warning that arrives at %s leaves it until %s', (arrival, deadline) => {
    const story = recover(failing().runUntil(at(arrival)).at(arrival));
    expect([story.phase, story.runUntil(at('20:00')).now]).toEqual([`waiting ${deadline}`, at(deadline)]);
    expect(story.due).toBeDefined();
  });

  test('it goes after one notice if no warning ever arrives, also if the webhook fails again', () => {
    expect(failing().runUntil(at('20:00'))).toMatchObject({ now: at('14:24'), due: { cause: 'timeout' } });
    const story = failing().at('13:55');
    story.arrived = story.last.messages[0]!.key;
    expect(story.look().runUntil(at('20:00'))).toMatchObject({ now: at('14:05'), due: { cause: 'timeout' } });
  });

  test('that notice is not used up by an outage of the workers', () => {
    expect(failing().at('18:00').look().runUntil(at('20:00')).now).toBe(at('18:24'));
  });

  test('expire does not wait, nor does what that webhook is not told of', () => {
    expect(failing().ask('expire').due).toBeDefined();
    const story = living('4h', 'notify: {url: "http://127.0.0.1:1/", events: [stuck]}');
    story.isWebhookUp = false;
    expect(story.look().runUntil(at('20:00')).now).toBe(at('14:00'));
  });

  test('a run of ten minutes goes as promptly as ever', () => {
    const story = new Story({}, settingsFrom('notify: {url: "http://127.0.0.1:1/"}')).up({ timeout: '10m' });
    story.isWebhookUp = false;
    expect([story.after(SECOND).look().runUntil(at('20:00')).now, story.given]).toEqual([at('10:10'), []]);
  });
});

test.each([
  ['1h', '', '1h'],
  ['14d', '', '3d'],
  ['3d', '', '4h'],
  ['14d', 'maxLifetime: 15d', '1d'],
  ['1h', 'maxLifetime: 80m', '10m'],
  ['14d', 'maxLifetime: 14d', undefined],
])('the warning for a lifetime of %s, with %j, suggests an extension of %s, which works', (timeout, settings, by) => {
  const story = living(timeout, settings).look();
  story.runUntil(story.requeue.at);
  const step = adviceFor(story.last.messages[0]!, { kind: 'namespace', name: 'pr-42' }, 'default');
  expect([step?.command, story.ask('extend', by ?? '1m').answer.result]).toEqual(
    by ? [`curfew extend pr-42 ${by}`, 'applied'] : [undefined, 'refused'],
  );
});

test("a warning's kubectl command works although its usual value is being ignored", () => {
  const story = living('1h')
    .annotate({ 'curfew/extend': '1h' })
    .annotate({ 'curfew/extend': '1h' })
    .runUntil(at('11:50'));
  const step = adviceFor(story.last.messages[0]!, { kind: 'namespace', name: 'pr-42' }, 'default');
  expect(step?.kubectl).toBe('kubectl annotate namespace pr-42 curfew/extend=3600s --overwrite');
  expect(story.annotate({ 'curfew/extend': '3600s' }).phase).toBe('waiting 13:00');
});
