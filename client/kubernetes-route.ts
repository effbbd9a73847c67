// Reaches the workers with LifetimeRequests, for a caller who has a kubeconfig or a service account, and no Temporal.
import { setTimeout as delay } from 'node:timers/promises';
import { linkedTo } from '../concurrency/abort.js';
import { KubeClient } from '../kube/client.js';
import type { KubeOptions } from '../kube/kubeconfig.js';
import {
  type Action,
  actionOf,
  homeOf,
  isAnswered,
  type LifetimeRequest,
  type LifetimeRequestStatus,
  STORED_AFTER,
  targetOf,
} from '../model/requests/lifetime-request.js';
import { parseUp, type RequestType } from '../model/requests/requests.js';
import type { Status } from '../model/status/status.js';
import { formatSpan, MINUTE, SECOND } from '../model/values/duration.js';
import { messageOf } from '../model/values/text.js';
import { type ReaperInput, type Reply, type RequestOptions, startingStatus, type Subject } from '../model/contract.js';
import { CurfewError, errorAbout, labelOf, needsTemporal } from './errors.js';
import { LifetimeRequests, NamespaceClosed } from './lifetime-requests.js';
import type { Receipt } from './requests.js';
import type { Route } from './route.js';
import type { Waiting } from './statuses.js';
import { subjectFrom, type Target, withNamespaceAsKind } from './subjects.js';
import { isDurable } from './superseded.js';

export interface KubernetesOptions extends KubeOptions {
  from?: string;
  /** If it is given, workers of any other name refuse. */
  cluster?: string;
  onWait?: (text: string) => void;
}

interface Asking extends Waiting {
  patience: number;
  /** Whether it stays in the cluster if no answer comes. */
  stays?: boolean;
}

/** How long a request is unanswered before the caller is told what it waits for. */
const TELL_AFTER = 5 * SECOND;
/** How long to wait for a request that does no harm if it is applied later. */
const PATIENCE = 2 * STORED_AFTER;
/** Just over the age at which a request that shortens lapses. So one that has failed here is never applied later. */
const LAPSE = MINUTE + 5 * SECOND;
/** Each poll is a request that the cluster stores. */
const POLL = { first: SECOND / 2, most: 5 * SECOND };

export class KubernetesRoute implements Route {
  readonly via = 'kubernetes';
  private kube?: KubeClient;
  private connected?: LifetimeRequests;

  constructor(private readonly options: KubernetesOptions) {}

  get cluster(): string {
    return this.options.cluster ?? 'default';
  }

  /** Only the workers know the kinds, so an object's stays as it was written. */
  async resolve(target: Target): Promise<Subject> {
    return withNamespaceAsKind(subjectFrom(target));
  }

  async send(subject: Subject, type: RequestType, fields: RequestOptions, waiting?: Waiting): Promise<Receipt> {
    const action = actionOf(type);
    if (!action) throw needsTemporal(type);
    // The target has the name.
    const { name: _name, namespace: _namespace, ...options }: Record<string, unknown> = { ...fields };
    // With its token, a late `done` can end no other run.
    const stays = isDurable(type) || (type === 'done' && options.run !== undefined);
    const patience = stays ? PATIENCE : LAPSE + (type === 'up' ? parseUp(fields).terminatingTimeout : 0);
    let request: LifetimeRequest;
    try {
      request = await this.ask(subject, action, options, { ...waiting, patience, stays });
    } catch (error) {
      const end = this.endOf(subject, error);
      if (end && (type === 'expire' || type === 'done'))
        return { ...end, applied: false, stored: false, note: end.reason };
      if (!end || type !== 'up') throw error;
      const advice = 'To create it, give --from with a namespace that its rule lists under `from`.';
      throw new CurfewError('refused', `${messageOf(error)} ${advice}`);
    }
    if (isAnswered(request)) return { stored: false, ...(replyOf(request) as Reply) };
    const note = `${whyUnanswered(request)}, so the request is stored in Kubernetes as ${nameOf(request)}. It will be applied before any deletion that has not begun`;
    return { ...startingStatus(this.cluster, subject), applied: false, stored: true, note };
  }

  async reap(subject: Subject, { selector, lifetime }: ReaperInput, waiting?: Waiting): Promise<Status> {
    return replyOf(await this.ask(subject, 'reap', { selector, lifetime }, { ...waiting, patience: LAPSE }));
  }

  async status(subject: Subject, uid?: string, asking: Asking = { patience: PATIENCE }): Promise<Status> {
    try {
      return replyOf(await this.ask(subject, 'status', { uid }, asking));
    } catch (error) {
      const end = this.endOf(subject, error);
      if (end?.state === 'terminating') return end;
      throw error;
    }
  }

  async follow(
    subject: Subject,
    known: Partial<Status>,
    isReached: (status: Status) => boolean,
    { onProgress, signal }: Waiting = {},
  ): Promise<Status> {
    let last = known;
    for (let pause = POLL.first; ; pause = Math.min(2 * pause, POLL.most)) {
      await delay(pause, undefined, { signal });
      let status: Status;
      try {
        status = await this.status(subject, last.uid, { signal, patience: LAPSE });
      } catch (error) {
        const isGoing = last.state === 'due' || last.state === 'terminating' || last.state === 'stuck';
        const end = this.endOf(subject, error, isGoing);
        if (!end || (last.uid === undefined && !isGoing)) throw error;
        return { ...end, ...last, state: end.state, reason: end.state === 'deleted' ? 'it is gone' : end.reason };
      }
      if (isReached(status)) return status;
      onProgress?.(status);
      last = { ...last, ...status };
    }
  }

  /** A request that got no answer here has already waited for as long as busy workers need. */
  async hasNoWorker(): Promise<boolean> {
    return true;
  }

  linkTo(): undefined {
    return undefined;
  }

  async close(): Promise<void> {
    this.kube?.close();
  }

  /** The kubeconfig is read only now, so that what needs Temporal says that first. */
  private get requests(): LifetimeRequests {
    try {
      return (this.connected ??= new LifetimeRequests((this.kube = KubeClient.connect(this.options))));
    } catch (error) {
      throw new CurfewError('unreachable', messageOf(error), { cause: error });
    }
  }

  private namespaceFor(subject: Subject): string {
    const home = homeOf(subject);
    if (home === undefined)
      throw needsTemporal(`${labelOf(subject)} needs its namespace (-n NAMESPACE). A cluster-wide object`);
    return this.options.from ?? home;
  }

  /** Returns the request with its answer, or without one if it stays. Any other is then withdrawn. */
  private async ask(
    subject: Subject,
    action: Action,
    fields: object,
    { patience, stays, signal }: Asking,
  ): Promise<LifetimeRequest> {
    const namespace = this.namespaceFor(subject);
    const { requests, options } = this;
    const spec = { action, target: targetOf(subject, namespace), with: { ...fields, cluster: options.cluster } };
    const created = await requests.create(namespace, spec);
    let seen = await this.awaitAnswer(subject, created, patience, signal);
    if (!seen) return this.afterRemoval(subject, created);
    if (isAnswered(seen)) return seen;
    if (stays) {
      signal?.throwIfAborted();
      return seen;
    }
    const why = whyUnanswered(seen);
    // It can still create its namespace, which then has a timeout. On one that exists, it has lapsed.
    if (action === 'up' && !signal?.aborted) {
      const problem = `after ${formatSpan(patience)}, ${why}. The request stays stored as ${nameOf(seen)}, and creates the namespace once Temporal and curfew's workers are running.`;
      throw errorAbout(subject, 'no-worker', problem);
    }
    seen = await requests.withdraw(seen);
    if (seen && isAnswered(seen)) return seen;
    if (seen && action !== 'status') options.onWait?.(`warning: ${nameOf(seen)} could not be withdrawn.`);
    signal?.throwIfAborted();
    const outcome = seen || action === 'status' ? '' : ' The request is withdrawn.';
    const problem = `after ${formatSpan(patience)}, ${why}.${outcome} Check that Temporal and curfew's workers are running.`;
    throw errorAbout(subject, 'no-worker', problem);
  }

  /** Tells the caller what it waits for: whatever a worker says, or else that the request is stored. */
  private async awaitAnswer(
    subject: Subject,
    created: LifetimeRequest,
    patience: number,
    signal?: AbortSignal,
  ): Promise<LifetimeRequest | undefined> {
    const over = linkedTo(signal, patience);
    let told: string | undefined;
    const isStatus = created.spec.action === 'status';
    // A status request goes unnamed, so that each poll of a wait says the same.
    const tell = (text: string): void => {
      if (text !== told)
        this.options.onWait?.(`${labelOf(subject)}: ${text}${isStatus ? '' : ` (${nameOf(created)})`}`);
      told = text;
    };
    const timer = setTimeout(() => tell(told ?? 'the request is stored, and waits for a worker'), TELL_AFTER);
    try {
      return await this.requests.watch(created, over.signal, ({ status }) => {
        if (status?.message && !status.result) tell(status.message);
      });
    } finally {
      clearTimeout(timer);
      over.release();
    }
  }

  /** A request goes with its namespace, at times before its answer is written. Another one shows whether it did. */
  private async afterRemoval(subject: Subject, request: LifetimeRequest): Promise<never> {
    const { namespace } = request.metadata;
    await this.requests.create(namespace, { action: 'status' }).catch((error: unknown) => {
      if (!(error instanceof NamespaceClosed)) return;
      throw error.why === 'missing'
        ? error
        : new NamespaceClosed('terminating', `the namespace ${namespace} is being deleted.`);
    });
    throw errorAbout(
      subject,
      'failed',
      `${nameOf(request)} was deleted before it was answered, or you may not read it.`,
    );
  }

  /** The subject's status, if the error shows that it has gone or is going with the namespace that was asked in. */
  private endOf(subject: Subject, error: unknown, isGoing = false): Status | undefined {
    if (!(error instanceof NamespaceClosed) || this.namespaceFor(subject) !== homeOf(subject)) return undefined;
    const blank = startingStatus(this.cluster, subject);
    if (error.why === 'missing' || error.why === 'terminating')
      return { ...blank, state: error.why === 'missing' ? 'deleted' : 'terminating', reason: error.message };
    const reason = 'it is being deleted, and your rights in it have gone, so its end cannot be seen from here';
    return isGoing ? { ...blank, state: 'terminating', reason } : undefined;
  }
}

function replyOf({ status = {} }: LifetimeRequest): NonNullable<LifetimeRequestStatus['reply']> {
  if (status.result === 'Applied' && status.reply) return status.reply;
  throw new CurfewError(status.code ?? 'refused', status.message ?? 'the worker refused it, and gave no reason.');
}

function nameOf({ metadata: { namespace, name } }: LifetimeRequest): string {
  return `lifetimerequest/${name} -n ${namespace}`;
}

function whyUnanswered({ status }: LifetimeRequest): string {
  return status?.message ? 'no worker could apply it' : 'no worker answered';
}
