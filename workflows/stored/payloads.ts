// Reads the payloads that 0.1.0 and 0.2.0 wrote: results in histories, what a run handed to the next, and the input of
// activities that were pending at the upgrade. Nothing writes these shapes, and today's pass through unchanged.
import type { ActivityResult } from '../../activities/index.js';
import type { LifecycleState } from '../../model/lifecycle/situation.js';
import { DEADLINE_ATTRIBUTE, STATE_ATTRIBUTE } from '../../model/status/attributes.js';
import type { ReconcileResult } from '../../model/result.js';
import { requeueAt } from '../../model/status/requeue.js';
import { isObject } from '../../model/values/fields.js';

const RENAMED = new Map([
  ['memory', 'state'],
  ['letters', 'requests'],
  ['inbox', 'queue'],
  ['farewell', 'deletionReason'],
]);

/** 0.1.0 and 0.2.0 recorded who deleted a target only as a sentence. */
function deletedByOf(sentence: string): LifecycleState['deletedBy'] {
  if (sentence.startsWith('deleted by curfew')) return 'curfew';
  return sentence.startsWith('deleted by someone') ? 'other' : 'unknown';
}

/** Renames old fields. It descends only into those, so a status and a sender's input stay as they are. */
export function fromStored<T>(value: T): T {
  if (!isObject(value)) return value;
  const fields = Object.entries(value).map(([field, each]): [string, unknown] => {
    const name = RENAMED.get(field);
    return name === undefined ? [field, each] : [name, fromStored(each)];
  });
  if (typeof value.farewell === 'string') fields.push(['deletedBy', deletedByOf(value.farewell)]);
  if ('permit' in value) fields.push(['mayDelete', true]);
  return Object.fromEntries(fields) as T;
}

interface StoredOutcome {
  value?: { wakeAt?: number; retry?: { after?: number; slowly?: boolean } };
  /** All that 0.1.0 said of the search attributes. */
  indexed?: boolean;
}

export function outcomeFromStored<T extends ActivityResult<ReconcileResult<unknown>>>(given: T): T {
  const { value, indexed, ...outcome } = given as T & StoredOutcome;
  const attributes = outcome.attributes ?? (indexed ? [STATE_ATTRIBUTE, DEADLINE_ATTRIBUTE] : []);
  if (!value) return { ...given, attributes };
  const { wakeAt, retry, ...result } = fromStored(value);
  const requeue = retry ? { type: 'backoff', ...retry } : requeueAt(wakeAt);
  return { ...outcome, attributes, result: { ...result, requeue } } as unknown as T;
}
