// Keeps a target that was found overdue for as long as it needs approval, or the count of such targets is unsettled.
import { SECOND } from '../../values/duration.js';
import { find } from '../conditions.js';
import type { Stage } from '../situation.js';
import { OLD_AGE } from '../notice.js';

const RECOUNT_INTERVAL = 2 * SECOND;

export const breaker: Stage = (record, { breaker: counted, conditions, now }) => {
  const { fields, deadline, terms } = record;
  const { foundOverdue: found, approved } = fields;
  if (found === undefined || !record.isOnTheClock) return {};

  const withoutNotice = record.with({ notice: null });
  // Another object's hold is no decision about this one, so the end of it must not stand in for an approval.
  const keptUntil = (record.isUndecided ? withoutNotice.uncovered : withoutNotice.deadline).at;
  // While a probe fails, the record lacks the idle deadline, which may be what was overdue.
  if (!find(conditions, 'ProbeFailed') && keptUntil > (typeof found === 'number' ? found : now))
    return { record: record.with({ foundOverdue: null, approved: null }) };
  if (approved) return {};

  if (record.awaitsApproval || (counted && counted.count > counted.limit)) {
    const isOld = terms.rule !== undefined && now - record.createdAt > OLD_AGE;
    // Its notice begins again with the approval. The grace after a hold runs on.
    const notice = fields.notice?.reason === 'resumed' ? undefined : null;
    return {
      record: record.with({ foundOverdue: 'blocked', notice }),
      conditions: [{ code: 'AwaitingApproval', isOld }],
    };
  }
  const mustWait = counted && !counted.isSettled && (found === 'counting' || deadline.at <= now);
  return mustWait ? { conditions: [{ code: 'Counting' }], lookAgainAt: now + RECOUNT_INTERVAL } : {};
};
