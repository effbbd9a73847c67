// The signal guarantee. Temporal accepts a signal and schedules a workflow task in one step, and the task that takes a
// request in also cancels any activity that may delete. So while no task is pending and the activity is not cancelled,
// no request is waiting, and one read of Temporal after the deadline proves that.
// After a workflow's last call (workflows/loop/last-call.ts), the requests that wait are late, and do not count.
import { setTimeout as delay } from 'node:timers/promises';
import type { Info } from '@temporalio/activity';
import { optionalTsToMs } from '@temporalio/common';
import { LAST_CALL_TERM } from '../../model/requests/requests.js';
import { ACTIVITY_STARTED } from '../../model/status/activity-types.js';
import { SECOND } from '../../model/values/duration.js';
import { messageOf } from '../../model/values/text.js';
import type { Dependencies } from '../shared/dependencies.js';

/** A request that comes after the deadline is honoured too, unless it comes this close to the delete. */
const TERM = SECOND;

/** If the workflow is busy with one task after another, the activity gives up, so that the workflow hears of it. */
const MAX_TASKS = 5;

export type Attempt = Pick<Info, 'workflowExecution' | 'activityId' | 'attempt'>;

/** The activity may not delete: for good if it is `revoked`, and otherwise not yet. */
export class LeaseDenied extends Error {
  constructor(readonly revoked: boolean) {
    super(revoked ? 'a request has arrived' : 'its workflow may have a request');
  }
}

/** An activity's right to delete. */
export class Lease {
  /** When the deadline had come, by `performance.now()`. No read from before then counts. */
  readonly dueSince = performance.now();
  /** When Temporal handed this attempt to the worker, once a confirmation has shown that. */
  startedAt?: number;
  private confirmedAt = -Infinity;
  private hasFailed = false;
  /** The pending workflow tasks that it has met, by the time of their scheduling. */
  private readonly tasksMet = new Set<number | undefined>();

  constructor(
    private readonly dependencies: Pick<Dependencies, 'describeWorkflow' | 'observer'>,
    private readonly attempt: Attempt,
    private readonly lastCallAt?: number,
    /** The deadline that it has waited for. Its checks say nothing of a request that came in time for a later one. */
    readonly deadline = -Infinity,
  ) {}

  /** Throws LeaseDenied unless the workflow had no request waiting a moment ago. */
  async confirm(): Promise<void> {
    if (performance.now() < this.confirmedAt + TERM) return;
    const { describeWorkflow, observer } = this.dependencies;
    const { workflowExecution: { workflowId = '', runId } = {}, activityId, attempt } = this.attempt;
    const workflow = await describeWorkflow(workflowId, runId).catch((error: unknown) => {
      if (!this.hasFailed)
        observer.scheduledDeleteFailed(`cannot check ${workflowId} for requests: ${messageOf(error)}`);
      this.hasFailed = true;
      throw new LeaseDenied(false);
    });
    const activity = workflow?.pendingActivities?.find((each) => each.activityId === activityId);
    if (activity?.state !== ACTIVITY_STARTED || activity.attempt !== attempt) throw new LeaseDenied(true);
    this.startedAt = optionalTsToMs(activity.lastStartedTime);
    if (this.lastCallAt !== undefined) {
      const age = (this.startedAt ?? Infinity) - this.lastCallAt + performance.now() - this.dueSince;
      // If this process is younger than the call, a waiting request may have been sent while no worker ran.
      if (age > Math.min(LAST_CALL_TERM, performance.now())) throw new LeaseDenied(true);
    } else if (workflow?.pendingWorkflowTask) {
      this.tasksMet.add(optionalTsToMs(workflow.pendingWorkflowTask.scheduledTime));
      throw new LeaseDenied(this.tasksMet.size >= MAX_TASKS);
    }
    this.confirmedAt = performance.now();
  }
}

/** Runs `work` again until its lease is no longer in doubt. Undefined if it was revoked. */
export async function untilLeased<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T | undefined> {
  for (let wait = 20; ; wait = Math.min(2 * wait, 2 * SECOND)) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof LeaseDenied)) throw error;
      if (error.revoked) return undefined;
    }
    await delay(wait, undefined, { signal });
  }
}
