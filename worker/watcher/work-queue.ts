import { SECOND } from '../../model/values/duration.js';

/** An earlier one goes first. */
const PRIORITIES = ['deadline', 'change', 'adoption', 'resync'] as const;
export type Priority = (typeof PRIORITIES)[number];

/** When to handle a key again. `backoff` is for waiting on something, and grows each time from `first`. */
export type Again = { after: number; priority?: Priority } | { backoff: { first: number } } | undefined;

/** Long enough to merge a flurry of events, and for a workflow to publish a write of its own. */
export const GATHERING_TIME = 100;

const CONCURRENCY = 8;
const MAX_BACKOFF = 30 * SECOND;

type Handle = () => Promise<Again>;

interface Item {
  handle: Handle;
  timer?: { id: NodeJS.Timeout; at: number };
  /** Set while it is in a list of ready keys. */
  ready?: Priority;
  isRunning?: boolean;
  /** It was added while it was being handled. */
  isDirty?: boolean;
  waits: number;
}

/** Keys that need handling. A key is queued once however often it is added, and is never handled twice at a time. */
export class WorkQueue {
  private readonly items = new Map<string, Item>();
  private readonly ready: Record<Priority, string[]> = { deadline: [], change: [], adoption: [], resync: [] };
  private running = 0;

  constructor(
    private readonly onError: (key: string, error: unknown) => void,
    private readonly signal: AbortSignal,
  ) {
    signal.addEventListener('abort', () => {
      for (const { timer } of this.items.values()) clearTimeout(timer?.id);
    });
  }

  has(key: string): boolean {
    return this.items.has(key);
  }

  /** Of two times for one key, the earlier holds. */
  add(key: string, handle: Handle, delay: number, priority: Priority = 'change'): void {
    const item = this.items.get(key) ?? { handle, waits: 0 };
    const at = performance.now() + delay;
    if (this.signal.aborted || (item.timer && item.timer.at <= at)) return;
    this.items.set(key, item);
    clearTimeout(item.timer?.id);
    item.timer = {
      at,
      id: setTimeout(() => this.makeReady(key, item, priority), Math.min(Math.max(delay, 0), 2 ** 31 - 1)),
    };
  }

  /** Forgets a key that is waiting for its time. */
  cancel(key: string): void {
    const item = this.items.get(key);
    if (!item || item.isRunning || item.ready) return;
    clearTimeout(item.timer?.id);
    this.items.delete(key);
  }

  private makeReady(key: string, item: Item, priority: Priority): void {
    item.timer = undefined;
    if (item.isRunning) item.isDirty = true;
    else if (item.ready === undefined || PRIORITIES.indexOf(priority) < PRIORITIES.indexOf(item.ready)) {
      item.ready = priority;
      this.ready[priority].push(key);
    }
    this.startMore();
  }

  private startMore(): void {
    while (this.running < CONCURRENCY && !this.signal.aborted) {
      const priority = PRIORITIES.find((each) => this.ready[each].length > 0);
      if (!priority) return;
      // At random, so that workers which have the same backlog share it instead of racing for each key.
      const keys = this.ready[priority];
      const [key = ''] = keys.splice(Math.floor(Math.random() * keys.length), 1);
      const item = this.items.get(key);
      if (item?.ready === priority) void this.run(key, item, priority);
    }
  }

  private async run(key: string, item: Item, priority: Priority): Promise<void> {
    Object.assign(item, { ready: undefined, isRunning: true });
    this.running += 1;
    const again = await item.handle().catch((error: unknown): Again => {
      this.onError(key, error);
      return { after: SECOND };
    });
    this.running -= 1;
    item.isRunning = false;
    if (again && 'backoff' in again)
      this.add(key, item.handle, Math.min(again.backoff.first * 2 ** item.waits++, MAX_BACKOFF), priority);
    else item.waits = 0;
    if (again && 'after' in again) this.add(key, item.handle, again.after, again.priority);
    if (item.isDirty) this.add(key, item.handle, 0);
    item.isDirty = false;
    if (!item.timer) this.items.delete(key);
    this.startMore();
  }
}
