// What differs from one kind of target to the next. The reconcile itself knows no kind.
import type { Resource } from '../../kube/resources.js';
import type { Holders } from '../../model/cleaners/finalization.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { LifecycleState, Situation } from '../../model/lifecycle/situation.js';
import type { Driver } from '../../model/kubernetes/drivers.js';
import type { Ownership } from '../../model/policy/policy.js';
import type { Subject } from '../../model/status/subject.js';

/** An object as it was read, with all else that its deadline depends on. */
export interface Observed extends Pick<Situation, 'cover' | 'goesWith' | 'team' | 'sleepingSince'> {
  object: KubeObject | undefined;
  drivers: Driver[];
  /** For this object, also as it is after a write. */
  ownershipOf: (object: KubeObject) => Ownership;
  /**
   * Makes sure that its namespace's delete sees a hold or an extension that was just written, for a request of this age.
   * False on a conflict. Throws while that is in doubt.
   */
  confirmKeep?: (age: number) => Promise<boolean>;
}

/** Why it is read. Only for `look` may the watches stand in for all but the object itself. */
export type Purpose = 'look' | 'keep' | 'shorten' | 'delete';

/** An object that has a deadline. */
export interface TargetReader {
  subject: Subject;
  resource: Resource & { kind: string };
  read(purpose: Purpose, state: LifecycleState): Promise<Observed>;
  /** With the watch's copy of the object, if there is one, and the rest read no sooner than `since`. */
  readCached?(since: number): Promise<Observed | undefined>;
  driverEndings(): Driver[];
  isStuck(object: KubeObject): boolean;
  findHolders(object: KubeObject): Promise<Holders>;
}

/** Matching the rules is the dearest part of a reconcile, so it is done once for each copy of the object. */
export function once(ownershipOf: Observed['ownershipOf']): Observed['ownershipOf'] {
  let last: { object: KubeObject; ownership: Ownership } | undefined;
  return (object) => (last = last?.object === object ? last : { object, ownership: ownershipOf(object) }).ownership;
}
