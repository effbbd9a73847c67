// Marks a target as found overdue: its deadline is in the past, and the passing of time is not what put it there.
import { find } from '../conditions.js';
import { dependsOnActivity, graceOf } from '../deadline.js';
import { OLD_AGE } from '../notice.js';
import { knownDeadline, type Stage } from '../situation.js';

export const overdue: Stage = (record, { state, breaker, probe, conditions, now }) => {
  const { deadline, uncovered, fields, terms, spec } = record;
  const known = knownDeadline(record, state);
  const isDeferred = state.isOverdueUnderCover;
  // While a probe fails, the record lacks the idle deadline, which may be what was overdue.
  if (isDeferred && find(conditions, 'ProbeFailed')) return { remember: { isOverdueUnderCover: true } };
  const ownHasJumped = isDeferred
    ? record.with({ notice: null }).uncovered.at < now
    : uncovered.at < now && (state.uncovered ?? known) > now;
  if (!record.isOnTheClock || !(ownHasJumped || (deadline.at < now && known > now))) return {};
  // It is marked already, or someone has only taken its notice off.
  if (record.isUndecided || fields.foundOverdue === known) return {};
  // Another object's hold or extension keeps it, so it is judged when that ends.
  if (deadline.at > now) return { remember: { isOverdueUnderCover: true } };
  // A namespace that is in use is not overdue, however old its record is.
  if (!probe && dependsOnActivity(spec, now)) return { remember: { isOverdueUnderCover: isDeferred } };
  // With no grace, a run that has just ended is always a moment past its deadline.
  const hasJustEnded = state.uid !== undefined && !state.about?.outcome && !find(conditions, 'PullRequestFoundEnded');
  if (deadline.cause === 'grace' && graceOf(spec) === 0 && hasJustEnded) return {};

  // The end of its own hold or extension is not the rule's doing, and a `when` has waited out its lifetime already.
  const isByRule = terms.rule !== undefined && !terms.countsFromMatch && (isDeferred || (state.keptUntil ?? 0) <= now);
  const needsApproval = breaker !== undefined && isByRule && now - record.createdAt > OLD_AGE;
  // An approval was for the notice that it began, and not for a later finding.
  return {
    record: record.with({ foundOverdue: needsApproval ? 'blocked' : 'counting', overdueSince: now, approved: null }),
  };
};
