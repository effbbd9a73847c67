// Hands one LifetimeRequest to its workflow, and puts the answer as the library would.
import { setTimeout as delay } from 'node:timers/promises';
import {
  type Client,
  WithStartWorkflowOperation,
  WorkflowNotFoundError,
  WorkflowUpdateFailedError,
} from '@temporalio/client';
import type { RequestReader } from '../../activities/shared/request-reader.js';
import { CurfewError, errorAbout } from '../../client/errors.js';
import { failureIn, throwIfRefused } from '../../client/requests.js';
import { latestExecution, misplacement } from '../../client/statuses.js';
import { TemporalRoute } from '../../client/temporal-route.js';
import { type TemporalClient, TimedOut } from '../../client/temporal.js';
import { canAdopt } from '../../client/update.js';
import type { Asked } from '../../model/requests/lifetime-request-check.js';
import {
  type LifetimeRequest,
  type LifetimeRequestStatus,
  REQUEST_TYPES,
} from '../../model/requests/lifetime-request.js';
import type { RequestType } from '../../model/requests/requests.js';
import type { Status } from '../../model/status/status.js';
import type { Subject } from '../../model/status/subject.js';
import { SECOND } from '../../model/values/duration.js';
import { adoptingOptionsOf, type ReaperInput, type Reply, WORKFLOW_TYPES } from '../../model/contract.js';

/** After this long, the request's status says what it waits for, and the update is sent again. */
const PATIENCE = 5 * SECOND;
const QUICK_SENDS = 5;

export class Asker {
  private readonly route: TemporalRoute;

  constructor(
    private readonly temporal: TemporalClient,
    private readonly reader: RequestReader,
    private readonly signal: AbortSignal,
  ) {
    this.route = new TemporalRoute(temporal);
  }

  /** A status with no result says why there is no answer yet. Asking again is safe, here or in another worker. */
  async ask(request: LifetimeRequest, asked: Asked): Promise<LifetimeRequestStatus> {
    try {
      const reply = await this.replyTo(request, asked);
      return { result: 'Applied', message: reply.note ?? `${reply.state}: ${reply.reason}`, reply };
    } catch (thrown) {
      const error = this.temporal.explain(thrown);
      if (!(error instanceof CurfewError)) throw error;
      const { code, message } = error;
      if (code === 'unreachable' || code === 'no-worker')
        return { message: 'it is stored, and waits for Temporal, which the workers cannot reach' };
      return code === 'failed'
        ? { message: `it is stored, and waits: ${message}` }
        : { result: 'Refused', code, message };
    }
  }

  private async replyTo({ metadata, spec }: LifetimeRequest, asked: Asked): Promise<Status & { note?: string }> {
    const { input } = asked;
    const subject = (await this.reader.resolve(asked.subject)) ?? (await this.route.resolve(asked.subject));
    const type = REQUEST_TYPES[spec.action];
    if (type) return this.update(subject, type, input, metadata.uid);
    if (spec.action === 'reap') {
      const first = await this.route.reap(subject, input as unknown as ReaperInput);
      // Until its first read has worked, a reaper needs its request to be open.
      if (first.error !== undefined && first.uid === undefined) throw errorAbout(subject, 'failed', first.error);
      return first;
    }
    const status = await this.route.status(subject);
    const { uid } = input;
    if (typeof uid !== 'string' || (status.uid ?? uid) === uid) return status;
    return this.route.follow(subject, { uid }, () => true);
  }

  /** All workers give the update the same id, so Temporal delivers it once, and answers each of them. */
  private async update(subject: Subject, type: RequestType, input: object, updateId: string): Promise<Reply> {
    const { temporal, signal } = this;
    const options = { args: [input] as [unknown], updateId };
    const adopting = {
      ...adoptingOptionsOf(temporal.cluster, subject),
      workflowIdConflictPolicy: 'USE_EXISTING',
    } as const;
    const send = ({ workflow }: Client): Promise<Reply> => {
      if (!canAdopt(subject))
        return workflow.getHandle(adopting.workflowId).executeUpdate<Reply, [unknown]>(type, options);
      const startWorkflowOperation = new WithStartWorkflowOperation(WORKFLOW_TYPES[subject.kind], adopting);
      return workflow.executeUpdateWithStart(type, { ...options, startWorkflowOperation });
    };
    for (let sends = 1; ; sends++) {
      const sentAt = temporal.clock.now();
      try {
        return await temporal.within(PATIENCE, send, { signal, throttlePatience: 0 });
      } catch (error) {
        if (error instanceof TimedOut) throw await this.whyUnanswered(subject);
        if (error instanceof WorkflowNotFoundError && !canAdopt(subject))
          throw errorAbout(subject, 'refused', `it has ended: ${(await this.route.status(subject)).reason}`);
        if (!(error instanceof WorkflowUpdateFailedError || error instanceof WorkflowNotFoundError)) throw error;
        throwIfRefused(temporal, subject, error, sentAt);
        // It was stale, or its run has ended. Temporal may remember that under the id, while the workflow goes by the input.
        options.updateId = `${updateId}.${Date.now()}`;
        if (sends === QUICK_SENDS) throw errorAbout(subject, 'failed', (failureIn(error) ?? error).message);
        await delay(20 * sends);
      }
    }
  }

  private async whyUnanswered(subject: Subject): Promise<CurfewError> {
    const execution = await latestExecution(this.temporal, subject);
    const { error, state, reason } = execution?.status ?? {};
    const isGoing = state === 'terminating' || state === 'stuck';
    const why = error ?? (isGoing ? `it is still ${state} (${reason})` : 'its workflow has not answered yet');
    return misplacement(execution) ?? errorAbout(subject, 'failed', why);
  }
}
