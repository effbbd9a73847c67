// Lets an activity that waits for a deadline learn, with one read of Temporal, that its workflow's inbox is empty.
// Temporal accepts a signal and schedules a workflow task in one step, and that task cancels the activity. So while no
// task is pending and the activity is not cancelled, no signal is waiting.
import { setTimeout as delay } from 'node:timers/promises';
import type { Info } from '@temporalio/activity';
import { optionalTsToMs } from '@temporalio/common';
import type { AwaitDeadline } from '../activities/context.js';
import type { Link } from '../client/temporal.js';

const WORKFLOW_RUNNING = 1;
const ACTIVITY_STARTED = 2;

export type Attempt = Pick<Info, 'workflowExecution' | 'activityId'>;

/** When, by Temporal's clock, the activity was started, and whether anything has reached its workflow since. */
export async function inspect(
  link: Link,
  { workflowExecution: execution, activityId }: Attempt,
): Promise<{ startedAt: number | undefined; undisturbed: boolean }> {
  const { namespace } = link.target;
  const { workflowExecutionInfo, pendingWorkflowTask, pendingActivities } = await link.call(({ workflowService }) =>
    workflowService.describeWorkflowExecution({ namespace, execution }),
  );
  const activity = pendingActivities.find((each) => each.activityId === activityId);
  const isWanted = workflowExecutionInfo?.status === WORKFLOW_RUNNING && activity?.state === ACTIVITY_STARTED;
  return {
    startedAt: isWanted ? optionalTsToMs(activity.lastStartedTime) : undefined,
    undisturbed: isWanted && !pendingWorkflowTask,
  };
}

export function permitsFrom(link: Link): AwaitDeadline {
  const awaitDeadline: AwaitDeadline = async (attempt, at, signal) => {
    const receivedAt = performance.now();
    const { namespace } = link.target;
    const [{ startedAt }] = await Promise.all([
      inspect(link, attempt),
      // Should this worker die, the workflow's next task then goes straight to another.
      link.call(({ workflowService }) =>
        workflowService.resetStickyTaskQueue({ namespace, execution: attempt.workflowExecution }),
      ),
    ]);
    if (startedAt === undefined) return undefined;
    // Temporal's clock shows at least this, whatever this machine's shows.
    const temporalTime = (): number => startedAt + performance.now() - receivedAt;
    for (let left; (left = at - Math.min(temporalTime(), Date.now())) > 0;) await delay(left, undefined, { signal });
    return async () => {
      const emptiedAt = temporalTime();
      const found = await inspect(link, attempt).catch(() => undefined);
      return found?.undisturbed ? emptiedAt : undefined;
    };
  };
  // The workflow then makes the pass itself.
  return (...given) => awaitDeadline(...given).catch(() => undefined);
}
