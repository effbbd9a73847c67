// Tells a scheduled delete whose worker has died from one that only waits its turn. The activity has no heartbeat
// timeout, which a busy worker would miss, so the other workers judge by the deletes that their watches show.
import type { DescribeWorkflowExecutionResponse } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common';
import { ACTIVITY_STARTED } from '../../model/status/activity-types.js';
import { MINUTE, SECOND } from '../../model/values/duration.js';
import { type DeleteScheduler, SLOW_ATTEMPT } from './scheduled-delete.js';

/** A delete that is this late, from a worker that shows no sign of life, goes to another. */
export const TAKE_OVER_AFTER = SECOND;

type PendingActivity = NonNullable<DescribeWorkflowExecutionResponse['pendingActivities']>[number];

export class Takeover {
  /** By workflow id: when a target was deleted, until its workflow is known to have heard of it. */
  private readonly deletedAt = new Map<string, number>();

  constructor(
    private readonly scheduler: DeleteScheduler,
    private readonly now: () => number,
  ) {}

  sawDelete(workflowId: string, lateness: number): void {
    this.deletedAt.set(workflowId, this.now());
    this.scheduler.sawDelete(workflowId, lateness);
  }

  forget(workflowId: string): void {
    this.deletedAt.delete(workflowId);
  }

  /** How much longer the result of a delete may take to reach its workflow. After a burst they go a few at a time. */
  resultIn(workflowId: string): number {
    const patience = 3 * SECOND + 100 * this.deletedAt.size;
    return (this.deletedAt.get(workflowId) ?? -Infinity) + patience - this.now();
  }

  /** A delete may only be waiting its turn for as long as others are being made, and for a minute at most. */
  isQueueMoving(deadline: number): boolean {
    const { scheduler, now } = this;
    const isMoving = (scheduler.isBehind && !scheduler.isTakingOver) || scheduler.wereOthersBehind(TAKE_OVER_AFTER);
    return isMoving && now() < deadline + TAKE_OVER_AFTER + MINUTE;
  }

  /** Each later attempt gets longer. */
  isSilent({ state, attempt, lastStartedTime, lastHeartbeatTime }: PendingActivity, deadline: number): boolean {
    const startedAt = Math.max(deadline, optionalTsToMs(lastStartedTime) ?? 0);
    const beatAt = optionalTsToMs(lastHeartbeatTime) ?? -Infinity;
    const silentAt = Math.max(startedAt + TAKE_OVER_AFTER * Number(attempt) ** 2, beatAt + 5 * SLOW_ATTEMPT);
    return state === ACTIVITY_STARTED && this.now() >= silentAt;
  }
}
