// Counts the requests for 1,000 previews of one repository in a simulated hour. Only one worker asks at a time
// (pull-requests.test.ts shows that), so the worst that a second can do is take over, and know nothing.
import { expect, test } from 'vitest';
import { ForgeClient } from '../../activities/forges/client.js';
import { poll, type Polling } from '../../activities/forges/poller.js';
import { encode, readField } from '../../model/kubernetes/annotations.js';
import { type StringMap, withChanges } from '../../model/kubernetes/objects.js';
import { withAnswer } from '../../model/kubernetes/pull-request.js';
import { type Forge, parsePullRequest } from '../../model/policy/pull-request.js';
import { type StandIn, startStandIn } from '../support/forges.js';

const MINUTE = 60_000;
const START = Date.parse('2027-01-05T10:00:00Z');

interface Scenario {
  kind?: StandIn['kind'];
  previews: number;
  /** The minute at which each worker stops. */
  workers: number[];
  /** Called at the start of each minute. */
  act(forge: StandIn, minute: number): void;
}

async function simulate({ kind = 'github', previews, workers, ...scenario }: Scenario) {
  const clock = { at: START - previews * MINUTE, now: () => clock.at };
  const standIn = await startStandIn(kind, clock.now);
  process.env.FORGE_TOKEN = standIn.token;
  const forge: Forge = { kind, url: standIn.url, tokenEnv: 'FORGE_TOKEN', tokenFile: null, every: 5 * MINUTE };
  const pulls = Array.from({ length: previews }, (_, index) => parsePullRequest(standIn.urlOf(index + 1), [forge]));
  for (const { number } of pulls) {
    standIn.set(number, 'open');
    clock.at += MINUTE;
  }

  const namespaces = new Map<number, { uid: string; annotations: StringMap }>();
  /** Only these wake a workflow. */
  const writes: { number: number; state?: string; minute: number }[] = [];
  let minute = 0;
  scenario.act(standIn, minute);
  for (const end of workers) {
    const worker = new AbortController();
    const polling: Polling = {
      list: () => pulls,
      now: clock.now,
      async record({ number }, answer) {
        const namespace = namespaces.get(number) ?? { uid: 'u', annotations: {} };
        const changes = encode(
          { seenPullRequest: withAnswer(readField(namespace, 'seenPullRequest'), answer) },
          namespace,
        );
        if (Object.keys(changes).length > 0) writes.push({ number, state: answer.state, minute });
        namespaces.set(number, { uid: 'u', annotations: withChanges(namespace.annotations, changes) });
      },
      async sleep(span) {
        clock.at += span;
        if (clock.at >= START + (minute + 1) * MINUTE) scenario.act(standIn, ++minute);
        if (minute >= end) worker.abort();
      },
    };
    await poll(new ForgeClient(forge, clock), polling, worker.signal);
  }
  standIn.stop();
  const { requests } = standIn;
  expect(requests.filter(({ status }) => status === 403)).toEqual([]);
  expect(requests.every(({ at }, index) => (requests[index + 900]?.at ?? Infinity) >= at + MINUTE)).toBe(true);
  // The first answer about each is a change too.
  return { requests, changes: writes.slice(previews) };
}

test("1,000 previews of a busy repository, on two workers, take under half of GitHub's allowance and wake no workflow", async () => {
  const { requests, changes } = await simulate({
    previews: 1000,
    workers: [30, 60],
    act(github, minute) {
      github.isBusy = true;
      // Someone pushes to a pull request, which changes nothing that curfew keeps.
      github.set(minute + 1, 'open');
      if (minute === 41) github.set(500, 'merged');
    },
  });
  expect(requests.length).toBeLessThan(2100);
  expect(changes).toEqual([{ number: 500, state: 'merged', minute: 45 }]);
});

test('if the list fails, requests are spread so that a tenth of the allowance is left, and all are asked about', async () => {
  const { requests, changes } = await simulate({
    previews: 100,
    workers: [30, 60],
    act: (github) => Object.assign(github, { allowance: 500, isBusy: true, listed: () => ({ status: 500 }) }),
  });
  expect(requests.length).toBeLessThanOrEqual(452);
  expect(requests.filter(({ number }) => number === 100).length).toBeGreaterThanOrEqual(3);
  expect(changes).toEqual([]);
});

test.each(['github', 'gitlab'] as const)(
  'on %s, more changes than one list holds are all found in that round',
  async (kind) => {
    const { requests, changes } = await simulate({
      kind,
      previews: 120,
      workers: [17],
      act(forge, minute) {
        for (let number = 1; minute === 11 && number <= 110; number++) forge.set(number, 'closed');
      },
    });
    expect(changes.map(({ state, minute }) => `${state} ${minute}`)).toEqual(Array(110).fill('closed 15'));
    expect(requests.length).toBeLessThan(250);
  },
);

test('a list ends nothing by lacking a pull request or by calling it closed, and what it hides is found within the hour', async () => {
  const { changes } = await simulate({
    previews: 20,
    workers: [70],
    act(github, minute) {
      const wrong = { number: 1, state: 'closed', updated_at: '2027-01-05T10:00:00Z' };
      github.listed = () => ({ status: 200, body: [wrong, { number: 99, updated_at: '2027-01-01T00:00:00Z' }] });
      if (minute === 7) github.set(2, 'closed');
    },
  });
  expect(changes).toEqual([{ number: 2, state: 'closed', minute: expect.toBeOneOf([60, 65]) }]);
});
