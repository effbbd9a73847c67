// What a workflow hands to a worker to post. It enters the history, so it holds no URL.
import { WEBHOOK_EVENTS, type WebhookEvent } from '../policy/notify.js';
import { plural } from '../values/text.js';
import { type Advice, adviceFor, commandFor, fullText, type Message } from './message.js';
import type { Report } from '../status/status.js';
import type { Subject } from '../status/subject.js';

/** Tells the breaker's workflow how many objects wait now. It keeps that in its memo `count`. */
export const COUNT_SIGNAL = 'count';

/** In `curfew history` and the audit log, an announcement that never arrived. */
export const LOST_EVENT = 'not-announced';

/** The body of the format `json`. */
interface JsonBody {
  text: string;
  event: WebhookEvent | 'test';
  cluster: string;
  name: string;
  /** For an object other than a namespace. */
  resource?: string;
  namespace?: string;
  rule?: string;
  state: Report['state'] | null;
  deadline: string | null;
  reason: string;
  owner: string | null;
  link: string | null;
  command: string | null;
  /** The same as `command`, for someone who has only kubectl. */
  kubectl?: string;
  /** It also picks the webhook. */
  team?: string;
  pullRequest?: Report['pullRequest'];
}

/** One in a history of 0.1.0 has only the fields of the body. */
export interface Announcement extends JsonBody {
  /** The rules by which the worker finds the webhook. */
  notifyRules?: string[];
  /** The parts of `text` that a chat format lays out for itself. */
  parts?: { summary: string; step?: Advice };
  /** Names a warning, which is tried until it arrives or its workflow cancels it. */
  key?: string;
  /** Why the last attempt to post it failed. */
  problem?: string;
  /** The worker only logs it as lost, and does not post it. */
  isLost?: boolean;
}

/**
 * Chat tools read `<!channel>`, `@all` and `[text](url)` as markup; a zero-width space makes them text. That would break
 * a command, so `shellSafe` writes none of them: an `@` in its words is followed by a quote.
 */
export function withoutMentions(text: string): string {
  return text.replace(/<|(?<!\w)@(?!')|\](?=\()/g, '$&\u200B');
}

export function announcementOf(
  given: Message,
  subject: Subject,
  report: Report,
  cluster: string,
): Announcement | undefined {
  const event = WEBHOOK_EVENTS.find((each) => each === given.type);
  if (event === undefined) return undefined;
  const step = adviceFor(given, subject, cluster);
  return {
    text: withoutMentions(fullText(given, subject, report, cluster)),
    event,
    cluster,
    name: subject.name,
    resource: subject.resource,
    namespace: subject.namespace,
    rule: report.rule,
    state: report.state,
    deadline: report.deadline,
    reason: report.reason,
    owner: report.owner ?? null,
    link: report.link ?? null,
    command: step?.command ?? null,
    kubectl: step?.kubectl,
    team: report.team,
    pullRequest: report.pullRequest,
    parts: { summary: given.text, step },
  };
}

const OF_CLUSTER = { deadline: null, owner: null, link: null };

/** One for all the objects that the breaker holds. */
export function approvalAnnouncement(count: number, cluster: string): Announcement {
  const reason = `the breaker holds ${plural(count, 'object')} found overdue, and deletes nothing that it holds without approval`;
  const step = { label: 'See what waits', command: commandFor('approve --all --dry-run', cluster) };
  const summary = `On the cluster ${cluster}, ${reason}.`;
  return {
    text: `${summary} ${step.label}: ${step.command}`,
    event: 'approval',
    cluster,
    name: cluster,
    state: 'blocked',
    reason,
    command: step.command,
    parts: { summary, step },
    ...OF_CLUSTER,
  };
}

export function testAnnouncement(cluster: string, rule: string | undefined): Announcement {
  const reason = 'someone ran curfew notify --test';
  const text = `This is a test of curfew's messages from the cluster ${cluster}: ${reason}. There is nothing to do.`;
  return { text, event: 'test', cluster, name: cluster, rule, state: null, reason, command: null, ...OF_CLUSTER };
}
