// What each request writes, and how it is answered. Targets and reapers share these rules, however a request was sent.
import { withStepEnded } from '../environment/teardown.js';
import { keptUntil, type TeardownRecord } from '../kubernetes/annotations.js';
import { KEY } from '../kubernetes/keys.js';
import { ignore, refuse, tooLateFor } from '../requests/answer.js';
import type { Answer, DeadlineRequest } from '../requests/requests.js';
import { argumentsFor } from '../status/subject.js';
import { formatDays, MAX_DURATION } from '../values/duration.js';
import { quote } from '../values/text.js';
import { formatTime, MAX_TIME, showTime } from '../values/time.js';
import { holderOf } from './cover.js';
import { deadlineOf, graceOf, isHeld, limitOf } from './deadline.js';
import { markDone } from '../kubernetes/drivers.js';
import { noticeOf, withNotice } from './notice.js';
import type { LifecycleRecord } from './record.js';
import { isAsleep, isInHours, nextOpening, type SleepFacts, whyAwake, woken } from './wakefulness.js';

interface Circumstances extends SleepFacts {
  /** Why deletion is paused, if it is. */
  pause?: string;
  now: number;
  /** Whether someone waits for the answer. Such a request is refused where a signal is clamped. */
  awaited: boolean;
  /** The hold or the extension was edited, and perhaps after this request was sent. */
  mayBeOlder?: boolean;
  onlyKeeps?: boolean;
}

/** The answer, and the record with the request applied. */
type Effect = Answer & { record?: LifecycleRecord };

type Of<Type> = Extract<DeadlineRequest, { type: Type }>;

const apply = (text: string, record: LifecycleRecord): Effect => ({ result: 'applied', text, record });

const NO_SLEEP = refuse('only a namespace sleeps.');
const EDITED_SINCE = refuse('its hold or extension was edited, perhaps after this was sent. Send it again.');

export function applyRequest(record: LifecycleRecord, request: DeadlineRequest, when: Circumstances): Effect {
  const { fields, terms } = record;
  if (when.onlySleeps && !['wake', 'sleep', 'touch'].includes(request.type))
    return refuse('it only sleeps, and curfew never deletes it, so it has no deadline to move.');
  // It may not be ours, and an expire would wait on it for the day that it is.
  if (terms.problem !== undefined && request.type === 'expire') return refuse(`it is blocked: ${terms.problem}`);
  if ('run' in request && request.run !== undefined && request.run !== fields.run)
    return ignore(`run ${quote(request.run)} is not the current run, so nothing was changed`);
  if (fields.teardown) return duringTeardown(record, request, when, fields.teardown);
  switch (request.type) {
    case 'extend':
      return extend(record, request, when);
    case 'cancel':
      return hold(record, request, when);
    case 'resume':
      return resume(record, when);
    case 'expire':
      return expire(record, request, when);
    case 'done':
      return done(record, request, when);
    case 'approve':
      if (fields.foundOverdue === undefined || fields.approved) return ignore('it is not waiting for approval');
      return apply('approved', record.with({ approved: true }));
    case 'touch':
      return touch(record, when.now);
    case 'wake':
      return terms.environment ? wake(record, request, when.now) : NO_SLEEP;
    case 'sleep':
      return terms.environment ? sleep(record, when) : NO_SLEEP;
  }
}

function touch(record: LifecycleRecord, now: number): Effect {
  const { fields, spec } = record;
  if (isAsleep(fields.sleepState) || fields.asleepUntil !== undefined || !isInHours(record, now))
    return wake(record, {}, now);
  const effect = spec.idle === undefined ? '; it has no idle period, so its deadline stands' : '';
  return apply(`active at ${showTime(now)}${effect}`, record.with({ activeAt: now }));
}

function wake(given: LifecycleRecord, request: { for?: number }, now: number): Effect {
  if (!given.terms.sleep && given.fields.asleepUntil === undefined) return ignore('it is awake, and never sleeps');
  const record = given.with(woken(given, now, request.for));
  return apply(`awake until at least ${showTime(record.fields.awakeUntil ?? now)}`, record);
}

function sleep(record: LifecycleRecord, when: Circumstances): Effect {
  const { notBefore = -Infinity } = record.terms.sleep ?? {};
  const awake = whyAwake(record, when);
  const why =
    awake?.cause === 'driver'
      ? `the driver ${awake.text} is active`
      : awake && (awake.text ?? 'nothing gives it sleep');
  const obstacle =
    why ?? when.pause ?? (notBefore > when.now ? `it is excluded until ${showTime(notBefore)}` : undefined);
  if (obstacle !== undefined) return refuse(`it cannot sleep: ${obstacle.replace(/\.$/, '')}.`);
  const until = nextOpening(record, when.now);
  return apply(
    `asleep until ${until === Infinity ? 'it is woken' : showTime(until)}`,
    record.with({ asleepUntil: until, awakeUntil: null }),
  );
}

/**
 * Until when a request that asks for `wanted` keeps the target, or why it keeps nothing. Clamping never cuts a
 * `present` time that is later than the cap.
 */
function grant(
  { cap, terms }: LifecycleRecord,
  wanted: number,
  { now, awaited }: Circumstances,
  present = -Infinity,
): { until: number; clamped: string } | Answer {
  if (wanted <= now) return refuse(`${showTime(wanted)} is in the past.`);
  const isCapped = terms.maxLifetime !== null && cap <= now + MAX_DURATION;
  const limit = isCapped ? cap : wanted === Infinity && terms.maxLifetime === null ? wanted : now + MAX_DURATION;
  const rule = isCapped ? `maxLifetime (${formatDays(terms.maxLifetime ?? 0)})` : 'the limit of 10 years';
  const until = Math.min(wanted, Math.max(limit, present));
  if (until <= now) return refuse(`it is past ${rule} since ${showTime(limit)}, so no request can keep it.`);
  if (wanted > limit && wanted < Infinity && awaited) {
    const time = wanted > MAX_TIME ? 'that time' : showTime(wanted);
    return refuse(`${time} is past ${rule}. The latest time allowed is ${formatTime(limit)}.`);
  }
  return { until, clamped: until < wanted ? `, clamped to ${rule}` : '' };
}

function withReason(text: string, reason: string | undefined): string {
  return reason ? `${text}: ${reason}` : text;
}

/** A request to keep could otherwise shorten: it ends an `expired-at`, and a later time may fall sooner in the hours. */
function noSoonerThan(at: number | undefined, record: LifecycleRecord): LifecycleRecord {
  return at !== undefined && record.deadline.at < at ? record.keptUntil(at) : record;
}

function extend(record: LifecycleRecord, request: Of<'extend'>, when: Circumstances): Effect {
  const { spec, fields, problems } = record;
  // Overwriting a value that does not parse would lose a time that may be later than the new one.
  if (KEY.keepUntil in problems)
    return refuse(`${problems[KEY.keepUntil]} Correct it first; nothing is deleted until then.`);
  const timedHold = [spec.hold, fields.hold].find(Number.isFinite);
  const current = record.isBlocked ? fields.keepUntil : deadlineOf({ ...spec, hold: timedHold }).at;
  const from = current !== undefined && Number.isFinite(current) ? Math.max(when.now, current) : when.now;
  const granted = grant(record, request.until ?? from + request.by, when);
  if ('result' in granted) return granted;
  const extended = noSoonerThan(record.deadline.at, record.keptUntil(granted.until).with({ expiredAt: null }));
  // It is written all the same, since it still keeps the target if its run ends sooner.
  if (granted.clamped && granted.until <= from && record.isOnTheClock)
    return { ...ignore(`it is kept no longer than before${granted.clamped}`), record: extended };
  const reason = request.reason ?? (isHeld(spec, when.now) ? undefined : null);
  return apply(
    withReason(`kept until at least ${showTime(granted.until)}${granted.clamped}`, request.reason),
    extended.with({ reason }),
  );
}

function hold(
  record: LifecycleRecord,
  { until: wanted = Infinity, reason, keepLonger }: Of<'cancel'>,
  when: Circumstances,
): Effect {
  const { hold: present = -Infinity } = record.fields;
  if (wanted <= when.now) return refuse(`${showTime(wanted)} is in the past. Use resume to end a hold.`);
  const granted = grant(record, wanted, when, present);
  if ('result' in granted) return granted;
  const { until, clamped } = granted;
  if (keepLonger && until <= present) return ignore('it is already held for as long');
  if (until < present && (when.mayBeOlder || when.onlyKeeps)) return ignore('it is already held for longer');
  // Only a hold that replaces a longer one may bring the deadline closer.
  const floor = until > present ? record.deadline.at : record.spec.expiredAt;
  return apply(
    withReason(`held until ${until === Infinity ? 'resumed' : showTime(until)}${clamped}`, reason),
    noSoonerThan(floor, record.with({ hold: until, expiredAt: null, reason: reason ?? null })),
  );
}

function resume(record: LifecycleRecord, { now, mayBeOlder }: Circumstances): Effect {
  const { spec, cover, annotations } = record;
  if (!(KEY.hold in annotations)) {
    if (!cover || !isHeld(spec, now)) return ignore('there is no hold to end');
    return refuse(`the hold is on ${holderOf(cover)}. Resume that instead.`);
  }
  if (mayBeOlder) return EDITED_SINCE;
  const until = now + Math.max(spec.grace, noticeOf(record, now));
  const text = `the hold is over; kept until at least ${showTime(until)}`;
  return apply(text, withNotice(record, 'resumed', until, now).with({ hold: null, reason: null }));
}

/** What only `expire --force` gets past. */
function whyKept(record: LifecycleRecord, now: number): string | undefined {
  const { spec, cover, terms, problems } = record;
  if (record.awaitsApproval) return 'it is waiting for approval. Approve it';
  if (cover?.subject.kind === 'object' && spec.expiredAt === undefined && keptUntil(cover) > now)
    return `${argumentsFor(cover.subject)} is held or extended, and would go with it. Resume or expire that first`;
  if (isHeld(spec, now)) return 'it is held. Resume it first';
  if (record.isMissingTeardown) return 'it is owed a teardown, and no rule gives it one. Restore that rule';
  if (record.isBlocked) return `it is blocked: ${Object.values({ ...problems, ...cover?.problems })[0]} Correct that`;
  const isForever = spec.expiry === Infinity && (spec.idle === undefined || terms.expiry !== undefined);
  if (!isForever || spec.expiredAt !== undefined) return undefined;
  return `it is kept for ever by ${terms.expiry?.source ?? `rule ${terms.rule}`}. Change that`;
}

function expire(record: LifecycleRecord, { force }: Of<'expire'>, { now, mayBeOlder }: Circumstances): Effect {
  const { spec } = record;
  const kept = force ? undefined : whyKept(record, now);
  if (kept !== undefined) return refuse(`${kept}, or use force.`);
  if (mayBeOlder && Math.max(spec.hold ?? 0, spec.keepUntil ?? 0) > now) return EDITED_SINCE;
  // The start may be after now, and a time before the start is ignored.
  const expiredAt = Math.min(spec.expiredAt ?? Infinity, Math.max(now, spec.start));
  const teardownOwed = record.isMissingTeardown ? null : undefined;
  return apply(force ? 'expired by force' : 'expired', record.with({ expiredAt, teardownOwed }));
}

function done(record: LifecycleRecord, { failed }: Of<'done'>, { drivers, now }: Circumstances): Effect {
  const { spec, terms } = record;
  if (spec.expiry === Infinity && terms.expiry) return ignore(`it is kept for ever by ${terms.expiry.source}`);
  if (record.awaitsApproval) return ignore('it is waiting for approval');
  const outcome = failed || spec.outcome === 'failed' ? 'failed' : 'succeeded';
  if (spec.doneAt !== undefined) return apply(`already done; the outcome is ${outcome}`, record.with({ outcome }));
  const at = Math.max(now, spec.start);
  // A report that waited for a worker may have been sent in time, so it gets its grace too.
  const kept =
    at > limitOf(spec).at && record.isOnTheClock ? record.keptUntil(at + graceOf({ ...spec, outcome })) : record;
  return apply(`the run ${outcome}`, kept.with(markDone(at, outcome, drivers)));
}

/** Past the point of no return, only a step that has failed or is missing leaves a choice. */
function duringTeardown(
  record: LifecycleRecord,
  request: DeadlineRequest,
  when: Circumstances,
  teardown: TeardownRecord,
): Effect {
  const step = record.isMissingTeardown ? undefined : teardown.failure?.step;
  if (step === undefined && !record.isMissingTeardown)
    return tooLateFor(request, 'it is already being torn down, and that cannot be undone.');
  if (request.type === 'expire' && request.force) {
    if (step === undefined) return apply('the rest of its teardown is skipped', record.with({ teardownOwed: null }));
    return apply(`the step ${step} is skipped`, record.with({ teardown: withStepEnded(teardown, step, true) }));
  }
  if (request.type !== 'cancel') {
    const where = step === undefined ? 'with no rule to give its steps' : `at the step ${step}`;
    const text = `its teardown is stuck ${where}. Skip that with expire --force, or abandon the teardown with hold.`;
    return request.type === 'done' ? ignore(text) : refuse(text);
  }
  const { result, text, record: held = record } = hold(record, request, when);
  if (result === 'refused') return refuse(`${text} The teardown goes on.`);
  return apply(`the teardown is abandoned; ${text}`, held.with({ teardown: null, teardownAt: null, expiredAt: null }));
}
