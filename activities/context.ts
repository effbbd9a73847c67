import type { Info } from '@temporalio/activity';
import type { Cause } from '../model/deadline.js';
import type { Settings } from '../model/settings.js';
import type { Kind } from '../model/status.js';
import type { Discovery } from './discovery.js';
import type { DriverReader } from './drivers.js';
import type { Cluster } from './kube/cluster.js';
import type { Throttle } from './throttle.js';

/** One object that curfew deleted, or one namespace that it finalized. */
export interface Deletion {
  kind: Kind;
  cause: Cause | 'unused' | 'sweep' | 'empty' | 'workloads-only';
  resource: string;
  namespace?: string;
  name: string;
  uid: string;
  reason: string;
  /** The deadline that it was due at, where the lateness is worth measuring. */
  deadline?: number;
}

/** What activities tell the worker around them. */
export interface Observer {
  deleted(deletion: Deletion): void;
  /** A workflow has just looked at this namespace, and found this fingerprint. */
  saw(name: string, fingerprint: string): void;
  warn(message: string): void;
}

/** Temporal's time, if nothing has reached the activity's workflow by then that could stop it. */
export type CheckInbox = () => Promise<number | undefined>;

/** Waits until the time `at`. Undefined if the activity is no longer wanted, or cannot wait. */
export type AwaitDeadline = (activity: Info, at: number, signal: AbortSignal) => Promise<CheckInbox | undefined>;

export interface Dependencies {
  cluster: Cluster;
  settings: Settings;
  discovery: Discovery;
  drivers: DriverReader;
  throttle: Throttle;
  observer: Observer;
  awaitDeadline: AwaitDeadline;
}
