import pLimit from 'p-limit';
import type { Permission } from '../model/permissions.js';
import type { Cluster } from './kube/cluster.js';
import { ACCESS_REVIEWS } from './kube/resources.js';

/** Asks the API server which of the permissions these credentials lack, and returns them as `verb resource (why)`. */
export async function missingPermissions(cluster: Cluster, permissions: Permission[]): Promise<string[]> {
  const wanted = permissions.flatMap(({ group, resources, verbs, purpose }) =>
    resources.flatMap((name) => verbs.map((verb) => ({ group, name, verb, purpose }))),
  );
  const missing = await pLimit(8).map(wanted, async ({ group, name, verb, purpose }) => {
    const [resource, subresource] = name.split('/');
    const review = { spec: { resourceAttributes: { group, resource, subresource, verb } } };
    const { status } = await cluster.create<{ status: { allowed: boolean } }>(ACCESS_REVIEWS, review);
    return status.allowed ? [] : `${verb} ${name}${group ? `.${group}` : ''} (for ${purpose})`;
  });
  return missing.flat();
}
