import { setTimeout as delay } from 'node:timers/promises';
import type { Resource } from '../../kube/resources.js';
import type { Decision } from '../../model/decide.js';
import { isWanted } from '../../model/policy/webhooks.js';
import { type Announcement, announcementOf } from '../../model/messages/announcements.js';
import { adviceFor, EVENT_REASONS, fullText, type Message, type MessageType } from '../../model/messages/message.js';
import type { ReconcileResult } from '../../model/result.js';
import type { Subject } from '../../model/status/subject.js';
import { truncate } from '../../model/values/text.js';
import type { Dependencies } from '../shared/dependencies.js';
import { recordEvent } from './events.js';
import { findWebhook } from './webhooks.js';

/** A namespace's Events are in `default`, which its users may not be able to read. These are also put inside it. */
const COPIED_INTO_NAMESPACE: MessageType[] = ['warning', 'awaiting-approval', 'extended', 'refused'];

/** A slow Event must not hold up the next reconcile, which may be the delete. It finishes in the background. */
const EVENT_PATIENCE = 500;

/** A worker that has just started may warn before its watch of the policy can tell. */
async function takesRequests({ requests }: Dependencies): Promise<boolean> {
  return (requests.trustedSince ?? (await requests.readTrustedSince().catch(() => Infinity))) < Infinity;
}

/** Records an Event for each message that is new, and returns the webhooks for the workflow to send. */
export async function sendMessages(
  dependencies: Dependencies,
  { subject, resource }: { subject: Subject; resource: Resource & { kind: string } },
  { messages: decided, state, report }: Pick<Decision, 'messages' | 'state' | 'report'>,
): Promise<{ announcements: Announcement[] } & Pick<ReconcileResult<unknown>, 'warning'>> {
  const { settings } = dependencies;
  const { cluster } = settings;
  const { uid, announced = [], notifyRules } = state;
  if (uid === undefined) return { announcements: [] };
  const isSent = ({ key, isOwed }: Message): boolean => isOwed === true || !announced.includes(key);
  const suggests = decided.some((each) => isSent(each) && adviceFor(each, subject, cluster)?.kubectl);
  const canRequest = suggests && (await takesRequests(dependencies));
  const messages = decided.map((each) => ({ ...each, canRequest }));
  const fresh = messages.filter(({ key }) => !announced.includes(key));
  const placesOf = ({ type }: Message): (string | undefined)[] =>
    subject.kind === 'namespace' && COPIED_INTO_NAMESPACE.includes(type)
      ? [undefined, subject.name]
      : [subject.namespace];
  const recorded = Promise.all(
    fresh.flatMap((message) =>
      placesOf(message).map((namespace) =>
        recordEvent(dependencies, {
          resource,
          about: { name: subject.name, namespace, uid },
          type: message.type === 'deleted' || message.type === 'extended' ? 'Normal' : 'Warning',
          reason: EVENT_REASONS[message.type],
          message: fullText({ ...message, text: truncate(message.text, 2000) }, subject, report, cluster),
          key: message.key,
        }),
      ),
    ),
  );
  if (fresh.length > 0) await Promise.race([recorded, delay(EVENT_PATIENCE, undefined, { ref: false })]);
  const webhook = messages.length > 0 ? findWebhook(settings, { notifyRules, team: report.team }) : undefined;
  const posted = (each: Message): Announcement[] => {
    const announcement = webhook && isWanted(webhook, each, report) && announcementOf(each, subject, report, cluster);
    return announcement ? [{ ...announcement, notifyRules }] : [];
  };
  const [warning] = messages.flatMap((each) =>
    each.isOwed ? posted(each).map((body) => ({ ...body, key: each.key })) : [],
  );
  return { announcements: fresh.filter(({ type }) => type !== 'warning').flatMap(posted), warning };
}
