import type { DescribeWorkflowExecutionResponse } from '@temporalio/client';
import type { KubeClient } from '../../kube/client.js';
import type { KindRegistry } from '../../kube/kind-registry.js';
import type { Cause } from '../../model/kubernetes/annotations.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import type { Cover } from '../../model/lifecycle/cover.js';
import type { BreakerState } from '../../model/lifecycle/situation.js';
import type { Driver } from '../../model/kubernetes/drivers.js';
import type { Settings } from '../../model/policy/settings.js';
import type { Kind, Status } from '../../model/status/status.js';
import type { Subject } from '../../model/status/subject.js';
import type { RequestReader } from './request-reader.js';
import type { SharedRead } from './shared-read.js';
import type { Throttle } from './throttle.js';
import type { DriverReader } from './drivers.js';

/** A line of the audit log: one object that curfew deleted, or one namespace that it finalized. */
export interface Deletion {
  kind: Kind;
  cause: Cause | 'teardown' | 'unused' | 'sweep' | 'empty' | 'workloads-only' | 'step-ended' | 'sleep';
  resource: string;
  namespace?: string;
  name: string;
  uid: string;
  reason: string;
  /** The deadline that it was due at, where the lateness is worth measuring. */
  deadline?: number;
  /** By default, the object's own `curfew/owner`. */
  owner?: string;
  rule?: string;
}

/** What activities tell the worker around them. */
export interface Observer {
  deleted(deletion: Deletion): void;
  /** Something has made a scheduled delete late. */
  scheduledDeleteFailed(message: string): void;
  breakerTripped(count: number): void;
  /** `unchanged` is a 304. */
  forgeAnswered(forge: string, result: 'clear' | 'unchanged' | 'unclear'): void;
  warn(message: string): void;
}

/** What the worker's watches know. It may be out of date, so nothing is deleted on its word alone. */
export interface Cache {
  readonly isSynced: boolean;
  /** Whether it is there, and has opted in. */
  has(subject: Subject): boolean;
  /** One that has opted in, unless it is very large. */
  namespace(name: string): Namespace | undefined;
  /** The namespaces that name a pull request, with its URL as it is written. */
  pullRequests(): [name: string, url: string][];
  /** Whether the watch reported the removal of the namespace that had this UID. */
  sawDeleted(uid: string): boolean;
  /** Whether the kinds in the settings have been listed. */
  readonly knowsObjects: boolean;
  /** The hold or extension of an object's namespace, or the longest of those of the targets in a namespace. */
  coverOver(subject: Subject): Cover | undefined;
  /** The targets whose hold or extension would cover this one. Undefined until the watches can tell. */
  coverers(subject: Subject): Subject[] | undefined;
  readonly pausedUntil: number;
  /** The team of a namespace, whether or not it has opted in. */
  teamOf(namespace: string | undefined): string | undefined;
  breakerFor(subject: Subject): BreakerState | undefined;
  mayHaveDrivers(name: string): boolean;
  /** How drivers ended in the last few minutes, also those that are no longer there. */
  driverEndings(name: string): Driver[];
  /** When the namespace controller was last seen to begin on a namespace. */
  readonly controllerActiveAt: number;
}

/** Undefined if the workflow is not running. */
export type DescribeWorkflow = (
  workflowId: string,
  runId?: string,
) => Promise<DescribeWorkflowExecutionResponse | undefined>;

export interface Dependencies {
  kube: KubeClient;
  /** The API server's time. No decision reads the worker's own. */
  clock: { now(): number };
  settings: Settings;
  kinds: KindRegistry;
  drivers: DriverReader;
  requests: RequestReader;
  /** Reads until when the annotation pauses deletion. */
  pauses: SharedRead<number>;
  /** Why nothing can sleep in this cluster, if so. It never throws. */
  whyNoSleep: () => Promise<string | undefined>;
  cache: Cache;
  throttle: Throttle;
  observer: Observer;
  describeWorkflow: DescribeWorkflow;
  /** Whether a target's workflow has a task or a reconcile under way, and the status that it has published. */
  inspect: (subject: Subject) => Promise<{ isBusy: boolean; status?: Status }>;
}
