// Why a target is in its state, in words.
import { KEY } from '../kubernetes/keys.js';
import { type Condition, find } from '../lifecycle/conditions.js';
import { holderOf } from '../lifecycle/cover.js';
import { graceOf, isHeld, limitOf } from '../lifecycle/deadline.js';
import type { LifecycleState, Situation } from '../lifecycle/situation.js';
import { countingDrivers, type Driver } from '../kubernetes/drivers.js';
import type { LifecycleRecord } from '../lifecycle/record.js';
import { stepsLeft } from '../environment/teardown.js';
import type { TeardownRecord } from '../kubernetes/annotations.js';
import { formatDays } from '../values/duration.js';
import { SAMPLE_SIZE, sample } from '../values/text.js';
import { showTime } from '../values/time.js';
import { pullRequestEndText } from './pull-request.js';

const MISSING_TEARDOWN =
  'it is owed a teardown, and no rule gives it one. Restore that rule, or delete it without one by expire --force.';

export function reasonOf(record: LifecycleRecord, conditions: readonly Condition[], situation: Situation): string {
  const { fields, deadline } = record;
  if (fields.teardown && !record.isMissingTeardown) return teardownProgress(record.steps, fields.teardown);
  if (record.isBlocked) return whyBlocked(record);
  const overdue = `found overdue (${lifetimeText(record)})`;
  const approval = find(conditions, 'AwaitingApproval');
  if (approval) {
    const why = approval.isOld ? 'when over 30 days old' : 'with many others';
    return `${overdue} ${why}, so it is kept until someone runs curfew approve`;
  }
  if (fields.foundOverdue === 'counting' && record.isOnTheClock) return `${overdue}; its notice is about to begin`;

  const reason = deadlineReason(record, situation);
  const [probe, warning] = [find(conditions, 'ProbeFailed'), find(conditions, 'Warning')];
  if (probe)
    return `it is kept, since its activity could not be checked: ${probe.problem}${deadline.at < Infinity ? ` (${reason})` : ''}`;
  if (warning?.holdsUntil === undefined) return reason;
  return `it is kept until its warning has arrived, or until ${showTime(warning.holdsUntil)} (${reason})`;
}

/** Why it goes when it does, whatever may hold that up. */
export function deadlineReason(record: LifecycleRecord, { drivers, now }: Situation): string {
  const { isNotice, movedFrom } = record.deadline;
  const reason = isNotice ? noticeText(record) : causeText(record, drivers, now);
  if (movedFrom === undefined) return reason;
  return `${reason}; moved from ${showTime(movedFrom)} into its deleting hours (${String(record.spec.hours)})`;
}

function whyBlocked({ terms, problems, cover, isMissingTeardown }: LifecycleRecord): string {
  const holder = cover && holderOf(cover);
  const reasons = [
    terms.problem ?? [],
    isMissingTeardown ? MISSING_TEARDOWN : [],
    Object.values(problems),
    Object.entries(cover?.problems ?? {}).map(([key, problem]) => `${key} on ${holder}${problem.slice(key.length)}`),
  ];
  return reasons.flat().slice(0, SAMPLE_SIZE).join(' ');
}

/** Where its lifetime comes from. */
function lifetimeText(record: LifecycleRecord): string {
  const { spec, lifetime, terms, fields } = record;
  const ended = pullRequestEndText(record);
  if (ended !== undefined) return ended;
  const { start, timeout } = lifetime;
  const byRule = terms.rule === undefined ? '' : `rule ${terms.rule}: `;
  if (limitOf({ ...spec, hold: undefined, keepUntil: undefined }).cause === 'idle') {
    const since = showTime(spec.activeAt ?? start);
    return `${fields.idle ? '' : byRule}idle ${formatDays(spec.idle ?? 0)} from its last activity at ${since}`;
  }
  if (timeout === undefined) return terms.expiry?.source ?? '';
  if (timeout === Infinity) return `${byRule}no timeout`;
  return `${byRule}timeout ${formatDays(timeout)} from ${start === fields.matchedAt ? 'its match at ' : ''}${showTime(start)}`;
}

const NOTICE_TEXTS = {
  overdue: 'found overdue',
  closer: 'its deadline came closer',
  resumed: 'its hold was ended',
  pause: 'it fell due in a pause',
  unwarned: 'its deadline passed with no warning',
  'late-warning': 'its warning was late',
  hours: 'it was due, and its deleting hours were over',
};

function noticeText(record: LifecycleRecord): string {
  const { deadline, fields, lifetime, createdAt } = record;
  const { reason = 'closer' } = fields.notice ?? {};
  const text = `${NOTICE_TEXTS[reason]} (${lifetimeText(record)}), so kept until ${showTime(deadline.at)}`;
  const isFromCreation = fields.timeout !== undefined && lifetime.start === createdAt && deadline.cause === 'timeout';
  if (!isFromCreation || (reason !== 'overdue' && reason !== 'closer')) return text;
  return `${text}. A timeout counts from creation; to count from now, set the annotation ${KEY.startedAt} to the current time`;
}

/** What sets the deadline. A reaper has its own words for its `lifetime`. */
export function causeText(
  record: LifecycleRecord,
  all: readonly Driver[],
  now: number,
  lifetime = lifetimeText(record),
): string {
  const { spec, fields, cover, deadline } = record;
  const { cause, movedFrom: at = deadline.at } = deadline;
  const why = (name: 'hold' | 'keepUntil'): string => {
    if (cover && cover.fields[name] === spec[name] && fields[name] !== spec[name]) return ` with ${holderOf(cover)}`;
    return fields.reason ? ` (${fields.reason})` : '';
  };
  if (cause === 'expire') return `expired on request at ${showTime(at)}`;
  if (deadline.isNotice) return `kept until ${showTime(at)}`;
  if (cause === 'hold' || isHeld(spec, now))
    return `held until ${spec.hold === Infinity ? 'resumed' : showTime(spec.hold ?? at)}${why('hold')}`;
  if (cause === 'extension') return `kept until ${showTime(at)}${why('keepUntil')}`;

  const named = (wanted: string | undefined): string =>
    sample(countingDrivers(all, spec.start).flatMap(({ state, name }) => (state === wanted ? name : [])));
  if (cause !== 'grace' || spec.doneAt === undefined)
    return named('active') ? `${lifetime}, or when driver ${named('active')} finishes` : lifetime;
  const who = named(spec.outcome) ? `driver ${named(spec.outcome)}` : 'the run';
  const grace = spec.outcome === 'failed' && spec.failureGrace !== spec.grace ? 'failure grace' : 'grace';
  const ended = pullRequestEndText(record) ?? `${who} ${spec.outcome} at ${showTime(spec.doneAt)}`;
  return `${ended}; ${grace} ${formatDays(graceOf(spec))}`;
}

function teardownProgress(steps: string[], teardown: TeardownRecord): string {
  const [step] = stepsLeft(steps, teardown);
  if (step === undefined) return 'its teardown is over';
  const progress = `teardown step ${steps.indexOf(step) + 1} of ${steps.length}: ${step}`;
  return teardown.failure ? `${progress} has failed: ${teardown.failure.problem}` : progress;
}

const stepsText = (steps: string[]): string => `${steps.length === 1 ? 'the step' : 'the steps'} ${sample(steps)}`;

export function unrunStepsText(steps: string[]): string {
  return `its teardown will not run ${stepsText(steps)}`;
}

/** Why the namespace was due, and what its teardown left undone. */
export function afterTeardownText({ reason, skipped }: TeardownRecord): string {
  return `after its teardown${reason ? ` (${reason})` : ''}${skipped ? `, which skipped ${stepsText(skipped)}` : ''}`;
}

/** For a delete that curfew does not know to be its own. */
export function deletionText(by: LifecycleState['deletedBy'], unrun: string[] | undefined): string {
  if (by === 'namespace') return 'deleted with its namespace';
  if (by === 'kind') return 'deleted with its CustomResourceDefinition';
  if (by === 'unknown') return 'deleted after its deadline had passed';
  return `deleted by someone else${unrun ? `, so ${unrunStepsText(unrun)}` : ''}`;
}
