// A workflow task costs far more than a delete, so none lies between a deadline and its DELETE. The workflow starts an
// activity ahead of time, and that waits here.
import { Context } from '@temporalio/activity';
import { linkedTo, quietDelay } from '../../concurrency/abort.js';
import { RequestLimit } from '../../concurrency/request-limit.js';
import { MINUTE, SECOND } from '../../model/values/duration.js';
import type { Dependencies, DescribeWorkflow } from '../shared/dependencies.js';
import { Lease, untilLeased } from './lease.js';
import { Pacer } from './pacer.js';
import { TemporalClock } from './temporal-clock.js';

/** Enough to keep the servers busy. Any more only make each attempt slow, which then costs heartbeats and reads. */
const CONCURRENCY = { fresh: 16, open: 64 };
/** An attempt that has taken this long tells the other workers that it is alive, or they would take it over. */
export const SLOW_ATTEMPT = 600;
/** On a cluster that is slow for long, statuses must not stand still. */
const LONGEST_HOLD = 30 * SECOND;
/** A delete that is this late was queued behind others. */
const QUEUED_LATENESS = 250;

interface Scheduled {
  scheduledAt: number;
  /** Fires when the activity is cancelled, or has a successor. */
  superseded: AbortController;
  isDue: boolean;
}

/** Work that takes turns. Deletes have a lane of their own, so that they wait for nothing else. */
export interface Lane {
  limit: RequestLimit;
  pacer: Pacer;
}

/** One worker's scheduled deletes. All workers' deletes come first, and results follow as they can be taken. */
export class DeleteScheduler {
  private readonly temporalClock = new TemporalClock();
  private readonly scheduled = new Map<string, Scheduled>();
  private readonly deletes: Lane;
  /** The workflows whose deletes were made here in the last minute. */
  private readonly attempted = new Set<string>();
  /** When a delete that another worker had held last came due here, by `performance.now()`. */
  private tookOverAt = -Infinity;
  private othersBusyAt = -Infinity;
  private askingTime?: Promise<void>;

  constructor(describeWorkflow: DescribeWorkflow) {
    this.deletes = { limit: new RequestLimit(CONCURRENCY.fresh, CONCURRENCY.open), pacer: new Pacer(describeWorkflow) };
  }

  /** Whether this worker is making that workflow's delete, or has its result in hand. */
  isDeleting(workflowId: string): boolean {
    return this.scheduled.get(workflowId)?.isDue ?? false;
  }

  /** Hears of each delete that the watch shows. One that is late, and not this worker's, was in another's queue. */
  sawDelete(workflowId: string, lateness: number): void {
    const mayBeOwn = this.isDeleting(workflowId) || this.attempted.has(workflowId);
    if (lateness > QUEUED_LATENESS && !mayBeOwn) this.othersBusyAt = performance.now();
  }

  /** Whether another worker was seen working through a queue of deletes in the last `span`. */
  wereOthersBehind(span: number): boolean {
    return performance.now() < this.othersBusyAt + span;
  }

  /** Whether deletes that another worker had held are coming in. */
  get isTakingOver(): boolean {
    return performance.now() < this.tookOverAt + SECOND;
  }

  /** Whether deletes are waiting for their turn. */
  get isBehind(): boolean {
    return this.deletes.limit.hasWaiting;
  }

  /**
   * Runs `attempt` once the time `at` has come. It returns a function that makes its result, which is called only when
   * that can go back, so the work keeps no other delete waiting. Undefined if the workflow no longer wants it.
   */
  async run<T>(
    dependencies: Dependencies,
    { at, lastCallAt }: { at: number; lastCallAt?: number },
    signal: AbortSignal,
    attempt: (lease: Lease) => Promise<() => Promise<T>>,
    { limit, pacer } = this.deletes,
  ): Promise<T | undefined> {
    const context = Context.current();
    const { workflowExecution: { workflowId = '' } = {}, currentAttemptScheduledTimestampMs: scheduledAt } =
      context.info;
    const arrivedAt = performance.now();
    this.temporalClock.observe(scheduledAt, arrivedAt);
    const entry = this.register(workflowId, scheduledAt, signal);
    if (!entry) return undefined;

    try {
      // An activity that has waited long in the task queue says little of the time.
      if (this.temporalClock.now() < dependencies.clock.now() - SECOND)
        await this.askTime(new Lease(dependencies, context.info), arrivedAt);
      await this.sleepUntil(at, dependencies, entry.superseded.signal);
      signal.throwIfAborted();
      if (entry.superseded.signal.aborted) return undefined;
      entry.isDue = true;
      if (context.info.attempt > 1 && this.temporalClock.now() > at + SECOND) this.tookOverAt = performance.now();
      const lease = new Lease(dependencies, context.info, lastCallAt, at);
      const finish = await untilLeased(async () => {
        const release = await limit.acquire(signal);
        // Only a delete is taken over if it is silent.
        const beating = limit === this.deletes.limit ? setInterval(() => context.heartbeat(), SLOW_ATTEMPT) : undefined;
        return attempt(lease).finally(() => (clearInterval(beating), release()));
      }, signal);
      // This stamp leaves out the time in the task queue, so later deletes wait less.
      if (lease.startedAt) this.temporalClock.observe(lease.startedAt, arrivedAt);
      if (!finish) return undefined;
      this.attempted.add(workflowId);
      setTimeout(() => this.attempted.delete(workflowId), MINUTE).unref();
      const holdEnd = performance.now() + LONGEST_HOLD;
      const isBusy = (): boolean =>
        limit.hasWaiting || this.isBehind || this.isTakingOver || this.wereOthersBehind(QUEUED_LATENESS);
      await pacer.admit(workflowId, () => isBusy() && !signal.aborted && performance.now() < holdEnd);
      return await finish();
    } finally {
      if (this.scheduled.get(workflowId) === entry) this.scheduled.delete(workflowId);
    }
  }

  /** A waiting activity sends no heartbeat, and so never hears that it was cancelled. Its successor shows that. */
  private register(workflowId: string, scheduledAt: number, signal: AbortSignal): Scheduled | undefined {
    const earlier = this.scheduled.get(workflowId);
    if (earlier && earlier.scheduledAt > scheduledAt) return undefined;
    earlier?.superseded.abort();
    const entry = { scheduledAt, superseded: linkedTo(signal), isDue: false };
    this.scheduled.set(workflowId, entry);
    return entry;
  }

  private async sleepUntil(at: number, { clock }: Dependencies, signal: AbortSignal): Promise<void> {
    // Not even a read may begin sooner: the cluster's time is an estimate, which a fast clock here can make early.
    const left = (): number => at - Math.min(this.temporalClock.now(), clock.now());
    while (left() > 0 && !signal.aborted) {
      // In steps, since what is known of Temporal's clock improves meanwhile.
      await quietDelay(Math.ceil(left() > SECOND ? left() / 2 : left()), signal);
    }
  }

  /** One answer serves all the activities that arrive meanwhile. */
  private askTime(lease: Lease, arrivedAt: number): Promise<void> {
    const ask = async (): Promise<void> => {
      await lease.confirm().catch(() => {});
      if (lease.startedAt) this.temporalClock.observe(lease.startedAt, arrivedAt);
      this.askingTime = undefined;
    };
    return (this.askingTime ??= ask());
  }
}
