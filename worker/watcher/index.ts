import { randomUUID } from 'node:crypto';
import type { Dependencies } from '../../activities/shared/dependencies.js';
import { type Execution, openExecutions } from '../../client/statuses.js';
import type { TemporalClient } from '../../client/temporal.js';
import { quietDelay } from '../../concurrency/abort.js';
import type { Summary } from '../../model/lifecycle/fingerprint.js';
import { staleAttributes } from '../../model/status/attributes.js';
import { isTarget, type Subject } from '../../model/status/subject.js';
import { SECOND } from '../../model/values/duration.js';
import { messageOf, plural } from '../../model/values/text.js';
import type { WorkerConnection } from '../temporal/connection.js';
import { ActivityWatcher, needsActivity } from './activity.js';
import { COUNTING_TIME } from './breaker.js';
import { ConfigWatcher } from './configmaps.js';
import type { WatchContext } from './context.js';
import { FinalizerWatcher } from './finalizers.js';
import { isReconciling, LifecycleWatcher } from './lifecycles.js';
import { type OpenWorkflow, openWorkflowOf, Resync } from './resync.js';
import { Targets } from './targets.js';
import { Watches } from './watches.js';
import { type Again, WorkQueue } from './work-queue.js';
import { memoField, Workflows } from './workflows.js';

interface WatcherOptions extends Omit<WatchContext, 'watches' | 'queue' | 'workflows' | 'now'> {
  temporal: TemporalClient;
  connection: WorkerConnection;
}

interface ResyncHooks {
  /** Restores what a lost database took with it, before any workflow is started. Returns the usable search attributes. */
  prepare: () => Promise<string[]>;
  counted: (open: OpenWorkflow[]) => void;
}

const RETRY_INTERVAL = 5 * SECOND;

/** Every worker has one. It starts workflows and wakes them, and decides nothing. */
export class Watcher {
  readonly watches: Watches;
  readonly targets: Targets;
  private readonly lifecycles: LifecycleWatcher;
  private readonly finalizers: FinalizerWatcher;
  private readonly configs: ConfigWatcher;
  private readonly activity: ActivityWatcher;
  private readonly workflows: Workflows;
  private readonly queue: WorkQueue;
  private readonly resync: Resync;
  /** The usable search attributes. The id is new whenever they change. */
  private indexing = { id: '', usable: [] as string[] };
  private warnedAt = -Infinity;
  private resyncNow = new AbortController();

  constructor(private readonly options: WatcherOptions) {
    const { kube, connection, settings, logger, signal } = options;
    const workflows = (this.workflows = new Workflows(connection, settings.cluster, logger));
    const queue = (this.queue = new WorkQueue((key, error) => this.warnOfFailure(key, error), signal));
    this.watches = new Watches(kube, settings.watch.timeout, signal, logger);
    const context = { ...options, watches: this.watches, queue, workflows, now: () => kube.clock.now() };
    this.targets = new Targets(context, {
      changed: (...change) => this.targetChanged(...change),
      namespaceChanged: (name, before) => this.finalizers.changed(name, before),
      pauseChanged: () => this.pauseChanged(),
    });
    this.lifecycles = new LifecycleWatcher(context, this.targets);
    this.finalizers = new FinalizerWatcher(context, this.targets.namespaces);
    this.configs = new ConfigWatcher(context);
    this.activity = new ActivityWatcher(context, this.targets);
    this.resync = new Resync(this.targets, this.lifecycles, this.finalizers, this.configs);
    signal.addEventListener('abort', () => this.resyncNow.abort());
  }

  async start(): Promise<void> {
    await Promise.all([this.targets.start(), this.configs.start()]);
    const { rules } = this.options.settings;
    await this.activity.start(rules.some(({ idle }) => idle !== null));
  }

  readonly inspect: Dependencies['inspect'] = async (subject) => {
    const found = await this.options.connection.describe(this.workflows.idOf(subject));
    return { isBusy: !!found && isReconciling(found), status: found && memoField(found, 'status') };
  };

  /** Resyncs now and at every interval, until the signal fires. */
  async keepResyncing(hooks: ResyncHooks): Promise<void> {
    const { settings, logger, signal } = this.options;
    while (!signal.aborted) {
      this.resyncNow = new AbortController();
      const isComplete = await this.resyncOnce(hooks).catch((error: unknown) => {
        if (!signal.aborted) logger.warn(`the resync failed, and will be retried: ${messageOf(error)}`);
        return false;
      });
      await quietDelay(Math.min(settings.watch.repair, isComplete ? Infinity : RETRY_INTERVAL), this.resyncNow.signal);
    }
  }

  private async resyncOnce({ prepare, counted }: ResyncHooks): Promise<boolean> {
    const { temporal, logger } = this.options;
    const usable = await prepare();
    if (usable.join() !== this.indexing.usable.join()) this.indexing = { id: randomUUID(), usable };
    await this.refreshKinds();
    await this.workflows.followPullRequests(this.options.settings.forges);
    const take = (execution: Execution): OpenWorkflow => {
      this.reindex(execution);
      return openWorkflowOf(execution);
    };
    const open = await openExecutions(temporal, take).catch((error: unknown) => {
      logger.warn(`cannot list workflows, so they are checked a few at a time: ${messageOf(error)}`);
      return undefined;
    });
    if (open) counted(open);
    const { missing, behind, unverified } = this.resync.compare(open);
    for (const subject of [...missing, ...unverified]) this.recheck(subject, false);
    for (const subject of behind) this.recheck(subject, true);
    this.syncBreaker(this.targets.breaker.isTripped);
    const [started, woken] = [missing.length, behind.length];
    if (started + woken > 0)
      logger.info({ started, woken }, `resync: starting ${plural(started, 'workflow')} and waking ${woken}`);
    return open !== undefined && this.targets.breaker.isComplete;
  }

  private async refreshKinds(): Promise<void> {
    const { objects } = this.targets;
    await objects.refresh();
    const kinds = [...this.options.kinds.kinds].map(([resource, { kind, singular, shortNames, namespaced }]) => ({
      resource,
      kind,
      singular,
      shortNames,
      namespaced,
    }));
    if (objects.isStarted)
      await this.workflows.publishKinds(kinds.toSorted((a, b) => (a.resource < b.resource ? -1 : 1)));
  }

  private targetChanged(subject: Subject, before: Summary | undefined, isOfDrivers = false): void {
    const { breaker } = this.targets;
    const wasTripped = breaker.isTripped;
    this.lifecycles.changed(subject, before, isOfDrivers);
    const summary = this.targets.summary(subject);
    if (needsActivity(summary)) void this.activity.start(true);
    breaker.update(subject, summary, before?.type === 'live' ? before.deadline : undefined);
    const isBlocked = (each?: Summary): boolean => each?.type === 'live' && each.foundOverdue === 'blocked';
    const hasTripped = breaker.isTripped && !wasTripped;
    if (hasTripped || isBlocked(before) !== isBlocked(summary)) this.syncBreaker(hasTripped);
  }

  /** Holds up those whose grace had begun, and keeps the one notice open for as long as any is blocked. */
  private syncBreaker(hasTripped: boolean): void {
    const { breaker } = this.targets;
    for (const subject of hasTripped ? breaker.marked('waiting') : []) this.lifecycles.recheck(subject, 'change');
    const handle = async (): Promise<undefined> => {
      if (!breaker.isComplete) return;
      const { length: blocked } = breaker.marked('blocked');
      const count = breaker.isTripped ? breaker.count : blocked;
      if (blocked === 0) await this.workflows.closeBreakerWorkflow();
      else if (await this.workflows.openBreakerWorkflow(count)) this.options.observer.breakerTripped(count);
    };
    this.queue.add('breaker', handle, COUNTING_TIME);
  }

  private pauseChanged(): void {
    const { targets, queue, options } = this;
    options.logger.info(targets.isPaused ? 'deletion is paused' : 'deletion is not paused');
    const wakeAll = async (): Promise<Again> => {
      const left = targets.pausedUntil - options.kube.clock.now();
      if (left > 0) return left === Infinity ? undefined : { after: left };
      this.lifecycles.recheckOverdue();
      this.resync.pauseEnded();
      this.resyncNow.abort();
      return undefined;
    };
    queue.add('pause', wakeAll, 0);
  }

  private recheck(subject: Subject, isBehind: boolean): void {
    if (isTarget(subject)) return this.lifecycles.recheck(subject);
    const { workflows, resync } = this;
    const handle = async (): Promise<undefined> => {
      if ((await workflows.ensure(subject, resync.isWanted(subject))) && isBehind)
        await workflows.wake(subject, randomUUID());
    };
    this.queue.add(`${workflows.idOf(subject)} ${isBehind ? 'wake' : 'start'}`, handle, 0, 'resync');
  }

  /** Wakes a workflow that last reconciled while it could not set its attributes: once for each status and `indexing`. */
  private reindex({ subject, runId, status, seen, attributes }: Execution): void {
    if (seen === undefined) return;
    const { id, usable } = this.indexing;
    const listed = Object.fromEntries(attributes.getAll().map(({ key, value }) => [key.name, value]));
    const stale = staleAttributes(status, listed).filter((name) => usable.includes(name));
    if (stale.length === 0) return;
    const { workflows } = this;
    const eventId = JSON.stringify([id, runId, stale, status.state, status.deadline]);
    const handle = (): Promise<undefined> => workflows.wake(subject, eventId).then(() => undefined);
    this.queue.add(`${workflows.idOf(subject)} reindex`, handle, 0, 'resync');
  }

  private warnOfFailure(key: string, error: unknown): void {
    if (this.options.signal.aborted || performance.now() < this.warnedAt + 30 * SECOND) return;
    this.options.logger.warn(`cannot reach ${key}, and will retry: ${messageOf(error)}`);
    this.warnedAt = performance.now();
  }
}
