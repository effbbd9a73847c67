// Sends a request as an update, and decides what to do when no answer comes.
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import {
  ApplicationFailure,
  type Client,
  WithStartWorkflowOperation,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
  type WorkflowUpdateHandle,
} from '@temporalio/client';
import { SECOND } from '../model/duration.js';
import type { RequestType } from '../model/requests.js';
import {
  adoptingOptionsOf,
  FAILURE,
  type Reply,
  type RequestOptions,
  startingStatus,
  type Subject,
  WITHDRAW_SIGNAL,
  WORKFLOW_TYPES,
  workflowIdOf,
} from '../workflows/contract.js';
import { CurfewError } from './errors.js';
import { type Execution, labelOf, latestExecution, statusOf, waitFor, type Waiting } from './statuses.js';
import { grpcCode, type Link, TimedOut } from './temporal.js';

export interface Receipt extends Reply {
  /** True if Temporal holds the request but no worker has written it yet. It is applied before any deletion. */
  stored: boolean;
}

/** These only ever keep things longer, so it is right to apply them however late. */
const DURABLE: readonly RequestType[] = ['extend', 'cancel'];

const CLUSTER_PATIENCE = 6 * SECOND;
const MAX_SENDS = 4;
const RESOURCE_EXHAUSTED = 8;

interface Request {
  subject: Subject;
  type: RequestType;
  input: RequestOptions & { requestId: string };
}

export async function send(
  link: Link,
  subject: Subject,
  type: RequestType,
  fields: RequestOptions,
  waiting: Waiting = {},
): Promise<Receipt> {
  // One id for the update, its retries and the signal that may follow, so that they count once.
  const input = {
    ...fields,
    requestId: fields.requestId ?? randomUUID(),
    requester: fields.requester ?? link.client.options.identity,
  };
  const request = { subject, type, input };
  for (let sends = 1; ; sends++) {
    try {
      return { ...(await answerOf(link, request, await accept(link, request), waiting)), stored: false };
    } catch (error) {
      const failure =
        error instanceof WorkflowUpdateFailedError && error.cause instanceof ApplicationFailure
          ? error.cause
          : undefined;
      if (failure?.type === FAILURE.refused || failure?.type === FAILURE.invalid) {
        const named = failure.message.split(/[ .]/).includes(subject.name);
        throw new CurfewError('refused', named ? failure.message : `${labelOf(subject)}: ${failure.message}`);
      }
      // The run ended, continued as new or was busy. The next one knows the request by its id.
      const again =
        error instanceof WorkflowUpdateFailedError ||
        error instanceof WorkflowNotFoundError ||
        grpcCode(error) === RESOURCE_EXHAUSTED;
      if (again && sends < MAX_SENDS) await delay(50 * sends ** 2);
      else return giveUp(link, request, error);
    }
  }
}

/** A reaper lives in Temporal alone, so unlike the others it cannot be started again from the cluster. */
function canAdopt({ kind }: Subject): boolean {
  return kind !== 'reaper';
}

function accept(link: Link, { subject, type, input }: Request): Promise<WorkflowUpdateHandle<Reply>> {
  const options = { args: [input] as [unknown], waitForStage: 'ACCEPTED' as const };
  return link.within(DURABLE.includes(type) ? 5 * SECOND : 10 * SECOND, (client) => {
    if (!canAdopt(subject)) {
      return client.workflow
        .getHandle(workflowIdOf(link.cluster, subject))
        .startUpdate<Reply, [unknown]>(type, options);
    }
    const startWorkflowOperation = new WithStartWorkflowOperation(WORKFLOW_TYPES[subject.kind], {
      ...adoptingOptionsOf(link.cluster, subject),
      workflowIdConflictPolicy: 'USE_EXISTING',
    });
    return client.workflow.startUpdateWithStart(type, { ...options, startWorkflowOperation });
  });
}

/** Waits for as long as a worker is alive and can reach the cluster. */
async function answerOf(
  link: Link,
  { subject }: Request,
  update: WorkflowUpdateHandle<Reply>,
  waiting: Waiting,
): Promise<Reply> {
  const over = new AbortController();
  const abort = (): void => over.abort(waiting.signal?.reason);
  waiting.signal?.addEventListener('abort', abort);
  let failingSince: number | undefined;
  const isHopeless = ({ status }: Execution): boolean => {
    failingSince = status.error === undefined ? undefined : (failingSince ?? Date.now());
    return Date.now() - (failingSince ?? Infinity) > CLUSTER_PATIENCE;
  };
  const watchdog = async (): Promise<never> => {
    await delay(SECOND, undefined, { signal: over.signal });
    const { status } = await waitFor(link, subject, isHopeless, {
      onProgress: waiting.onProgress,
      signal: over.signal,
    });
    throw new CurfewError('failed', `${labelOf(subject)}: ${status.error}`);
  };
  try {
    waiting.signal?.throwIfAborted();
    return await Promise.race([link.client.withAbortSignal(over.signal, () => update.result()), watchdog()]);
  } finally {
    waiting.signal?.removeEventListener('abort', abort);
    over.abort();
  }
}

/** Stores a request that is safe to apply late, and takes back any other: Temporal would still deliver it. */
async function giveUp(link: Link, { subject, type, input }: Request, cause: unknown): Promise<Receipt> {
  if (cause instanceof WorkflowNotFoundError && !canAdopt(subject)) throw await noReaper(link, subject);
  const error = cause instanceof TimedOut ? new CurfewError('no-worker', link.noWorker) : link.explain(cause);
  const handle = (client: Client): ReturnType<Client['workflow']['getHandle']> =>
    client.workflow.getHandle(workflowIdOf(link.cluster, subject));

  if (!DURABLE.includes(type)) {
    await link
      .call((client) => handle(client).signal(WITHDRAW_SIGNAL, input.requestId), 2 * SECOND)
      .catch((failure: unknown) => {
        if (cause instanceof TimedOut && failure instanceof CurfewError) throw failure;
      });
    throw error;
  }
  await link.call(async (client) => {
    if (!canAdopt(subject)) return handle(client).signal(type, input);
    await client.workflow.signalWithStart(WORKFLOW_TYPES[subject.kind], {
      ...adoptingOptionsOf(link.cluster, subject),
      signal: type,
      signalArgs: [input],
    });
  });
  const known = await latestExecution(link, subject).catch(() => undefined);
  const why =
    error instanceof CurfewError && error.code === 'failed'
      ? (known?.status.error ?? error.message)
      : 'no worker answered';
  const note = `${why}, so the request is stored in Temporal and will be applied before any deletion`;
  return { ...(known?.status ?? startingStatus(link.cluster, subject)), applied: false, stored: true, note };
}

async function noReaper(link: Link, subject: Subject): Promise<CurfewError> {
  const ended = await latestExecution(link, subject);
  if (ended) return new CurfewError('refused', `${labelOf(subject)} has ended: ${statusOf(ended).reason}`);
  return new CurfewError('not-found', `there is no ${labelOf(subject)} in the namespace ${subject.namespace}.`);
}
