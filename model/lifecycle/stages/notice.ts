// The notice rule. When a deadline comes closer for any reason but the passing of time, `expire`, `up` or the end of a
// run, at least the target's notice is left: a tenth of its age, at most 3 days.
import type { Edit, Notice } from '../../kubernetes/annotations.js';
import { MINUTE } from '../../values/duration.js';
import { find } from '../conditions.js';
import { deadlineOf } from '../deadline.js';
import { type Facts, knownDeadline, type Stage, type StageResult } from '../situation.js';
import { noticeOf, withNotice } from '../notice.js';
import { isEndedByPullRequest, noticeLimitOf } from '../pull-request.js';
import type { LifecycleRecord } from '../record.js';

export const notice: Stage = (given, facts) => {
  const { conditions, state, pause, now } = facts;
  // While a probe fails, the record lacks the idle deadline, which may be what fell due in a pause.
  const wasPaused = find(conditions, 'ProbeFailed') && (state.wasPaused ?? (pause && true));
  // This is written at once: the next reconcile no longer knows of the hold, and the rest of the notice may have to wait.
  const mayWait = given.isUndecided || find(conditions, 'ProbeFailed');
  const isOwedGrace = given.isOnTheClock && mayWait && isResumed(given, facts);
  const record = isOwedGrace ? withNotice(given, 'resumed', now + given.spec.grace, now) : given;
  return { record, remember: { wasPaused }, ...giveNotice(record, facts) };
};

/** A hold that an edit removes leaves the grace, as one that `resume` ends does. */
function isResumed({ fields }: LifecycleRecord, { state, now }: Facts): boolean {
  return state.keptBy?.hold !== undefined && fields.hold === undefined && (state.keptUntil ?? 0) > now;
}

const giveNotice: Stage = (record, facts) => {
  const { conditions, state, pause, pauseEndedAt = -Infinity, now } = facts;
  const { deadline, spec, terms, fields } = record;
  if (!record.isOnTheClock || find(conditions, 'AwaitingApproval')) return {};
  if (fields.foundOverdue === 'counting' && find(conditions, 'Counting')) return {};
  const span = noticeOf(record, now);

  if (record.isUndecided) {
    const grace = terms.overdueGrace ?? terms.ruleGrace ?? spec.grace;
    const until = Math.max(now + span, Math.min(now + grace, noticeLimitOf(record, now)), spec.notice ?? 0);
    return {
      record: withNotice(record.with({ notice: null }), 'overdue', until, now).with({ foundOverdue: until }),
      conditions: [{ code: 'NoticeGiven', reason: 'overdue' }],
    };
  }

  const give = (reason: Notice['reason'], until: number, edit: Edit = {}): StageResult =>
    until > Math.max(deadline.at, now)
      ? { record: withNotice(record, reason, until, now).with(edit), conditions: [{ code: 'NoticeGiven', reason }] }
      : {};

  const promised = promisedDeadline(record, facts);
  // A deadline that is still ahead needs no more than its age, or an `overdueGrace` would stretch every short lifetime.
  const least = deadline.at < now ? span : Math.min(span, now - record.createdAt);
  if (deadline.at < promised && promised > now) {
    if (!isResumed(record, facts)) return give('closer', Math.min(promised, now + least));
    return give('resumed', Math.min(promised, now + Math.max(least, spec.grace)));
  }

  // To people, what fell due in a pause had no deadline until now.
  const isDone = deadline.cause === 'grace' && !(deadline.isNotice && isEndedByPullRequest(record));
  if (deadline.at > now || isDone) return {};
  if (pause) return { remember: { wasPaused: true } };
  return state.wasPaused || deadline.at < pauseEndedAt ? give('pause', now + span, { overdueSince: now }) : {};
};

/** The deadline that people could count on. An `up` or the end of a run may bring it closer, though not past a keep. */
function promisedDeadline(record: LifecycleRecord, { state, newRun, requests, now }: Facts): number {
  const { spec, fields } = record;
  const known = knownDeadline(record, state);
  const byRun = deadlineOf({ ...spec, hold: undefined, keepUntil: undefined, notice: undefined }).at;
  // A start that is backdated is an edit like any other, and so is a run that is overdue as it begins.
  const isJustStarted = (fields.startedAt ?? 0) > Math.max(state.startedAt ?? record.createdAt, now - MINUTE);
  const hasBegun = byRun >= now && (newRun !== undefined || (state.uid !== undefined && isJustStarted));
  // A target that had no deadline, as when it was blocked, may have a finish of long ago.
  const isNews =
    state.deadline !== null || state.keptUntil !== undefined || requests.some(({ type }) => type === 'done');
  const hasEnded = state.uid !== undefined && spec.doneAt !== undefined && !state.about?.outcome && isNews;
  return hasBegun || hasEnded ? Math.min(known, Math.max(byRun, state.keptUntil ?? 0)) : known;
}
