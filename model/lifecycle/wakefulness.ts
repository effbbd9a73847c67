// When a namespace should be awake, from the clock and its record alone.
import type { Edit, SleepState } from '../kubernetes/annotations.js';
import { HOUR, MINUTE } from '../values/duration.js';
import type { Span } from '../values/hours.js';
import type { LifecycleRecord } from './record.js';
import type { Situation } from './situation.js';

/** What keeps it awake, whatever the time. */
export interface Insomnia {
  cause: 'driver' | 'teardown' | 'unmatched' | 'terms' | 'policy' | 'pause' | 'probe';
  text?: string;
}

const ALWAYS: Span = { start: -Infinity, end: Infinity };

/** What an `up` within its hours is given, so that a deploy in their last minute can finish. */
const DEPLOY_TIME = 15 * MINUTE;

export function isAsleep(state: SleepState | undefined): boolean {
  return state !== undefined && state.phase !== 'waking';
}

export type SleepFacts = Pick<Situation, 'drivers' | 'whyNoSleep'> & { onlySleeps?: boolean };

export function whyAwake({ terms, fields }: LifecycleRecord, around: SleepFacts): Insomnia | undefined {
  const { awake, after, problem = terms.problem } = terms.sleep ?? {};
  if (problem !== undefined) return { cause: 'terms', text: problem };
  if (around.onlySleeps && !awake && after === undefined) return { cause: 'unmatched' };
  if (around.whyNoSleep !== undefined) return { cause: 'policy', text: around.whyNoSleep };
  if (fields.teardown) return { cause: 'teardown' };
  const driver = around.drivers.find(({ state }) => state === 'active');
  return driver && { cause: 'driver', text: driver.name };
}

/** How long a wake lasts by default. */
const wakeLength = ({ terms }: LifecycleRecord): number => terms.sleep?.after ?? 2 * HOUR;

function spanFrom({ terms }: LifecycleRecord, at: number): Span | undefined {
  return terms.sleep?.awake ? terms.sleep.awake.spanFrom(at) : ALWAYS;
}

export function isInHours(record: LifecycleRecord, at: number): boolean {
  return (spanFrom(record, at)?.start ?? Infinity) <= at;
}

/** When its hours next begin. Infinity if they do not. */
export function nextOpening(record: LifecycleRecord, now: number): number {
  const span = spanFrom(record, now);
  const next = span && span.start <= now ? span.end < Infinity && spanFrom(record, span.end) : span;
  return next ? next.start : Infinity;
}

/** The edit for a wake. One that was asked for earlier and lasts longer stands. */
export function woken(record: LifecycleRecord, now: number, length = wakeLength(record)): Edit {
  return { activeAt: now, awakeUntil: Math.max(now + length, record.fields.awakeUntil ?? 0), asleepUntil: null };
}

/** Whether `sleep` was asked for, and its hours have not begun since. */
export function wasSentToSleep(record: LifecycleRecord, at: number): boolean {
  const { asleepUntil = -Infinity, sleepState } = record.fields;
  // The hours may have been changed since.
  return (
    at < Math.min(asleepUntil, sleepState && isAsleep(sleepState) ? nextOpening(record, sleepState.since) : Infinity)
  );
}

/** Until when `sleepAfter` keeps it awake in this span. The start of the span counts as use if the last had any. */
function inUseUntil(record: LifecycleRecord, span: Span): number {
  const { awake, after } = record.terms.sleep ?? {};
  // What it was used for is not recorded while a key blocks it.
  if (after === undefined || record.isBlocked) return Infinity;
  const last = span.start > -Infinity ? awake?.spanBefore(span.start) : undefined;
  const wasUsed = record.fields.sleepState?.isUnprobed || record.activeAt >= (last?.start ?? -Infinity);
  return Math.max(record.activeAt, wasUsed ? span.start : -Infinity) + after;
}

/** Until when something that holds at `at` keeps it awake. That is no later than `at` if it should sleep. */
function keptAwakeUntil(record: LifecycleRecord, at: number): number {
  const { awakeUntil = -Infinity, startedAt } = record.fields;
  const { notBefore = -Infinity } = record.terms.sleep ?? {};
  if (wasSentToSleep(record, at)) return notBefore;
  const span = spanFrom(record, at);
  const length = wakeLength(record);
  return Math.max(
    notBefore,
    awakeUntil,
    startedAt === undefined
      ? -Infinity
      : startedAt + Math.min(length, isInHours(record, startedAt) ? DEPLOY_TIME : length),
    span && span.start <= at ? Math.min(span.end, inUseUntil(record, span)) : -Infinity,
  );
}

/** When it should next fall asleep: `now` if it should be asleep, and Infinity for never. */
export function sleepTime(record: LifecycleRecord, now: number): number {
  let at = now;
  // One thing can keep it awake until another takes over, as a wake at night does until the morning.
  for (let links = 0; links < 8 && at < Infinity; links++) at = Math.max(at, keptAwakeUntil(record, at));
  return at;
}

/** When the clock next wakes it. Infinity if only a request or a rollout will. */
export function wakeTime(record: LifecycleRecord, now: number): number {
  const at = nextOpening(record, now);
  return at < Infinity && keptAwakeUntil(record, at) > at ? at : Infinity;
}
