// The last checks before a delete that a signal could still stop.
import { SECOND } from '../model/duration.js';
import type { Dependencies } from './context.js';

/** How fresh the workflow's knowledge of its inbox is. */
export interface Permit {
  /** Temporal's time when the workflow last had every signal, and none was waiting. */
  emptiedAt: number;
  /** How many attempts in a row have been too slow. */
  slowAttempts: number;
}

export interface Holdup {
  brake: 'inbox' | 'paused' | 'slow' | 'throttled';
  text: string;
  /** How long to stay away, where that is known. */
  wait?: number;
}

/** It doubles, or a slow API server or a clock a little ahead of Temporal's would stop deletion for good. */
function patience({ slowAttempts }: Permit): number {
  return Math.min(2 * SECOND * 2 ** slowAttempts, 60 * SECOND);
}

export const PAUSED: Holdup = { brake: 'paused', text: 'deletion is paused in the settings' };

/** Why this attempt must return without deleting. Undefined means go now; it has then used a turn of the throttle. */
export function holdupOf(deadline: number, permit: Permit, { settings, throttle }: Dependencies): Holdup | undefined {
  if (settings.paused) return PAUSED;
  // A signal accepted between the emptying and the deadline may be waiting, unseen.
  if (permit.emptiedAt < deadline) return { brake: 'inbox', text: 'about to be deleted' };
  if (Date.now() - permit.emptiedAt > patience(permit)) {
    const hint = permit.slowAttempts >= 5 ? ": is this worker's clock ahead of Temporal's?" : '';
    return { brake: 'slow', text: `the attempt took too long, and will be made again${hint}` };
  }
  const wait = throttle.take();
  return wait > 0 ? { brake: 'throttled', text: 'waiting for its turn under deletesPerSecond', wait } : undefined;
}
