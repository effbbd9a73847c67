// The calls to Temporal that the webhooks' outboxes need.
import { ActivityNotFoundError, type Client } from '@temporalio/client';
import { ApplicationFailure } from '@temporalio/common';
import type { DeliveryReport, Outboxes } from '../../activities/notify/announce.js';
import type { TemporalClient } from '../../client/temporal.js';
import { webhookName, type WebhookSource } from '../../model/policy/webhooks.js';
import { LOST_EVENT } from '../../model/messages/announcements.js';
import { OUTBOX_TYPE, POST_SIGNAL, type Sender, type WebhookFailure } from '../../model/messages/outbox.js';
import { messageOf } from '../../model/values/text.js';
import { taskQueueOf } from '../../model/contract.js';
import type { WorkerConnection } from './connection.js';
import type { Logger } from '../logging/logger.js';

/** A rule's name has no dot, so it never meets a team's. */
function outboxIdOf(cluster: string, { rule, team }: WebhookSource = {}): string {
  if (team !== undefined) return `${cluster}.outbox.team.${team}`;
  return `${cluster}.outbox${rule === undefined ? '' : `.${rule}`}`;
}

export function connectOutboxes(
  connection: WorkerConnection,
  cluster: string,
  metrics: Record<'webhookFailures' | 'lost', { inc(): void }>,
  logger: Logger,
): Outboxes {
  return {
    async add(source, entry) {
      await connection.call(({ workflow }) =>
        workflow.signalWithStart(OUTBOX_TYPE, {
          workflowId: outboxIdOf(cluster, source),
          taskQueue: taskQueueOf(cluster),
          staticSummary: `Posts messages to the ${webhookName(source)}`,
          args: [source],
          signal: POST_SIGNAL,
          signalArgs: [entry],
        }),
      );
    },
    // A failure is only logged: the sender then times out, while an error would have the message posted again.
    reply: (sender, reply) =>
      connection
        .call((client) => endActivity(client, sender, reply))
        .catch((error: unknown) => {
          if (!(error instanceof ActivityNotFoundError))
            logger.warn(`failed to tell ${sender.workflowId} how its message fared: ${messageOf(error)}`);
        }),
    postFailed: () => metrics.webhookFailures.inc(),
    lost({ name, namespace, resource, deadline, team }, problem) {
      metrics.lost.inc();
      const fields = { audit: true, event: LOST_EVENT, name, namespace, resource, deadline, team };
      logger.warn(fields, `${name}: not announced: ${problem}`);
    },
  };
}

function endActivity({ activity }: Client, sender: Sender, reply: DeliveryReport): Promise<void> {
  if (reply.type === 'cancelled') return activity.reportCancellation(sender);
  if (reply.type === 'failed') return activity.fail(sender, ApplicationFailure.nonRetryable(reply.problem));
  return activity.complete(sender, reply.problem === undefined ? undefined : { problem: reply.problem });
}

/** The webhooks whose latest POST failed. */
export function listFailures(temporal: TemporalClient): Promise<WebhookFailure[]> {
  const query = `WorkflowId STARTS_WITH '${outboxIdOf(temporal.cluster)}' AND ExecutionStatus = 'Running'`;
  return temporal.call(async ({ workflow }) => {
    const failures: WebhookFailure[] = [];
    for await (const { memo } of workflow.list({ query }))
      if (memo?.failure) failures.push(memo.failure as WebhookFailure);
    return failures;
  });
}
