// All that there is to know about a Terminating namespace. It only reads.
import type { Inventory } from '../model/finalization.js';
import type { Condition, Namespace } from '../model/objects.js';
import { Discovery } from './discovery.js';
import { takeInventory } from './inventory.js';
import type { Cluster } from './kube/cluster.js';
import { API_SERVICES } from './kube/resources.js';

interface ApiService {
  spec?: { service?: { namespace?: string; name?: string } };
  status?: { conditions?: Condition[] };
}

export interface DeadService {
  name: string;
  group: string;
  /** The Service behind it, as namespace/name. */
  service: string | null;
  message: string;
}

const OBJECTS_PER_TYPE = 100;

export async function diagnose(
  cluster: Cluster,
  namespace: Namespace,
): Promise<{ inventory: Inventory; deadServices: DeadService[] }> {
  const inventory = await takeInventory(
    { cluster, discovery: new Discovery(cluster) },
    namespace.metadata,
    OBJECTS_PER_TYPE,
  );
  const dead = new Map(inventory.gaps.filter(({ cause }) => cause === 'unavailable').map((gap) => [gap.subject, gap]));
  const deadServices = [...dead.values()].map(async ({ subject: name, group, message }): Promise<DeadService> => {
    const found = await cluster.get<ApiService>({ ...API_SERVICES, name }).catch(() => undefined);
    const backend = found?.spec?.service;
    const said = found?.status?.conditions?.find(
      ({ type, status }) => type === 'Available' && status !== 'True',
    )?.message;
    return { name, group, service: backend ? `${backend.namespace}/${backend.name}` : null, message: said ?? message };
  });
  return { inventory, deadServices: await Promise.all(deadServices) };
}
