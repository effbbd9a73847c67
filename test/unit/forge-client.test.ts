// A worker's requests to the stand-ins for GitHub and GitLab, on a clock that the test turns.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ForgeClient } from '../../activities/forges/client.js';
import { type Forge, parsePullRequest } from '../../model/policy/pull-request.js';
import { startStandIn, STOPPING, UNCLEAR } from '../support/forges.js';

const MINUTE = 60_000;

async function setUp(kind: 'github' | 'gitlab', settings: Partial<Forge> = {}) {
  const clock = { at: Date.parse('2027-01-05T10:00:00Z'), now: () => clock.at };
  const [standIn, dir] = [await startStandIn(kind, clock.now), mkdtempSync(join(tmpdir(), 'curfew-forge-'))];
  onTestFinished(() => (standIn.stop(), rmSync(dir, { recursive: true })));
  const tokenFile = join(dir, 'token');
  writeFileSync(tokenFile, `${standIn.token}\n`);
  const forge = { kind, url: standIn.url, tokenEnv: null, tokenFile, every: 5 * MINUTE, ...settings };
  const client = new ForgeClient(forge, clock);
  const pull = parsePullRequest(standIn.urlOf(42), [forge]);
  standIn.set(42, 'open');
  return { clock, standIn, tokenFile, client, pull, ask: async () => (await client.ask(pull)).answer };
}

describe.each(['github', 'gitlab'] as const)('%s', (kind) => {
  test.each(['open', 'closed', 'merged'])('says that a pull request is %s', async (state) => {
    const { standIn, clock, ask } = await setUp(kind);
    standIn.set(42, state);
    const answer = await ask();
    expect(answer).toMatchObject({ url: standIn.urlOf(42), state, title: 'Add a basket', author: 'ana' });
    expect(answer.endedAt).toBe(state === 'open' ? undefined : clock.at);
  });

  test.each([...UNCLEAR, ...STOPPING])('%s is unclear', async (_, reply, problem) => {
    const { standIn, client, pull, ask } = await setUp(kind);
    standIn.overrides.set(42, () => reply(42));
    const unclear = { url: pull.url, problem: expect.stringMatching(problem) };
    expect([await ask(), await client.confirm(pull)]).toEqual([unclear, unclear]);
  });

  test('is asked whether an answer has changed, but not before a delete', async () => {
    const { standIn, client, pull } = await setUp(kind);
    const first = await client.ask(pull);
    expect(await client.ask(pull, first)).toBe(first);
    standIn.set(42, 'closed');
    expect((await client.ask(pull, first)).answer.state).toBe('closed');
    await client.confirm(pull);
    expect(standIn.requests.map(({ status }) => status)).toEqual([200, 304, 200, 200]);
    standIn.overrides.set(42, () => ({ status: 304 }));
    expect((await client.confirm(pull)).problem).toMatch(/answered 304/);
  });
});

test('a locked merge request is open', async () => {
  const { standIn, ask } = await setUp('gitlab');
  standIn.set(42, 'locked');
  expect((await ask()).state).toBe('open');
});

test('a title is one short line that cannot steer a terminal', async () => {
  const { standIn, ask } = await setUp('github');
  standIn.set(42, 'open', { title: `a\n\u001B[2J${'b'.repeat(1000)}` });
  expect((await ask()).title).toMatch(/^a \\u001b\[2Jb{188}…$/);
});

test('a forge that kept one delete waiting does not keep the next', async () => {
  const { standIn, clock, client, pull } = await setUp('github');
  standIn.overrides.set(42, () => ((clock.at += 5000), { status: 504 }));
  await client.confirm(pull);
  standIn.overrides.clear();
  expect([(await client.confirm(pull)).problem, standIn.requests.length]).toEqual([
    expect.stringMatching(/in time/),
    1,
  ]);
  clock.at += MINUTE;
  expect((await client.confirm(pull)).state).toBe('open');
});

describe('a redirect', () => {
  const to = (location: string) => () => ({ status: 301, headers: { location } });

  test("is followed within the forge's API", async () => {
    const { standIn, ask } = await setUp('github');
    standIn.paths.set('/api/v3/repositories/7/pulls/42', { status: 200, body: standIn.bodyOf(42) });
    standIn.overrides.set(42, to(`${standIn.url}/api/v3/repositories/7/pulls/42`));
    expect((await ask()).state).toBe('open');
  });

  test('takes the token to no other server, and to no other path', async () => {
    const [{ standIn, ask }, { standIn: other }] = [await setUp('github'), await setUp('github')];
    for (const location of [
      `${other.url}/api/v3/repos/acme/shop/pulls/42`,
      '/login',
      '/api/v3/../../raw',
      '/api/v30/',
    ]) {
      standIn.overrides.set(42, to(location));
      expect((await ask()).problem).toMatch(/redirects away/);
    }
    expect([other.requests, standIn.requests.length]).toEqual([[], 4]);
  });

  test('is not followed for ever', async () => {
    const { standIn, ask } = await setUp('github');
    standIn.overrides.set(42, to('42'));
    expect((await ask()).problem).toMatch(/redirects too often/);
  });
});

describe('a limit', () => {
  const reset = String(Date.parse('2027-01-05T10:20:00Z') / 1000);

  test.each([
    [429, { 'retry-after': '120' }, 2],
    [403, { 'retry-after': 'Tue, 05 Jan 2027 10:03:00 GMT' }, 3],
    [403, { 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': reset }, 20],
    [429, { 'ratelimit-remaining': '0', 'ratelimit-reset': reset }, 20],
    [429, {}, 1],
    [429, { 'retry-after': '99999999' }, 60],
    [401, {}, 5],
  ])('of %i with %j stops all requests for %i minutes', async (status, headers, minutes) => {
    const { standIn, clock, client, pull, ask } = await setUp('github');
    standIn.overrides.set(42, () => ({ status, headers }));
    const { problem } = await ask();
    standIn.overrides.clear();
    clock.at += minutes * MINUTE - 1;
    expect([(await client.confirm(pull)).problem, standIn.requests.length]).toEqual([problem, 1]);
    clock.at += 1;
    expect((await ask()).state).toBe('open');
  });
});

describe('a token', () => {
  test('that is rotated in its file is used at once', async () => {
    const { standIn, tokenFile, ask } = await setUp('github');
    standIn.token = 'second';
    expect((await ask()).problem).toMatch(/401/);
    writeFileSync(tokenFile, '\uFEFFsecond\r\n');
    expect((await ask()).state).toBe('open');
  });

  test.each([
    ['', /tokenFile is empty/],
    ['# for curfew\nsecret', /must hold only the token/],
    [Buffer.from('\uFEFFsecret', 'utf16le'), /must hold only the token/],
  ])('file of %j is refused, and nothing is sent', async (content, cause) => {
    const { standIn, tokenFile, ask } = await setUp('github');
    writeFileSync(tokenFile, content);
    expect([(await ask()).problem, standIn.requests]).toEqual([expect.stringMatching(cause), []]);
  });

  test.each([{ tokenFile: 'ghp_secret' }, { tokenFile: null, tokenEnv: 'ghp_secret' }])(
    'that is put in %j by mistake is not repeated',
    async (settings) => {
      const { problem } = await (await setUp('github', settings)).ask();
      expect(problem).toMatch(/cannot be read \(ENOENT\)|is not set/);
      expect(problem).not.toContain('secret');
    },
  );
});
