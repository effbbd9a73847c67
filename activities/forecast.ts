// What a worker would do, by the same rules that it follows. It only reads.
import pLimit from 'p-limit';
import { judgeConfigMap } from '../model/collection.js';
import { readDialects } from '../model/dialects.js';
import { formatDuration } from '../model/duration.js';
import { finalizeTime, mandateFor } from '../model/finalization.js';
import { decide, isManaged } from '../model/lifecycle.js';
import type { Metadata, Namespace } from '../model/objects.js';
import { isEphemeral } from '../model/policy.js';
import type { Settings } from '../model/settings.js';
import { deadlineText, type State } from '../model/status.js';
import { sample } from '../model/text.js';
import { listCollectable, listUsers } from './configmaps.js';
import { listDrivers } from './drivers.js';
import type { Cluster } from './kube/cluster.js';
import { NAMESPACES } from './kube/resources.js';

export interface Forecast {
  kind: 'namespace' | 'configmap';
  name: string;
  namespace?: string;
  state: State | 'in-use' | 'ignored';
  /** When it would be deleted or finalized; null for never, as things stand. */
  deadline: string | null;
  reason: string;
  /** For a ConfigMap, the first few workloads that name it. */
  usedBy?: string[];
}

export async function forecastNamespaces(cluster: Cluster, settings: Settings): Promise<Forecast[]> {
  const namespaces = await cluster.list<Namespace>(NAMESPACES);
  return (await pLimit(8).map(namespaces, (namespace) => forecastNamespace(cluster, settings, namespace))).flat();
}

async function forecastNamespace(cluster: Cluster, settings: Settings, namespace: Namespace): Promise<Forecast[]> {
  const { metadata } = namespace;
  const { name } = metadata;
  const row = (state: Forecast['state'], deadline: string | null, reason: string): Forecast[] => [
    { kind: 'namespace', name, state, deadline, reason },
  ];
  const finalizeAt = finalizeTime(namespace, settings);
  const mandate = mandateFor(metadata, { ignoreGroups: [], workloadsOnly: false }, settings);
  if (finalizeAt !== undefined && typeof mandate !== 'string') {
    const what = `${mandate.sweep ? 'swept, and ' : ''}finalized once the "${mandate.rule}" rule holds`;
    return row(finalizeAt <= Date.now() ? 'stuck' : 'terminating', deadlineText(finalizeAt), what);
  }
  if (!isEphemeral(metadata, settings)) {
    return readDialects(metadata, settings.dialects).warnings.flatMap((warning) => row('ignored', null, warning));
  }
  const drivers = isManaged(metadata, settings) ? await listDrivers(cluster, name) : [];
  const { report, notices } = decide({ name, metadata, drivers, letters: [], memory: {}, settings, now: Date.now() });
  const reprieved = notices.some(({ occasion }) => occasion === 'reprieved');
  const reason = reprieved
    ? 'its deadline has already passed, so a worker that first sees it gives it one grace'
    : report.reason;
  return row(report.state, report.deadline, [reason, ...(report.warnings ?? [])].join('; '));
}

/** For one namespace, or for all. */
export async function forecastConfigMaps(cluster: Cluster, settings: Settings, only?: string): Promise<Forecast[]> {
  const { minAge } = settings.configGc;
  const byNamespace = new Map<string, Metadata[]>();
  for (const metadata of await listCollectable(cluster, only)) {
    const group = byNamespace.get(metadata.namespace ?? '') ?? [];
    byNamespace.set(metadata.namespace ?? '', group);
    group.push(metadata);
  }
  const forecasts = await pLimit(4).map(byNamespace, async ([namespace, configMaps]) => {
    const users = await listUsers(cluster, namespace);
    const now = Date.now();
    return configMaps.map((metadata): Forecast => {
      const { name } = metadata;
      const used = users.get(name);
      const { deleteAt = Infinity } = judgeConfigMap(metadata, used !== undefined, minAge, now);
      const state = used ? 'in-use' : deleteAt <= now ? 'due' : 'waiting';
      const reason = used
        ? `used by ${sample(used.names, used.count)}`
        : `unused; it goes after ${formatDuration(minAge)} of that`;
      return {
        kind: 'configmap',
        name,
        namespace,
        state,
        deadline: deadlineText(deleteAt),
        reason,
        usedBy: used?.names ?? [],
      };
    });
  });
  return forecasts.flat();
}
