// The codec for curfew's annotations on a target: each one's key, and how its value is read and written.
import { formatDuration, parseDuration, parsePositiveDuration } from '../values/duration.js';
import { objectIn } from '../values/fields.js';
import { InvalidValue, named, type Parsed, tryParse } from '../values/invalid.js';
import { MAX_TEXT_BYTES, truncate } from '../values/text.js';
import { formatTime, MAX_TIME, parseTime } from '../values/time.js';
import { KEY, NAMESPACE_LABS } from './keys.js';
import type { Changes, Metadata, StringMap } from './objects.js';
import { formatSeenPullRequest, parseSeenPullRequest } from './pull-request.js';

export type Outcome = 'succeeded' | 'failed';

export type Cause = 'timeout' | 'idle' | 'extension' | 'hold' | 'grace' | 'expire';

const NOTICE_REASONS = ['overdue', 'closer', 'resumed', 'pause', 'unwarned', 'late-warning', 'hours'] as const;

/** A floor under the deadline, which curfew gave at `since`. */
export interface Notice {
  reason: (typeof NOTICE_REASONS)[number];
  since: number;
  until: number;
}

/** `over` has finished, or was interrupted and then replaced. */
export type DriverProgress = 'active' | 'interrupted' | 'over';

export interface TeardownRecord {
  uid: string;
  /** Tells this teardown from one that was abandoned. */
  id: string;
  /** The steps that have finished, or were skipped. */
  ended: string[];
  skipped?: string[];
  /** Set while a step that stops the teardown has failed. */
  failure?: { step: string; problem: string };
  /** Why the namespace was due. */
  cause?: Cause;
  reason?: string;
  /** The hold that `expire --force` overrode. */
  hold?: string;
}

const SLEEP_PHASES = ['stopping', 'asleep', 'waking'] as const;

/** A namespace that is awake has none. It has the label `curfew/asleep` in the first two phases. */
export interface SleepState {
  phase: (typeof SLEEP_PHASES)[number];
  /** When it began to fall asleep, or to wake. */
  since: number;
  /** Someone has asked for this phase. */
  isUrgent?: boolean;
  /** The `cluster` of the workers that wrote it. Those of another release in the same cluster leave it alone. */
  cluster?: string;
  /** Its activity could not be checked as it fell asleep, so it may have been in use. */
  isUnprobed?: boolean;
  /** Once it is asleep: how many pods run on, and what the stopped ones had requested. */
  runningPods?: number;
  cores?: number;
  gibibytes?: number;
}

interface Field<T> {
  key: string;
  /** Throws InvalidValue for what a person has to correct. Undefined means that the value counts as absent. */
  parse(text: string, uid: string): T | undefined;
  format(value: T, uid: string): string;
}

const field = <T>(key: string, parse: Field<T>['parse'], format: Field<T>['format']): Field<T> => ({
  key,
  parse,
  format,
});

const timeText = (at: number): string => formatTime(Math.min(at, MAX_TIME));
const timeIn = (text = ''): number | undefined => Date.parse(text) || undefined;

const text = (key: string): Field<string> => field(key, (value) => truncate(value, MAX_TEXT_BYTES), String);
const words = (key: string): Field<string[]> =>
  field(
    key,
    (value) => value.split(' '),
    (list) => list.join(' '),
  );
const time = (key: string): Field<number> => field(key, parseTime, timeText);
const duration = (key: string, parse = parsePositiveDuration): Field<number> => field(key, parse, formatDuration);
/** A time that only curfew writes, so a bad one is ignored. */
const ownTime = (key: string): Field<number> => field(key, timeIn, timeText);
const flag = (key: string): Field<true> =>
  field(
    key,
    () => true,
    () => '',
  );

function choice<T extends string>(key: string, ...choices: T[]): Field<T> {
  const parse = (value: string): T => {
    const chosen = choices.find((each) => each === value.trim().toLowerCase());
    if (chosen === undefined) throw new InvalidValue(value, `is not ${choices.join(' or ')}.`);
    return chosen;
  };
  return field(key, parse, String);
}

/** Tools copy annotations and backups restore them, so the value begins with the UID of the object that it is for. */
function withUid<T>(inner: Field<T>): Field<T> {
  return field(
    inner.key,
    (value, uid) => (`${value} `.startsWith(`${uid} `) ? inner.parse(value.slice(uid.length + 1), uid) : undefined),
    (value, uid) => `${uid} ${inner.format(value, uid)}`.trimEnd(),
  );
}

function parseHold(value: string): number {
  if (value.trim().toLowerCase() === 'forever') return Infinity;
  if (!/^\s*\d{4}-/.test(value)) throw new InvalidValue(value, 'is not forever or a time like 2027-01-05T10:00:00Z.');
  return parseTime(value);
}

function parseNotice(value: string): Notice | undefined {
  const [until, word, since] = value.split(' ');
  const [reason, from, to] = [NOTICE_REASONS.find((each) => each === word), timeIn(since), timeIn(until)];
  return reason && from && to ? { reason, since: from, until: to } : undefined;
}

function parseTeardown(value: string, uid: string): TeardownRecord | undefined {
  const record = objectIn<TeardownRecord>(value);
  return record?.uid === uid && typeof record.id === 'string' && Array.isArray(record.ended) ? record : undefined;
}

/** One that cannot be read is taken for a wake that is not over, which is safe to repeat. */
function parseSleepState(value: string): SleepState {
  const state = objectIn<SleepState>(value);
  return state && SLEEP_PHASES.includes(state.phase) && Number.isFinite(state.since)
    ? state
    : { phase: 'waking', since: 0 };
}

const SIGNS = { active: '?', interrupted: '!', over: '+' };
const PROGRESS: Record<string, DriverProgress> = { '?': 'active', '!': 'interrupted' };

/** People read and write these. docs/namespaces.md says what each means. */
const PUBLIC_FIELDS = {
  timeout: duration(KEY.timeout),
  labsTimeout: duration(NAMESPACE_LABS.timeout),
  idle: duration(KEY.idle),
  activeAt: time(KEY.activeAt),
  grace: duration(KEY.grace, parseDuration),
  failureGrace: duration(KEY.failureGrace, parseDuration),
  keepUntil: time(KEY.keepUntil),
  hold: field(KEY.hold, parseHold, (until) => (until === Infinity ? 'forever' : timeText(until))),
  startedAt: time(KEY.startedAt),
  run: text(KEY.run),
  doneAt: time(KEY.doneAt),
  outcome: choice<Outcome>(KEY.outcome, 'succeeded', 'failed'),
  expiredAt: time(KEY.expiredAt),
  drivers: choice(KEY.drivers, 'all', 'any'),
  owner: text(KEY.owner),
  link: text(KEY.link),
  reason: text(KEY.reason),
  extend: text(KEY.extend),
  // A bad value in one of these three keeps nothing from being deleted, so the stages that use them read them.
  awake: text(KEY.awake),
  sleepAfter: text(KEY.sleepAfter),
  pullRequest: text(KEY.pullRequest),
};

const RECORD_FIELDS = {
  ...PUBLIC_FIELDS,
  teardownAt: ownTime(KEY.teardownAt),
  teardown: field('curfew/teardown', parseTeardown, (record) => JSON.stringify(record)),
  /** A rule has given the namespace a teardown, which has yet to run to its end. */
  teardownOwed: withUid(flag('curfew/teardown-owed')),
  /** A mark for each of the latest requests and writes, so that each counts once and a lost one shows. */
  marks: words('curfew/applied-request'),
  notice: withUid(
    field('curfew/notice', parseNotice, (each) => `${timeText(each.until)} ${each.reason} ${timeText(each.since)}`),
  ),
  /** What the breaker counts. It is `counting` until that count has settled; a time is the end of its notice. */
  foundOverdue: withUid(
    field<'counting' | 'blocked' | number>(
      'curfew/found-overdue',
      (value) => timeIn(value) ?? (value === 'counting' ? value : 'blocked'),
      (stage) => (typeof stage === 'number' ? timeText(stage) : stage),
    ),
  ),
  approved: withUid(flag('curfew/approved')),
  /** When it was last found overdue. maxLifetime counts from then. */
  overdueSince: withUid(ownTime('curfew/overdue-since')),
  /** Since when the `when` of the rule that gives its lifetime has matched. */
  matchedAt: withUid(ownTime('curfew/matched-at')),
  /** A digest of each key and value that its controller was seen to have too. */
  copiedKeys: withUid(words('curfew/copied-keys')),
  /** How far each driver of the run has got, by its id, so that removing one does not pass for its finish. */
  seenDrivers: field<Map<string, DriverProgress>>(
    'curfew/seen-drivers',
    (value) => new Map(value.split(' ').map((word) => [word.slice(0, -1), PROGRESS[word.slice(-1)] ?? 'over'])),
    (drivers) =>
      Array.from(drivers, ([id, progress]) => id + SIGNS[progress])
        .toSorted()
        .join(' '),
  ),
  /** When the run was last done, and the ids of the drivers of that second that were there already. */
  covered: field<{ at?: number; ids: string[] }>(
    'curfew/covered-drivers',
    (value) => ({ at: timeIn(value.split(' ')[0]), ids: value.split(' ').slice(1) }),
    ({ at = 0, ids }) => [timeText(at), ...ids].join(' '),
  ),
  /** The first driver of the run that failed, so that deleting it changes nothing. */
  failedDriver: text('curfew/failed-driver'),
  /** The last value of `curfew/extend`, and when it was taken. With no time, it is being ignored. */
  seenExtend: field<{ at?: number; value: string }>(
    'curfew/seen-extend',
    (value) => ({ at: timeIn(value.split(' ')[0]), value: value.slice(value.indexOf(' ') + 1) }),
    ({ at, value }) => `${at === undefined ? 'ignored' : timeText(at)} ${value}`,
  ),
  /** A digest of the rollbacks that active-at covers. */
  seenRollbacks: text('curfew/seen-rollbacks'),
  /** What the forge last said. The worker that asks writes it, which wakes the workflow. */
  seenPullRequest: withUid(field('curfew/seen-pull-request', parseSeenPullRequest, formatSeenPullRequest)),
  /** The end of a pull request that has counted, and the `curfew/done-at` that it wrote unless the run was done. */
  pullRequestEnd: withUid(
    field<{ id: string; doneAt?: number }>(
      'curfew/pull-request-end',
      (value) => ({ id: value.split(' ')[0] ?? '', doneAt: timeIn(value.split(' ')[1]) }),
      ({ id, doneAt }) => (doneAt === undefined ? id : `${id} ${timeText(doneAt)}`),
    ),
  ),
  sleepState: field('curfew/sleep-state', parseSleepState, (state) => JSON.stringify(state)),
  /** What the last `wake` or `sleep` asked for. */
  awakeUntil: ownTime('curfew/awake-until'),
  asleepUntil: ownTime('curfew/asleep-until'),
};

/** These are no part of the record, so curfew does not write them again if they are lost. */
const OTHER_FIELDS = {
  /** For people to read. No decision rests on it. */
  deadline: ownTime(KEY.deadline),
  /** A time by which activity that has left no other trace was over. Watchers write it, and a probe reads it. */
  seenActivity: ownTime('curfew/seen-activity'),
  /** When something in the namespace was last held or extended. Writing it fails a DELETE that is on its way. */
  seenKeep: ownTime('curfew/seen-keep'),
};

const FIELDS = { ...RECORD_FIELDS, ...OTHER_FIELDS };

type Name = keyof typeof FIELDS;
export type Fields = { [N in Name]?: (typeof FIELDS)[N] extends Field<infer T> ? T : never };
/** Null removes a field, and undefined leaves it as it is. */
export type Edit = { [N in Name]?: Fields[N] | null };

const BY_KEY = new Map(Object.entries(FIELDS).map(([name, each]) => [each.key, { name, ...(each as Field<unknown>) }]));

export const PUBLIC_ANNOTATIONS: readonly string[] = Object.values(PUBLIC_FIELDS).map(({ key }) => key);
const RECORD_ANNOTATIONS = Object.values(RECORD_FIELDS).map(({ key }) => key);

export const keyOf = (name: Name): string => FIELDS[name].key;
export const isOwnAnnotation = (key: string): boolean => BY_KEY.has(key);

type Annotated = Partial<Pick<Metadata, 'uid' | 'annotations'>>;

/** Without other tools' annotations, of which there may be thousands. */
export function recordAnnotations({ annotations = {} }: Annotated): StringMap {
  const own: StringMap = {};
  for (const key of RECORD_ANNOTATIONS) if (annotations[key] !== undefined) own[key] = annotations[key];
  return own;
}

function parse(key: string, value: string | null | undefined, uid: string): Parsed<unknown> {
  if (typeof value !== 'string') return { value: undefined };
  return tryParse(() => named(key, () => BY_KEY.get(key)?.parse(value, uid)));
}

/** Undefined if it is absent, or cannot be read. */
export function readField<N extends Name>({ annotations, uid = '' }: Annotated, name: N): Fields[N] {
  return parse(keyOf(name), annotations?.[keyOf(name)], uid).value as Fields[N];
}

export interface Decoded {
  fields: Fields;
  /** Why each value that cannot be read is wrong, by its key. */
  problems: StringMap;
}

/** Reads these annotations, on top of what was read `before`. */
export function decode(annotations: Changes, uid: string, before?: Decoded): Decoded {
  const fields: Record<string, unknown> = { ...before?.fields };
  const problems = { ...before?.problems };
  for (const [key, written] of Object.entries(annotations)) {
    const { value, problem } = parse(key, written, uid);
    fields[BY_KEY.get(key)?.name ?? key] = value;
    if (problem === undefined) delete problems[key];
    else problems[key] = problem;
  }
  return { fields, problems };
}

/** The patch for an edit. A value that means the same keeps its spelling, and so stays with the tool that manages it. */
export function encode(edit: Edit, { annotations = {}, uid = '' }: Annotated = {}): Changes {
  const changes: Changes = {};
  for (const [name, value] of Object.entries(edit)) {
    if (value === undefined) continue;
    const codec = FIELDS[name as Name] as Field<unknown>;
    const [present, wanted] = [annotations[codec.key] ?? null, value === null ? null : codec.format(value, uid)];
    const isSame = present === wanted || (value !== null && parse(codec.key, present, uid).value === value);
    if (!isSame) changes[codec.key] = wanted;
  }
  return changes;
}

/** For each of these, a larger value keeps the object longer. */
const MEASURES = (
  ['timeout', 'labsTimeout', 'idle', 'activeAt', 'grace', 'failureGrace', 'keepUntil', 'hold', 'startedAt'] as const
).map(keyOf);

/** Whether `found` keeps the object at least as long as `other` would. A bad value does, since it blocks. */
export function keepsLonger(key: string, found: string | undefined, other: string | null): boolean {
  if (found === undefined || found === other || !MEASURES.includes(key)) return false;
  const measure = (value: string | null): number | undefined => parse(key, value, '').value as number | undefined;
  return (measure(found) ?? Infinity) >= (measure(other) ?? -Infinity);
}

/** The end of an object's own hold or extension, whichever is later. A value that cannot be read keeps it for ever. */
export function keptUntil({ annotations = {} }: Annotated): number {
  const endOf = (name: 'hold' | 'keepUntil'): number =>
    keyOf(name) in annotations ? (readField({ annotations }, name) ?? Infinity) : -Infinity;
  return Math.max(endOf('hold'), endOf('keepUntil'));
}
