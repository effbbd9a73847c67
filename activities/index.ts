import { setMaxListeners } from 'node:events';
import { ApplicationFailure, Context } from '@temporalio/activity';
import { linkedTo } from '../concurrency/abort.js';
import { KubeError } from '../kube/errors.js';
import type { SleepResult } from '../model/environment/sleep.js';
import type { StepResult } from '../model/environment/teardown.js';
import type { Announcement } from '../model/messages/announcements.js';
import type { PostResult, PostTask } from '../model/messages/outbox.js';
import type { ReconcileResult } from '../model/result.js';
import { isNotFound, type Report } from '../model/status/status.js';
import { ACTIVITY_TYPES, READ_TYPES, STEP_FAILED } from '../model/status/activity-types.js';
import type { Subject } from '../model/status/subject.js';
import { SECOND } from '../model/values/duration.js';
import { messageOf } from '../model/values/text.js';
import { type CollectorTask, reconcileConfigMaps } from './configmaps/reconcile.js';
import type { Lease } from './scheduler/lease.js';
import type { DeleteScheduler } from './scheduler/scheduled-delete.js';
import type { Dependencies } from './shared/dependencies.js';
import { SleepLane } from './sleep/pace.js';
import type { NamedSleepTask } from './sleep/work.js';
import { runStep, type StepTask } from './steps/teardown.js';
import { type FinalizerTask, reconcileFinalizer } from './finalizer/reconcile.js';
import { followPullRequests } from './forges/follow.js';
import { type LifecycleResult, type LifecycleTask, reconcileOnTime, reconcileTarget } from './lifecycle/reconcile.js';
import { announce, type Outboxes } from './notify/announce.js';
import { postAnnouncements } from './notify/post.js';
import { type ReaperTask, reconcilePods } from './reaper/reconcile.js';
import { awaitPodsGone } from './reaper/watch.js';

/** The run of a workflow that saw its target go. */
export interface EarlierRun {
  runId: string;
  reason: string;
}

/** What the worker knows of Temporal's visibility store. */
export interface Visibility {
  /** The search attributes that are registered. */
  attributes(): string[];
  findEarlierRun(subject: Subject): Promise<EarlierRun | undefined>;
}

/** A failure is a value: the workflow shows it and decides when to try again. */
export type ActivityResult<T> = (
  { result: T; problem?: undefined } | { result?: undefined; problem: string; retryAfter?: number }
) & {
  /** Which search attributes to set. Setting one that is not registered would stall the workflow. */
  attributes?: string[];
  /** The cluster's time, which the times in the result go by. */
  now?: number;
};

export type Reconciled<State> = ActivityResult<ReconcileResult<State>>;
type Reconcile<Task extends { state: unknown }> = (task: Task) => Promise<Reconciled<Task['state']>>;

export type ScheduledTask = Omit<LifecycleTask, 'requests' | 'stepResult' | 'slept' | 'thorough'> & {
  at: number;
  lastCallAt?: number;
};

/** With `slept`, the result's sleep task is done already. */
export type Scheduled = ActivityResult<LifecycleResult & { slept?: SleepResult }>;

export interface Activities {
  reconcileTarget: Reconcile<LifecycleTask>;
  /** The only activity that takes a target past the point of no return. Undefined if a request came first. */
  deleteOnTime(task: ScheduledTask): Promise<Scheduled | undefined>;
  /** Reconciles when a namespace is to fall asleep or wake, and does that work too. Undefined if a request came first. */
  sleepOnTime(task: ScheduledTask): Promise<Scheduled | undefined>;
  runSleepTask(task: NamedSleepTask): Promise<SleepResult | undefined>;
  runTeardownStep(task: StepTask): Promise<StepResult>;
  reconcilePods: Reconcile<ReaperTask>;
  awaitPodsGone(task: ReaperTask): Promise<ActivityResult<void>>;
  reconcileFinalizer: Reconcile<FinalizerTask>;
  reconcileConfigMaps: Reconcile<CollectorTask>;
  followPullRequests(): Promise<void>;
  findEarlierRun(subject: Subject): Promise<EarlierRun | undefined>;
  /** A warning's first failure is a result, so that its workflow knows of it. */
  announce(announcement: Announcement): Promise<{ problem: string } | undefined>;
}

export interface OutboxActivities {
  postAnnouncements(task: PostTask): Promise<PostResult>;
}

type Work<Task, T> = (dependencies: Dependencies, task: Task, signal: AbortSignal) => Promise<T>;

/** A heartbeat is also how an activity hears that it is cancelled, so one with a short timeout sends them often. */
function heartbeatInterval(timeout: number): number {
  return timeout <= 5 * SECOND ? SECOND / 2 : timeout / 2.5;
}

/** Keeps the current activity alive, and stops its requests before Temporal gives it up and starts the next. */
async function supervised<T>(work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const context = Context.current();
  const { heartbeatTimeoutMs, startToCloseTimeoutMs } = context.info;
  const { signal, release } = linkedTo(context.cancellationSignal, startToCloseTimeoutMs - 2 * SECOND);
  setMaxListeners(0, signal);
  const beating = heartbeatTimeoutMs
    ? setInterval(() => context.heartbeat(), heartbeatInterval(heartbeatTimeoutMs))
    : undefined;
  try {
    return await work(signal);
  } finally {
    release();
    clearInterval(beating);
  }
}

/** Returns the activities by the names that Temporal knows them by. */
export function createActivities(
  dependencies: Dependencies,
  scheduler: DeleteScheduler,
  visibility: Visibility,
  outboxes: Outboxes,
): object {
  /** Turns a failure into a value. A `resumable` activity that is cut short throws, so Temporal retries it. */
  function activity<Task, T extends { report: Report } | undefined>(work: Work<Task, T>, { resumable = false } = {}) {
    return (task: Task): Promise<ActivityResult<T>> =>
      supervised(async (signal) => {
        try {
          const result = await work({ ...dependencies, kube: dependencies.kube.until(signal) }, task, signal);
          // A name that never had a namespace must not be listed among the deleted.
          const attributes = result && isNotFound(result.report) ? [] : visibility.attributes();
          return { result, attributes, now: dependencies.clock.now() };
        } catch (error) {
          if (resumable && signal.aborted) throw error;
          const retryAfter = error instanceof KubeError ? error.retryAfter : undefined;
          return { problem: messageOf(error), retryAfter, attributes: visibility.attributes() };
        }
      });
  }

  const deleteOnTime: Work<ScheduledTask, Scheduled['result']> = (bound, task, signal) => {
    const { name, namespace, resource, state, arrived } = task;
    return scheduler.run(bound, task, signal, (lease) =>
      reconcileOnTime(bound, { name, namespace, resource, state, arrived }, lease),
    );
  };

  const lane = new SleepLane(dependencies.describeWorkflow);
  const sleepOnTime: Work<ScheduledTask, Scheduled['result']> = (bound, { name, state, arrived, at }, signal) => {
    async function attempt(lease: Lease): Promise<() => Promise<Scheduled['result']>> {
      // One that its workflow has given up on must not write. The reconcile gets no lease, so it cannot delete.
      await lease.confirm();
      const result = await reconcileTarget(bound, { name, state, arrived });
      const slept = result.sleep && (await lane.begin(bound, { ...result.sleep, name }, signal));
      return async () => ({ ...result, slept });
    }
    return scheduler.run(bound, { at }, signal, attempt, lane);
  };

  function scheduled(work: Work<ScheduledTask, Scheduled['result']>): Activities['deleteOnTime'] {
    return async (task) => {
      const outcome = await activity(work, { resumable: true })(task);
      return outcome.problem === undefined ? outcome.result && { ...outcome, result: outcome.result } : outcome;
    };
  }

  const activities: Activities = {
    reconcileTarget: activity(reconcileTarget),
    deleteOnTime: scheduled(deleteOnTime),
    sleepOnTime: scheduled(sleepOnTime),
    runSleepTask: (task) =>
      supervised((signal) => lane.run({ ...dependencies, kube: dependencies.kube.until(signal) }, task, signal)),
    async runTeardownStep(task) {
      const result = await supervised((signal) => runStep(dependencies, task, signal));
      if (result.outcome !== 'failed' && result.outcome !== 'passed-over') return result;
      throw ApplicationFailure.nonRetryable(result.text, STEP_FAILED, result);
    },
    reconcilePods: activity(reconcilePods),
    awaitPodsGone: activity(awaitPodsGone, { resumable: true }),
    reconcileFinalizer: activity(reconcileFinalizer),
    reconcileConfigMaps: activity(reconcileConfigMaps),
    followPullRequests: () =>
      supervised((signal) => followPullRequests({ ...dependencies, kube: dependencies.kube.until(signal) }, signal)),
    findEarlierRun: (subject) => visibility.findEarlierRun(subject),
    announce: (announcement) => announce(dependencies.settings, outboxes, announcement),
  };
  // Called with no task, a read does nothing but add a row to the timeline.
  const read = async (task?: LifecycleTask): Promise<unknown> => task && activities.reconcileTarget(task);
  return Object.fromEntries([
    ...Object.entries(ACTIVITY_TYPES).map(([name, type]) => [type, activities[name as keyof Activities]]),
    ['postAnnouncements', (task: PostTask) => postAnnouncements({ ...dependencies, outboxes }, task)],
    ...Object.values(READ_TYPES).map((type) => [type, read]),
  ]) as object;
}
