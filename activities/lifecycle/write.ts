import type { Resource } from '../../kube/resources.js';
import type { Changes, KubeObject, Metadata } from '../../model/kubernetes/objects.js';
import type { WriteRefusal } from '../../model/lifecycle/situation.js';
import { isRefusal } from '../deletion/bulk.js';
import type { Dependencies } from '../shared/dependencies.js';

export interface MetadataPatch {
  labels?: Changes;
  annotations: Changes;
  /** Annotations that may be dropped. */
  asides?: Changes;
}

/** A mutating webhook can take a key out of a write that succeeds. */
export function droppedFrom(metadata: Metadata, edit: MetadataPatch): WriteRefusal | undefined {
  const dropped = (['labels', 'annotations'] as const).flatMap((map) =>
    Object.entries(edit[map] ?? {}).flatMap(([key, value]) => ((metadata[map]?.[key] ?? null) === value ? [] : key)),
  );
  if (dropped.length === 0) return undefined;
  return {
    message: `something in the cluster, such as a mutating webhook, undid ${dropped.join(', ')}`,
    dropped: true,
  };
}

/** Returns the object as it is afterwards, and why the edit is not on it, if it is not. */
export async function writeEdit(
  { kube }: Dependencies,
  resource: Resource,
  object: KubeObject,
  edit: MetadataPatch,
): Promise<{ object: KubeObject; refusal?: WriteRefusal } | 'conflict'> {
  try {
    const changes = { labels: edit.labels, annotations: { ...edit.annotations, ...edit.asides } };
    const written = await kube.patch<KubeObject>(resource, object.metadata, changes);
    return typeof written === 'string' ? 'conflict' : { object: written, refusal: droppedFrom(written.metadata, edit) };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    return { object, refusal: { message: error.message, dropped: false } };
  }
}
