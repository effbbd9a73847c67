import type { StepProgress } from '../../model/policy/steps.js';
import type { Metadata } from '../../model/kubernetes/objects.js';
import type { Deleter, DeleteOrder } from '../deletion/deleter.js';
import type { Dependencies } from '../shared/dependencies.js';

/** What a step's action gets. An action returns a sentence on what it did, or throws why it failed. */
export interface StepContext extends Dependencies {
  deleter: Deleter;
  namespace: Metadata;
  teardownId: string;
  step: string;
  /** What the audit log says of its deletes. */
  audit: Omit<DeleteOrder, 'resource' | 'object'>;
  /** What a `delete` step has done in its earlier tries. */
  deleted: StepProgress['deleted'];
  /** Fires when the step's time is up. */
  signal: AbortSignal;
  timeLeft(): number;
  /** An action calls this before each write. Throws if the step is no longer next, or deletion is paused. */
  checkTurn: () => Promise<unknown>;
  /** Sleeps between two polls, and checks the turn. If the time is up, the step has failed because of `what`. */
  waitFor(what: string): Promise<void>;
}
