import { CancellationScope, patched, sleep } from '@temporalio/workflow';
import { DAY, SECOND } from '../model/duration.js';

export interface Wake {
  at: number;
  label: string;
  /** Whether it is worth an extra task to be on time. */
  exact?: boolean;
}

/** `near` leaves the last seconds to the caller. */
type Ring = 'near' | 'time';

/** A namespace may be annotated with any year, and a timer may not. */
const LONGEST_TIMER = 365 * DAY;

/** Below this, a second timer would be too short for Temporal to fire on time. */
const SHORTEST_SPLIT = 6 * SECOND;

/** Long enough to hand over many deadlines that fall together. */
const NEAR = 40 * SECOND;

export function sleepUntil(at: number, summary: string): Promise<void> {
  return sleep(Math.min(Math.max(1, at - Date.now()), LONGEST_TIMER), { summary });
}

/** At random, so that deadlines which fall together do not wake together. */
const someOf = (lead: number): number => Math.round(lead * (0.5 + Math.random() / 2));

/**
 * A timer counts from the end of the task that set it, so it is as late as that task was slow. Waking shortly before
 * sets the last one from a task with nothing else to do, and brings the workflow back into the worker's cache.
 */
async function sleepExactlyUntil({ at, label }: Wake): Promise<void> {
  const left = at - Date.now();
  const split = left >= SHORTEST_SPLIT;
  if (split) await sleepUntil(at - someOf(Math.min(left / 2, 20 * SECOND)), label);
  // After an outage the first timer may already have overshot.
  if (!split || Date.now() < at) await sleepUntil(at, label);
}

async function sleepUntilNear({ at, label }: Wake): Promise<Ring> {
  if (at - Date.now() > NEAR) await sleepUntil(at - someOf(NEAR), label);
  return Date.now() < at && at - Date.now() <= NEAR ? 'near' : 'time';
}

function sleepFor(wake: Wake, handOver: boolean): Promise<Ring | void> {
  if (!wake.exact) return sleepUntil(wake.at, wake.label);
  return handOver && Date.now() < wake.at && patched('stand-by') ? sleepUntilNear(wake) : sleepExactlyUntil(wake);
}

/** One timer that outlives wake-ups: starting it again could only make it later, and the history longer. */
export class Alarm {
  rang?: Ring;
  private running?: { at: number; scope: CancellationScope };

  set(wake: Wake | undefined, handOver: boolean): void {
    const at = wake?.at;
    if (this.running?.at === at && !this.rang) return;
    this.running?.scope.cancel();
    this.running = undefined;
    this.rang = undefined;
    if (!wake) return;
    const scope = new CancellationScope();
    this.running = { at: wake.at, scope };
    scope
      .run(() => sleepFor(wake, handOver))
      .then(
        (ring) => this.running?.scope === scope && (this.rang = ring ?? 'time'),
        () => {},
      );
  }
}
