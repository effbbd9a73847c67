import { describe, expect, test } from 'vitest';
import { HOUR } from '../../model/values/duration.js';
import { Story } from './story.js';

const started = () => new Story().up();

describe('requests', () => {
  test('extend counts from the deadline, or from now once that has passed', () => {
    expect(started().at('10:30').send('extend', '30m').phase).toBe('waiting 11:30');
    expect(started().at('12:00').send('extend', { by: '30m' }).phase).toBe('waiting 12:30');
  });

  test('extend leaves a hold alone, and counts from the deadline without it', () => {
    const story = started().send('cancel').send('extend', '2h');
    expect(story.phase).toBe('held');
    expect(story.send('resume').phase).toBe('waiting 13:00');
  });

  test('extend counts from the end of a hold that has one', () => {
    expect(started().send('cancel', { until: '2027-01-05T15:00:00Z' }).send('extend', '2h').phase).toBe('held 17:00');
  });

  test.each(['extend', 'cancel'] as const)('%s brings no expired-at closer', (type) => {
    const story = started().annotate({ 'curfew/expired-at': '2027-01-05T18:00:00Z' });
    expect(story.ask(type, { until: '2027-01-05T12:00:00Z' }).phase).toMatch(/ 18:00$/);
  });

  test('a hold until a time ends by itself, and the workflow wakes for that', () => {
    const story = started().send('cancel', { until: '2027-01-05T10:30:00Z' });
    expect(story.phase).toBe('held 11:00');
    story.now = story.requeue.at;
    expect([story.now, story.look().phase]).toEqual([Date.parse('2027-01-05T10:30:00Z'), 'waiting 11:00']);
  });

  test('resume leaves its notice, and one grace at least', () => {
    expect(started().send('cancel').at('15:00').send('resume').phase).toBe('waiting 15:30');
    const young = new Story().up({ timeout: '1m' }).send('cancel');
    expect(young.at('10:10').send('resume').phase).toBe('waiting 10:15');
  });

  test('up keeps the hold, the extension and the settings that it was not given', () => {
    const story = new Story()
      .up({ grace: '1m', owner: 'ops' })
      .send('extend', '5h')
      .send('cancel')
      .at('10:30')
      .up({ timeout: '2h' });
    expect(story.phase).toBe('held');
    expect(story.metadata.annotations).toMatchObject({
      'curfew/grace': '1m',
      'curfew/owner': 'ops',
      'curfew/keep-until': '2027-01-05T16:00:00Z',
    });
  });

  test.each([
    ['held', () => started().send('cancel')],
    ['blocked', () => started().annotate({ 'curfew/timeout': '?' })],
  ])('expire needs force when it is %s', (state, tell) => {
    const story = tell().at('10:10').send('expire');
    expect([story.phase, story.answer.result]).toEqual([state, 'refused']);
    expect(story.send('expire', { force: true }).phase).toBe('due 10:10');
  });

  test('a later extend, cancel or up takes an expire back', () => {
    const expired = () => started().at('10:10').send('expire');
    expect(expired().send('extend', '5m').phase).toBe('waiting 11:00');
    expect(expired().send('cancel').phase).toBe('held');
    expect(expired().up().phase).toBe('waiting 11:10');
  });

  test.each(['expire', 'done'] as const)("%s with an earlier run's token does nothing, and says why", (type) => {
    const story = started();
    const { run } = story.last.report;
    story.at('10:10').up().send(type, { run });
    expect([story.phase, story.last.changes]).toEqual(['waiting 11:10', {}]);
    expect(story.answer).toMatchObject({ result: 'ignored', text: expect.stringContaining('is not the current run') });
  });

  test('a done that waited for a worker until past the timeout still gets its grace', () => {
    expect(started().at('12:00').send('done').phase).toBe('grace 12:05');
  });

  test('a request meant for one UID is refused for another', () => {
    const story = started();
    const expire = story.queued('expire');
    story.metadata = { ...story.metadata, uid: 'u2' };
    story.look([expire, story.queued('extend', { by: '1h', uid: 'u1' })]);
    expect([story.phase, ...story.last.answers.map(({ result }) => result)]).toEqual([
      'waiting 11:00',
      'refused',
      'refused',
    ]);
  });

  test('a batch that is tried again after a lost reply counts once', () => {
    const story = started();
    const requests = [story.queued('extend', '10m'), story.queued('extend', '10m')];
    expect(story.look(requests).look(requests).phase).toBe('waiting 11:20');
  });

  test.each([
    ['extend', '30', 'has no unit'],
    ['extend', 30, 'is not a string'],
    ['extend', undefined, 'takes either a duration'],
    ['extend', { by: '1h', until: '2027-01-05T12:00:00Z' }, 'takes either a duration'],
    ['extend', { by: '1h', reason: 'é'.repeat(513) }, 'is longer than 1 KiB'],
    ['cancel', { untill: '2027-01-05T12:00:00Z' }, 'Did you mean until?'],
    ['cancel', ['forever'], 'is not a JSON object'],
    ['expire', { force: 'no' }, 'is not true or false'],
    ['expire', { run: '' }, 'is empty'],
  ] as const)('%s with bad input %# is refused, and the next request still counts', (type, input, why) => {
    const story = started();
    story.look([story.queued(type, input), story.queued('extend', '1m')]);
    expect(story.answer).toMatchObject({ result: 'refused', text: expect.stringContaining(why) });
    expect(story.phase).toBe('waiting 11:01');
  });

  test('extend does not overwrite a keep-until that it cannot read', () => {
    const story = started().annotate({ 'curfew/keep-until': '2099-01-05' }).send('extend', '1m');
    expect([story.phase, story.answer.result]).toEqual(['blocked', 'refused']);
  });
});

describe('maxLifetime', () => {
  const capped = () => new Story({}, { maxLifetime: 3 * HOUR }).up();

  test('refuses an update, with the latest time allowed', () => {
    const story = capped().ask('extend', '5h');
    expect(story.answer).toMatchObject({
      result: 'refused',
      text: expect.stringContaining('latest time allowed is 2027-01-05T13:00:00Z'),
    });
    expect(story.phase).toBe('waiting 11:00');
    expect(story.planUp({ timeout: '4h' })).toMatchObject({
      action: 'refuse',
      text: expect.stringContaining('maxLifetime'),
    });
  });

  test('clamps a signal, and a cancel with no end, and says so', () => {
    const [extended, held] = [capped().send('extend', '5h'), capped().ask('cancel')];
    expect([extended.phase, held.phase]).toEqual(['waiting 13:00', 'held 13:00']);
    for (const { answer } of [extended, held]) expect(answer.text).toContain('clamped to maxLifetime (3h)');
  });

  test('obeys an annotation that is already past it, with a warning, and no request cuts that short', () => {
    const story = capped().annotate({ 'curfew/hold': '2027-01-05T20:00:00Z' });
    expect(story.last.messages.map(({ type }) => type)).toEqual(['over-limit']);
    expect(story.send('cancel').send('extend', '9h').phase).toBe('held 20:00');
  });
});
