// One mark-and-sweep pass over the opted-in ConfigMaps of a namespace.
import { judgeConfigMap } from '../model/collection.js';
import { formatDuration, MINUTE, SECOND } from '../model/duration.js';
import { CONFIG_SELECTORS } from '../model/keys.js';
import type { KubeObject, Metadata } from '../model/objects.js';
import { referencedConfigMaps } from '../model/references.js';
import type { Letter } from '../model/requests.js';
import { deadlineText, type Finding, type State } from '../model/status.js';
import { plural, SAMPLE_SIZE } from '../model/text.js';
import { PAUSED } from './attempt.js';
import { forEachAtOnce } from './bulk.js';
import type { Dependencies } from './context.js';
import { recordEvent } from './events.js';
import type { Cluster } from './kube/cluster.js';
import { KubeError } from './kube/errors.js';
import { CONFIG_MAPS, resourceName, WORKLOADS } from './kube/resources.js';

export interface CollectorMemory {
  deleted: number;
}

export interface CollectorTask {
  namespace: string;
  memory: CollectorMemory;
  /** A `collect` request asks for no more than a pass. */
  letters: Letter[];
}

/** Who names each ConfigMap: how many, and the first few. */
export type Users = Map<string, { count: number; names: string[] }>;

export async function listCollectable(cluster: Cluster, namespace?: string): Promise<Metadata[]> {
  const lists = CONFIG_SELECTORS.map((labelSelector) =>
    cluster.list<KubeObject>({ ...CONFIG_MAPS, namespace }, { labelSelector, metadataOnly: true }),
  );
  return (await Promise.all(lists)).flat().map(({ metadata }) => metadata);
}

/** Throws if any list fails: half of the references prove nothing. */
export async function listUsers(cluster: Cluster, namespace: string): Promise<Users> {
  const users: Users = new Map();
  for (const type of WORKLOADS) {
    for await (const { items } of cluster.pages<KubeObject>({ ...type, namespace })) {
      for (const workload of items) {
        for (const name of referencedConfigMaps(workload)) {
          const known = users.get(name) ?? { count: 0, names: [] };
          if ((known.count += 1) <= SAMPLE_SIZE) known.names.push(`${resourceName(type)}/${workload.metadata.name}`);
          users.set(name, known);
        }
      }
    }
  }
  return users;
}

interface Entry {
  metadata: Metadata;
  deleteAt?: number;
  gone?: boolean;
}

interface Tally {
  deleted: number;
  /** Something changed under a write, so the pass must be made again. */
  raced: boolean;
  failures: KubeError[];
}

export async function tendConfigMaps(
  dependencies: Dependencies,
  task: CollectorTask,
  signal: AbortSignal,
): Promise<Finding<CollectorMemory>> {
  const { cluster, settings } = dependencies;
  const { namespace } = task;
  const tally: Tally = { deleted: 0, raced: false, failures: [] };
  const present = (await listCollectable(cluster, namespace)).filter((metadata) => !metadata.deletionTimestamp);
  const entries: Entry[] = present.map((metadata) => ({ metadata }));
  if (entries.length > 0) {
    const users = await listUsers(cluster, namespace);
    await forEachAtOnce(entries, (entry) => mark(dependencies, entry, users, tally));
  }
  const now = Date.now();
  const due = entries.filter(({ deleteAt = Infinity }) => deleteAt <= now);
  if (due.length > 0 && !settings.paused) {
    await sweep(dependencies, namespace, due, tally, signal).catch((error: unknown) => {
      // The pass stops here, but what it has deleted still counts.
      if (!(error instanceof KubeError)) throw error;
      tally.failures.unshift(error);
    });
  }
  const finding = summarise(
    entries,
    { deleted: task.memory.deleted + tally.deleted },
    tally,
    settings.paused && due.length > 0,
  );
  return { ...finding, answers: task.letters.map(() => ({ result: 'applied', text: 'made a pass' })) };
}

/** A write that is refused concerns one ConfigMap; a server in trouble stops the pass. */
function noteFailure(error: unknown, tally: Tally): KubeError {
  if (!(error instanceof KubeError) || error.code === 0 || error.code === 429) throw error;
  tally.failures.push(error);
  return error;
}

async function mark({ cluster, settings }: Dependencies, entry: Entry, users: Users, tally: Tally): Promise<void> {
  const verdict = judgeConfigMap(entry.metadata, users.has(entry.metadata.name), settings.configGc.minAge, Date.now());
  entry.deleteAt = undefined;
  if (verdict.mark) {
    const marked = await cluster
      .patch<KubeObject>(CONFIG_MAPS, entry.metadata, verdict.mark)
      .catch((error: unknown) => noteFailure(error, tally));
    if (marked instanceof KubeError) return;
    if (typeof marked === 'string') return void (tally.raced = true);
    entry.metadata = marked.metadata;
  }
  entry.deleteAt = verdict.deleteAt;
}

/** References as of a moment ago. A long sweep lists them again as it goes, spending a fifth of its time on that. */
function recentUsers(cluster: Cluster, namespace: string): () => Promise<Users> {
  let latest: Promise<Users> | undefined;
  let staleAt = 0;
  return () => {
    if (latest && Date.now() < staleAt) return latest;
    const started = Date.now();
    staleAt = Infinity;
    latest = listUsers(cluster, namespace).then((users) => {
      staleAt = Date.now() + Math.max(SECOND / 2, 4 * (Date.now() - started));
      return users;
    });
    return latest;
  };
}

async function sweep(
  dependencies: Dependencies,
  namespace: string,
  due: Entry[],
  tally: Tally,
  signal: AbortSignal,
): Promise<void> {
  const { cluster, settings, throttle, observer } = dependencies;
  const currentUsers = recentUsers(cluster, namespace);
  const reason = `unused for ${formatDuration(settings.configGc.minAge)}`;
  await forEachAtOnce(due, async (entry) => {
    await throttle.wait(signal);
    const users = await currentUsers();
    const { name, uid } = entry.metadata;
    if (users.has(name)) return mark(dependencies, entry, users, tally);
    const result = await cluster
      .remove(CONFIG_MAPS, entry.metadata)
      .catch((error: unknown) => noteFailure(error, tally));
    if (result instanceof KubeError) {
      const { message } = result;
      return recordEvent(dependencies, {
        kind: 'ConfigMap',
        about: entry.metadata,
        type: 'Warning',
        reason: 'DeleteRuntimeConfig',
        message,
        key: message,
      });
    }
    if (result === 'conflict') return void (tally.raced = true);
    entry.gone = true;
    if (result === 'gone') return;
    tally.deleted += 1;
    observer.deleted({ kind: 'config', cause: 'unused', resource: 'configmaps', namespace, name, uid, reason });
  });
}

function summarise(
  entries: Entry[],
  memory: CollectorMemory,
  { raced, failures }: Tally,
  paused: boolean,
): Finding<CollectorMemory> {
  const left = entries.filter(({ gone }) => !gone);
  const unused = left.flatMap(({ metadata, deleteAt }) =>
    deleteAt === undefined ? [] : { name: metadata.name, deleteAt },
  );
  unused.sort((a, b) => a.deleteAt - b.deleteAt);
  const next = unused[0]?.deleteAt;
  const summary = `${plural(left.length, 'ConfigMap')}, ${unused.length} unused; ${memory.deleted} deleted`;
  const names = unused.slice(0, SAMPLE_SIZE).map(({ name }) => name);
  const found = (state: State, reason: string): Finding<CollectorMemory> => ({
    report: { state, deadline: deadlineText(next), reason, count: left.length, names, deleted: memory.deleted },
    memory,
  });
  const [failure] = failures;
  if (left.length === 0) return found('finished', `no opted-in ConfigMaps are left; ${memory.deleted} deleted`);
  if (failure) return { ...found('blocked', `${failure.message} (${summary})`), retry: { after: failure.retryAfter } };
  if (paused) return { ...found('due', `${PAUSED.text} (${summary})`), wakeAt: Date.now() + 30 * MINUTE };
  return { ...found('waiting', summary), wakeAt: next, retry: raced ? {} : undefined };
}
