import { checkRequest, type DeadlineRequestType, parseReap, type RequestType } from '../model/requests/requests.js';
import { hasEnded, type Status } from '../model/status/status.js';
import type {
  CancelOptions,
  DoneOptions,
  ExpireOptions,
  ExtendOptions,
  FinalizeOptions,
  ReaperInput,
  RequestOptions,
  Subject,
  UpOptions,
  WakeOptions,
} from '../model/contract.js';
import { messageOf } from '../model/values/text.js';
import { type BulkResult, sendToAll } from './bulk.js';
import { checked, needsTemporal } from './errors.js';
import { type HistoryEntry, historyOf } from './history.js';
import { list, type Listed, type ListFilter } from './listing.js';
import type { Receipt } from './requests.js';
import { checkTakes, type Route, type Via } from './route.js';
import type { Waiting } from './statuses.js';
import { subjectFrom, type Target } from './subjects.js';
import { isDurable } from './superseded.js';
import { TemporalRoute } from './temporal-route.js';
import type { TemporalClient } from './temporal.js';
import { checkWorkers } from './workers.js';

function extendOptions(extension: string | ExtendOptions): ExtendOptions {
  return typeof extension === 'string' ? { by: extension } : extension;
}

/** What the caller knows of it. A status can be a target. */
function knownOf(target: Target): Partial<Status> {
  return typeof target === 'string' ? {} : target;
}

/** Controls one cluster's workflows, by Temporal or through Kubernetes. */
export class Curfew {
  /** @internal Use `connect`. */
  constructor(private readonly route: Route) {}

  get via(): Via {
    return this.route.via;
  }

  get cluster(): string {
    return this.route.cluster;
  }

  /** Creates an ephemeral namespace, or begins a new run in it. The answer's `run` is the run token. */
  async up(name: string, options: UpOptions = {}, waiting?: Waiting): Promise<Receipt & { run: string }> {
    const receipt = await this.request(name, 'up', { ...options, name }, waiting);
    return { ...receipt, run: receipt.run ?? '' };
  }

  /** Moves the deadline later, by a duration such as `30m` or to a time. */
  extend(target: Target, extension: string | ExtendOptions, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'extend', extendOptions(extension), waiting);
  }

  /** Holds it, for ever or until a time. */
  hold(target: Target, options: CancelOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'cancel', options, waiting);
  }

  /** Another name for `hold`. */
  cancel(target: Target, options?: CancelOptions, waiting?: Waiting): Promise<Receipt> {
    return this.hold(target, options, waiting);
  }

  resume(target: Target, options: RequestOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'resume', options, waiting);
  }

  /** Says that a namespace is in use, which starts its idle time again. */
  touch(target: Target, options: RequestOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'touch', options, waiting);
  }

  /** Lets a namespace's pods run again, and keeps it awake for a while. Follow with `waitUntilAwake` for the pods. */
  wake(target: Target, options: WakeOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'wake', options, waiting);
  }

  /** Stops a namespace's pods until its next hours begin, or a wake. */
  sleep(target: Target, options: RequestOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'sleep', options, waiting);
  }

  /** Makes it due now. Follow with `wait` to see it gone. */
  expire(target: Target, options: ExpireOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'expire', options, waiting);
  }

  /** Reports a run's outcome, which starts the grace. */
  done(target: Target, options: DoneOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'done', options, waiting);
  }

  /** Lets one that was found overdue be deleted. If it waits for approval, its notice begins now. */
  approve(target: Target, options: RequestOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request(target, 'approve', options, waiting);
  }

  /** Approves many, such as `list({ awaitingApproval: true })`, and answers with a receipt or an error for each. */
  approveAll(targets: readonly Target[], waiting?: Waiting): Promise<BulkResult[]> {
    return this.requestAll(targets, 'approve', {}, waiting);
  }

  extendAll(targets: readonly Target[], extension: string | ExtendOptions, waiting?: Waiting): Promise<BulkResult[]> {
    return this.requestAll(targets, 'extend', extendOptions(extension), waiting);
  }

  holdAll(targets: readonly Target[], options: CancelOptions = {}, waiting?: Waiting): Promise<BulkResult[]> {
    return this.requestAll(targets, 'cancel', options, waiting);
  }

  resumeAll(targets: readonly Target[], waiting?: Waiting): Promise<BulkResult[]> {
    return this.requestAll(targets, 'resume', {}, waiting);
  }

  wakeAll(targets: readonly Target[], options: WakeOptions = {}, waiting?: Waiting): Promise<BulkResult[]> {
    return this.requestAll(targets, 'wake', options, waiting);
  }

  sleepAll(targets: readonly Target[], waiting?: Waiting): Promise<BulkResult[]> {
    return this.requestAll(targets, 'sleep', {}, waiting);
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

  /** Starts a pod reaper, and answers once it has listed the pods. Starting the same one again changes nothing. */
  async reap(input: ReaperInput, waiting?: Waiting): Promise<Status> {
    const { name, namespace } = checked(() => parseReap(input));
    return this.route.reap({ kind: 'reaper', name, namespace }, input, waiting);
  }

  /** Frees a Terminating namespace as soon as its rule holds, and answers after the first check. */
  finalize(name: string, options: FinalizeOptions = {}, waiting?: Waiting): Promise<Receipt> {
    return this.request({ kind: 'finalizer', name }, 'finalize', { ...options, name }, waiting);
  }

  /** Makes one mark-and-sweep pass over a namespace's ConfigMaps now. */
  gc(namespace: string, waiting?: Waiting): Promise<Receipt> {
    return this.request({ kind: 'config', name: namespace }, 'collect', { namespace }, waiting);
  }

  /** The status, also of a workflow that has ended. A namespace or object that has lost its workflow is adopted first. */
  async status(target: Target): Promise<Status> {
    return this.route.status(await this.resolve(target));
  }

  /** Waits until it has ended, and answers with its last status, also if a new one has taken its name by then. */
  async wait(target: Target, waiting?: Waiting): Promise<Status> {
    return this.route.follow(await this.resolve(target), knownOf(target), ({ state }) => hasEnded(state), waiting);
  }

  /** Waits until a namespace is awake and its workloads have their pods, or it has ended. */
  async waitUntilAwake(target: Target, waiting?: Waiting): Promise<Status> {
    const isOver = ({ state, asleep, sleepPhase }: Status): boolean => hasEnded(state) || (!asleep && !sleepPhase);
    return this.route.follow(await this.resolve(target), knownOf(target), isOver, waiting);
  }

  /** Every open workflow, soonest deadline first, or those that have ended. It needs no worker. */
  async list(filter: ListFilter = {}): Promise<Listed[]> {
    return list(this.temporalFor('list'), filter);
  }

  /** Who asked for what, and what curfew did, oldest first. */
  async history(target: Target): Promise<HistoryEntry[]> {
    return historyOf(this.temporalFor('history'), await this.resolve(target));
  }

  /** The target with an object's kind in full: `deploy` becomes `deployments.apps`. */
  resolve(target: Target): Promise<Subject> {
    return this.route.resolve(target);
  }

  /** Why requests would not be answered just now; undefined if a worker answers, or is busy with other tasks. */
  async workerProblem(timeout?: number): Promise<string | undefined> {
    const temporal = this.temporalFor('workerProblem');
    return checkWorkers(temporal, timeout).then(
      (workers) => (workers === 'none' ? temporal.noWorker : undefined),
      messageOf,
    );
  }

  /** The workflow's page in the Web UI, if the UI's address is known. An object's kind must be in full. */
  linkTo(target: Target): string | undefined {
    return this.route.linkTo(subjectFrom(target));
  }

  close(): Promise<void> {
    return this.route.close();
  }

  private temporalFor(what: string): TemporalClient {
    if (this.route instanceof TemporalRoute) return this.route.temporal;
    throw needsTemporal(what);
  }

  private async request(target: Target, type: RequestType, fields: object, waiting?: Waiting): Promise<Receipt> {
    checked(() => checkRequest(type, fields));
    const subject = await this.resolve(target);
    checkTakes(subject, type);
    waiting?.signal?.throwIfAborted();
    return this.route.send(subject, type, fields, waiting);
  }

  private async requestAll(
    targets: readonly Target[],
    type: DeadlineRequestType,
    fields: RequestOptions,
    waiting?: Waiting,
  ): Promise<BulkResult[]> {
    checked(() => checkRequest(type, fields));
    const sendOne = (target: Target): Promise<Receipt> =>
      this.request(target, type, { ...fields, uid: knownOf(target).uid }, waiting);
    // A request that keeps is stored where no worker answers, so each is worth sending.
    const isHopeless = async (): Promise<boolean> => !isDurable(type) && this.route.hasNoWorker();
    return sendToAll(isHopeless, targets, sendOne, waiting?.signal);
  }
}
