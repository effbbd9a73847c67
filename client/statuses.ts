// Statuses are read from workflows' memos, which needs no worker and works after a workflow has ended.
import { setTimeout as delay } from 'node:timers/promises';
import { WorkflowFailedError, type WorkflowExecutionInfo, WorkflowNotFoundError } from '@temporalio/client';
import { SECOND } from '../model/duration.js';
import { hasEnded, type Status } from '../model/status.js';
import {
  type Memo,
  startingStatus,
  type Subject,
  subjectOf,
  taskQueueOf,
  workflowIdOf,
} from '../workflows/contract.js';
import { CurfewError } from './errors.js';
import type { Link } from './temporal.js';

export interface Execution {
  runId: string;
  phase: WorkflowExecutionInfo['status']['name'];
  startTime: Date;
  subject: Subject;
  status: Status;
  /** The fingerprint of what it last saw. */
  seen?: string;
}

export function labelOf({ kind, name }: Subject): string {
  return kind === 'namespace' ? name : `${kind}/${name}`;
}

function executionOf(link: Link, subject: Subject, info: Omit<WorkflowExecutionInfo, 'raw'>): Execution {
  const { status = startingStatus(link.cluster, subject), seen } = (info.memo ?? {}) as Memo;
  return { runId: info.runId, phase: info.status.name, startTime: info.startTime, subject, status, seen };
}

export async function latestExecution(link: Link, subject: Subject): Promise<Execution | undefined> {
  try {
    const info = await link.call((client) => client.workflow.getHandle(workflowIdOf(link.cluster, subject)).describe());
    return executionOf(link, subject, info);
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

async function search(link: Link, query: string): Promise<Execution[]> {
  const found: Execution[] = [];
  const infos = link.client.workflow.list({ query, pageSize: 1000 })[Symbol.asyncIterator]();
  // Each page has a timeout of its own, so that a long list is not mistaken for a dead server.
  const nextPage = async (): Promise<boolean> => {
    for (let count = 0; count < 1000; count++) {
      const next = await infos.next();
      if (next.done) return false;
      const subject = subjectOf(next.value.workflowId);
      if (subject) found.push(executionOf(link, subject, next.value));
    }
    return true;
  };
  while (await link.call(nextPage, 10 * SECOND));
  return found;
}

// Clusters and names are DNS labels, checked before they get here, so they are safe inside a query's quotes.
export function openExecutions(link: Link): Promise<Execution[]> {
  return search(link, `TaskQueue = '${taskQueueOf(link.cluster)}' AND ExecutionStatus = 'Running'`);
}

/** Every run that Temporal still has for this subject, oldest first. */
export async function allExecutions(link: Link, subject: Subject): Promise<Execution[]> {
  const [listed, latest] = await Promise.all([
    search(link, `WorkflowId = '${workflowIdOf(link.cluster, subject)}'`),
    latestExecution(link, subject),
  ]);
  // The list lags a little behind.
  const runs = [...listed.filter(({ runId }) => runId !== latest?.runId), ...(latest ? [latest] : [])];
  return runs.toSorted((a, b) => a.startTime.getTime() - b.startTime.getTime());
}

export async function failureOf(link: Link, { subject, runId }: Execution): Promise<CurfewError> {
  const handle = link.client.workflow.getHandle(workflowIdOf(link.cluster, subject), runId);
  const error: unknown = await link.call(() => handle.result()).catch((failure: unknown) => failure);
  const reason = error instanceof WorkflowFailedError ? error.cause?.message : undefined;
  return new CurfewError('refused', `${labelOf(subject)}: ${reason ?? 'its workflow failed.'}`);
}

const POLL_INTERVAL = 250;
const PING_INTERVAL = 4 * SECOND;

export interface Waiting {
  /** Called with each status seen while waiting. */
  onProgress?: (status: Status) => void;
  signal?: AbortSignal;
}

/** Follows a workflow until `isReached`. Throws if it fails, or if no worker is left to move it on. */
export async function waitFor(
  link: Link,
  subject: Subject,
  isReached: (execution: Execution) => boolean,
  { onProgress, signal }: Waiting = {},
): Promise<Execution> {
  let pingedAt = Date.now();
  for (let pause = 25; ; pause = Math.min(2 * pause, POLL_INTERVAL)) {
    await delay(pause, undefined, { signal });
    const execution = await latestExecution(link, subject);
    signal?.throwIfAborted();
    if (!execution) throw new CurfewError('not-found', `${labelOf(subject)}: its workflow is no longer in Temporal.`);
    if (execution.phase === 'FAILED') throw await failureOf(link, execution);
    if (isReached(execution)) return execution;
    onProgress?.(execution.status);
    if (Date.now() - pingedAt < PING_INTERVAL) continue;
    if (!(await link.hasWorker())) throw new CurfewError('no-worker', link.noWorker);
    pingedAt = Date.now();
  }
}

/** The status of a run, which for one that was cut off is not what its memo last said. */
export function statusOf({ phase, status }: Execution): Status {
  if (phase === 'RUNNING' || phase === 'CONTINUED_AS_NEW' || hasEnded(status.state)) return status;
  return {
    ...status,
    state: 'finished',
    deadline: null,
    reason: `its workflow was ${phase.toLowerCase()} in Temporal`,
  };
}
