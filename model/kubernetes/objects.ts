// Kubernetes objects, as they are on the wire.
import type * as k8s from '@kubernetes/client-node';

/** The fields that the API server fills in whenever their type requires them, and that the rules rely on. */
type Identity = 'name' | 'kind' | 'type' | 'status';

/** A type of the client library as JSON: times are text, and other fields than those above may be missing. */
export type Wire<T> = T extends Date
  ? string
  : T extends (infer Item)[]
    ? Wire<Item>[]
    : string extends keyof T
      ? T
      : T extends object
        ? { [Key in keyof T as Key & Identity]: Wire<T[Key]> } & { [Key in keyof T]?: Wire<T[Key]> }
        : T;

/** What becomes of an object's dependents when it is deleted. */
export type Propagation = 'Foreground' | 'Background' | 'Orphan';

export type StringMap = Record<string, string>;

/** A merge patch of labels or annotations: null removes a key. */
export type Changes = Record<string, string | null>;

/** The metadata of an object that the API server has stored. */
export interface Metadata extends Wire<k8s.V1ObjectMeta> {
  name: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
}

export interface KubeObject {
  metadata: Metadata;
}

type Stored<T> = KubeObject & Wire<Omit<T, 'metadata'>>;

export type Namespace = Stored<k8s.V1Namespace>;
export type Pod = Stored<k8s.V1Pod>;
export type Job = Stored<k8s.V1Job>;
export type PersistentVolume = Stored<k8s.V1PersistentVolume>;

export function createdAt(metadata: Pick<Metadata, 'creationTimestamp'>): number {
  return Date.parse(metadata.creationTimestamp);
}

/** The owner that manages this object. */
export function controllerOf(metadata: Pick<Metadata, 'ownerReferences'>): Wire<k8s.V1OwnerReference> | undefined {
  return metadata.ownerReferences?.find(({ controller }) => controller);
}

export function withChanges(map: StringMap | undefined, changes: Changes): StringMap {
  return Object.fromEntries(
    Object.entries({ ...map, ...changes }).filter((entry): entry is [string, string] => entry[1] !== null),
  );
}

/** The patch that turns `before` into `after`. */
export function changesBetween(before: StringMap = {}, after: StringMap = {}): Changes {
  const keys = Object.keys({ ...before, ...after }).filter((key) => before[key] !== after[key]);
  return Object.fromEntries(keys.map((key) => [key, after[key] ?? null]));
}
