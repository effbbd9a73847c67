// Turns a record into the state, deadline and reason that people see.
import { type Cause, deadlineOf, finishedInTime, graceOf, isHeld } from './deadline.js';
import type { Driver } from './drivers.js';
import { formatDuration } from './duration.js';
import { isBlocked, type Reading } from './record.js';
import { SAMPLE_SIZE, sample } from './text.js';
import { showTime } from './time.js';

export type Standing =
  | { state: 'blocked'; reason: string; at: null }
  | { state: 'waiting' | 'grace' | 'held'; reason: string; at: number | null }
  | { state: 'due'; reason: string; at: number; cause: Cause };

export function standingOf(reading: Reading, drivers: readonly Driver[], now: number): Standing {
  const { terms, problems } = reading;
  if (isBlocked(reading)) {
    return { state: 'blocked', reason: Object.values(problems).slice(0, SAMPLE_SIZE).join(' '), at: null };
  }
  const { at, cause } = deadlineOf(terms);
  const reason = explain(reading, drivers, now);
  if (at <= now) return { state: 'due', reason, at, cause };
  const state = isHeld(terms, now) ? 'held' : finishedInTime(terms) ? 'grace' : 'waiting';
  return { state, reason, at: Number.isFinite(at) ? at : null };
}

/** The next moment at which time alone changes the standing. */
export function nextChange({ terms }: Reading, { at }: Standing, now: number): number | undefined {
  const next = Math.min(at ?? Infinity, isHeld(terms, now) ? (terms.hold ?? Infinity) : Infinity);
  return Number.isFinite(next) ? next : undefined;
}

function explain({ terms, expirySource, remark }: Reading, drivers: readonly Driver[], now: number): string {
  const { at, cause } = deadlineOf(terms);
  const why = remark ? ` (${remark})` : '';
  if (cause === 'expire') return `expired on request at ${showTime(at)}`;
  if (cause === 'hold' || isHeld(terms, now)) {
    const hold = terms.hold ?? Infinity;
    return `held until ${hold === Infinity ? 'resumed' : showTime(hold)}${why}`;
  }
  if (cause === 'extension') return `kept until ${showTime(at)}${why}`;
  if (cause === 'timeout' || terms.doneAt === undefined) {
    const active = drivers.filter(({ state }) => state === 'active').map(({ name }) => name);
    return active.length > 0 ? `${expirySource}, or when driver ${sample(active)} finishes` : expirySource;
  }
  const finished = drivers.filter(({ state }) => state === terms.outcome).map(({ name }) => name);
  const who = finished.length > 0 ? `driver ${sample(finished)}` : 'the run';
  const grace = terms.outcome === 'failed' && terms.failureGrace !== terms.grace ? 'failure grace' : 'grace';
  return `${who} ${terms.outcome} at ${showTime(terms.doneAt)}; ${grace} ${formatDuration(graceOf(terms))}`;
}
