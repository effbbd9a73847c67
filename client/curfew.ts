import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { named, tryParse } from '../model/invalid.js';
import { parseName } from '../model/names.js';
import { checkRequest, parseReap, type RequestType } from '../model/requests.js';
import { bySoonest, hasEnded, KINDS, type Status } from '../model/status.js';
import { quote } from '../model/text.js';
import {
  adoptingOptionsOf,
  type CancelOptions,
  type DoneOptions,
  type ExpireOptions,
  type ExtendOptions,
  type FinalizeOptions,
  type Kind,
  type ReaperInput,
  type RequestOptions,
  startOptionsOf,
  type Subject,
  type UpOptions,
  WORKFLOW_TYPES,
  workflowIdOf,
} from '../workflows/contract.js';
import { CurfewError } from './errors.js';
import { type HistoryEntry, historyOf } from './history.js';
import { type Receipt, send } from './requests.js';
import {
  allExecutions,
  type Execution,
  failureOf,
  labelOf,
  latestExecution,
  openExecutions,
  statusOf,
  waitFor,
  type Waiting,
} from './statuses.js';
import { Link, type TemporalOptions, temporalTarget } from './temporal.js';

export interface ConnectOptions extends TemporalOptions {
  /** Default: CURFEW_CLUSTER, or else `default`. */
  cluster?: string;
  /** The Web UI's address, for links. Default: CURFEW_UI_URL, or else a guess for Temporal Cloud and for loopback. */
  uiUrl?: string;
}

/** A namespace's name, or any other workflow, such as `{ kind: 'reaper', name, namespace }`. */
export type Target = string | Subject;

export interface ListFilter {
  kind?: Kind;
  states?: readonly Status['state'][];
  owner?: string;
}

/** Runs a parser, so that bad input is refused before anything is sent. */
function checked<T>(parse: () => T): T {
  const { value, problem } = tryParse(parse);
  if (problem !== undefined) throw new CurfewError('invalid', problem);
  return value;
}

function subjectFrom(target: Target): Subject {
  const { kind, name, namespace }: Subject = typeof target === 'string' ? { kind: 'namespace', name: target } : target;
  if (!KINDS.includes(kind)) throw new CurfewError('invalid', `${quote(kind)} is not one of ${KINDS.join(', ')}.`);
  checked(() => named('name', () => parseName(name)));
  if (kind !== 'reaper') return { kind, name };
  return { kind, name, namespace: checked(() => named("the reaper's namespace", () => parseName(namespace ?? ''))) };
}

export async function connect(options: ConnectOptions = {}): Promise<Curfew> {
  const cluster = checked(() =>
    named('cluster', () => parseName(options.cluster ?? (process.env.CURFEW_CLUSTER || 'default'))),
  );
  return new Curfew(await Link.open(temporalTarget(options), cluster), options.uiUrl ?? process.env.CURFEW_UI_URL);
}

/** Steers one cluster's workflows. It talks to Temporal only, and needs no Kubernetes credentials. */
export class Curfew {
  /** Use `connect`. */
  constructor(
    private readonly link: Link,
    private readonly uiUrl?: string,
  ) {}

  get cluster(): string {
    return this.link.cluster;
  }

  /** Creates an ephemeral namespace, or begins a new run in it. The answer's `run` is the run token. */
  async up(name: string, options: UpOptions = {}, waiting?: Waiting): Promise<Receipt & { run: string }> {
    const receipt = await this.request(name, 'up', { ...options, name }, waiting);
    return { ...receipt, run: receipt.run ?? '' };
  }

  /** Moves the deadline later, by a duration such as `30m` or to a time. */
  extend(target: Target, extension: string | ExtendOptions): Promise<Receipt> {
    return this.request(target, 'extend', typeof extension === 'string' ? { by: extension } : extension);
  }

  /** Holds it, for ever or until a time. */
  cancel(target: Target, options: CancelOptions = {}): Promise<Receipt> {
    return this.request(target, 'cancel', options);
  }

  resume(target: Target, options: RequestOptions = {}): Promise<Receipt> {
    return this.request(target, 'resume', options);
  }

  /** Makes it due now. Follow with `wait` to see it gone. */
  expire(target: Target, options: ExpireOptions = {}): Promise<Receipt> {
    return this.request(target, 'expire', options);
  }

  /** Reports a run's outcome, which starts the grace. */
  done(name: string, options: DoneOptions = {}): Promise<Receipt> {
    return this.request(name, 'done', options);
  }

  /** Runs `work` in an ephemeral namespace and reports whether it threw. If this process dies, the timeout cleans up. */
  async withNamespace<T>(
    name: string,
    options: UpOptions,
    work: (namespace: Status & { run: string }) => T | Promise<T>,
  ): Promise<T> {
    const namespace = await this.up(name, options);
    let failed = true;
    try {
      const result = await work(namespace);
      failed = false;
      return result;
    } finally {
      // The work's result matters more than the report: without one, the namespace lasts until its timeout.
      await this.done(name, { run: namespace.run, failed }).catch((error: Error) => {
        process.emitWarning(`the outcome of ${name} was not reported: ${error.message}`, 'CurfewWarning');
      });
    }
  }

  /** Starts a pod reaper, and answers after its first look. Starting the same one again changes nothing. */
  async reap(input: ReaperInput): Promise<Status> {
    const { name, namespace } = checked(() => parseReap(input));
    const subject: Subject = { kind: 'reaper', name, namespace };
    // A reaper that waited for a worker would delete pods at a time that nobody expects.
    if (!(await this.link.hasWorker())) throw new CurfewError('no-worker', this.link.noWorker);
    const memo = { reaps: `${input.selector} ${input.lifetime}` };
    const start = { ...startOptionsOf(this.link.cluster, subject), args: [input], memo };
    await this.link
      .call((client) => client.workflow.start(WORKFLOW_TYPES.reaper, start))
      .catch(async (error: unknown) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
        const running = await this.link.call((client) => client.workflow.getHandle(start.workflowId).describe());
        if (running.memo?.reaps === memo.reaps) return;
        throw new CurfewError(
          'refused',
          `${labelOf(subject)} is already running with other options. Extend it, or choose another name.`,
        );
      });
    return this.firstLook(subject);
  }

  /** Frees a Terminating namespace as soon as its rule holds, and answers after the first look. */
  finalize(name: string, options: FinalizeOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request({ kind: 'finalizer', name }, 'finalize', { ...options, name }, waiting);
  }

  /** Makes one mark-and-sweep pass over a namespace's ConfigMaps now. */
  gc(namespace: string, waiting?: Waiting): Promise<Receipt> {
    return this.request({ kind: 'config', name: namespace }, 'collect', { namespace }, waiting);
  }

  /** The status, also of a workflow that has ended. A namespace that has lost its workflow is adopted first. */
  async status(target: Target): Promise<Status> {
    const subject = subjectFrom(target);
    const execution = await latestExecution(this.link, subject);
    const intact = execution?.phase === 'RUNNING' || execution?.phase === 'COMPLETED';
    if (subject.kind === 'namespace' && !intact) return this.adopt(subject);
    if (!execution)
      throw new CurfewError('not-found', `there is no ${labelOf(subject)}. \`curfew list\` shows what there is.`);
    if (execution.phase === 'FAILED') throw await failureOf(this.link, execution);
    return this.lastKnown(execution);
  }

  /** Waits until the workflow has done its work, and answers with its last status. */
  async wait(target: Target, waiting?: Waiting): Promise<Status> {
    const subject = subjectFrom(target);
    let uid: string | undefined;
    const isOver = (execution: Execution): boolean => {
      uid ??= execution.status.uid;
      // The name may be in use again before this sees it free.
      return hasEnded(statusOf(execution).state) || (execution.status.uid ?? uid) !== uid;
    };
    return this.lastKnown(await waitFor(this.link, subject, isOver, waiting));
  }

  /** Every open workflow, soonest deadline first. It needs no worker. */
  async list({ kind, states, owner }: ListFilter = {}): Promise<Status[]> {
    return (await openExecutions(this.link))
      .map(({ status }) => status)
      .filter((each) => (kind ?? each.kind) === each.kind && (owner ?? each.owner) === each.owner)
      .filter((each) => !states?.length || states.includes(each.state))
      .toSorted(bySoonest);
  }

  /** Who asked for what, and what curfew did, oldest first. */
  async history(target: Target): Promise<HistoryEntry[]> {
    return historyOf(this.link, subjectFrom(target));
  }

  /** Why requests would not be answered just now; undefined if a worker answers. */
  async workerProblem(timeout?: number): Promise<string | undefined> {
    return (await this.link.hasWorker(timeout)) ? undefined : this.link.noWorker;
  }

  /** The workflow's page in the Web UI, if the UI's address is known. */
  linkTo(target: Target): string | undefined {
    const { connection, namespace } = this.link.target;
    const local = /^(localhost|127\.0\.0\.1):(\d+)$/.exec(connection.address);
    const cloud = /\.(tmprl\.cloud|api\.temporal\.io):\d+$/.test(connection.address)
      ? 'https://cloud.temporal.io'
      : undefined;
    // Temporal's development server puts its UI 1000 ports up.
    const base = this.uiUrl || cloud || (local && `http://${local[1]}:${Number(local[2]) + 1000}`);
    const workflowId = workflowIdOf(this.link.cluster, subjectFrom(target));
    return base
      ? `${base.replace(/\/+$/, '')}/namespaces/${encodeURIComponent(namespace)}/workflows/${workflowId}`
      : undefined;
  }

  close(): Promise<void> {
    return this.link.close();
  }

  private async request<Fields extends object>(
    target: Target,
    type: RequestType,
    fields: Fields,
    waiting?: Waiting,
  ): Promise<Receipt> {
    const subject = subjectFrom(target);
    const steerable =
      subject.kind === 'namespace' || subject.kind === 'reaper' || type === 'finalize' || type === 'collect';
    if (!steerable) throw new CurfewError('invalid', `${labelOf(subject)} has no deadline to ${type}.`);
    checked(() => checkRequest(type, fields));
    return send(this.link, subject, type, fields, waiting);
  }

  private async adopt(subject: Subject): Promise<Status> {
    const start = adoptingOptionsOf(this.link.cluster, subject);
    await this.link.call((client) =>
      client.workflow.start(WORKFLOW_TYPES.namespace, { ...start, workflowIdConflictPolicy: 'USE_EXISTING' }),
    );
    return this.firstLook(subject);
  }

  private async firstLook(subject: Subject): Promise<Status> {
    const hasLooked = ({ status, phase }: Execution): boolean =>
      status.state !== 'starting' || status.error !== undefined || phase !== 'RUNNING';
    return this.lastKnown(await waitFor(this.link, subject, hasLooked));
  }

  /** A run that found no namespace must not hide the one that saw it go. */
  private async lastKnown(execution: Execution): Promise<Status> {
    const { subject, status } = execution;
    const foundNothing =
      status.uid === undefined && hasEnded(status.state) && ['namespace', 'finalizer'].includes(subject.kind);
    if (!foundNothing) return statusOf(execution);
    const earlier = (await allExecutions(this.link, subject)).findLast((each) => each.status.uid !== undefined);
    if (earlier) return hasEnded(earlier.status.state) ? earlier.status : status;
    if (subject.kind === 'finalizer') return status;
    throw new CurfewError('not-found', status.reason);
  }
}
