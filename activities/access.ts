import pLimit from 'p-limit';
import type { Permission } from '../model/permissions.js';
import type { Cluster } from './kube/cluster.js';
import { ACCESS_REVIEWS } from './kube/resources.js';

/** Asks the API server which of the permissions these credentials lack, and returns them as `verbs resource (why)`. */
export async function missingPermissions(cluster: Cluster, permissions: Permission[]): Promise<string[]> {
  const limit = pLimit(8);
  const missingOn = async (name: string, { group, verbs, purpose }: Permission): Promise<string[]> => {
    const [resource, subresource] = name.split('/');
    const denied = await limit.map(verbs, async (verb) => {
      const review = { spec: { resourceAttributes: { group, resource, subresource, verb } } };
      const { status } = await cluster.create<{ status: { allowed: boolean } }>(ACCESS_REVIEWS, review);
      return status.allowed ? [] : verb;
    });
    const lacking = denied.flat().join('/');
    return lacking === '' ? [] : [`${lacking} ${name}${group ? `.${group}` : ''} (for ${purpose})`];
  };
  return (await Promise.all(permissions.flatMap((each) => each.resources.map((name) => missingOn(name, each))))).flat();
}
