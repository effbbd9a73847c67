// What people are told about a target, by Kubernetes Event and by webhook.
import { KEY } from '../kubernetes/keys.js';
import { LIFETIME_REQUEST_TYPE } from '../requests/lifetime-request.js';
import { digest, printable } from '../values/text.js';
import type { Report } from '../status/status.js';
import { argumentsFor, kubectlOn, type Subject } from '../status/subject.js';

/** Each type of message, with the reason of its Kubernetes Event. */
export const EVENT_REASONS = {
  warning: 'DeletionSoon',
  blocked: 'Blocked',
  stuck: 'Stuck',
  deleted: 'Deleted',
  overdue: 'DeadlinePassed',
  moved: 'DeadlineMoved',
  'awaiting-approval': 'AwaitingApproval',
  restored: 'AnnotationsRestored',
  unwritten: 'NotWritten',
  ignored: 'IgnoredKey',
  'over-limit': 'PastMaxLifetime',
  extended: 'Extended',
  refused: 'ExtendRefused',
  'no-teardown': 'TeardownSkipped',
};

export type MessageType = keyof typeof EVENT_REASONS;

export interface Message {
  type: MessageType;
  /** The same for as long as the message holds, so that it is given once. */
  key: string;
  text: string;
  /** The extension to suggest. Null if maxLifetime leaves room for none. */
  extension?: string | null;
  /** Whether the object has a `curfew/extend` already. */
  overwrites?: boolean;
  /** Whether workers take LifetimeRequests, so that its kubectl command can create one. */
  canRequest?: boolean;
  /** Set on a warning until it has arrived at its webhook. */
  isOwed?: boolean;
}

/** What its reader can do about a message. */
export interface Advice {
  label: string;
  command: string;
  /** The same, for someone who has no curfew. */
  kubectl?: string;
}

export function message(type: MessageType, text: string, identity: string | number = text): Message {
  return { type, text, key: `${type}:${digest(String(identity))}` };
}

/** A command line that reaches the given cluster's workflows. */
export function commandFor(words: string, cluster: string): string {
  return `curfew ${words}${cluster === 'default' ? '' : ` --cluster ${cluster}`}`;
}

/** The keys of the messages that need not be sent again. */
export function announcedAfter(decision: {
  messages: Message[];
  state: { announced?: string[] };
  report: Report;
}): string[] {
  const { announced = [] } = decision.state;
  // While it is due the earlier keys are kept, so that a refused delete is not announced again at each try.
  const isDue = decision.report.state === 'due' || decision.report.state === 'terminating';
  const kept = announced.filter((key) => isDue || key.startsWith('no-teardown:'));
  return [...new Set([...kept, ...decision.messages.map(({ key }) => key)])];
}

export function adviceFor(
  { type, extension = '1h', overwrites, canRequest }: Message,
  subject: Subject,
  cluster: string,
): Advice | undefined {
  if (type === 'stuck' && subject.kind === 'namespace')
    return { label: 'See what holds it', command: commandFor(`why ${subject.name}`, cluster) };
  if (!['warning', 'overdue', 'moved'].includes(type) || extension === null) return undefined;
  const name = argumentsFor(subject);
  return {
    label: 'Keep it longer',
    command: commandFor(`extend ${name} ${extension}`, cluster),
    kubectl:
      (canRequest ? kubectlRequest(subject, extension) : undefined) ??
      kubectlOn(subject, 'annotate', `${KEY.extend}=${extension}${overwrites ? ' --overwrite' : ''}`),
  };
}

/** A command that extends by a LifetimeRequest, which the role `edit` allows. Undefined for an object in no namespace. */
function kubectlRequest({ kind, name, namespace, resource }: Subject, by: string): string | undefined {
  const place = kind === 'namespace' ? name : namespace;
  if (place === undefined) return undefined;
  const target = kind === 'namespace' ? undefined : `${resource}/${name}`;
  const spec = { action: 'extend', target, with: { by } };
  const request = { ...LIFETIME_REQUEST_TYPE, metadata: { generateName: 'extend-' }, spec };
  // JSON's own escapes keep any name from a shell's quotes and a chat's markup. The echo of zsh would undo them.
  const escaped = target?.replace(
    /[^A-Za-z0-9./-]/g,
    (sign) => `\\u${sign.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  const json = JSON.stringify(request).replace(`"target":${JSON.stringify(target)}`, `"target":"${escaped}"`);
  return `${escaped === target ? 'echo' : 'printf %s'} '${json}' | kubectl create -n ${place} -f -`;
}

/** The message with its owner, team, links and next step, on one line. */
export function fullText(given: Message, subject: Subject, report: Report, cluster: string): string {
  const { owner, team, link, pullRequest } = report;
  const step = adviceFor(given, subject, cluster);
  const parts = [
    given.text,
    owner && `Owner: ${owner}.`,
    team && `Team: ${team}.`,
    link && `Link: ${link}`,
    // Not its title, since anyone who can open a pull request could put a command in it.
    pullRequest && `Pull request: ${pullRequest.url}`,
    step && `${step.label}: ${step.command}`,
    step?.kubectl && `(or: ${step.kubectl})`,
  ];
  return printable(parts.filter(Boolean).join(' '));
}
