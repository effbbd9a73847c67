// What people are told of a namespace's pull request.
import type { SeenPullRequest } from '../kubernetes/pull-request.js';
import { finishedInTime } from '../lifecycle/deadline.js';
import { isEndedByPullRequest, pullRequestOf, seenOf } from '../lifecycle/pull-request.js';
import type { LifecycleRecord } from '../lifecycle/record.js';
import type { Forge } from '../policy/pull-request.js';
import type { Report } from '../status/status.js';
import { showTime } from '../values/time.js';

/** Only a URL on a known forge is reported, so it is safe to link to. */
export function pullRequestReport(record: LifecycleRecord, forges: readonly Forge[] = []): Report['pullRequest'] {
  const url = pullRequestOf(record, forges)?.value?.url;
  const { state, title, author } = seenOf(record, url) ?? {};
  return url === undefined ? undefined : { url, state, title, author };
}

export const endText = ({ url, state, endedAt = 0 }: SeenPullRequest): string =>
  `pull request ${url} was ${state} at ${showTime(endedAt)}`;

/** Undefined unless the deadline comes from the end of its pull request. */
export function pullRequestEndText(record: LifecycleRecord): string | undefined {
  const { seenPullRequest: seen } = record.fields;
  return seen && isEndedByPullRequest(record) && finishedInTime(record.spec) ? endText(seen) : undefined;
}
