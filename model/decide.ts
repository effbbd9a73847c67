// The decision of one reconcile: read the record, run the stages, plan one write and one action, and put it into words.
import type { SleepTask } from './environment/sleep.js';
import { stepsLeft } from './environment/teardown.js';
import { readField, recordAnnotations } from './kubernetes/annotations.js';
import { KEY } from './kubernetes/keys.js';
import type { Changes, Metadata } from './kubernetes/objects.js';
import { type Condition, find } from './lifecycle/conditions.js';
import { isAsleep } from './lifecycle/wakefulness.js';
import { type LifecycleState, type Situation, STATE_VERSION } from './lifecycle/situation.js';
import { compareWrites } from './lifecycle/own-writes.js';
import { planWrite } from './lifecycle/plan-write.js';
import { type Plan, planOf } from './lifecycle/plan.js';
import { LifecycleRecord } from './lifecycle/record.js';
import { runStages } from './lifecycle/stages/index.js';
import { optOutOf } from './messages/corrections.js';
import { pullRequestReport } from './messages/pull-request.js';
import { afterTeardownText, deletionText, unrunStepsText } from './messages/reasons.js';
import { type Account, accountOf, sleepAccountOf } from './messages/report.js';
import { hasOptedIn, onlySleeps, type Terms, whyOffLimits } from './policy/policy.js';
import { answerRequests, refuse, tooLateFor } from './requests/answer.js';
import type { Answer, DeadlineRequest } from './requests/requests.js';
import { type Message, message } from './messages/message.js';
import { deadlineText, type Report } from './status/status.js';
import { argumentsFor } from './status/subject.js';
import { upgradeFields, upgradeState } from './stored/lifecycle.js';
import { MAX_TIME, showTime } from './values/time.js';

export interface Decision extends Account {
  /** The annotations to write before anything is answered or done. */
  changes: Changes;
  /** Annotations for people to read. A failed write of them is ignored. */
  asides?: Changes;
  /** Written with the annotations. */
  labels?: Changes;
  plan: Plan;
  sleep?: SleepTask;
  /** Set if the end of a pause would let it go on. */
  awaitsUnpause?: boolean;
  answers: Answer[];
  state: LifecycleState;
}

export function decide(given: Situation): Decision {
  const { subject, found } = given;
  if (!found) return decideGone(given);
  const { metadata, ownership } = found;
  // A name that is used again is a new object, seen for the first time.
  const situation = metadata.uid === given.state.uid ? given : { ...given, state: {} };
  const { state } = situation;
  if (!hasOptedIn(ownership)) {
    const isByLabel = subject.kind === 'namespace' && state.about?.rule === undefined;
    const reason = isByLabel
      ? `${subject.name} is not labelled curfew/ephemeral=true, so curfew leaves it alone.`
      : whyOffLimits(ownership);
    return decideReleased(situation, reason ?? `no rule matches ${subject.name}, so curfew leaves it alone.`);
  }
  if (onlySleeps(ownership)) {
    if (metadata.deletionTimestamp) return decideReleased(situation, `someone else is deleting ${subject.name}.`);
    return decideLive({ ...situation, onlySleeps: true }, metadata, ownership.terms);
  }
  if (metadata.deletionTimestamp) return decideTerminating(situation, metadata, ownership.terms);
  if (ownership.type !== 'protected') return decideLive(situation, metadata, ownership.terms);
  const { reason } = ownership;
  const report: Report = { state: 'blocked', deadline: null, reason, corrections: optOutOf(subject, metadata) };
  const after = { ...state, uid: metadata.uid, deadline: null };
  const messages = [message('blocked', `${reason} Remove its ephemeral label.`)];
  return { ...withoutWrites(situation, report, after, () => refuse(reason)), messages };
}

function decideLive(given: Situation, metadata: Metadata, terms: Terms): Decision {
  const { requests, cover, newRun = {}, now } = given;
  const found = recordAnnotations(metadata);
  const inForce = compareWrites(found, given.state.ownWrites, requests);
  const read = LifecycleRecord.of(metadata, terms, cover, inForce.annotations);
  const situation = { ...given, state: upgradeState(given.state, read, now) };

  const first = read.with(upgradeFields(read, now)).withChanges(newRun);
  const { record, answers, remember, ...staged } = runStages(first, situation, metadata);
  const write = planWrite(situation, found, inForce, record, answers);
  const conditions = [...write.conditions, ...staged.conditions];
  const plan = planOf(record, conditions, Math.min(staged.lookAgainAt, write.retryAt ?? Infinity), situation);

  const { uid, fields, spec } = record;
  const { deadline, account, pullRequest, steps } = given.onlySleeps
    ? { deadline: null, account: sleepAccountOf(record, conditions, situation), steps: [] }
    : lifetimeOf(record, conditions, plan, situation);
  const team = terms.team ?? given.team;
  const { since = 0, cores = 0, gibibytes = 0 } = fields.sleepState ?? {};
  const { run, owner, link } = fields;
  const about = { run, owner, team, link, pullRequest, outcome: spec.outcome, rule: terms.rule };
  // `curfew/deadline` gets one try for each deadline, and none that would hold up a delete.
  const shown = deadline === null ? '' : showTime(deadline);
  const isNews = account.report.state !== 'due' && shown !== situation.state.shownDeadline;
  const shows = terms.environment && !fields.teardown && (isNews || Object.keys(write.changes).length > 0);
  const isStale = shows && shown !== (metadata.annotations?.[KEY.deadline] ?? '');
  return {
    report: { uid, kept: remember.kept, ...about, ...account.report },
    messages: account.messages,
    notes: account.notes,
    changes: write.changes,
    asides: isStale ? { [KEY.deadline]: shown || null } : undefined,
    plan,
    answers,
    state: {
      version: STATE_VERSION,
      uid,
      deadline,
      uncovered: record.uncovered.at < record.deadline.at && record.isOnTheClock ? record.uncovered.at : undefined,
      keptUntil: Math.min(Math.max(spec.hold ?? 0, spec.keepUntil ?? 0), MAX_TIME) || undefined,
      startedAt: fields.startedAt,
      ownWrites: write.ownWrites,
      stepsLeft: steps.length > 0 ? steps : undefined,
      isTearingDown: fields.teardown && true,
      announced: situation.state.announced,
      notifyRules: terms.notifyRules,
      about,
      released: isAsleep(fields.sleepState) ? { since, cores, gibibytes, team } : undefined,
      shownDeadline: shows ? shown : situation.state.shownDeadline,
      ...remember,
    },
    ...sleepOf(record, conditions, metadata),
  };
}

/** What is said of a target that has a lifetime. */
function lifetimeOf(record: LifecycleRecord, conditions: readonly Condition[], plan: Plan, situation: Situation) {
  const deadline = deadlineOf(record, situation);
  return {
    deadline,
    account: accountOf(record, conditions, plan, deadline, situation),
    pullRequest: pullRequestReport(record, situation.forges),
    steps: stepsLeft(record.steps, record.fields.teardown),
  };
}

/** The label and the work that go with its phase of sleep. */
function sleepOf(
  { uid, fields: { sleepState: state } }: LifecycleRecord,
  conditions: readonly Condition[],
  { labels }: Metadata,
): Pick<Decision, 'labels' | 'sleep' | 'awaitsUnpause'> {
  const isHalted = find(conditions, 'Asleep')?.isHalted;
  const awaitsUnpause = isHalted || find(conditions, 'KeptAwake')?.cause === 'pause' || undefined;
  if (!state) return { awaitsUnpause };
  const { phase, since, isUrgent } = state;
  const label = isAsleep(state) ? 'true' : null;
  return {
    labels: label === (labels?.[KEY.asleep] ?? null) ? undefined : { [KEY.asleep]: label },
    sleep: phase === 'asleep' || isHalted ? undefined : { phase, since, uid, isUrgent },
    awaitsUnpause,
  };
}

/** The deadline that people are told. Null while there is none, or it is not yet known. */
function deadlineOf(
  { fields, deadline, isBlocked, isOnTheClock, isUndecided }: LifecycleRecord,
  { state, now }: Situation,
): number | null {
  if (fields.teardown) return Math.min(state.deadline ?? Infinity, fields.teardownAt ?? now);
  return isBlocked || (isOnTheClock && isUndecided) || deadline.at === Infinity ? null : deadline.at;
}

export function decideReleased(situation: Situation, reason: string): Decision {
  const { state } = situation;
  const answer = state.uid === undefined ? (): Answer => refuse(reason) : undefined;
  const after = { ...state, deadline: null, ownWrites: undefined, matchedRule: undefined };
  return withoutWrites(situation, { state: 'released', deadline: null, reason }, after, answer);
}

function withoutWrites(
  { requests }: Situation,
  report: Report,
  state: LifecycleState,
  answer = (request: DeadlineRequest): Answer => tooLateFor(request, report.reason),
): Decision {
  return {
    changes: {},
    plan: { type: 'wait' },
    answers: answerRequests(requests, answer),
    report: { ...state.about, uid: state.uid, ...report },
    state: { ...state, isTearingDown: undefined },
    messages: [],
    notes: [],
  };
}

/** A crash can lose the reply to curfew's own delete, so past the deadline it cannot tell who deleted. */
function deletionOf({ state, goesWith, now }: Situation, unrun: string[] | undefined): LifecycleState {
  if (state.deletionReason !== undefined) return { deletedBy: state.deletedBy, deletionReason: state.deletionReason };
  const deletedBy = goesWith ?? (!unrun && (state.deadline ?? Infinity) <= now ? 'unknown' : 'other');
  return { deletedBy, deletionReason: deletionText(deletedBy, unrun) };
}

function teardownMessages({ subject }: Situation, unrun: string[] | undefined): Message[] {
  return unrun ? [message('no-teardown', `Someone else deleted ${subject.name}, so ${unrunStepsText(unrun)}.`)] : [];
}

function decideGone(situation: Situation): Decision {
  const { subject, state } = situation;
  const name = argumentsFor(subject);
  if (state.uid === undefined) {
    const reason = `there is no ${subject.kind === 'namespace' ? 'namespace ' : ''}${name}.`;
    return withoutWrites(situation, { state: 'deleted', deadline: null, reason }, state, (request) => ({
      ...tooLateFor(request, reason),
      notFound: true,
    }));
  }
  const { deletedBy, deletionReason: reason = '' } = deletionOf(situation, state.stepsLeft);
  const report: Report = { state: 'deleted', deadline: deadlineText(state.deadline), reason };
  const decision = withoutWrites(situation, report, { ...state, deletedBy, deletionReason: reason }, (request) =>
    tooLateFor(request, 'it is already gone.'),
  );
  const gone = message('deleted', `${name} is gone: ${reason}.`, state.uid);
  return { ...decision, messages: [...teardownMessages(situation, state.stepsLeft), gone] };
}

/** It sets no timer: the watcher wakes the workflow when the object is gone, or has become stuck. */
function decideTerminating(situation: Situation, metadata: Metadata, terms: Terms): Decision {
  const { subject, state, now, isStuck } = situation;
  const since = Date.parse(metadata.deletionTimestamp ?? '');
  const teardown = readField(metadata, 'teardown');
  const left = stepsLeft(terms.environment?.steps ?? [], teardown);
  const unrun = state.deletionReason !== undefined ? state.stepsLeft : left.length > 0 ? left : undefined;
  const deletion: LifecycleState =
    teardown && !unrun && state.deletionReason === undefined
      ? { deletedBy: 'unknown', deletionReason: `deleted ${afterTeardownText(teardown)}` }
      : deletionOf(situation, unrun);
  const deadline = (state.deadline ?? Infinity) <= now ? state.deadline : null;
  const [run, owner, link] = (['run', 'owner', 'link'] as const).map((name) => readField(metadata, name));
  const team = terms.team ?? situation.team;
  const outcome = state.about?.outcome ?? readField(metadata, 'outcome');
  const about = { run, owner, team, link, outcome, rule: terms.rule, pullRequest: state.about?.pullRequest };
  const report: Report = {
    state: isStuck ? 'stuck' : 'terminating',
    deadline: deadlineText(deadline),
    reason: isStuck ? `Terminating since ${showTime(since)}` : (deletion.deletionReason ?? ''),
    warnings: unrun && [unrunStepsText(unrun)],
  };
  const after: LifecycleState = {
    ...deletion,
    uid: metadata.uid,
    deadline,
    about,
    notifyRules: terms.notifyRules,
    announced: state.announced,
    stepsLeft: unrun,
    stuckAt: isStuck ? since : undefined,
  };
  const tooLate = `${argumentsFor(subject)} is already being deleted, and that cannot be undone.`;
  return {
    ...withoutWrites(situation, report, after, (request) => tooLateFor(request, tooLate)),
    messages: teardownMessages(situation, unrun),
    plan: { type: 'wait', requeue: isStuck ? { type: 'time', at: now } : undefined },
  };
}
