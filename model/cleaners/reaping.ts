// A reaper's decision. Its workflow holds a LifecycleRecord, so requests move its deadline as they do a namespace's.
import type { Cause } from '../kubernetes/annotations.js';
import { createdAt, type Metadata, type StringMap } from '../kubernetes/objects.js';
import { applyRequest } from '../lifecycle/apply-request.js';
import { nextChange } from '../lifecycle/deadline.js';
import { LifecycleRecord } from '../lifecycle/record.js';
import { WRONG_UID } from '../lifecycle/superseded.js';
import { causeText } from '../messages/reasons.js';
import { stateOf } from '../messages/report.js';
import type { Settings } from '../policy/settings.js';
import type { Terms } from '../policy/terms.js';
import { answerRequests, refuse, tooLateFor } from '../requests/answer.js';
import { type Answer, type QueuedRequest, type Reap, shortens, whyOutdated } from '../requests/requests.js';
import { type Requeue, requeueAt } from '../status/requeue.js';
import type { State } from '../status/status.js';
import { formatDays, MINUTE } from '../values/duration.js';
import { plural, sample } from '../values/text.js';
import { formatTime, showTime } from '../values/time.js';

export interface ReaperState {
  startedAt: number;
  /** The UID of the namespace that it was started in. It never reaps in a later namespace of that name. */
  uid?: string;
  record: StringMap;
  /** When it was last extended or held. */
  keptAt?: string;
  /** The second of the deadline, once the deleting has begun. */
  cutoff?: number;
  /** Set once every pod has been asked to go. */
  draining?: boolean;
  count: number;
  names: string[];
  deleted: number;
  returning: string[];
  returningCount: number;
  /** A worker died while it deleted pods, so `deleted` may be too low. */
  uncounted?: boolean;
  /** The last attempt was interrupted before its first delete. */
  wasPutOff?: boolean;
  /** When a delete last went unanswered. It may still arrive, and no precondition would stop it. */
  unansweredAt?: number;
}

/** The API server gives a request up after this long. */
export const STRAY_DELETE_LIFE = MINUTE;

export function newReaper(startedAt: number): ReaperState {
  return { startedAt, record: {}, count: 0, names: [], deleted: 0, returning: [], returningCount: 0 };
}

export type Reach = Pick<ReaperState, 'cutoff' | 'draining'>;

/** Pods created in or after the second of the deadline do not match, so a controller's replacements are spared. */
export function isMatchingPod(metadata: Metadata, { cutoff = Infinity, draining }: Reach): boolean {
  // An old pod that gets the label after the deleting is over is neither deleted nor waited for.
  return createdAt(metadata) < cutoff && (!draining || metadata.deletionTimestamp !== undefined);
}

interface Phase {
  state: State;
  at: number;
  cause: Cause;
  reason: string;
}

export interface ReaperDecision {
  state: ReaperState;
  phase: Phase;
  answers: Answer[];
  requeue?: Requeue;
}

export function decideReaper(
  { lifetime }: Reap,
  state: ReaperState,
  requests: readonly QueuedRequest[],
  { defaults, maxLifetime }: Settings,
  now: number,
): ReaperDecision {
  // A reaper is no target, so it has no notice.
  const terms: Terms = { ...defaults, overdueGrace: 0, maxLifetime, propagation: 'Background', warnings: [] };
  const metadata = { creationTimestamp: formatTime(state.startedAt), annotations: state.record };
  let record = LifecycleRecord.of(metadata, terms).with({ timeout: lifetime });
  let { keptAt } = state;
  const answers = answerRequests(requests, (request, queued) => {
    if (state.draining) return tooLateFor(request, 'its pods have already been deleted.');
    if (request.uid !== undefined && request.uid !== state.uid) return refuse(WRONG_UID);
    // A Reset also rewinds this record, so requests may be applied again. An expire may not: it would reach newer pods.
    const replayed = request.type === 'expire' ? queued.replayed : undefined;
    const outdated = whyOutdated({ ...queued, replayed });
    if (outdated !== undefined) return refuse(outdated);
    const facts = { drivers: [], now, awaited: queued.awaited, onlyKeeps: queued.onlyKeeps };
    const { record: after = record, ...answer } = applyRequest(record, request, facts);
    record = after;
    if (answer.result === 'applied' && !shortens(request.type)) keptAt = showTime(now);
    const inDoubt = now < (state.unansweredAt ?? -Infinity) + STRAY_DELETE_LIFE;
    if (inDoubt && queued.awaited && answer.result === 'applied' && !shortens(request.type)) {
      return refuse(`a delete that got no answer may still take some pods. The others are ${answer.text}.`);
    }
    const spared = answer.result === 'applied' && state.cutoff !== undefined;
    return spared ? { ...answer, text: `${answer.text} (for the pods that were not yet deleted)` } : answer;
  });
  const reason = causeText(record, [], now, `lifetime ${formatDays(lifetime)} from ${showTime(state.startedAt)}`);
  const phase = { ...record.deadline, state: stateOf(record, now), reason };
  // A deadline that has moved on gets a cutoff of its own.
  const cutoff = phase.state === 'due' || state.draining ? state.cutoff : undefined;
  return {
    state: { ...state, record: record.annotations, keptAt, cutoff, wasPutOff: undefined },
    phase,
    answers,
    requeue: requeueAt(nextChange(record.spec, now)),
  };
}

export function describeDeletions({ deleted, returning, returningCount, uncounted }: ReaperState): string {
  const comeback = `; a controller will bring back ${sample(returning, returningCount)}`;
  return `deleted ${uncounted ? 'at least ' : ''}${plural(deleted, 'pod')}${returningCount > 0 ? comeback : ''}`;
}
