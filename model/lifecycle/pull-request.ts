// Which pull request a namespace names, and whether that has ended its run.
import type { ForgeAnswer, SeenPullRequest } from '../kubernetes/pull-request.js';
import { type Forge, parsePullRequest, type PullRequest } from '../policy/pull-request.js';
import { type Parsed, tryParse } from '../values/invalid.js';
import { limitOf } from './deadline.js';
import type { LifecycleRecord } from './record.js';

/** As it is written. The annotation comes before the rule, and other objects than namespaces have none. */
export function pullRequestText({ fields, terms }: LifecycleRecord): string | undefined {
  return terms.environment && (fields.pullRequest?.trim() || terms.pullRequest);
}

export function pullRequestOf(record: LifecycleRecord, forges: readonly Forge[]): Parsed<PullRequest> | undefined {
  const text = pullRequestText(record);
  return text ? tryParse(() => parsePullRequest(text, forges)) : undefined;
}

/** What was last heard of this very pull request. */
export function seenOf({ fields }: LifecycleRecord, url: string | undefined): SeenPullRequest | undefined {
  return fields.seenPullRequest?.url === url ? fields.seenPullRequest : undefined;
}

/** Whether the run is done because its pull request ended. */
export function isEndedByPullRequest({ fields, spec }: LifecycleRecord): boolean {
  return spec.doneAt !== undefined && spec.doneAt === fields.pullRequestEnd?.doneAt;
}

/** Where the grace of an overdue pull request ends. Closing one must not keep a namespace long past its own timeout. */
export function noticeLimitOf(record: LifecycleRecord, now: number): number {
  const { at } = limitOf({ ...record.spec, idle: undefined });
  return isEndedByPullRequest(record) && at > now ? at : Infinity;
}

/**
 * Whoever may run `up` can name any pull request, and must not read a private one with the operator's token. So a title
 * and an author are kept only if the repository is public, or is the one that the namespace's rule names.
 */
export function disclosed(
  { isPublic, title, author, ...answer }: ForgeAnswer & { isPublic?: boolean },
  { forge, repository }: PullRequest,
  rulesUrl = '',
): ForgeAnswer {
  const byRule = tryParse(() => parsePullRequest(rulesUrl, [forge])).value;
  const isNamed = byRule?.repository.toLowerCase() === repository.toLowerCase();
  return isPublic || isNamed ? { ...answer, title, author } : answer;
}
