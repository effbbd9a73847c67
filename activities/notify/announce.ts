import { ApplicationFailure, CompleteAsyncError, Context } from '@temporalio/activity';
import type { Settings } from '../../model/policy/settings.js';
import { allWebhooks, takesEvent, type Webhook, type WebhookSource } from '../../model/policy/webhooks.js';
import type { Announcement } from '../../model/messages/announcements.js';
import type { OutboxEntry, Sender } from '../../model/messages/outbox.js';
import { everyWebhook, findWebhook } from './webhooks.js';

export type DeliveryReport =
  { type: 'completed'; problem?: string } | { type: 'failed'; problem: string } | { type: 'cancelled' };

/** What the worker does for announcements in Temporal, its log and its metrics. */
export interface Outboxes {
  /** Adds it to the outbox of that webhook, which it starts if need be. */
  add(source: WebhookSource, entry: Omit<OutboxEntry, 'queuedAt'>): Promise<void>;
  /** Ends a sender's activity, if that still waits. */
  reply(sender: Sender, reply: DeliveryReport): Promise<void>;
  postFailed(): void;
  lost(announcement: Announcement, problem: string | undefined): void;
}

/** The webhook that takes this announcement under the current settings, if any. */
export function destinationOf(settings: Settings, announcement: Announcement): Webhook | undefined {
  const webhook = findWebhook(settings, announcement);
  return webhook && (webhook.url ?? webhook.problem) && takesEvent(webhook, announcement.event) ? webhook : undefined;
}

/** Hands an announcement to its outbox. The outbox completes this activity later, so it holds no worker's slot. */
export async function announce(settings: Settings, outboxes: Outboxes, announcement: Announcement): Promise<undefined> {
  if (announcement.isLost) {
    outboxes.lost(announcement, announcement.problem);
    throw ApplicationFailure.nonRetryable(announcement.problem);
  }
  const context = Context.current();
  const { workflowExecution, activityId, heartbeatDetails } = context.info;
  const webhook = destinationOf(settings, announcement);
  // An earlier attempt handed it over and timed out. The outbox goes on, and the workflow need not wait for it.
  if (!webhook || heartbeatDetails) return undefined;
  // Rules and teams that have the same URL share an outbox.
  const known = webhook.team === undefined ? allWebhooks(settings) : everyWebhook(settings);
  const { rule, team } = known.find(({ url }) => url !== null && url === webhook.url) ?? webhook;
  const sender = { ...workflowExecution!, activityId };
  await outboxes.add({ rule, team }, { announcement, sender, isChat: webhook.format !== 'json' });
  if (announcement.key === undefined) context.heartbeat('handed over');
  throw new CompleteAsyncError();
}
