import pLimit from 'p-limit';
import type { Gap, Inventory, Leftover } from '../model/finalization.js';
import type { KubeObject, Metadata } from '../model/objects.js';
import { SAMPLE_SIZE } from '../model/text.js';
import type { Dependencies } from './context.js';
import { gapOf } from './discovery.js';
import type { Cluster } from './kube/cluster.js';
import { KubeError } from './kube/errors.js';
import { type Resource, resourceName } from './kube/resources.js';

/** What is left in a namespace: a count for each type, and up to `keep` of its objects. */
export async function takeInventory(
  { cluster, discovery }: Pick<Dependencies, 'cluster' | 'discovery'>,
  namespace: Metadata,
  keep: number = SAMPLE_SIZE,
): Promise<Inventory> {
  const catalogue = await discovery.since(Date.parse(namespace.deletionTimestamp ?? '') || Date.now());
  const gaps = [...catalogue.gaps];
  const found = await pLimit(8).map(catalogue.types, (type) =>
    leftoversOf(cluster, type, namespace.name, keep).catch((error: unknown) => {
      gaps.push(listingGap(type, error));
      return undefined;
    }),
  );
  const leftovers = found.filter((each): each is Leftover => each !== undefined && each.count > 0);
  return { leftovers, gaps: gaps.toSorted((a, b) => a.subject.localeCompare(b.subject)) };
}

function listingGap(type: Resource, error: unknown): Gap {
  const gap = gapOf(type.group, resourceName(type), error);
  // An aggregated API can still be in discovery while its server is down.
  const dead = error instanceof KubeError && error.code === 503 && type.group !== '';
  return dead ? { ...gap, subject: `${type.version}.${type.group}`, cause: 'unavailable' } : gap;
}

export async function leftoversOf(
  cluster: Cluster,
  type: Resource,
  namespace: string,
  keep: number,
): Promise<Leftover> {
  const leftover: Leftover = { resource: resourceName(type), count: 0, objects: [] };
  for await (const { items, metadata } of cluster.pages<KubeObject>({ ...type, namespace }, { metadataOnly: true })) {
    leftover.count += items.length;
    for (const { metadata: object } of items.slice(0, keep - leftover.objects.length)) {
      leftover.objects.push({
        name: object.name,
        finalizers: object.finalizers ?? [],
        deleting: Boolean(object.deletionTimestamp),
      });
    }
    if (leftover.objects.length >= keep && metadata.remainingItemCount !== undefined) {
      return { ...leftover, count: leftover.count + metadata.remainingItemCount };
    }
  }
  return leftover;
}
