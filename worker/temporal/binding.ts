// A cluster name serves one cluster. Two clusters on one task queue would each get the other's deadlines.
import type { KubeClient } from '../../kube/client.js';
import type { TemporalClient } from '../../client/temporal.js';
import { BINDING_TYPE, bindingIdOf, taskQueueOf } from '../../model/contract.js';

export interface ClusterIdentity {
  /** The UID of kube-system, which is the nearest thing that a cluster has to an id. */
  uid: string;
  server: string;
}

export class WrongCluster extends Error {
  constructor(name: string, bound: ClusterIdentity, ours: ClusterIdentity) {
    super(
      `the cluster name "${name}" already serves another cluster (${bound.server}, kube-system ${bound.uid}), not this one ` +
        `(${ours.server}, kube-system ${ours.uid}). Give this one a name of its own with --cluster. To move the name on ` +
        `purpose, stop its other workers and start this one once with --rebind.`,
    );
  }
}

export async function identify(cluster: KubeClient): Promise<ClusterIdentity> {
  const system = await cluster.namespace('kube-system');
  if (!system) throw new Error('the cluster has no kube-system namespace yet');
  return { uid: system.metadata.uid, server: cluster.server };
}

export async function boundCluster(temporal: TemporalClient): Promise<ClusterIdentity | undefined> {
  const binding = await temporal.describe(bindingIdOf(temporal.cluster));
  return binding?.status.name === 'RUNNING' ? (binding.memo as unknown as ClusterIdentity) : undefined;
}

/** Claims the name if it is free, and throws WrongCluster if another cluster has it. */
export async function bind(temporal: TemporalClient, ours: ClusterIdentity, rebind = false): Promise<void> {
  let bound = await boundCluster(temporal);
  if (!bound || (rebind && bound.uid !== ours.uid)) {
    await temporal.call((client) =>
      client.workflow.start(BINDING_TYPE, {
        workflowId: bindingIdOf(temporal.cluster),
        taskQueue: taskQueueOf(temporal.cluster),
        workflowIdConflictPolicy: bound ? 'TERMINATE_EXISTING' : 'USE_EXISTING',
        staticSummary: `Ties the name ${temporal.cluster} to one cluster`,
        memo: { ...ours },
      }),
    );
    // Another cluster's worker may have been first.
    bound = await boundCluster(temporal);
  }
  if (bound && bound.uid !== ours.uid) throw new WrongCluster(temporal.cluster, bound, ours);
}
