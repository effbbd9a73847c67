// How each activity is called. Temporal retries none that can delete: a retry would not look at the inbox first.
import { ActivityCancellationType, proxyActivities, proxyLocalActivities } from '@temporalio/workflow';
import type { Activities } from '../activities/index.js';
import { MINUTE, SECOND } from '../model/duration.js';

const ONCE = { maximumAttempts: 1 };

/** Inside the workflow task, so that no round trip to Temporal lies between emptying the inbox and the delete. */
export function quick(summary: string): Activities {
  return proxyLocalActivities<Activities>({ summary, startToCloseTimeout: '12s', retry: ONCE });
}

/** Recorded in the history before the next begins, so that after a crash only one write is in doubt. */
export function recorded(summary: string): Activities {
  return proxyActivities<Activities>({ summary, startToCloseTimeout: '10s', heartbeatTimeout: '3s', retry: ONCE });
}

/**
 * For a pass that first waits for `at`. It normally sends no heartbeat, so the workflow takes over from a dead worker
 * 1.5 s after that time. A worker with a crowd of deadlines to keep sends some, and so gets longer.
 */
export function waiting(summary: string, at: number): Activities {
  const patience = at - Date.now() + 1.5 * SECOND;
  return proxyActivities<Activities>({
    summary,
    scheduleToStartTimeout: patience,
    heartbeatTimeout: patience,
    startToCloseTimeout: patience + MINUTE,
    cancellationType: ActivityCancellationType.TRY_CANCEL,
    retry: ONCE,
  });
}

/** For passes that take as long as the namespace is large. */
export function lengthy(summary: string): Activities {
  return proxyActivities<Activities>({
    summary,
    startToCloseTimeout: '1h',
    heartbeatTimeout: '5s',
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
    retry: ONCE,
  });
}

/** For a wait that only reads, and so may move from worker to worker. */
export function watching(summary: string): Activities {
  const retry = { initialInterval: 1000, backoffCoefficient: 1 };
  return proxyActivities<Activities>({ summary, startToCloseTimeout: '1d', heartbeatTimeout: '20s', retry });
}

export function announcing(summary: string): Activities {
  const retry = { initialInterval: 2000, maximumAttempts: 4 };
  return proxyActivities<Activities>({ summary, startToCloseTimeout: '7s', retry });
}
