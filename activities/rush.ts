import { SECOND } from '../model/duration.js';

/** Less than the time after which a workflow takes over from its activity. */
const LONGEST_HOLD = 1.5 * SECOND;

/**
 * Passes whose deadlines fall together. Each result costs Temporal and the worker far more than a delete does, so
 * results are held back until the last pass has ended.
 */
export class Rush {
  private running = 0;
  private readonly held = new Set<() => void>();

  async run<T>(deadline: number, pass: () => Promise<T>): Promise<T> {
    this.running += 1;
    try {
      return await pass();
    } finally {
      this.running -= 1;
      if (this.running === 0) for (const release of this.held) release();
      else await this.hold(deadline + LONGEST_HOLD - Date.now());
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
