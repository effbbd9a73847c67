import { describe, expect, test } from 'vitest';
import { pausedUntil } from '../../model/kubernetes/pause.js';
import { subjectOf, workflowIdOf } from '../../model/contract.js';
import { coverOf } from '../../model/lifecycle/cover.js';
import { DAY } from '../../model/values/duration.js';
import { aged, at, Story } from './story.js';

const among = (story: Story, count: number, isSettled = true) =>
  Object.assign(story, { breaker: { limit: 10, count, isSettled } });
const found = (count: number, isSettled?: boolean) => among(new Story(), count, isSettled).at('15:00').look();

describe('an object that is found overdue', () => {
  test('with few others gets its notice and a warning, and its reason says why', () => {
    const story = found(10);
    expect([story.phase, story.given, story.last.report.reason]).toEqual([
      'waiting 15:30',
      ['overdue', 'warning'],
      expect.stringContaining('found overdue'),
    ]);
    expect(story.runUntil(at('15:30')).due).toBeDefined();
  });

  test('with too many is blocked with no warning, also once they are gone, and with its workflow lost', () => {
    const story = found(11);
    expect([story.phase, story.last.report.awaitingApproval]).toEqual(['blocked', true]);
    story.breaker = undefined;
    expect([
      story.at('20:00').loseWorkflow().phase,
      story.ask('expire').answer.result,
      [...new Set(story.given)],
    ]).toEqual(['blocked', 'refused', ['awaiting-approval']]);
  });

  test('begins its notice with the approval, however many still wait', () => {
    const story = found(300).at('16:00').ask('approve');
    expect([story.phase, story.at('16:01').loseWorkflow().phase]).toEqual(['waiting 16:36', 'waiting 16:37']);
    expect(story.runUntil(at('17:00')).look().due).toBeDefined();
  });

  test('can be approved at first sight', () => {
    expect(among(new Story(), 300).at('15:00').ask('approve').phase).toBe('waiting 15:30');
  });

  test('neither warns nor goes while more may be about to show', () => {
    const story = found(3, false);
    expect([story.phase, story.given]).toEqual(['waiting', []]);
    among(story, 3).look().runUntil(at('15:29'));
    expect(among(story, 4, false).at('15:31').look().due).toBeUndefined();
    expect(among(story, 4).look().due).toBeDefined();
  });

  test('is held up in its notice if the others come later', () => {
    const story = among(found(1), 11).at('15:02').look();
    expect([story.phase, story.at('15:30').look().phase, story.ask('approve').phase]).toEqual([
      'blocked',
      'blocked',
      'waiting 16:03',
    ]);
  });

  test("is not approved by another object's marks, nor by its own from an earlier finding", () => {
    const approved = found(11).ask('approve');
    const copy = among(new Story({ uid: 'u2', annotations: approved.metadata.annotations }), 11);
    expect([copy.at('18:00').look().phase, approved.at('18:00').loseWorkflow().phase]).toEqual(['blocked', 'blocked']);
  });

  test('is no longer so once it is extended, and then goes by that deadline', () => {
    const story = found(11).ask('extend', '5m');
    expect([story.phase, story.metadata.annotations!['curfew/found-overdue']]).toEqual(['waiting 15:30', undefined]);
    expect(story.runUntil(at('15:30')).due).toBeDefined();
  });
});

test('the breaker holds up no deadline that simply passes, also in an outage', () => {
  expect(among(new Story(), 300).look().at('10:50').look().at('11:00').look().due).toBeDefined();
  const story = among(new Story(), 300).look().at('15:00').look();
  expect([story.phase, story.ask('approve').answer.result, story.runUntil(at('15:30')).phase]).toEqual([
    'waiting 15:30',
    'ignored',
    'due 15:30',
  ]);
});

test.each([
  [undefined, -Infinity],
  ['false', -Infinity],
  ['forever', Infinity],
  ['tomorow', Infinity],
  ['2027-01-05T12:00:00Z', at('12:00')],
])('curfew/paused=%s pauses until %s', (value, until) => {
  expect(pausedUntil({ annotations: value === undefined ? {} : { 'curfew/paused': value } })).toBe(until);
});

describe("an object's workflow id", () => {
  const object = (name, namespace?) =>
    ({ kind: 'object', resource: 'roles.rbac.authorization.k8s.io', namespace, name }) as const;

  test.each([object('a.b', 'shop'), object('a_b', 'shop'), object("system:it's ~ é")])(
    'gives $name back, and holds no odd sign',
    (subject) => {
      const id = workflowIdOf('default', subject);
      expect([subjectOf(id), /^[\w.~-]+$/.test(id)]).toEqual([subject, true]);
    },
  );

  test('fits in 255 characters, and still tells long names apart', () => {
    const ids = ['a', 'b'].map((end) => workflowIdOf('default', object('x'.repeat(252) + end, 'shop')));
    expect([ids.map((id) => id.length), new Set(ids).size]).toEqual([[255, 255], 2]);
  });
});

test('an old namespace whose cover ends while a probe fails still waits for approval', () => {
  const story = aged(200 * DAY, 'rules: [{name: a, names: [pr-*], idle: 2d}]', { labels: {} });
  const secret = { kind: 'object', resource: 'secrets', namespace: 'pr-42', name: 'token' } as const;
  story.cover = coverOf(secret, { annotations: { 'curfew/keep-until': '2027-01-10T10:00:00Z' } });
  story.look().runUntil(at('09:59') + 5 * DAY);
  [story.now, story.activity] = [at('10:00:01') + 5 * DAY, { problem: 'Prometheus is down' }];
  story.look().activity = { activeAt: -Infinity };
  expect([story.after(1000).look().due, story.last.report.awaitingApproval]).toEqual([undefined, true]);
});
