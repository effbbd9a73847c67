export type Outcome = 'succeeded' | 'failed';

/** All that a deadline depends on. Times and durations are milliseconds; Infinity means never. */
export interface Terms {
  start: number;
  /** start + timeout, or a dialect's time. */
  expiry: number;
  grace: number;
  failureGrace: number;
  keepUntil?: number;
  hold?: number;
  doneAt?: number;
  outcome?: Outcome;
  expiredAt?: number;
}

export type Cause = 'timeout' | 'extension' | 'hold' | 'grace' | 'expire';

export interface Deadline {
  at: number;
  cause: Cause;
}

/** The latest of them; the first wins a tie. */
function latest(first: Deadline, { keepUntil = -Infinity, hold = -Infinity }: Terms): Deadline {
  const kept: Deadline = hold > keepUntil ? { at: hold, cause: 'hold' } : { at: keepUntil, cause: 'extension' };
  return kept.at > first.at ? kept : first;
}

/** The deadline if no driver ever finishes. */
export function limitOf(terms: Terms): Deadline {
  return latest({ at: terms.expiry, cause: 'timeout' }, terms);
}

export function graceOf(terms: Terms): number {
  return terms.outcome === 'failed' ? terms.failureGrace : terms.grace;
}

export function finishedInTime(terms: Terms): terms is Terms & { doneAt: number } {
  return terms.doneAt !== undefined && terms.doneAt <= limitOf(terms).at;
}

export function deadlineOf(terms: Terms): Deadline {
  if (terms.expiredAt !== undefined) return { at: terms.expiredAt, cause: 'expire' };
  if (finishedInTime(terms)) return latest({ at: terms.doneAt + graceOf(terms), cause: 'grace' }, terms);
  return limitOf(terms);
}

export function isHeld(terms: Terms, now: number): boolean {
  return terms.expiredAt === undefined && (terms.hold ?? -Infinity) > now;
}
