import { setMaxListeners } from 'node:events';
import { Context } from '@temporalio/activity';
import { SECOND } from '../model/duration.js';
import type { Announcement } from '../model/notices.js';
import type { Finding } from '../model/status.js';
import { messageOf } from '../model/text.js';
import { type CollectorMemory, type CollectorTask, tendConfigMaps } from './configmaps.js';
import type { Dependencies } from './context.js';
import { type FinalizerFinding, type FinalizerTask, tendFinalizer } from './finalizer.js';
import { KubeError } from './kube/errors.js';
import { type NamespaceFinding, type NamespaceTask, tendNamespace } from './namespace.js';
import { awaitPodsGone, type ReaperFinding, type ReaperTask, tendPods } from './pods.js';
import { Rush } from './rush.js';
import { tendNamespaceAt, type TimedTask } from './stand-by.js';
import { postWebhook } from './webhook.js';

/** A failure is a value: the workflow shows it and decides when to try again. Temporal retries none of them. */
export type Result<T> = (
  { value: T; problem?: undefined } | { value?: undefined; problem: string; retryAfter?: number }
) & {
  /** Whether the search attributes are registered. Setting one that is not would stall the workflow. */
  indexed?: boolean;
};

export interface Activities {
  tendNamespace(task: NamespaceTask): Promise<Result<NamespaceFinding>>;
  /** The pass at a deadline, started ahead of it. Undefined if it was not made, and is left to the workflow. */
  tendNamespaceAt(task: TimedTask): Promise<Result<NamespaceFinding> | undefined>;
  tendPods(task: ReaperTask): Promise<Result<ReaperFinding>>;
  awaitPodsGone(task: ReaperTask): Promise<Result<void>>;
  tendFinalizer(task: FinalizerTask): Promise<Result<FinalizerFinding>>;
  tendConfigMaps(task: CollectorTask): Promise<Result<Finding<CollectorMemory>>>;
  announce(announcement: Announcement): Promise<void>;
}

type Work<Task, T> = (dependencies: Dependencies, task: Task, signal: AbortSignal) => Promise<T>;

/** How many heartbeats fit in their timeout, and whether the next one is to be sent. */
interface Pulse {
  beats: number;
  when(): boolean;
}

const STEADY: Pulse = { beats: 10, when: () => true };

/** Keeps the current activity alive, and stops its requests before Temporal gives it up and starts the next. */
async function supervised<T>(work: (signal: AbortSignal) => Promise<T>, pulse = STEADY): Promise<T> {
  const context = Context.current();
  const { heartbeatTimeoutMs, startToCloseTimeoutMs } = context.info;
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const abort = (): void => controller.abort(context.cancellationSignal.reason);
  context.cancellationSignal.addEventListener('abort', abort);
  const timer = setTimeout(abort, startToCloseTimeoutMs - 2 * SECOND);
  const beating = heartbeatTimeoutMs
    ? setInterval(() => pulse.when() && context.heartbeat(), heartbeatTimeoutMs / pulse.beats)
    : undefined;
  try {
    return await work(controller.signal);
  } finally {
    clearTimeout(timer);
    clearInterval(beating);
  }
}

export function createActivities(dependencies: Dependencies, isIndexed: () => boolean): Activities {
  function activity<Task, T>(
    work: Work<Task, T>,
    { resumable = false, pulse = STEADY } = {},
  ): (task: Task) => Promise<Result<T>> {
    return (task) =>
      supervised(async (signal) => {
        try {
          const value = await work({ ...dependencies, cluster: dependencies.cluster.until(signal) }, task, signal);
          return { value, indexed: isIndexed() };
        } catch (error) {
          // Temporal hands a wait that was cut short to another worker, and the history does not grow.
          if (resumable && signal.aborted) throw error;
          const retryAfter = error instanceof KubeError ? error.retryAfter : undefined;
          return { problem: messageOf(error), retryAfter, indexed: isIndexed() };
        }
      }, pulse);
  }
  const rush = new Rush();
  const standBy: Work<TimedTask, NamespaceFinding | undefined> = (bound, task, signal) =>
    tendNamespaceAt(bound, task, rush, signal);
  const { url } = dependencies.settings.notify;
  return {
    tendNamespace: activity((bound, task) => tendNamespace(bound, task)),
    async tendNamespaceAt(task) {
      // Each heartbeat puts off the workflow's taking over, which only a crowd needs.
      const pulse = { beats: 2, when: () => rush.isCrowded(task.at) };
      const result = await activity(standBy, { pulse })(task);
      if (result.problem !== undefined) return result;
      return result.value && { ...result, value: result.value };
    },
    tendPods: activity(tendPods),
    awaitPodsGone: activity(awaitPodsGone, { resumable: true }),
    tendFinalizer: activity(tendFinalizer),
    tendConfigMaps: activity(tendConfigMaps),
    announce: async (announcement) => {
      if (url !== null) await supervised((signal) => postWebhook(url, announcement, signal));
    },
  };
}
