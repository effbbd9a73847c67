// One reconcile of a target: read, decide, write, act, and tell people.
import { setTimeout as delay } from 'node:timers/promises';
import { KubeError } from '../../kube/errors.js';
import { decide, decideReleased, type Decision } from '../../model/decide.js';
import { readField } from '../../model/kubernetes/annotations.js';
import type { LifecycleState, Situation } from '../../model/lifecycle/situation.js';
import { ABSENT, fingerprint, PAUSED_SUFFIX, summarise, underCover } from '../../model/lifecycle/fingerprint.js';
import { requeueOf } from '../../model/lifecycle/plan.js';
import { type QueuedRequest, shortens } from '../../model/requests/requests.js';
import { announcedAfter, message } from '../../model/messages/message.js';
import type { ReconcileResult } from '../../model/result.js';
import { argumentsFor, type Subject } from '../../model/status/subject.js';
import { MINUTE, SECOND } from '../../model/values/duration.js';
import { pauseOf, readPause } from '../deletion/brakes.js';
import { findUnanswered } from '../requests/unanswered.js';
import { verifyRequests } from '../requests/verify.js';
import { type Lease, LeaseDenied } from '../scheduler/lease.js';
import type { Dependencies } from '../shared/dependencies.js';
import { stopStepJobs } from '../steps/jobs.js';
import { sendMessages } from '../notify/messages.js';
import { act } from './act.js';
import { inspectCoverers } from './coverers.js';
import { namespaceTarget } from './namespace-target.js';
import { isKindGoing, objectTarget } from './object-target.js';
import { CONFLICTS, type Reconciling, record, type Recorded, situationOf } from './record.js';
import type { Observed, TargetReader } from './target.js';

export interface LifecycleTask extends Omit<Subject, 'kind'>, Pick<Situation, 'stepResult' | 'slept' | 'arrived'> {
  state: LifecycleState;
  requests?: QueuedRequest[];

  /** Whether there is time to list what holds a stuck object. */
  thorough?: boolean;
}

export type LifecycleResult = ReconcileResult<LifecycleState>;
type Finish = () => Promise<LifecycleResult>;

/** After a conflict it reads again at once: a few times, and more while that is quick. */
const TRIES = { least: 4, most: 40, within: 2 * SECOND };

/** How long a delete waits for the requests of the targets that could cover it. */
const COVER_PATIENCE = MINUTE;

function subjectOf({ name, namespace, resource }: Omit<Subject, 'kind'>): Subject {
  return resource === undefined ? { kind: 'namespace', name } : { kind: 'object', resource, namespace, name };
}

export async function reconcileTarget(dependencies: Dependencies, task: LifecycleTask): Promise<LifecycleResult> {
  return (await reconcile(dependencies, task))();
}

/** The reconcile of a scheduled delete. The function that it returns makes the result. */
export async function reconcileOnTime(dependencies: Dependencies, task: LifecycleTask, lease: Lease): Promise<Finish> {
  const finish = await reconcile(dependencies, task, lease);
  return async () => {
    const result = await finish();
    // If the target went while the result waited, reporting that now spares the workflow a task.
    const hasGone = result.report.state === 'terminating' && !dependencies.cache.has(subjectOf(task));
    return hasGone ? reconcileTarget(dependencies, { ...task, state: result.state }).catch(() => result) : result;
  };
}

async function reconcile(dependencies: Dependencies, task: LifecycleTask, lease?: Lease): Promise<Finish> {
  const { state, thorough } = task;
  const subject = subjectOf(task);
  const requests = await verifyRequests(dependencies, subject, task.requests, state.kept?.at);
  const target = await targetOf(dependencies, subject);
  if (!target) return () => withoutKind(dependencies, subject, state, requests);
  const startedAt = performance.now();
  for (let tries = 1, isLastTry = false; !isLastTry; tries++) {
    isLastTry = tries >= TRIES.most || (tries >= TRIES.least && performance.now() > startedAt + TRIES.within);
    const unanswered = lease && (await findUnanswered(dependencies, subject, state.deadline, lease.dueSince));
    const keptWith = lease && (await confirmNoRequests(dependencies, subject, lease));
    const reading = lease || state.isTearingDown || tries > 1 ? readPause(dependencies, lease?.dueSince) : undefined;
    const cached = lease && tries === 1 ? target.readCached?.(lease.dueSince) : undefined;
    const [pause, fromWatch] = await Promise.all([reading ?? pauseOf(dependencies), cached]);
    const reconciling = { ...task, dependencies, target, requests, lease, keptWith, unanswered, pause, isLastTry };
    const recorded = (fromWatch && dueAsCached(reconciling, fromWatch)) ?? (await readAndRecord(reconciling));
    const done = recorded === 'conflict' ? recorded : await act(reconciling, recorded);
    if (done === 'conflict') continue;
    if (typeof done === 'function') {
      // Its Event must be recorded also if the worker has begun to stop by then.
      const kube = dependencies.kube.unstoppable();
      return () => report({ ...reconciling, dependencies: { ...dependencies, kube } }, done());
    }
    // A fingerprint must be made now, or it could show endings of drivers that the decision has not seen.
    const result = await report(reconciling, thorough && isStuckTerminating(done) ? await explain(target, done) : done);
    return async () => result;
  }
  throw new KubeError('write it', CONFLICTS, 409);
}

/** Undefined for an object whose kind the settings do not name, or that is not installed. */
async function targetOf(dependencies: Dependencies, subject: Subject): Promise<TargetReader | undefined> {
  if (subject.resource === undefined) return namespaceTarget(dependencies, subject);
  const kind = await dependencies.kinds.find(subject.resource);
  return kind?.namespaced === (subject.namespace !== undefined) ? objectTarget(dependencies, subject, kind) : undefined;
}

async function withoutKind(
  dependencies: Dependencies,
  subject: Subject,
  given: LifecycleState,
  requests: QueuedRequest[],
): Promise<LifecycleResult> {
  const situation = { subject, found: undefined, drivers: [], requests, state: given, now: dependencies.clock.now() };
  const { report, answers, state } =
    given.uid !== undefined && (await isKindGoing(dependencies, subject.resource ?? ''))
      ? decide({ ...situation, goesWith: 'kind' })
      : decideReleased(situation, `${subject.resource} is not among the kinds that curfew looks after.`);
  return { report, state, answers, fingerprint: ABSENT };
}

/**
 * Comes first, since an activity that its workflow has given up on knows an old state, and must not write either. The
 * requests of the targets that could cover this one count too. Returns one whose workflow alone holds such a cover.
 */
async function confirmNoRequests(
  dependencies: Dependencies,
  subject: Subject,
  lease: Lease,
): Promise<Subject | undefined> {
  await lease.confirm();
  const { isInDoubt, unwritten } = await inspectCoverers(dependencies, subject);
  if (isInDoubt && performance.now() < lease.dueSince + COVER_PATIENCE) throw new LeaseDenied(false);
  return unwritten?.subject;
}

/** The watch's copy will do for a plain delete, whose preconditions catch any later edit. */
function dueAsCached(reconciling: Reconciling, cached: Observed): Recorded | undefined {
  const decision = decide(situationOf(reconciling, cached));
  const isDue = decision.plan.type === 'delete' || decision.plan.type === 'begin-teardown';
  const isPlain = Object.keys(decision.changes).length === 0 && !decision.state.isTearingDown;
  return isDue && isPlain ? { ...decision, ...cached } : undefined;
}

async function readAndRecord(reconciling: Reconciling): Promise<Recorded | 'conflict'> {
  const { dependencies, target, state, requests, lease } = reconciling;
  const asked = requests.some(({ type }) => shortens(type)) ? 'shorten' : 'keep';
  const observed = await target.read(lease ? 'delete' : requests.length > 0 ? asked : 'look', state);
  const { metadata } = observed.object ?? {};
  const isTearingDown = metadata && !metadata.deletionTimestamp && readField(metadata, 'teardown') !== undefined;
  // An `up` must not make a namespace that the last one's step can still act on.
  if (state.isTearingDown && !isTearingDown) await endSteps(dependencies, target.subject.name);

  const recorded = await record(reconciling, observed);
  if (recorded === 'conflict') return recorded;
  if (isTearingDown && (!recorded.state.isTearingDown || recorded.plan.type === 'delete'))
    await endSteps(dependencies, target.subject.name);
  const hasKept =
    recorded.notes.some(({ event }) => event === 'extend') ||
    requests.some(({ type }, index) => !shortens(type) && recorded.answers?.[index]?.result === 'applied');
  const age = Math.min(...requests.map((each) => each.age ?? 0));
  return hasKept && (await observed.confirmKeep?.(age)) === false ? 'conflict' : recorded;
}

/** Throws if a step's Job can still act after a few seconds, so that nothing is acknowledged or deleted yet. */
async function endSteps(dependencies: Dependencies, namespace: string): Promise<void> {
  for (let tries = 1; !(await stopStepJobs(dependencies, namespace)); tries++) {
    if (tries > 5) throw new Error('waiting for the Job of a step of its teardown to stop');
    await delay(tries * 200);
  }
}

function isStuckTerminating({ report, state }: Decision | Recorded): boolean {
  return report.state === 'stuck' && !state.isTearingDown;
}

async function explain(target: TargetReader, recorded: Recorded): Promise<Recorded> {
  if (!recorded.object) return recorded;
  const { reason, count, names } = await target.findHolders(recorded.object);
  const since = recorded.report.reason;
  // The cause comes first, since a narrow column shows only the start.
  const report = { ...recorded.report, reason: `${reason}; ${since}`, count, names };
  return {
    ...recorded,
    report,
    messages: [message('stuck', `${argumentsFor(target.subject)} is stuck. ${since}: ${reason}.`, report.uid)],
    plan: { type: 'wait', requeue: { type: 'backoff', slowly: true } },
  };
}

/** Sends the messages that are new, and returns what the workflow needs. */
async function report(reconciling: Reconciling, recorded: Recorded): Promise<LifecycleResult> {
  const { dependencies, target, state } = reconciling;
  const { object, drivers, cover, answers, plan, notes } = recorded;
  // The name may have been used again between two reconciles.
  const hasSuccessor = object && state.uid !== undefined && state.uid !== object.metadata.uid;
  const predecessor =
    hasSuccessor && decide(situationOf({ ...reconciling, requests: [] }, { ...recorded, object: undefined }));
  const [earlier, { announcements, warning }] = await Promise.all([
    predecessor ? sendMessages(dependencies, target, predecessor) : undefined,
    sendMessages(dependencies, target, recorded),
  ]);
  const seen = { drivers, endings: target.driverEndings(), isStuck: isStuckTerminating(recorded), team: recorded.team };
  const summary = object && underCover(summarise(object.metadata, recorded.ownershipOf(object)), cover);
  // An `up` that waits for the name to come free is tried again.
  const isWaiting = !answers && reconciling.requests.length > 0;
  return {
    report: recorded.report,
    predecessor: predecessor ? predecessor.report : undefined,
    state: { ...recorded.state, announced: announcedAfter(recorded) },
    requeue: isWaiting ? { type: 'backoff' } : requeueOf(plan),
    answers,
    announcements: [...(earlier?.announcements ?? []), ...announcements],
    warning,
    notes,
    step: plan.type === 'run-step' ? plan.step : undefined,
    sleep: recorded.sleep,
    fingerprint: fingerprint(summary, seen) + (recorded.report.paused || recorded.awaitsUnpause ? PAUSED_SUFFIX : ''),
  };
}
