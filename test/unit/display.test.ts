import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { whyNotHold } from '../../cli/commands/deadline.js';
import { ciJob } from '../../cli/support/ci-job.js';
import { hidesReasons, oneRowEach, showList } from '../../cli/terminal/list-table.js';
import { localTime, showStatus } from '../../cli/terminal/output.js';
import { overrunWarning } from '../../cli/support/overrun.js';
import type { Listed } from '../../client/index.js';
import { parseLocalTime } from '../../model/values/time.js';

const NOW = Date.parse('2027-01-05T10:00:00Z');
const [PIPE, TERMINAL] = [{}, { isTTY: true, columns: 80 }];

beforeAll(() => void vi.stubEnv('TZ', 'Europe/Berlin'));
afterAll(() => void vi.unstubAllEnvs());

function status(name: string, fields: Partial<Listed> = {}): Listed {
  const deadline = '2027-01-05T12:00:00.000Z';
  return {
    kind: 'namespace',
    name,
    state: 'waiting',
    deadline,
    reason: 'timeout 3d',
    run: null,
    workflowId: name,
    ...fields,
  };
}

describe('sentences', () => {
  test.each([
    'held until resumed (keep for 72h)',
    'held until resumed (the demo is at 2027-01-05T10:00:00Z)',
    'timeout 23h59m',
    '48h is protected',
    'waiting for 48h-soak',
    'curfew/timeout is "72h"',
    'held for 99999999999h',
    'curfew/hold is "2027-01-05T10:00:00Z"',
    'Use a value like 2027-01-05T10:00:00Z or 2027-01-05T11:00:00+01:00.',
    'curfew extend a --until 2027-01-05T10:00:00Z',
    'kept (until 2027-19-05T10:00:00Z)',
  ])('%j stays as it is', (reason) => {
    const shown = status('pr-1', { reason });
    expect(showStatus(shown, undefined, TERMINAL)).toContain(reason);
    expect(showList([shown], { wide: true }, TERMINAL)).toContain(reason);
  });

  test('times are local on a terminal only, each with the offset of its own season', () => {
    const times = ['2027-01-05T23:30:00Z', '2027-07-05T10:00:00.250Z'];
    expect(times.map((time) => localTime(time, TERMINAL))).toEqual(['2027-01-06 00:30:00', '2027-07-05 12:00:00']);
    expect(times.map((time) => localTime(time, PIPE))).toEqual(['2027-01-05T23:30:00Z', '2027-07-05T10:00:00Z']);
  });

  test('a time that is shown can be typed again', () => {
    for (const screen of [PIPE, TERMINAL]) expect(parseLocalTime(localTime(NOW, screen), new Date())).toBe(NOW);
  });
});

describe('list', () => {
  const reason = `1 object left: widgets.example.com/db (finalizer example.com/cleanup); ${'more '.repeat(40)}end`;
  const stuck = status('pr-7', { state: 'stuck', deadline: null, reason, owner: 'payments', uid: 'u' });
  const finalizer = status('pr-7', { kind: 'finalizer', state: 'stuck', deadline: null, uid: 'u' });
  const rows = [status('pr-42', { owner: 'a-team-with-a-very-long-name@example.com' }), stuck];

  test('every row fits a terminal of any width, and a name is cut last', () => {
    const long = status('n'.repeat(63));
    for (let columns = 24; columns < 260; columns++) {
      const text = showList([...rows, long], {}, { isTTY: true, columns }, NOW);
      expect(Math.max(...text.split('\n').map((line) => line.length))).toBeLessThanOrEqual(columns);
      expect(text.includes(long.name)).toBe(columns >= 80);
    }
  });

  test('80 columns leave room for the cause', () => {
    expect(showList(rows, {}, TERMINAL, NOW).split('\n')).toEqual([
      'NAME    STATE     LEFT   OWNER          WHY',
      'pr-42   waiting   2h     a-team-with…',
      'pr-7    stuck     -      payments       1 object left: widgets.example.com/db (…',
    ]);
  });

  test('it knows when a terminal has no room for a reason that matters', () => {
    const narrow = { isTTY: true, columns: 30 };
    expect([narrow, TERMINAL, PIPE].map((screen) => hidesReasons(rows, {}, screen))).toEqual([true, false, false]);
    expect(hidesReasons([status('pr-1')], {}, narrow)).toBe(false);
  });

  test('a pipe and -o wide get whole reasons', () => {
    expect(showList(rows, {}, PIPE, NOW)).toContain(reason);
    expect(showList(rows, { wide: true }, TERMINAL, NOW)).toContain(reason);
  });

  test('-o wide has the rule, and who kept it, when and why', () => {
    const kept = { request: 'cancel', requester: 'dev@laptop', at: '2027-01-05T09:00:00Z', reason: 'demo' } as const;
    const text = showList([status('pr-1', { rule: 'previews', kept }), status('pr-2')], { wide: true }, TERMINAL, NOW);
    expect(text).toMatch(/^pr-1 .* previews +held by dev@laptop \(unverified\) +2027-01-05 10:00:00 +demo$/m);
    expect(text).toMatch(/^pr-2 .* timeout 3d$/m);
  });

  test('a stuck namespace has one row, and a finalizer with no such row keeps its own', () => {
    const alone = { ...finalizer, name: 'foreign' };
    expect(oneRowEach([finalizer, stuck, alone])).toEqual([stuck, alone]);
    expect(oneRowEach([finalizer, { ...stuck, uid: 'successor' }])).toHaveLength(2);
  });

  test("that row has the finalizer's reason if the finalizer cannot work", () => {
    const blocked = { ...finalizer, state: 'blocked', reason: 'forbidden' } as const;
    expect(oneRowEach([blocked, stuck])).toEqual([{ ...stuck, reason: 'forbidden' }]);
  });
});

describe('teams, sleep and pull requests', () => {
  const url = 'https://github.com/acme/shop/pull/42';
  const pullRequest = { url, state: 'open', title: '\x1b[2J\nFix', author: '\u202eana' } as const;
  const night = { asleep: true, wakesAt: '2027-01-06T06:00:00Z', runningPods: 2 };
  const preview = status('pr-42', { team: 'payments', pullRequest, ...night });

  test('a status has them, and a title and an author stay text', () => {
    expect(showStatus(preview, undefined, TERMINAL).split('\n').slice(3)).toEqual([
      '  sleep:    asleep, wakes at 2027-01-06 07:00:00, 2 pods still running',
      '  team:     payments',
      `  pr:       ${url} (open, "\\u001b[2J\\nFix", by \\u202eana)`,
    ]);
  });

  test('list has their columns only where a row has a value', () => {
    const awake = status('pr-43', { asleep: false, sleepsAt: '2027-01-05T19:00:00Z' });
    const cells = (rows: Listed[]) =>
      showList(rows, {}, PIPE, NOW)
        .split('\n')
        .map((line) => line.split(/ {3,}/).slice(4));
    expect(cells([preview, awake, status('plain')])).toEqual([
      ['SLEEP', 'TEAM', 'OWNER', 'PULL REQUEST'],
      ['asleep, wakes at 2027-01-06T06:00:00Z, 2 pods still running', 'payments', '-', url],
      ['awake, sleeps at 2027-01-05T19:00:00Z', '-', '-', '-'],
      ['-', '-', '-', '-'],
    ]);
    expect(cells([status('plain')])).toEqual([['OWNER'], ['-']]);
  });

  test('a narrow list still says what sleeps', () => {
    expect(showList([preview], {}, TERMINAL, NOW)).toMatch(/^pr-42 .* asleep/m);
  });

  test.each([
    ['ana', true, 'ana (verified)'],
    ['ana (verified)', undefined, 'ana (verified) (unverified)'],
  ])('the name %j is marked by what the API server checked', (requester, verified, shown) => {
    const kept = { request: 'extend', requester, verified, at: '2027-01-05T09:00:00Z' } as const;
    expect(showStatus(status('pr-1', { kept })).split('\n')).toContain(`  kept:     extended by ${shown}`);
  });
});

test('a hold of many takes a stuck teardown, and leaves out what Kubernetes is deleting', () => {
  const teardown = { step: 'database' };
  expect(whyNotHold(status('a', { state: 'stuck', teardown }))).toBeUndefined();
  expect(whyNotHold(status('a', { state: 'terminating', teardown }))).toBe('already being deleted');
  expect(whyNotHold(status('a', { state: 'stuck' }))).toBe('already being deleted');
});

test('a run is warned of a deletion, and of a deadline only if one passed', () => {
  expect(overrunWarning(status('a', { state: 'held' }))).toBeUndefined();
  expect(overrunWarning(status('a', { state: 'due' }))).toContain('the deadline of a passed at 2027-01-05T12:00:00Z');
  expect(overrunWarning(status('a', { state: 'terminating', deadline: null }))).toContain('a was deleted while');
});

test('the owner and link come from GitHub Actions or GitLab CI, and from nowhere else', () => {
  const github = {
    GITHUB_ACTOR: 'web',
    GITHUB_SERVER_URL: 'https://git.example.com',
    GITHUB_REPOSITORY: 'acme/shop',
    GITHUB_RUN_ID: '7',
  };
  const gitlab = { GITLAB_USER_LOGIN: 'ops', CI_JOB_URL: 'https://git.example.com/acme/shop/-/jobs/8' };
  expect(ciJob({ ...github, GITHUB_ACTIONS: 'true' })).toEqual({
    owner: 'web',
    link: 'https://git.example.com/acme/shop/actions/runs/7',
  });
  expect(ciJob({ ...gitlab, GITLAB_CI: 'true' })).toEqual({ owner: 'ops', link: gitlab.CI_JOB_URL });
  expect([ciJob({ ...github, ...gitlab }), ciJob({ GITHUB_ACTIONS: 'true', GITHUB_ACTOR: '' })]).toEqual([{}, {}]);
});
