import { SECOND } from '../../model/values/duration.js';

/** Resolves to its cost: 1 for a request to a workflow, and less for lighter work. It must not reject. */
export type QueuedWork = () => Promise<number>;

export interface Pace {
  /** How much one namespace may spend at once, and then in each second. */
  burst: number;
  perSecond: number;
  /** How many of its jobs may be at work. One that takes over a second is waiting for something, and is not counted. */
  atOnce: number;
  /** How many may be under way, those that wait included. */
  open: number;
}

/** A namespace's share is a small part of what one worker can do, so a flood leaves the others their speed. */
const PACE: Pace = { burst: 60, perSecond: 4, atOnce: 4, open: 200 };
const SLOW_AFTER = SECOND;

interface Share {
  /** The jobs that wait, by lane. The lane that has waited longest comes first. */
  lanes: Map<string, QueuedWork[]>;
  /** The lanes that have a job under way. */
  busy: Set<string>;
  atWork: number;
  credit: number;
  creditedAt: number;
  timer?: NodeJS.Timeout;
}

/** Gives each namespace its own pace. Within it, lanes take turns, and a lane's jobs run one by one, in order. */
export class FairQueue {
  private readonly shares = new Map<string, Share>();

  constructor(
    private readonly signal: AbortSignal,
    private readonly pace = PACE,
  ) {}

  add(namespace: string, lane: string, job: QueuedWork): void {
    const share = this.shares.get(namespace) ?? this.newShare();
    this.shares.set(namespace, share);
    if (!share.lanes.get(lane)?.push(job)) share.lanes.set(lane, [job]);
    this.startMore(namespace, share);
  }

  private newShare(): Share {
    return { lanes: new Map(), busy: new Set(), atWork: 0, credit: this.pace.burst, creditedAt: performance.now() };
  }

  private startMore(namespace: string, share: Share): void {
    const { burst, perSecond, atOnce, open } = this.pace;
    if (this.signal.aborted) return;
    const now = performance.now();
    share.credit = Math.min(burst, share.credit + ((now - share.creditedAt) / SECOND) * perSecond);
    share.creditedAt = now;
    for (const [lane, jobs] of share.lanes) {
      if (share.atWork >= atOnce || share.busy.size >= open || share.credit < 1) break;
      const job = share.busy.has(lane) ? undefined : jobs.shift();
      if (!job) continue;
      if (jobs.length === 0) share.lanes.delete(lane);
      void this.run(namespace, share, lane, job);
    }
    clearTimeout(share.timer);
    const isIdle = share.lanes.size + share.busy.size === 0;
    const lacking = (isIdle ? burst : 1) - share.credit;
    if (lacking > 0)
      share.timer = setTimeout(() => this.startMore(namespace, share), (lacking / perSecond) * SECOND).unref();
    else if (isIdle) this.shares.delete(namespace);
  }

  private async run(namespace: string, share: Share, lane: string, job: QueuedWork): Promise<void> {
    share.busy.add(lane);
    share.atWork += 1;
    share.credit -= 1;
    let isCounted = true;
    const uncount = (): void => {
      if (isCounted) share.atWork -= 1;
      isCounted = false;
      this.startMore(namespace, share);
    };
    const timer = setTimeout(uncount, SLOW_AFTER).unref();
    const cost = await job();
    clearTimeout(timer);
    share.credit += 1 - cost;
    share.busy.delete(lane);
    const rest = share.lanes.get(lane);
    if (rest && share.lanes.delete(lane)) share.lanes.set(lane, rest);
    uncount();
  }
}
