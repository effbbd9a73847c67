import type { Propagation } from '../kubernetes/objects.js';
import type { Schedule } from '../values/hours.js';
import type { Expiry } from './dialects.js';

interface Environment {
  /** From a rule. The namespace's own timeout switches it off. */
  idle?: number;
  /** The timeout that stands in for `timeout` while there is an idle period. */
  timeoutWithIdle: number;
  /** The names of its teardown's steps. */
  steps: string[];
}

/** When a namespace sleeps. With neither `awake` nor `after`, it is always awake. */
export interface SleepTerms {
  awake?: Schedule;
  /** How long after its last activity it sleeps. */
  after?: number;
  /** It stays awake until this time. */
  notBefore?: number;
  /** Why it stays awake, such as hours that cannot be read. */
  problem?: string;
}

/** What the settings and rules give an object, unless its own keys say otherwise. Durations are milliseconds. */
export interface Terms {
  /** Infinity under a rule that says `forever`. */
  timeout: number;
  /** Absent for any kind but a Namespace. */
  environment?: Environment;
  /** The rule that gives the lifetime. Absent if the object's own keys or the default do. */
  rule?: string;
  /** From another tool's keys. It beats `timeout`. */
  expiry?: Expiry;
  grace: number;
  /** Absent means the grace. */
  failureGrace?: number;
  /** If set, an overdue object gets this long in place of the notice. */
  overdueGrace?: number;
  /** The least notice for an object that a rule's lifetime finds overdue. It replaces the grace. */
  ruleGrace?: number;
  /** Set if the rule that gives the lifetime has a `when`. */
  countsFromMatch?: boolean;
  maxLifetime: number | null;
  /** How long before a deletion to warn, longest first. Empty for no warning, and absent for the default. */
  warnBefore?: number[];
  /** The matching rules that have a `notify`. */
  notifyRules?: string[];
  /** The hours in which a deadline may fall. */
  deleteDuring?: Schedule;
  /** Only for a Namespace. */
  sleep?: SleepTerms;
  /** The URL that a rule gives a Namespace. Its own annotation beats it. */
  pullRequest?: string;
  /** A Namespace's own team. */
  team?: string;
  /** The time in the annotation that `startAnnotation` names. */
  startedAt?: number;
  /** Why that annotation cannot be read. It blocks, as any bad value does. */
  startProblem?: string;
  /** Its `curfew/timeout` is a copy of its owner's. */
  hasCopiedTimeout?: boolean;
  /** Kubernetes copies all its owner's annotations to it. */
  hasCopiedAnnotations?: boolean;
  propagation: Propagation;
  /** Why it is not known whether a rule matches. The object may not be ours at all, so nothing deletes it. */
  problem?: string;
  /** One sentence for each key that is ignored. */
  warnings: string[];
}
