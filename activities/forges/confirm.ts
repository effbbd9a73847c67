// Asks a forge once more, just before a namespace is deleted for its pull request.
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { ForgeAnswer } from '../../model/kubernetes/pull-request.js';
import { disclosed } from '../../model/lifecycle/pull-request.js';
import { LifecycleRecord } from '../../model/lifecycle/record.js';
import { ownershipOf } from '../../model/policy/policy.js';
import type { Forge, PullRequest } from '../../model/policy/pull-request.js';
import type { Dependencies } from '../shared/dependencies.js';
import { ForgeClient } from './client.js';

const clients = new WeakMap<Forge, ForgeClient>();

/** All the activities of a worker share one client for each forge in its settings, and so that forge's limits. */
export function clientOf({ clock, observer }: Dependencies, forge: Forge): ForgeClient {
  const client = clients.get(forge) ?? new ForgeClient(forge, clock, observer);
  clients.set(forge, client);
  return client;
}

/** Undefined unless curfew may delete the namespace, and has not begun to. */
export function recordOf(
  { settings }: Pick<Dependencies, 'settings'>,
  namespace: KubeObject,
): LifecycleRecord | undefined {
  const ownership = ownershipOf(namespace.metadata, settings, { object: namespace });
  if (ownership.type !== 'managed' || namespace.metadata.deletionTimestamp) return undefined;
  const record = LifecycleRecord.of(namespace.metadata, ownership.terms);
  return record.fields.teardown ? undefined : record;
}

export async function confirmPullRequest(
  dependencies: Dependencies,
  namespace: KubeObject,
  pullRequest: PullRequest,
): Promise<ForgeAnswer> {
  const answer = await clientOf(dependencies, pullRequest.forge).confirm(pullRequest);
  return disclosed(answer, pullRequest, recordOf(dependencies, namespace)?.terms.pullRequest);
}
