// Keeps what is due outside its deleting hours, as after an outage, until the next ones. A deadline that is still
// ahead is moved into them by its arithmetic.
import { waitsForHours } from '../deadline.js';
import { withNotice } from '../notice.js';
import type { Stage } from '../situation.js';

export const hours: Stage = (record, { state, pause, now }) => {
  const { deadline, spec } = record;
  const isDue = record.isOnTheClock && deadline.at <= now && !record.isUndecided;
  // In a pause it stays due, so that it gets its notice afterwards.
  if (!spec.hours || pause || !isDue || !waitsForHours(deadline)) return {};
  if ((spec.hours.spanFrom(now)?.start ?? Infinity) <= now) return {};
  // A deletion waits for its warning once. Under the reason `hours`, the new deadline would wait for another.
  const { holdsUntil } = state.warning ?? {};
  const reason = holdsUntil === undefined ? 'hours' : 'late-warning';
  const until = Math.max(now, holdsUntil ?? now);
  return { record: withNotice(record, reason, until, now), conditions: [{ code: 'NoticeGiven', reason }] };
};
