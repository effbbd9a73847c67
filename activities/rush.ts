import pLimit from 'p-limit';
import { SECOND } from '../model/duration.js';

/** This many deadlines within about 2 s might not all be kept before their workflows take over. */
const CROWD = 50;
/** Few enough that a permit is still fresh when its delete is sent, and enough to fill a wait for shared lists. */
const AT_ONCE = 150;
const LONGEST_HOLD = 30 * SECOND;

const secondOf = (at: number): number => Math.floor(at / SECOND);

/**
 * Passes whose deadlines fall together. Each result costs Temporal and the worker far more than a delete does, so in a
 * crowd the results are held back until the last pass has ended.
 */
export class Rush {
  private readonly waiting = new Map<number, number>();
  private readonly limit = pLimit(AT_ONCE);
  private running = 0;
  private readonly held = new Set<() => void>();

  /** Counts a pass that waits for this deadline, until the function that it returns is called. */
  join(deadline: number): () => void {
    const second = secondOf(deadline);
    const add = (change: number): void => {
      const count = (this.waiting.get(second) ?? 0) + change;
      if (count > 0) this.waiting.set(second, count);
      else this.waiting.delete(second);
    };
    add(1);
    return () => add(-1);
  }

  isCrowded(deadline: number): boolean {
    const near = [-1, 0, 1].map((offset) => this.waiting.get(secondOf(deadline) + offset) ?? 0);
    return near.reduce((sum, count) => sum + count) >= CROWD;
  }

  async run<T>(deadline: number, pass: () => Promise<T>): Promise<T> {
    this.running += 1;
    try {
      return await this.limit(pass);
    } finally {
      this.running -= 1;
      if (this.running === 0) for (const release of this.held) release();
      else if (this.isCrowded(deadline)) await this.hold(deadline + LONGEST_HOLD - Date.now());
    }
  }

  private hold(longest: number): Promise<void> {
    return new Promise((resolve) => {
      const release = (): void => {
        clearTimeout(timer);
        this.held.delete(release);
        resolve();
      };
      const timer = setTimeout(release, Math.max(0, longest));
      this.held.add(release);
    });
  }
}
