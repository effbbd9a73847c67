import { type Driver, jobDriver, podDriver } from '../model/drivers.js';
import { DRIVER_SELECTORS } from '../model/keys.js';
import type { Job, Pod } from '../model/objects.js';
import type { Cluster } from './kube/cluster.js';
import { JOBS, PODS, type Resource } from './kube/resources.js';

export const DRIVER_KINDS: { resource: Resource; read: (object: Pod & Job) => Driver | undefined }[] = [
  { resource: PODS, read: podDriver },
  { resource: JOBS, read: jobDriver },
];

export async function listDrivers(cluster: Cluster, namespace: string): Promise<Driver[]> {
  const lists = DRIVER_KINDS.flatMap(({ resource, read }) =>
    DRIVER_SELECTORS.map(async (labelSelector) => {
      const objects = await cluster.list<Pod & Job>({ ...resource, namespace }, { labelSelector });
      return objects.flatMap((object) => read(object) ?? []);
    }),
  );
  return (await Promise.all(lists)).flat();
}
