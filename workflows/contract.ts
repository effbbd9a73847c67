// The names, ids and payloads that clients, people and other languages' SDKs depend on.
import type { Kind, Note, Status } from '../model/status.js';

export type { Kind, Note, State, Status } from '../model/status.js';

export const WORKFLOW_TYPES = {
  namespace: 'namespaceLifecycle',
  reaper: 'podReaper',
  finalizer: 'namespaceFinalizer',
  config: 'configCollector',
} as const satisfies Record<Kind, string>;

/** Ties a cluster name to one cluster, and answers `ping` for as long as a worker is alive. */
export const BINDING_TYPE = 'clusterBinding';

export const STATUS_QUERY = 'status';
export const PING_QUERY = 'ping';
/** The watcher's "look again". It carries no instructions. */
export const LOOK_SIGNAL = 'look';
/** Takes back, by its request id, an update that the client gave up on. Temporal would still deliver it. */
export const WITHDRAW_SIGNAL = 'withdraw';

export const STATE_ATTRIBUTE = 'CurfewState';
export const DEADLINE_ATTRIBUTE = 'CurfewDeadline';

/** The types of the failures that workflows and updates end with. */
export const FAILURE = {
  invalid: 'InvalidInput',
  refused: 'Refused',
  /** Not written yet, and still in the inbox. Sending it again with the same request id waits for the answer. */
  queued: 'Queued',
} as const;

/** What a workflow looks after. */
export interface Subject {
  kind: Kind;
  name: string;
  /** For a reaper: where it works. */
  namespace?: string;
}

const QUEUE_PREFIX = 'curfew-';

export function taskQueueOf(cluster: string): string {
  return QUEUE_PREFIX + cluster;
}

/** The queue decides. A replay runs on a queue of its own, and there the id has to. */
export function clusterOf({ taskQueue, workflowId }: { taskQueue: string; workflowId: string }): string {
  return taskQueue.startsWith(QUEUE_PREFIX) ? taskQueue.slice(QUEUE_PREFIX.length) : (workflowId.split('.')[0] ?? '');
}

/** Ids use dots, since the Web UI has had trouble with `/` and `:`. No name has a dot in it. */
export function workflowIdOf(cluster: string, { kind, name, namespace }: Subject): string {
  return [cluster, kind, ...(kind === 'reaper' ? [namespace] : []), name].join('.');
}

export function subjectOf(workflowId: string): Subject | undefined {
  const [, kind = '', first, second] = workflowId.split('.');
  if (!Object.hasOwn(WORKFLOW_TYPES, kind) || first === undefined) return undefined;
  return second === undefined
    ? { kind: kind as Kind, name: first }
    : { kind: kind as Kind, name: second, namespace: first };
}

export function bindingIdOf(cluster: string): string {
  return `${cluster}.binding`;
}

export interface StartOptions {
  workflowId: string;
  taskQueue: string;
  staticSummary: string;
}

/** The workflow task timeout stays at Temporal's 10 s. With less, a worker short of CPU redoes tasks without end. */
export function startOptionsOf(cluster: string, subject: Subject): StartOptions {
  return {
    workflowId: workflowIdOf(cluster, subject),
    taskQueue: taskQueueOf(cluster),
    staticSummary: summaryOf(subject),
  };
}

/** Starts a workflow which only looks: it creates, labels and begins nothing. */
export function adoptingOptionsOf(
  cluster: string,
  subject: Subject,
): StartOptions & { args: [LifecycleInput | FinalizerInput | CollectorInput] } {
  const { kind, name } = subject;
  const input = kind === 'config' ? { namespace: name } : kind === 'namespace' ? { name, adopt: true } : { name };
  return { ...startOptionsOf(cluster, subject), args: [input] };
}

/** The one line that the Web UI shows for a workflow. */
function summaryOf({ kind, name, namespace }: Subject): string {
  const summaries = {
    namespace: `Deletes the namespace ${name} at its deadline`,
    reaper: `Reaps the pods of ${name} in ${namespace}`,
    finalizer: `Frees the Terminating namespace ${name}`,
    config: `Collects unused ConfigMaps in ${name}`,
  };
  return summaries[kind];
}

export function startingStatus(cluster: string, subject: Subject): Status {
  const workflowId = workflowIdOf(cluster, subject);
  return { ...subject, state: 'starting', deadline: null, reason: 'no worker has looked yet', run: null, workflowId };
}

/** Fields that any request may carry. */
export interface RequestOptions {
  /** Requests with the same id count once. */
  requestId?: string;
  /** Refuses the request unless the namespace has this UID. */
  uid?: string;
  /** Who asks, for the audit log. */
  requester?: string;
}

export interface UpOptions extends RequestOptions {
  timeout?: string;
  grace?: string;
  failureGrace?: string;
  /** Refuse, instead of creating a namespace that is missing. */
  existing?: boolean;
  labels?: Record<string, string>;
  owner?: string;
  link?: string;
  /** How long to wait for a Terminating namespace of this name to go. Default: 5m. */
  terminatingTimeout?: string;
}

export type ExtendOptions = RequestOptions & { reason?: string } & ({ by: string } | { until: string });

export interface CancelOptions extends RequestOptions {
  until?: string;
  reason?: string;
}

export interface ExpireOptions extends RequestOptions {
  run?: string;
  force?: boolean;
}

export interface DoneOptions extends RequestOptions {
  failed?: boolean;
  run?: string;
}

export interface FinalizeOptions {
  ignoreGroups?: string[];
  workloadsOnly?: boolean;
}

export type LifecycleInput = ({ name: string } & UpOptions) | { name: string; adopt: true };
export type FinalizerInput = { name: string } & FinalizeOptions;

export interface ReaperInput {
  name: string;
  namespace: string;
  selector: string;
  lifetime: string;
}

export interface CollectorInput {
  namespace: string;
}

/** What an update answers: the status after the write, and what the request did. */
export interface Reply extends Status {
  /** False if there was nothing to do, as for a stale run token. */
  applied: boolean;
  note: string;
}

/** A workflow's memo. It can be read with no worker running, and after the workflow has ended. */
export interface Memo {
  status?: Status;
  /** The fingerprint of what the workflow last saw. */
  seen?: string;
  /** The latest lines of the timeline. The earlier ones are in the history. */
  notes?: Note[];
}
