import type { Outcome } from './deadline.js';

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
}

export function deadlineText(at: number | null | undefined): string | null {
  return at === null || at === undefined || !Number.isFinite(at) ? null : new Date(at).toISOString();
}

/** The result of one pass of any workflow. */
export interface Finding<Memory> {
  report: Report;
  /** What the next pass needs to know of this one. */
  memory: Memory;
  /** When to look again if nothing happens first. */
  wakeAt?: number;
  /** The pass did not get through: try again with backoff, and no sooner than `after` milliseconds. */
  retry?: { after?: number };
}

/** A line of a workflow's timeline, and of the audit log. */
export interface Note {
  event: string;
  text: string;
  requester?: string;
}
