// The names, ids and payloads that clients, people and other languages' SDKs depend on.
import type { Kind, Note, Status } from './status/status.js';
import type { Subject } from './status/subject.js';
import { byteLength, digest, escapeMarkdown, truncate } from './values/text.js';

export type { Kind, Note, State, Status } from './status/status.js';
export type { Subject };

export const WORKFLOW_TYPES = {
  namespace: 'namespaceLifecycle',
  reaper: 'podReaper',
  finalizer: 'namespaceFinalizer',
  config: 'configCollector',
  object: 'objectLifecycle',
} as const satisfies Record<Kind, string>;

/** Ties a cluster name to one cluster, and answers `ping` for as long as a worker is alive. */
export const BINDING_TYPE = 'clusterBinding';

/** Open while the breaker holds objects. The watcher ends it with CLOSE_SIGNAL. */
export const BREAKER_TYPE = 'breakerNotice';
export const CLOSE_SIGNAL = 'close';

export const STATUS_QUERY = 'status';
export const PING_QUERY = 'ping';
/** The watcher sends it to make a workflow reconcile. It has no payload. */
export const LOOK_SIGNAL = 'look';
/** Takes back, by its request id, an update that the client gave up on. Temporal would still deliver it. */
export const WITHDRAW_SIGNAL = 'withdraw';

/**
 * A header on an update: when it was sent, in milliseconds by Temporal's clock as far as the sender knows it. Temporal
 * delivers an update however long ago its sender left, and only this tells the workflow how old it is.
 */
export const SENT_AT_HEADER = 'curfew-sent-at';

/** The types of the failures that workflows and updates end with. */
export const FAILURE = {
  invalid: 'InvalidInput',
  /** Its details are `[{ notFound: true }]` if there is no such object. */
  refused: 'Refused',
  /** Too old to be trusted, and not queued. Its details are `[{ now }]`: a sender that is still there sends it again. */
  stale: 'Stale',
  /** Not written yet, and still queued. Sending it again with the same request id waits for the answer. */
  queued: 'Queued',
} as const;

const QUEUE_PREFIX = 'curfew-';

export function taskQueueOf(cluster: string): string {
  return QUEUE_PREFIX + cluster;
}

/** Reads the cluster's name from the task queue. A replay has a queue of its own, so there it uses the workflow id. */
export function clusterOf({ taskQueue, workflowId }: { taskQueue: string; workflowId: string }): string {
  return taskQueue.startsWith(QUEUE_PREFIX) ? taskQueue.slice(QUEUE_PREFIX.length) : (workflowId.split('.')[0] ?? '');
}

const MAX_ID_LENGTH = 255;

/** A dot becomes `_`, and any other sign but `-` its UTF-16 code after a `~`. */
function escapeForId(text: string): string {
  return text.replace(/[^a-zA-Z0-9-]/g, (sign) =>
    sign === '.' ? '_' : `~${sign.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function unescapeFromId(text: string): string {
  return text.replace(/_|~([0-9a-f]{4})/g, (_, code?: string) =>
    code ? String.fromCharCode(parseInt(code, 16)) : '.',
  );
}

/** Ids use dots, since the Web UI has had trouble with `/` and `:`. A cluster-wide object has an empty namespace. */
export function workflowIdOf(cluster: string, { kind, name, namespace = '', resource = '' }: Subject): string {
  if (kind !== 'object') return [cluster, kind, ...(kind === 'reaper' ? [namespace] : []), name].join('.');
  const id = [cluster, kind, escapeForId(resource), namespace, escapeForId(name)].join('.');
  return id.length <= MAX_ID_LENGTH ? id : `${id.slice(0, MAX_ID_LENGTH - 15)}~~${digest(id)}`;
}

/** An id that was too long gives the subject only roughly. The workflow's status has it in full. */
export function subjectOf(workflowId: string): Subject | undefined {
  const [, kind = '', first, second, third = ''] = workflowId.split('.');
  if (!Object.hasOwn(WORKFLOW_TYPES, kind) || first === undefined) return undefined;
  if (kind === 'object')
    return { kind, resource: unescapeFromId(first), namespace: second || undefined, name: unescapeFromId(third) };
  return second === undefined
    ? { kind: kind as Kind, name: first }
    : { kind: kind as Kind, name: second, namespace: first };
}

export function breakerIdOf(cluster: string): string {
  return `${cluster}.breaker`;
}

/** A workflow whose memo is a KindsMemo. Commands have no discovery, so they learn the kinds' names from it. */
export function kindsIdOf(cluster: string): string {
  return `${cluster}.kinds`;
}

export interface KindsMemo {
  kinds: { resource: string; kind: string; singular: string; shortNames: string[]; namespaced: boolean }[];
}

export function bindingIdOf(cluster: string): string {
  return `${cluster}.binding`;
}

interface StartOptions {
  workflowId: string;
  taskQueue: string;
  staticSummary: string;
  staticDetails?: string;
}

/** The workflow task timeout stays at Temporal's 10 s. With less, a worker short of CPU redoes tasks without end. */
export function startOptionsOf(cluster: string, subject: Subject): StartOptions {
  return {
    workflowId: workflowIdOf(cluster, subject),
    taskQueue: taskQueueOf(cluster),
    staticSummary: summaryOf(subject),
  };
}

/** Starts a workflow for what is already there. It creates no namespace, sets no label and begins no run. */
export function adoptingOptionsOf(
  cluster: string,
  subject: Subject,
): StartOptions & { args: [LifecycleInput | FinalizerInput | CollectorInput | ObjectInput] } {
  const { kind, name, namespace, resource } = subject;
  const inputs = {
    namespace: { name, adopt: true },
    config: { namespace: name },
    object: { resource, namespace, name },
  };
  const input = kind === 'reaper' || kind === 'finalizer' ? { name } : inputs[kind];
  // "Start Workflow Like This One" shows this in its form, beside the input that it has copied.
  const staticDetails =
    kind === 'namespace'
      ? 'To create the namespace again, run `curfew up`. Start Workflow Like This One creates nothing.'
      : undefined;
  return { ...startOptionsOf(cluster, subject), staticDetails, args: [input] };
}

const MAX_SUMMARY_BYTES = 200;

/** The one line that the Web UI shows for a workflow. */
export function summaryOf({ kind, name, namespace, resource }: Subject): string {
  const summaries = {
    namespace: `Deletes the namespace ${name} at its deadline`,
    reaper: `Reaps the pods of ${name} in ${namespace}`,
    finalizer: `Frees the Terminating namespace ${name}`,
    config: `Collects unused ConfigMaps in ${name}`,
    object: `Deletes ${resource}/${name}${namespace ? ` in ${namespace}` : ''} at its deadline`,
  };
  let summary = truncate(summaries[kind], MAX_SUMMARY_BYTES);
  while (byteLength(escapeMarkdown(summary)) > MAX_SUMMARY_BYTES)
    summary = truncate(summary, Math.floor(summary.length * 0.9));
  return escapeMarkdown(summary);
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
  /** The timeout, unless a rule gives the namespace a lifetime. */
  defaultTimeout?: string;
  /** Delete it once it has been unused for this long. */
  idle?: string;
  grace?: string;
  failureGrace?: string;
  /** Refuse, instead of creating a namespace that is missing. */
  existing?: boolean;
  labels?: Record<string, string>;
  owner?: string;
  link?: string;
  /** The URL of the pull request that it ends with. */
  pullRequest?: string;
  /** How long to wait for a Terminating namespace of this name to go. Default: 5m. */
  terminatingTimeout?: string;
}

export type ExtendOptions = RequestOptions & { reason?: string } & ({ by: string } | { until: string });

export interface CancelOptions extends RequestOptions {
  until?: string;
  /** Leaves a hold that lasts as long or longer, where it would replace it. */
  keepLonger?: boolean;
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

export interface WakeOptions extends RequestOptions {
  /** How long it stays awake at least. Default: its `sleepAfter`, or 2h. */
  for?: string;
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

export interface ObjectInput {
  /** As `kubectl api-resources -o name` prints it. */
  resource: string;
  /** Absent for a cluster-wide object. */
  namespace?: string;
  name: string;
}

export interface CollectorInput {
  namespace: string;
}

/** What an update answers: the status after the write, and what the request did. */
export interface Reply extends Status {
  /** False if there was nothing to do, as for a stale run token. */
  applied: boolean;
  /** True if Temporal holds the request, but it is not written on the object. It is applied before any deletion. */
  stored?: boolean;
  note: string;
}

/** A workflow's memo. It can be read with no worker running, and after the workflow has ended. */
export interface Memo {
  status?: Status;
  /** The fingerprint of what the workflow last saw. */
  seen?: string;
  /** The latest lines of the timeline. The earlier ones are in the history. */
  notes?: Note[];
  /** The last status of each earlier object of this name that this run followed. */
  predecessors?: (Status & { endedAt: string })[];
  /** All that a run keeps once it has continued as new. The latest run has the status. */
  continued?: Subject & { reason: string };
}
