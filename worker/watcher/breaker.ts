// Counts the objects that were found overdue and are not approved, also those that no workflow has marked yet. Each
// worker counts for itself, from the cluster, so the breaker needs no state of its own.
import type { Summary } from '../../model/lifecycle/fingerprint.js';
import type { BreakerState } from '../../model/lifecycle/situation.js';
import { argumentsFor, type Subject } from '../../model/status/subject.js';
import { SECOND } from '../../model/values/duration.js';

/** Objects that are labelled or edited one after another count as one lot if they follow within this long. */
export const COUNTING_TIME = 3 * SECOND;

interface Waiting {
  subject: Subject;
  mark: 'none' | 'waiting' | 'blocked';
}

export class Breaker {
  /** False until every kind has been listed, and compared with the workflows that there are. */
  isComplete = false;
  private readonly waiting = new Map<string, Waiting>();
  private grewAt = -Infinity;

  constructor(
    private readonly limit: number | null,
    private readonly now: () => number,
  ) {}

  get state(): BreakerState | undefined {
    const { limit, waiting } = this;
    const isSettled = this.isComplete && performance.now() >= this.grewAt + COUNTING_TIME;
    return limit === null ? undefined : { limit, count: waiting.size, isSettled };
  }

  get count(): number {
    return this.waiting.size;
  }

  get isTripped(): boolean {
    return this.waiting.size > (this.limit ?? Infinity);
  }

  marked(mark: Waiting['mark']): Subject[] {
    return [...this.waiting.values()].filter((each) => each.mark === mark).map(({ subject }) => subject);
  }

  /** `known` is the deadline that the object had before. One that it keeps, and that passes, does not count. */
  update(subject: Subject, summary: Summary | undefined, known: number | undefined): void {
    const id = argumentsFor(subject);
    const live = summary?.type === 'live' ? summary : undefined;
    const before = this.waiting.get(id);
    const isPast = live?.mayBeFound && live.deadline < this.now();
    const isUnmarked = isPast && (live.deadline !== known || before !== undefined);
    const mark = live?.foundOverdue ?? (isUnmarked ? 'none' : undefined);
    if (mark === undefined) return void this.waiting.delete(id);
    if (!before) this.grewAt = performance.now();
    this.waiting.set(id, { subject, mark });
  }

  /** Its workflow turns out to have known this deadline while it was still to come. */
  dismiss(subject: Subject): void {
    const id = argumentsFor(subject);
    if (this.waiting.get(id)?.mark === 'none') this.waiting.delete(id);
  }
}
