// What extend, cancel, resume, expire and done write. Namespaces and reapers share these rules.
import { deadlineOf, graceOf, isHeld, limitOf, type Terms } from './deadline.js';
import { type Driver, markDone } from './drivers.js';
import { formatDuration, MAX_DURATION } from './duration.js';
import { KEY } from './keys.js';
import type { Changes } from './objects.js';
import { isBlocked, type Reading } from './record.js';
import type { Answer, Steer } from './requests.js';
import { quote } from './text.js';
import { formatTime, showTime } from './time.js';

export interface Situation {
  reading: Reading;
  drivers: readonly Driver[];
  now: number;
  maxLifetime: number | null;
  awaited: boolean;
}

export interface Effect extends Answer {
  changes?: Changes;
}

export const refuse = (text: string): Effect => ({ result: 'refused', text });
export const ignore = (text: string): Effect => ({ result: 'ignored', text });
const apply = (text: string, changes: Changes): Effect => ({ result: 'applied', text, changes });

type Of<Type> = Extract<Steer, { type: Type }>;

export function steer(request: Steer, situation: Situation): Effect {
  if ('run' in request && request.run !== undefined && request.run !== situation.reading.run) {
    return ignore(`run ${quote(request.run)} is not the current run, so nothing was changed`);
  }
  switch (request.type) {
    case 'extend':
      return extend(request, situation);
    case 'cancel':
      return cancel(request, situation);
    case 'resume':
      return resume(situation);
    case 'expire':
      return expire(request, situation);
    case 'done':
      return done(request, situation);
  }
}

export function raiseKeepUntil(terms: Terms, target: number): Changes {
  return { [KEY.keepUntil]: formatTime(Math.max(terms.keepUntil ?? -Infinity, target)) };
}

/** The latest time that a new request may ask for, and the rule that says so. */
function ceiling({ reading, now, maxLifetime }: Situation): { at: number; rule: string } {
  const capped = reading.terms.start + (maxLifetime ?? Infinity);
  return maxLifetime !== null && capped <= now + MAX_DURATION
    ? { at: capped, rule: `maxLifetime (${formatDuration(maxLifetime)})` }
    : { at: now + MAX_DURATION, rule: 'the limit of 10 years' };
}

function tooLate(target: number, { at, rule }: { at: number; rule: string }): Effect {
  return refuse(`${showTime(target)} is past ${rule}. The latest time allowed is ${formatTime(at)}.`);
}

function withReason(text: string, reason: string | undefined): string {
  return reason ? `${text}: ${reason}` : text;
}

/** Overwriting a value that does not parse would lose a time that may be later than the new one. */
function unreadableKeepUntil({ problems }: Reading): Effect | undefined {
  const problem = problems[KEY.keepUntil];
  return problem === undefined ? undefined : refuse(`${problem} Correct it first; nothing is deleted until then.`);
}

function extend(request: Of<'extend'>, situation: Situation): Effect {
  const { reading, now, awaited } = situation;
  const unreadable = unreadableKeepUntil(reading);
  if (unreadable) return unreadable;
  if (awaited && request.until !== undefined && request.until <= now) {
    return refuse(`${showTime(request.until)} is in the past.`);
  }
  const current = isBlocked(reading) ? reading.terms.keepUntil : deadlineOf({ ...reading.terms, hold: undefined }).at;
  const from = current !== undefined && Number.isFinite(current) ? Math.max(now, current) : now;
  const wanted = request.until ?? from + request.by;
  const limit = ceiling(situation);
  if (wanted > limit.at && awaited) return tooLate(wanted, limit);
  const target = Math.min(wanted, limit.at);
  const text = `kept until at least ${showTime(target)}${target < wanted ? `, clamped to ${limit.rule}` : ''}`;
  return apply(withReason(text, request.reason), {
    ...raiseKeepUntil(reading.terms, target),
    [KEY.expiredAt]: null,
    [KEY.reason]: request.reason ?? (isHeld(reading.terms, now) ? (reading.remark ?? null) : null),
  });
}

function cancel({ until, reason }: Of<'cancel'>, situation: Situation): Effect {
  const { reading, now, awaited, maxLifetime } = situation;
  const limit = ceiling(situation);
  if (awaited && until !== undefined) {
    if (until <= now) return refuse(`${showTime(until)} is in the past. Use resume to end a hold.`);
    if (until > limit.at) return tooLate(until, limit);
  }
  const wanted = until ?? Infinity;
  const unlimited = until === undefined && maxLifetime === null;
  // Clamping never cuts a longer hold that is already there.
  const hold = unlimited ? wanted : Math.min(wanted, Math.max(limit.at, reading.terms.hold ?? -Infinity));
  const span = hold === Infinity ? 'held until resumed' : `held until ${showTime(hold)}`;
  return apply(withReason(hold < wanted ? `${span}, clamped to ${limit.rule}` : span, reason), {
    [KEY.hold]: hold === Infinity ? 'forever' : formatTime(hold),
    [KEY.expiredAt]: null,
    [KEY.reason]: reason ?? null,
  });
}

function resume({ reading, now }: Situation): Effect {
  const { terms, problems } = reading;
  if (terms.hold === undefined && !(KEY.hold in problems)) return ignore('there is no hold to end');
  return (
    unreadableKeepUntil(reading) ??
    apply(`the hold is over; kept until at least ${showTime(now + terms.grace)}`, {
      ...raiseKeepUntil(terms, now + terms.grace),
      [KEY.hold]: null,
      [KEY.reason]: null,
    })
  );
}

function expire({ force }: Of<'expire'>, { reading, now }: Situation): Effect {
  const { terms, problems } = reading;
  if (!force && isHeld(terms, now)) return refuse('it is held. Resume it first, or use force.');
  if (!force && isBlocked(reading)) {
    return refuse(`it is blocked: ${Object.values(problems)[0]} Correct that, or use force.`);
  }
  // An API server whose clock is ahead puts the start after now, and a time before the start is ignored.
  const at = Math.min(terms.expiredAt ?? Infinity, Math.max(now, terms.start));
  return apply(force ? 'expired by force' : 'expired', { [KEY.expiredAt]: formatTime(at) });
}

function done({ failed }: Of<'done'>, { reading, drivers, now }: Situation): Effect {
  const { terms } = reading;
  const outcome = failed || terms.outcome === 'failed' ? 'failed' : 'succeeded';
  if (terms.doneAt !== undefined) return apply(`already done; the outcome is ${outcome}`, { [KEY.outcome]: outcome });
  const at = Math.max(now, terms.start);
  // A report that waited for a worker may have been sent in time, so it gets its grace too.
  const late = at > limitOf(terms).at && !isBlocked(reading) && terms.expiredAt === undefined;
  return apply(`the run ${outcome}`, {
    ...markDone(at, outcome, drivers),
    ...(late && raiseKeepUntil(terms, at + graceOf({ ...terms, outcome }))),
  });
}
