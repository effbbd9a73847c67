import type { Outcome } from './deadline.js';
import type { Answer } from './requests.js';

export const KINDS = ['namespace', 'reaper', 'finalizer', 'config'] as const;
export type Kind = (typeof KINDS)[number];

export const OPEN_STATES = ['starting', 'waiting', 'grace', 'held', 'blocked', 'due', 'terminating', 'stuck'] as const;
export const END_STATES = ['deleted', 'released', 'no-pods', 'gone', 'reaped', 'finalized', 'finished'] as const;
export type State = (typeof OPEN_STATES)[number] | (typeof END_STATES)[number];

export function hasEnded(state: State): boolean {
  return (END_STATES as readonly string[]).includes(state);
}

/** What a look at the cluster found. */
export interface Report {
  state: State;
  /** An ISO time, or null where there is none. */
  deadline: string | null;
  /** Why this state and this deadline. */
  reason: string;
  /** The token of the current run, where `up` began one. */
  run?: string | null;
  /** The namespace's UID. Absent if curfew never managed it. */
  uid?: string;
  owner?: string;
  link?: string;
  outcome?: Outcome;
  warnings?: string[];
  /** How many pods, ConfigMaps or remaining objects there are, and the first few names. */
  count?: number;
  names?: string[];
  /** How many pods or ConfigMaps have been deleted. */
  deleted?: number;
  /** The first few deleted pods that a controller will bring back. */
  returning?: string[];
}

export interface Status extends Report {
  kind: Kind;
  name: string;
  /** The namespace that a reaper works in. */
  namespace?: string;
  run: string | null;
  workflowId: string;
  /** Why the last look at the cluster failed. It is being retried, and nothing is deleted meanwhile. */
  error?: string;
}

export function deadlineText(at: number | null | undefined): string | null {
  return at === null || at === undefined || !Number.isFinite(at) ? null : new Date(at).toISOString();
}

/** Soonest deadline first, then those with none, each by name. */
export function bySoonest(a: Pick<Status, 'name' | 'deadline'>, b: Pick<Status, 'name' | 'deadline'>): number {
  const [first, second] = [`${a.deadline ?? '~'} ${a.name}`, `${b.deadline ?? '~'} ${b.name}`];
  return first < second ? -1 : Number(first > second);
}

/** The result of one pass of any workflow. */
export interface Finding<Memory> {
  report: Report;
  /** What the next pass needs to know of this one. */
  memory: Memory;
  /** One for each letter of the pass; absent while they have to wait. */
  answers?: Answer[];
  /** What the workflow was started for is not allowed. */
  refused?: boolean;
  /** When to look again if nothing happens first. */
  wakeAt?: number;
  /** Look again with backoff: no sooner than `after` milliseconds, and `slowly` for what may last for days. */
  retry?: { after?: number; slowly?: boolean };
  /** Lines for the timeline, beside changes of state and answers. */
  notes?: Note[];
  /** An attempt to delete took too long to be safe. */
  slow?: boolean;
}

/** A line of a workflow's timeline, and of the audit log. */
export interface Note {
  event: string;
  text: string;
  requester?: string;
}
