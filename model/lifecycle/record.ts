// What a target's annotations say, together with its terms. A record never changes: an edit gives a new one.
import { decode, type Decoded, type Edit, encode, type Fields, recordAnnotations } from '../kubernetes/annotations.js';
import { KEY, NAMESPACE_LABS } from '../kubernetes/keys.js';
import { type Changes, createdAt, type Metadata, type StringMap, withChanges } from '../kubernetes/objects.js';
import type { Terms } from '../policy/terms.js';
import type { Cover } from './cover.js';
import { type Deadline, deadlineOf, type DeadlineSpec } from './deadline.js';
import { checkKeys, type KeyCheck } from './key-check.js';

type Annotated = Pick<Metadata, 'creationTimestamp' | 'labels' | 'annotations' | 'namespace'> & { uid?: string };

/** What no edit changes. */
interface Basis {
  uid: string;
  createdAt: number;
  terms: Terms;
  keys: KeyCheck;
  cover?: Cover & Decoded;
  ignoresIdle?: boolean;
}

const later = (a?: number, b?: number): number | undefined => (a === undefined ? b : Math.max(a, b ?? a));

export class LifecycleRecord {
  readonly uid: string;
  readonly createdAt: number;
  readonly terms: Terms;
  readonly cover: Basis['cover'];
  readonly fields: Fields;
  /** With problems, this holds defaults that nothing may be deleted on. */
  readonly spec: DeadlineSpec;
  readonly deadline: Deadline;
  /** What is wrong with its keys or its terms, by key. */
  readonly problems: StringMap;
  /** When its timeout began to count, and how long that is. No timeout means that a dialect's key gives the expiry. */
  readonly lifetime: { start: number; timeout?: number };

  private constructor(
    private readonly basis: Basis,
    readonly annotations: StringMap,
    private readonly decoded: Decoded,
  ) {
    ({ uid: this.uid, createdAt: this.createdAt, terms: this.terms, cover: this.cover } = basis);
    const { terms, cover, keys } = basis;
    const { environment } = terms;
    const fields = (this.fields = decoded.fields);
    const start = Math.max(basis.createdAt, terms.startedAt ?? -Infinity, fields.startedAt ?? -Infinity);
    const sinceStart = (at?: number): number | undefined => (at !== undefined && at >= start ? at : undefined);
    const from = Math.max(start, (terms.countsFromMatch && fields.matchedAt) || start);
    const hasTimeoutKey = KEY.timeout in annotations;
    const own = terms.hasCopiedTimeout ? undefined : hasTimeoutKey ? fields.timeout : fields.labsTimeout;
    const idle = environment && (fields.idle ?? (own ? undefined : environment.idle));
    const timeout = own ?? (environment && idle ? environment.timeoutWithIdle : terms.timeout);
    const dialect = own === undefined ? terms.expiry : undefined;
    const grace = fields.grace ?? terms.grace;
    const doneAt = sinceStart(fields.doneAt);

    this.lifetime = { start: from, timeout: dialect ? undefined : timeout };
    this.spec = {
      start,
      expiry: dialect?.at ?? from + timeout,
      ...(idle && !basis.ignoresIdle && { idle, activeAt: Math.max(from, fields.activeAt ?? from) }),
      grace,
      failureGrace: fields.failureGrace ?? terms.failureGrace ?? grace,
      keepUntil: later(fields.keepUntil, cover?.fields.keepUntil),
      hold: later(fields.hold, cover?.fields.hold),
      notice: sinceStart(fields.notice?.since) && fields.notice?.until,
      doneAt,
      outcome: doneAt === undefined ? undefined : (fields.outcome ?? 'succeeded'),
      expiredAt: sinceStart(fields.expiredAt),
      ...(terms.deleteDuring && { hours: terms.deleteDuring }),
    };
    // Its own end may have moved further into the deleting hours than a later cover reaches.
    if (cover && this.spec.hours && this.uncovered.at > deadlineOf(this.spec).at)
      this.spec.keepUntil = this.uncovered.at;
    this.deadline = deadlineOf(this.spec);

    const unread = [
      ...(environment ? [] : [KEY.idle, KEY.activeAt]),
      ...(terms.hasCopiedTimeout ? [KEY.timeout] : []),
      ...(terms.hasCopiedTimeout || hasTimeoutKey ? [NAMESPACE_LABS.timeout] : []),
    ];
    this.problems = withChanges(
      { ...keys.problems, ...decoded.problems },
      { ...Object.fromEntries(unread.map((key) => [key, null])), start: terms.startProblem ?? null },
    );
  }

  /** `annotations` are those in force, where the object has lost some. */
  static of(
    metadata: Annotated,
    terms: Terms,
    cover?: Cover,
    annotations = recordAnnotations(metadata),
  ): LifecycleRecord {
    const { uid = '' } = metadata;
    const basis = {
      uid,
      createdAt: createdAt(metadata),
      terms,
      keys: checkKeys(metadata),
      cover: cover && { ...cover, ...decode(cover.annotations, '') },
    };
    return new LifecycleRecord(basis, annotations, decode(annotations, uid));
  }

  with(edit: Edit): LifecycleRecord {
    return this.withChanges(encode(edit, this));
  }

  withChanges(changes: Changes): LifecycleRecord {
    if (Object.keys(changes).length === 0) return this;
    return new LifecycleRecord(
      this.basis,
      withChanges(this.annotations, changes),
      decode(changes, this.uid, this.decoded),
    );
  }

  /** Raises its own extension, and never lowers it. */
  keptUntil(at: number): LifecycleRecord {
    return at > (this.fields.keepUntil ?? -Infinity) ? this.with({ keepUntil: at }) : this;
  }

  /** The same, as if it had no idle period. Nothing of that is written. */
  withoutIdle(): LifecycleRecord {
    return new LifecycleRecord({ ...this.basis, ignoresIdle: true }, this.annotations, this.decoded);
  }

  /** The last activity that is on record, or the start. */
  get activeAt(): number {
    return Math.max(this.lifetime.start, this.fields.activeAt ?? -Infinity);
  }

  /** About keys that are ignored. */
  get keyWarnings(): string[] {
    const isMisplaced = !this.terms.environment && KEY.idle in this.annotations;
    const misplaced = isMisplaced ? [`${KEY.idle} belongs on a namespace, so it is ignored.`] : [];
    return [...this.basis.keys.warnings, ...this.terms.warnings, ...misplaced];
  }

  /** The names of its teardown's steps, as the settings now give them. */
  get steps(): string[] {
    return this.terms.environment?.steps ?? [];
  }

  get isMissingTeardown(): boolean {
    return this.fields.teardownOwed === true && this.steps.length === 0;
  }

  get hasBadKeys(): boolean {
    return Object.keys({ ...this.problems, ...this.cover?.problems }).length > 0;
  }

  /** An expire gets past a bad key. Nothing gets past a rule that failed, since the object may not be ours. */
  get isBlocked(): boolean {
    if (this.terms.problem !== undefined || this.isMissingTeardown) return true;
    return this.spec.expiredAt === undefined && this.hasBadKeys;
  }

  /** Whether the clock alone decides when it goes: it is not blocked, expired or being torn down. */
  get isOnTheClock(): boolean {
    return !this.isBlocked && this.spec.expiredAt === undefined && !this.fields.teardown;
  }

  /** It was found overdue, and its notice has yet to begin: the breaker is counting, or holds it. */
  get isUndecided(): boolean {
    return typeof this.fields.foundOverdue === 'string';
  }

  get awaitsApproval(): boolean {
    return this.fields.foundOverdue === 'blocked' && !this.fields.approved;
  }

  /** Its deadline if no other object's hold or extension covered it. */
  get uncovered(): Deadline {
    return this.cover
      ? deadlineOf({ ...this.spec, hold: this.fields.hold, keepUntil: this.fields.keepUntil })
      : this.deadline;
  }

  /** The latest time that a request may keep it until. */
  get cap(): number {
    return Math.max(this.lifetime.start, this.fields.overdueSince ?? 0) + (this.terms.maxLifetime ?? Infinity);
  }
}
