// What people are told of each condition: a warning in the status, a message, or a line in the history.
import { KEY } from '../kubernetes/keys.js';
import type { Condition } from '../lifecycle/conditions.js';
import type { Situation } from '../lifecycle/situation.js';
import type { LifecycleRecord } from '../lifecycle/record.js';
import { commandFor, type Message, message } from './message.js';
import type { Note } from '../status/status.js';
import { argumentsFor } from '../status/subject.js';
import { DAY, formatDays, HOUR, MINUTE, SECOND } from '../values/duration.js';
import { showTime } from '../values/time.js';
import { endText } from './pull-request.js';
import { deadlineReason } from './reasons.js';
import { insomniaWarning, SLEEP_CAUSES, WAKE_CAUSES } from './sleep.js';

export interface Words {
  warning?: string;
  message?: Message;
  note?: Note;
}

const STEP_OUTCOMES = { finished: 'finished', failed: 'failed', 'passed-over': 'failed, and the teardown goes on' };

const EXTENSIONS = [7 * DAY, 3 * DAY, DAY, 4 * HOUR, HOUR, 30 * MINUTE, 10 * MINUTE, MINUTE];

/** The extension to suggest: up to a quarter of its lifetime but an hour at least, as far as maxLifetime leaves room. */
function suggestion(record: LifecycleRecord, now: number): Pick<Message, 'extension' | 'overwrites'> {
  const { spec, deadline, lifetime, cap, fields } = record;
  const length = Math.min(spec.idle ?? Infinity, lifetime.timeout ?? deadline.at - lifetime.start);
  const most = Math.min(Math.max(HOUR, length / 4), cap - Math.max(deadline.at, now));
  const span = EXTENSIONS.find((each) => each <= most);
  if (span === undefined) return { extension: null };
  // A value that has stayed in `curfew/extend` is being ignored, so the command needs another spelling.
  const extension = formatDays(span) === fields.extend ? `${span / SECOND}s` : formatDays(span);
  return { extension, overwrites: fields.extend !== undefined };
}

/** `reason` is that of the status. */
export function wordsFor(condition: Condition, record: LifecycleRecord, reason: string, situation: Situation): Words {
  const { subject, state, cluster = 'default', now } = situation;
  const name = argumentsFor(subject);
  const { at } = record.deadline;
  switch (condition.code) {
    case 'Warning': {
      const text =
        condition.holdsUntil === undefined
          ? `${name} will be deleted at ${showTime(at)}: ${deadlineReason(record, situation)}.`
          : `${name} was due at ${showTime(at)}, and will be deleted by ${showTime(condition.holdsUntil)}.`;
      return {
        message: {
          type: 'warning',
          key: condition.key,
          isOwed: condition.isOwed,
          text,
          ...suggestion(record, now),
        },
      };
    }
    case 'NoticeGiven': {
      const type = ['closer', 'late-warning', 'hours'].includes(condition.reason) ? 'moved' : 'overdue';
      const text = `${name}: ${deadlineReason(record, situation)}.`;
      return { message: { ...message(type, text, at), ...suggestion(record, now) } };
    }
    case 'AwaitingApproval': {
      const text = `${name} was ${reason}. To let it go: ${commandFor(`approve ${name}`, cluster)}`;
      return { message: message('awaiting-approval', text, record.fields.overdueSince ?? '') };
    }
    case 'ProbeFailed':
      return { message: message('blocked', `${name} may be idle, but ${reason}`, 'look') };
    case 'PastMaxLifetime': {
      const text = `${name} is annotated to live past maxLifetime (${formatDays(record.terms.maxLifetime ?? 0)}), and that is obeyed.`;
      return { message: message('over-limit', text) };
    }
    case 'ExtendAnnotationAnswered': {
      const { result, text } = condition.answer;
      const isApplied = result === 'applied';
      return {
        message: message(isApplied ? 'extended' : 'refused', `${KEY.extend} was ${result}: ${text}`, now),
        note: {
          event: isApplied ? 'extend' : result,
          text: isApplied ? text : `extend: ${text}`,
          requester: KEY.extend,
        },
      };
    }
    case 'StepEnded': {
      const { step, outcome, text } = condition;
      return { note: { event: 'teardown', text: `step ${step} ${STEP_OUTCOMES[outcome]}: ${text}` } };
    }
    case 'TeardownAbandoned':
      return { note: { event: 'teardown', text: `abandoned for the hold in ${KEY.hold}` } };
    case 'AnnotationsRestored': {
      const text = `${name} had lost curfew's annotations, as by kubectl replace or a restore, so they are written again.`;
      return { message: message('restored', text, JSON.stringify(state.ownWrites?.values)) };
    }
    case 'AnnotationsUnwritten': {
      const cause = condition.refusal ?? 'another writer keeps removing them';
      const warning = `curfew's annotations are not written, and only its workflow holds them: ${cause}`;
      return { warning, message: message('unwritten', `${name}: ${warning}`, '') };
    }
    case 'JobUnlabelled':
      return {
        warning: `the Job ${condition.job} has ${KEY.driver} only on its pods, so it is ignored. Label the Job itself.`,
      };
    case 'DriverInterrupted':
      return { warning: 'a driver was evicted or deleted before it finished, so the timeout applies.' };
    case 'KeptAwake':
      return { warning: insomniaWarning(condition) };
    case 'FellAsleep':
      return { note: { event: 'asleep', text: SLEEP_CAUSES[condition.by] } };
    case 'Woken':
      return { note: { event: 'awake', text: WAKE_CAUSES[condition.by] } };
    case 'SleepWorkFailed':
      return { warning: `it is not yet ${condition.phase === 'waking' ? 'awake' : 'asleep'}: ${condition.problem}` };
    case 'PullRequestUnknown':
      return { warning: `its pull request ends nothing: ${condition.problem}` };
    case 'PullRequestUnclear':
      return {
        warning: `there is no clear answer about pull request ${condition.seen.url}: ${condition.seen.problem}.`,
      };
    case 'PullRequestEndedEarlier':
      return { warning: `${endText(condition.seen)}, before this run began, so it ends nothing. Check the number.` };
    case 'PullRequestFoundEnded':
    case 'PullRequestUnconfirmed':
    case 'Awake':
    case 'Asleep':
    case 'ProbeWanted':
    case 'Counting':
      return {};
  }
}
