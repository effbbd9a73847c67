// When a target is warned, and whether it has been. stages/warnings.ts does the warning.
import { DAY, HOUR, MINUTE } from '../values/duration.js';
import type { LifecycleRecord } from './record.js';
import type { LifecycleState } from './situation.js';

/** Longest first. A lead that its lifetime never had is left out. */
export function leadsOf({ terms, spec, deadline, lifetime }: LifecycleRecord): number[] {
  const length = deadline.at - lifetime.start;
  const idle = deadline.cause === 'idle' && !deadline.isNotice ? (spec.idle ?? Infinity) : Infinity;
  const early = [DAY, HOUR].find((lead) => Math.min(length, idle) >= 4 * lead);
  const leads = terms.warnBefore ?? [...(early ? [early] : []), 10 * MINUTE];
  // With more than half the idle period, a namespace that is in use would be warned of all the time.
  const usual = leads.map((lead) => Math.min(lead, idle / 2)).filter((lead) => lead < length);
  // A deadline that has moved into the deleting hours gets a warning as they open.
  if (deadline.opensAt === undefined || leads.length === 0) return usual;
  return [...usual, deadline.at - deadline.opensAt].toSorted((a, b) => b - a);
}

/** The last warning, if it was of this deadline. One that had passed can fall further back, as when its cover goes. */
export function lastWarning(
  { deadline: { at } }: LifecycleRecord,
  { warning }: LifecycleState,
  now: number,
): LifecycleState['warning'] {
  return warning && at <= warning.deadline && warning.deadline <= Math.max(at, now) ? warning : undefined;
}
