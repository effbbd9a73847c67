// Gives a target its notice if its deadline has passed with no warning, as in an outage.
import { graceOf } from '../deadline.js';
import { noticeOf, withNotice } from '../notice.js';
import type { Stage } from '../situation.js';
import { lastWarning, leadsOf } from '../warning.js';

export const unwarned: Stage = (record, { state, now }) => {
  const { deadline, spec } = record;
  if (!record.isOnTheClock || record.isUndecided || deadline.at >= now || lastWarning(record, state, now)) return {};
  const hadTime = deadline.cause !== 'grace' || graceOf(spec) > 0;
  const until = now + Math.max(spec.grace, noticeOf(record, now));
  if (!hadTime || leadsOf(record).length === 0 || until <= now) return {};
  return {
    record: withNotice(record, 'unwarned', until, now),
    conditions: [{ code: 'NoticeGiven', reason: 'unwarned' }],
  };
};
