// Sends one update, and waits for its answer while workers are running and can reach the cluster.
import { randomUUID } from 'node:crypto';
import { setMaxListeners } from 'node:events';
import { setTimeout as delay } from 'node:timers/promises';
import { type Client, WithStartWorkflowOperation, type WorkflowUpdateHandle } from '@temporalio/client';
import { linkedTo } from '../concurrency/abort.js';
import type { RequestType } from '../model/requests/requests.js';
import { formatSpan, MINUTE, SECOND } from '../model/values/duration.js';
import type { Subject } from '../model/status/subject.js';
import { adoptingOptionsOf, type Reply, type RequestOptions, WORKFLOW_TYPES } from '../model/contract.js';
import { CurfewError, errorAbout } from './errors.js';
import { isThrottled } from './grpc.js';
import { type Execution, latestExecution, waitFor, type Waiting } from './statuses.js';
import { isDurable } from './superseded.js';
import { type TemporalClient, TimedOut } from './temporal.js';
import { BUSY_TIMEOUT, checkWorkers } from './workers.js';

export interface Request {
  temporal: TemporalClient;
  subject: Subject;
  type: RequestType;
  input: RequestOptions & { requestId: string };
}

type Accepted = WorkflowUpdateHandle<Reply>;

/** Longer than the wait after a failed reconcile, plus the timeout of the next one's read. */
const CLUSTER_PATIENCE = 10 * SECOND;
const BACKLOG_PATIENCE = 2 * MINUTE;
/** A workflow refuses a request that is 15 s old, so one that waits behind a backlog is sent again before that. */
const RENEW_AFTER = 12 * SECOND;
/** A throttled update slows the ones that Temporal has accepted, so updates back off much longer than other calls. */
const MAX_BACKOFF = 10 * SECOND;

/** A reaper lives in Temporal alone, so unlike the others it cannot be started again from the cluster. */
export function canAdopt({ kind }: Subject): boolean {
  return kind !== 'reaper';
}

/** Throws TimedOut if no worker is there to accept it. */
export async function update(request: Request, waiting: Waiting): Promise<Reply> {
  const accepted = await watched(request, waiting, watchWorkers, (signal) => accept(request, signal));
  const result = (signal: AbortSignal) => request.temporal.client.withAbortSignal(signal, () => accepted.result());
  return watched(request, waiting, watchCluster, result);
}

/** Runs `work` until the watchdog throws. That starts after a second, so a quick request costs no more calls. */
async function watched<T>(
  request: Request,
  { signal, onProgress }: Waiting,
  watchdog: (request: Request, waiting: Waiting) => Promise<never>,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const over = linkedTo(signal);
  // The SDK leaves a listener behind for each poll.
  setMaxListeners(0, over.signal);
  const waiting = { onProgress, signal: over.signal };
  const watching = delay(SECOND, null, waiting).then(() => watchdog(request, waiting));
  return Promise.race([work(over.signal), watching]).finally(() => (over.abort(), over.release()));
}

async function accept({ temporal, subject, type, input }: Request, signal: AbortSignal): Promise<Accepted> {
  const options = { args: [input] as [unknown], waitForStage: 'ACCEPTED' as const, updateId: randomUUID() };
  const adopting = {
    ...adoptingOptionsOf(temporal.cluster, subject),
    workflowIdConflictPolicy: 'USE_EXISTING' as const,
  };
  const start = ({ workflow }: Client): Promise<Accepted> => {
    if (!canAdopt(subject)) return workflow.getHandle(adopting.workflowId).startUpdate<Reply, [unknown]>(type, options);
    const startWorkflowOperation = new WithStartWorkflowOperation(WORKFLOW_TYPES[subject.kind], adopting);
    return workflow.startUpdateWithStart(type, { ...options, startWorkflowOperation });
  };
  // While an extension is throttled, nothing holds the deadline back, so it is soon stored as a signal instead.
  const [timeout, patience] = isDurable(type) ? [2 * BACKLOG_PATIENCE, 5 * SECOND] : [RENEW_AFTER, BACKLOG_PATIENCE];
  const giveUpAt = performance.now() + patience;
  for (let backoff = SECOND; ; backoff = Math.min(2 * backoff, MAX_BACKOFF)) {
    try {
      return await temporal.within(timeout, start, { signal, throttlePatience: 0 });
    } catch (error) {
      if (error instanceof TimedOut) {
        // Temporal keeps the first header that it got for an id.
        options.updateId = randomUUID();
        continue;
      }
      const pause = backoff * (0.5 + Math.random());
      if (!isThrottled(error) || performance.now() + pause > giveUpAt) throw error;
      await delay(pause, undefined, { signal });
    }
  }
}

/** Throws when no worker polls any more, or when busy workers have not accepted the update in two minutes. */
async function watchWorkers({ temporal, subject, type }: Request, { onProgress, signal }: Waiting): Promise<never> {
  const startedAt = performance.now();
  let timeout = isDurable(type) ? 4 * SECOND : 9 * SECOND;
  while (performance.now() - startedAt < BACKLOG_PATIENCE) {
    const [workers] = await Promise.all([checkWorkers(temporal, timeout, signal), delay(timeout, null, { signal })]);
    const execution = workers === 'none' ? undefined : await latestExecution(temporal, subject).catch(() => undefined);
    signal?.throwIfAborted();
    if (workers === 'none' || execution?.misplaced) throw new TimedOut('no worker accepted it');
    if (execution) onProgress?.(execution.status);
    timeout = BUSY_TIMEOUT;
  }
  const problem = `workers are running, but none came to this request in ${formatSpan(BACKLOG_PATIENCE)}.`;
  throw new CurfewError('no-worker', `${problem} Check their load and their logs.`);
}

/** Throws when no worker is left, or when the worker keeps failing to reach the cluster. */
async function watchCluster({ temporal, subject }: Request, waiting: Waiting): Promise<never> {
  let failingSince: number | undefined;
  const isHopeless = ({ status }: Execution): boolean => {
    failingSince = status.error === undefined ? undefined : (failingSince ?? Date.now());
    return Date.now() - (failingSince ?? Infinity) > CLUSTER_PATIENCE;
  };
  const { status } = await waitFor(temporal, subject, isHopeless, waiting);
  throw errorAbout(subject, 'failed', String(status.error));
}
