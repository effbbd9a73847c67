// Asks one forge about each of its pull requests in turn.
import type { PullRequest } from '../../model/policy/pull-request.js';
import { HOUR, SECOND } from '../../model/values/duration.js';
import type { FullForgeAnswer } from './apis.js';
import type { ForgeClient, Tagged } from './client.js';

/** GitHub asks for one request at a time, and allows 900 a minute. */
const GAP = 100;

/** With this many pull requests in one repository, it pays to ask which have changed. */
const MANY = 20;

export interface Polling {
  /** The pull requests to follow now, on this forge. */
  list(): PullRequest[];
  /** Takes each answer, also one that has not changed. */
  record(pullRequest: PullRequest, answer: FullForgeAnswer): Promise<void>;
  now(): number;
  sleep(span: number): Promise<void>;
}

interface Followed {
  pullRequest: PullRequest;
  last?: Tagged;
  askedAt: number;
  /** When its last answer was last known to hold. Zero puts it first. */
  checkedAt: number;
}

interface Repository {
  followed: Followed[];
  listedAt: number;
  /** The latest update on that list, by the forge's clock. */
  newest?: number;
}

/** Runs until the signal fires. A pull request that was never asked about goes first, and then the longest unchecked. */
export async function poll(client: ForgeClient, polling: Polling, signal: AbortSignal): Promise<void> {
  let repositories = new Map<string, Repository>();
  let groupedAt = -Infinity;
  while (!signal.aborted) {
    const now = polling.now();
    if (Math.abs(now - groupedAt) >= SECOND) [repositories, groupedAt] = [regroup(repositories, polling.list()), now];
    const dueBy = now - client.forge.every;
    const toList = [...repositories].find(([, { followed, listedAt }]) => followed.length >= MANY && listedAt <= dueBy);
    let next: Followed | undefined;
    for (const { followed } of repositories.values())
      for (const each of followed)
        if (each.checkedAt <= dueBy && each.checkedAt < (next?.checkedAt ?? now)) next = each;

    if ((!toList && !next) || (await client.isPaced())) {
      await polling.sleep(next ? GAP : SECOND);
      continue;
    }
    if (toList) await checkByList(client, ...toList, now);
    else if (next) {
      next.askedAt = next.checkedAt = now;
      next.last = await client.ask(next.pullRequest, next.last);
      if (!signal.aborted) await polling.record(next.pullRequest, next.last.answer);
    }
    await polling.sleep(GAP);
  }
}

/** Keeps what is known of those that are still followed. */
function regroup(before: Map<string, Repository>, pullRequests: PullRequest[]): Map<string, Repository> {
  const known = new Map(
    [...before.values()].flatMap(({ followed }) => followed.map((each) => [each.pullRequest.url, each])),
  );
  const after = new Map<string, Repository>();
  for (const [url, pullRequest] of new Map(pullRequests.map((each) => [each.url, each]))) {
    const name = pullRequest.repository;
    const repository = after.get(name) ?? { listedAt: 0, ...before.get(name), followed: [] };
    repository.followed.push(known.get(url) ?? { pullRequest, askedAt: 0, checkedAt: 0 });
    after.set(name, repository);
  }
  return after;
}

/**
 * GitHub's answer about a pull request includes its repository, so in a busy one no ETag lasts, and asking about each
 * would use up the token. The latest updates say which to ask about. They end nothing, and spare each for an hour.
 */
async function checkByList(client: ForgeClient, name: string, repository: Repository, now: number): Promise<void> {
  const { listedAt, newest: since } = repository;
  const updates = await client.latestUpdates(name);
  repository.listedAt = now;
  repository.newest = updates.size > 0 ? Math.max(...updates.values()) : undefined;
  if (since === undefined) return;
  const reachesBack = Math.min(...updates.values()) < since;
  for (const each of repository.followed) {
    const isCurrent = each.last?.answer.state !== undefined && each.checkedAt >= listedAt && each.askedAt > now - HOUR;
    if ((updates.get(each.pullRequest.number) ?? -Infinity) >= since) each.checkedAt = 0;
    else if (reachesBack && isCurrent) each.checkedAt = now;
  }
}
