// Deadlines fall when people can object. The stories begin on a Tuesday at 10:00 UTC.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { coverOf } from '../../model/lifecycle/cover.js';
import { DAY, HOUR, MINUTE } from '../../model/values/duration.js';
import { formatTime } from '../../model/values/time.js';
import { settingsFrom } from './kinds.js';
import { aged, at, Story } from './story.js';

const rule = (fields: string, hours = 'Mon-Fri 10:00-16:00 UTC') =>
  `rules: [{name: a, names: [pr-*], deleteDuring: ${hours}, ${fields}}]`;
const story = (fields: string, hours?: string) => new Story({}, settingsFrom(rule(fields, hours))).look();

test.each([
  ['timeout: 2h', undefined, at('12:00')],
  ['timeout: 6h', undefined, at('11:00') + DAY],
  ['timeout: 4d', undefined, at('11:00') + 6 * DAY],
  ['timeout: 6h', 'Wed 09:00-09:30 UTC', at('09:15') + DAY],
  ['timeout: 6h, holidays: [2027-01-06]', undefined, at('11:00') + 2 * DAY],
  ['idle: 4d', undefined, at('10:00') + 6 * DAY],
])('with %s and the hours %s, it is deleted at %d', (fields, hours, expected) => {
  const played = story(fields, hours);
  expect([played.deadline, played.runUntil(Infinity).now, played.due?.type]).toEqual([expected, expected, 'delete']);
});

test('the status says why it moved, and a warning comes as the hours open', () => {
  const played = story('timeout: 6h, notify: {before: 5m}');
  expect(played.reason).toMatch(/moved from 2027-01-05T16:00:00Z into its deleting hours \(Mon-Fri 10:00-16:00 UTC\)/);
  expect(played.runUntil(at('09:59') + DAY).given).toEqual([]);
  expect(played.runUntil(at('10:00') + DAY).given).toEqual(['warning']);
});

test('an extension moves too, and none brings the deadline closer', () => {
  expect(story('timeout: 2h').ask('extend', '5h').deadline).toBe(at('11:00') + DAY);
  expect(story('timeout: 6h').ask('extend', { until: formatTime(at('10:30') + DAY) }).deadline).toBe(at('11:00') + DAY);
});

test.each([
  ['extend', 'curfew/keep-until'],
  ['cancel', 'curfew/hold'],
] as const)('a cover that ends as the hours open does not cut short its own %s', (type, key) => {
  const played = story('timeout: 2h').ask(type, { until: formatTime(at('20:00')) });
  const secret = { kind: 'object', resource: 'secrets', namespace: 'pr-42', name: 'key' } as const;
  played.cover = coverOf(secret, { annotations: { [key]: formatTime(at('10:10') + DAY) } });
  expect(played.look().deadline).toBe(at('11:00') + DAY);
  expect(played.runUntil(at('10:20') + DAY).reason).toBe('kept until 2027-01-06T11:00:00Z');
  expect(played.runUntil(Infinity).now).toBe(at('11:00') + DAY);
});

test('a notice moves too', () => {
  const old = aged(4 * DAY, rule('timeout: 1h')).look();
  expect([old.deadline, old.given[0]]).toEqual([at('11:00') + DAY, 'overdue']);
});

test('a deletion that an outage delays past the span waits for the next', () => {
  const played = story('timeout: 5h').runUntil(at('14:59')).at('16:00').look();
  expect([played.due, played.deadline]).toEqual([undefined, at('11:00') + DAY]);
  expect(played.runUntil(Infinity).now).toBe(at('11:00') + DAY);
});

test('expire and the grace after a run do not wait', () => {
  expect(story('timeout: 3d').at('22:00').ask('expire').due?.type).toBe('delete');
  expect(story('timeout: 3d').at('22:00').ask('done').runUntil(Infinity).now).toBe(at('22:05'));
  expect(
    story('timeout: 3d')
      .ask('extend', { until: formatTime(at('21:00')) })
      .at('22:00')
      .ask('done').deadline,
  ).toBe(at('22:05'));
});

test('whatever is asked and missed, it goes within its hours, and it does go', () => {
  const step = fc.tuple(
    fc.integer({ min: 1, max: 30 * 60 }),
    fc.constantFrom('look', 'extend', 'touch', 'lose', 'pause'),
  );
  const settings = settingsFrom(rule('idle: 20h'));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 12 }), (steps) => {
      const played = new Story({}, settings).look();
      for (const [minutes, action] of steps) {
        if (played.due) break;
        played.after(minutes * MINUTE);
        if (action === 'pause') played.isPaused = !played.isPaused;
        if (action === 'lose') played.state = {};
        if (action === 'extend' || action === 'touch') played.ask(action, action === 'extend' ? '3h' : undefined);
        else played.look();
      }
      played.isPaused = false;
      const { now, due } = played.due ? played : played.look().runUntil(played.now + 60 * DAY);
      expect(due?.type).toBe('delete');
      expect([new Date(now).getUTCDay() % 6 > 0, now % DAY >= 10 * HOUR, now % DAY < 16 * HOUR]).toEqual([
        true,
        true,
        true,
      ]);
    }),
    { seed: 19, numRuns: 150 },
  );
});

test.each([
  ['extend', { until: '2027-01-11T10:05:00Z' }],
  ['extend', '1d'],
  ['cancel', { until: '2027-01-11T10:05:00Z' }],
] as const)('a second %s of %j does not undo the move of the first', (type, input) => {
  const played = story('timeout: 1h, maxLifetime: 6d5m').ask(type, { until: '2027-01-09T12:00:00Z' });
  expect(played.send(type, input).deadline).toBe(Date.parse('2027-01-11T11:00:00Z'));
});

test('what an outage left unwarned gets its notice, also if that ends outside the hours', () => {
  const played = story('timeout: 20d');
  played.now = Date.parse('2027-01-26T09:59:00Z');
  expect(played.look().runUntil(Infinity).now).toBeGreaterThan(Date.parse('2027-01-28T12:00:00Z'));
});

test('what fell due in a pause of several days gets its notice', () => {
  const played = story('timeout: 20d');
  const pauseEndedAt = at('10:45') + 23 * DAY;
  played.isPaused = true;
  played.runUntil(pauseEndedAt);
  [played.now, played.isPaused] = [pauseEndedAt, false];
  expect(played.look([], undefined, { pauseEndedAt }).deadline).toBe(Date.parse('2027-02-01T11:00:00Z'));
});

test('a dead webhook puts a deletion off once, and not again at the end of each span', () => {
  const played = story('timeout: 3d, notify: {url: "https://example.com/hook"}', 'Tue 10:00-16:00 UTC');
  played.isWebhookUp = false;
  expect(played.deadline).toBe(at('11:00') + 7 * DAY);
  expect([played.runUntil(at('10:00') + 365 * DAY).due?.type, played.now]).toEqual(['delete', at('11:00') + 14 * DAY]);
});
