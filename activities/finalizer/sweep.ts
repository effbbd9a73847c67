// Deletes what is in a Terminating namespace, in place of a namespace controller that has stalled.
import { SECOND } from '../../model/values/duration.js';
import type { KubeObject, Namespace } from '../../model/kubernetes/objects.js';
import { messageOf } from '../../model/values/text.js';
import { describeRefused, forEachAtOnce } from '../deletion/bulk.js';
import { Deleter } from '../deletion/deleter.js';
import type { Dependencies } from '../shared/dependencies.js';
import { KubeError } from '../../kube/errors.js';
import { NAMESPACES, PODS, type Resource, resourceName } from '../../kube/resources.js';

interface Swept {
  /** The longest termination grace among pods that are still draining, in milliseconds. */
  estimate: number;
  /** The first list or delete that failed. Unless it was for pods, the sweep goes on with the other types. */
  problem?: string;
}

export async function sweepNamespace(
  dependencies: Dependencies,
  namespace: Namespace,
  signal: AbortSignal,
): Promise<Swept> {
  const { kube, kinds } = dependencies;
  const { name, uid, deletionTimestamp = '' } = namespace.metadata;
  if (namespace.status?.phase !== 'Terminating') {
    const status = { ...namespace.status, phase: 'Terminating' };
    await kube.replace({ ...NAMESPACES, subresource: 'status' }, { ...namespace, status });
  }
  const { types } = await kinds.since(Date.parse(deletionTimestamp));
  const audit = { kind: 'finalizer', cause: 'sweep', reason: 'its namespace is Terminating' } as const;
  let problem: string | undefined;

  async function sweep(resource: Resource): Promise<void> {
    const deleter = new Deleter(dependencies);
    try {
      for await (const { items } of kube.pages<KubeObject>({ ...resource, namespace: name }, { metadataOnly: true })) {
        const objects = items.map(({ metadata }) => metadata).filter((metadata) => !metadata.deletionTimestamp);
        if (objects.length === 0) continue;
        // The page may be from a new namespace of the same name, if the old one went in the meantime.
        const current = await kube.namespace(name);
        if (current?.metadata.uid !== uid) throw new KubeError(`sweep ${name}`, 'it is already gone', 409);
        const refused = await forEachAtOnce(objects, (object) =>
          deleter.delete({ ...audit, resource, object, propagation: 'Background' }, signal),
        );
        problem ??= describeRefused(refused);
      }
    } catch (error) {
      signal.throwIfAborted();
      problem ??= messageOf(error);
    }
  }

  // Pods go first, and the rest only once they have drained: a pod must not outlive its NetworkPolicy.
  await sweep(PODS);
  if (problem !== undefined) return { estimate: 0, problem };
  const estimate = await drainEstimate(dependencies, name);
  if (estimate > 0) return { estimate };
  for (const type of types) if (resourceName(type) !== resourceName(PODS)) await sweep(type);
  return { estimate, problem };
}

async function drainEstimate({ kube, clock }: Dependencies, namespace: string): Promise<number> {
  let estimate = 0;
  for await (const { items } of kube.pages<KubeObject>({ ...PODS, namespace }, { metadataOnly: true })) {
    for (const { metadata } of items) {
      // A pod's deletionTimestamp is the end of its grace. Past that it is stuck, not draining.
      const draining = Date.parse(metadata.deletionTimestamp ?? '') > clock.now();
      if (draining) estimate = Math.max(estimate, (metadata.deletionGracePeriodSeconds ?? 0) * SECOND);
    }
  }
  return estimate;
}
