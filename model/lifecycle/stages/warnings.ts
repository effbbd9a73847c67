// Warns ahead of a deadline, and follows that warning until it has arrived. One that is late puts the deletion off by
// the lead that it should have had, and by one notice at most.
import { isWanted } from '../../policy/webhooks.js';
import { SECOND } from '../../values/duration.js';
import { digest } from '../../values/text.js';
import { type Condition, find } from '../conditions.js';
import { type Facts, knownDeadline, type LifecycleState, type Stage, type StageResult } from '../situation.js';
import { noticeOf, withNotice } from '../notice.js';
import type { LifecycleRecord } from '../record.js';
import { lastWarning, leadsOf } from '../warning.js';

type Warning = NonNullable<LifecycleState['warning']>;

/** A warning may take this long to arrive, or a tenth of its lead, and still count as on time. */
const DELIVERY_TIME = 5 * SECOND;

export const warnings: Stage = (record, facts) => {
  const { state, conditions, now } = facts;
  const { at } = record.deadline;
  // The idle deadline has had its warning, and needs no other once a probe works again.
  const kept = find(conditions, 'ProbeFailed') ? state.warning : undefined;
  if (!record.isOnTheClock || record.isUndecided || at === Infinity) return { remember: { warning: kept } };

  const last = lastWarning(record, state, now);
  const isNoticeNew = find(conditions, 'NoticeGiven') !== undefined || record.fields.notice?.since === now;
  const result = warn(record, facts, last, isNoticeNew && record.deadline.isNotice === true);
  return { ...result, remember: { ...result.remember, warning: result.remember?.warning ?? kept } };
};

function warn(record: LifecycleRecord, facts: Facts, last: Warning | undefined, isOnNotice: boolean): StageResult {
  const { state, webhook, arrived, now } = facts;
  const { at } = record.deadline;
  const times = leadsOf(record).map((lead) => at - lead);
  const passed = times.findLast((time) => time <= now && time > (last?.at ?? -Infinity));
  const isOff = record.terms.warnBefore?.length === 0;
  const isNew = at > now && (passed !== undefined || (isOnNotice && !last && !isOff));
  const warnAt = times.find((time) => time > now);

  // What is due needs no warning any more.
  let warning = last ?? (at <= now ? { deadline: at, at, key: '' } : undefined);
  const lateLead = warning?.key === arrived ? undefined : warning?.lead;
  if (isNew) {
    const planned = knownDeadline(record, state) === at ? Math.min(state.warnAt ?? now, now) : now;
    warning = {
      deadline: at,
      at: now,
      key: `warning:${digest(`${at} ${passed} ${arrived}`)}`,
      lead: lateLead ?? at - planned,
    };
  }
  const timing = { lookAgainAt: warnAt, remember: { warning, warnAt } };
  if (warning?.lead === undefined) return timing;

  const { key, lead } = warning;
  const isOwed = key !== arrived && webhook !== undefined && isWanted(webhook, { type: 'warning' }, record.spec);
  // People have had the late warning that set this deadline, so it waits for no other.
  const mayWait = !(record.deadline.isNotice && record.fields.notice?.reason === 'late-warning');
  const limit = warning.holdsUntil ?? Math.max(at, now) + (mayWait ? noticeOf(record, at) : 0);
  const condition: Condition = { code: 'Warning', key, isNew, isOwed };
  if (isOwed && at > now) return { ...timing, conditions: [condition] };
  if (isOwed && limit > now) {
    const remember = { warning: { ...warning, holdsUntil: limit } };
    return { conditions: [{ ...condition, holdsUntil: limit }], lookAgainAt: limit, remember };
  }

  const isLate = at <= now || now + lead - at > Math.max(DELIVERY_TIME, lead / 10);
  const until = Math.min(now + lead, limit);
  // What fell due in a pause stays due, so that it gets its whole notice afterwards.
  if (isLate && !(facts.pause && state.wasPaused) && until > Math.max(at, now)) return postpone(record, facts, until);
  const remember = { warning: { deadline: at, at: warning.at, key }, warnAt };
  return { ...timing, remember, conditions: isNew ? [condition] : [] };
}

/** Moves the deadline, and warns of the new one. */
function postpone(given: LifecycleRecord, facts: Facts, until: number): StageResult {
  const reason = 'late-warning';
  const record = withNotice(given, reason, until, facts.now);
  const result = warn(record, facts, undefined, true);
  return { ...result, record, conditions: [{ code: 'NoticeGiven', reason }, ...(result.conditions ?? [])] };
}
