import { CancellationScope, sleep } from '@temporalio/workflow';
import { DAY } from '../model/duration.js';

/** A namespace may be annotated with any year, and a timer may not. */
const LONGEST_TIMER = 365 * DAY;

/** One timer that outlives wake-ups: starting it again could only make it later, and the history longer. */
export class Alarm {
  rang = false;
  private running?: { at: number; scope: CancellationScope };

  set(at: number | undefined, label: string): void {
    if (this.running?.at === at && !this.rang) return;
    this.running?.scope.cancel();
    this.running = undefined;
    this.rang = false;
    if (at === undefined) return;
    const scope = new CancellationScope();
    this.running = { at, scope };
    const ms = Math.min(Math.max(1, at - Date.now()), LONGEST_TIMER);
    scope
      .run(() => sleep(ms, { summary: label }))
      .then(
        () => (this.rang = this.running?.scope === scope),
        () => {},
      );
  }
}
