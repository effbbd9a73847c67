// One mark and sweep of the opted-in ConfigMaps of a namespace.
import { judgeConfigMap } from '../../model/cleaners/collection.js';
import { formatDays, HOUR, SECOND } from '../../model/values/duration.js';
import { readField } from '../../model/kubernetes/annotations.js';
import { CONFIG_SELECTORS, KEY } from '../../model/kubernetes/keys.js';
import type { KubeObject, Metadata } from '../../model/kubernetes/objects.js';
import { describes, namesIn } from '../../model/policy/claims.js';
import { referencedConfigMaps } from '../../model/cleaners/references.js';
import { askerOf, refuse } from '../../model/requests/answer.js';
import type { Answer, QueuedRequest } from '../../model/requests/requests.js';
import type { ReconcileResult } from '../../model/result.js';
import { type Requeue, requeueAt } from '../../model/status/requeue.js';
import { deadlineText, type State } from '../../model/status/status.js';
import { plural, SAMPLE_SIZE } from '../../model/values/text.js';
import type { Deferral } from '../deletion/brakes.js';
import { forEachAtOnce } from '../deletion/bulk.js';
import { Deleter, Paused } from '../deletion/deleter.js';
import type { Dependencies } from '../shared/dependencies.js';
import { recordEvent } from '../notify/events.js';
import { verifyRequests } from '../requests/verify.js';
import { visitCustomResources } from '../probes/custom-resources.js';
import type { KubeClient } from '../../kube/client.js';
import { hasCode, KubeError } from '../../kube/errors.js';
import { CONFIG_MAPS, type Resource, resourceName, WORKLOADS } from '../../kube/resources.js';

export interface CollectorState {
  deleted: number;
}

export interface CollectorTask {
  namespace: string;
  state: CollectorState;
  /** A `collect` request asks for no more than a reconcile. */
  requests: QueuedRequest[];
}

/** For each ConfigMap, how many objects name it, and the first few. `isCustom` if only custom resources do. */
type Users = Map<string, { count: number; names: string[]; isCustom: boolean }>;

/** No watch tells of a change to a custom resource, or of a wake, so a ConfigMap that those spare is checked this often. */
const RECHECK = HOUR;

export async function listCollectable(kube: KubeClient, namespace?: string): Promise<Metadata[]> {
  const lists = CONFIG_SELECTORS.map((labelSelector) =>
    kube.list<KubeObject>({ ...CONFIG_MAPS, namespace }, { labelSelector, metadataOnly: true }),
  );
  return (await Promise.all(lists)).flat().map(({ metadata }) => metadata);
}

/**
 * Throws if a list fails, since a ConfigMap that is in use could then pass for unused. Custom resources take a list
 * for each kind, so they are read only if no workload names one of the `candidates`.
 */
export async function listUsers(kube: KubeClient, namespace: string, candidates: Metadata[] = []): Promise<Users> {
  const users: Users = new Map();
  function add(names: Set<string>, type: Resource, { metadata }: KubeObject): void {
    for (const name of names) {
      const known = users.get(name) ?? { count: 0, names: [], isCustom: !WORKLOADS.includes(type) };
      if ((known.count += 1) <= SAMPLE_SIZE) known.names.push(`${resourceName(type)}/${metadata.name}`);
      users.set(name, known);
    }
  }
  for (const type of WORKLOADS) {
    for await (const { items } of kube.pages<KubeObject>({ ...type, namespace }))
      for (const workload of items) add(referencedConfigMaps(workload), type, workload);
  }
  const unused = new Set(candidates.map(({ name }) => name).filter((name) => !users.has(name)));
  if (unused.size === 0) return users;
  const errors = await visitCustomResources(kube, namespace, (resource, kind) => {
    if (!describes(resource, 'ConfigMap')) add(namesIn(resource, unused), kind, resource);
  });
  // The default role may list no custom kind, so a 403 cannot be a reason to stop.
  for (const error of errors) if (!hasCode(error, 403)) throw error;
  return users;
}

/** Caches the users briefly. A long sweep lists them again as it goes, and spends a fifth of its time on that. */
function recentUsers(list: () => Promise<Users>): () => Promise<Users> {
  let latest: Promise<Users> | undefined;
  let staleAt = 0;
  return () => {
    if (latest && performance.now() < staleAt) return latest;
    const started = performance.now();
    staleAt = Infinity;
    latest = list().then((users) => {
      staleAt = performance.now() + Math.max(SECOND / 2, 4 * (performance.now() - started));
      return users;
    });
    return latest;
  };
}

export async function reconcileConfigMaps(
  dependencies: Dependencies,
  { namespace, state, requests }: CollectorTask,
  signal: AbortSignal,
): Promise<ReconcileResult<CollectorState>> {
  const verified = await verifyRequests(dependencies, { kind: 'config', name: namespace }, requests);
  const answers = verified.map((queued): Answer => ({
    ...(queued.refusal === undefined ? { result: 'applied', text: 'marked and swept' } : refuse(queued.refusal)),
    ...askerOf(queued, undefined),
  }));
  const collector = new Collector(dependencies, namespace, state.deleted);
  await collector.markAll();
  await collector.sweep(signal);
  return { ...collector.result(), answers };
}

interface Entry {
  metadata: Metadata;
  deleteAt?: number;
}

/** Something began to name the ConfigMap after it was marked. */
class InUse extends Error {}

class Collector {
  /** The ConfigMaps that are still there. */
  private entries = new Set<Entry>();
  /** A ConfigMap changed under a write, so it must be read again. */
  private hasRaced = false;
  private failure?: { text: string; retryAfter?: number };
  private pause?: Deferral;
  private recheckAt = Infinity;

  constructor(
    private readonly dependencies: Dependencies,
    private readonly namespace: string,
    private deleted: number,
  ) {}

  async markAll(): Promise<void> {
    const listed = await listCollectable(this.dependencies.kube, this.namespace);
    this.entries = new Set(listed.flatMap((metadata) => (metadata.deletionTimestamp ? [] : { metadata })));
    if (this.entries.size === 0) return;
    const users = await this.usersOf([...this.entries]);
    const newlyUnused = [...this.entries].filter(
      ({ metadata }) => !users.has(metadata.name) && !metadata.annotations?.[KEY.unusedSince],
    );
    // Only the pods that sleep has stopped may have named them, as where a webhook adds a volume.
    const spared = new Set(newlyUnused.length > 0 && (await this.isAsleep()) ? newlyUnused : []);
    if (spared.size > 0) this.recheckAt = this.dependencies.clock.now() + RECHECK;
    await forEachAtOnce(
      [...this.entries].filter((entry) => !spared.has(entry)),
      (entry) => this.mark(entry, users),
    );
  }

  async sweep(signal: AbortSignal): Promise<void> {
    const now = this.dependencies.clock.now();
    const due = [...this.entries].filter(({ deleteAt = Infinity }) => deleteAt <= now);
    const deleter = new Deleter(this.dependencies);
    this.pause = due.length > 0 ? await deleter.pause() : undefined;
    if (this.pause) return;
    const users = recentUsers(() => this.usersOf(due));
    await forEachAtOnce(due, (entry) => this.delete(entry, deleter, users, signal)).catch((error: unknown) => {
      // The sweep stops here, but what it has deleted still counts.
      if (error instanceof Paused) this.pause = error.pause;
      else if (error instanceof KubeError) this.failure = { text: error.message, retryAfter: error.retryAfter };
      else throw error;
    });
  }

  result(): ReconcileResult<CollectorState> {
    const { entries, deleted, failure, pause } = this;
    const unused = [...entries]
      .flatMap(({ metadata, deleteAt }) => (deleteAt === undefined ? [] : { name: metadata.name, deleteAt }))
      .toSorted((a, b) => a.deleteAt - b.deleteAt);
    const next = unused[0]?.deleteAt;
    const summary = `${plural(entries.size, 'ConfigMap')}, ${unused.length} unused; ${deleted} deleted`;
    const names = unused.slice(0, SAMPLE_SIZE).map(({ name }) => name);
    const found = (state: State, reason: string, requeue?: Requeue): ReconcileResult<CollectorState> => ({
      report: { state, deadline: deadlineText(next), reason, count: entries.size, names, deleted },
      state: { deleted },
      requeue,
    });
    if (entries.size === 0) return found('finished', `no opted-in ConfigMaps are left; ${deleted} deleted`);
    if (failure)
      return found('blocked', `${failure.text} (${summary})`, { type: 'backoff', after: failure.retryAfter });
    if (pause) return found('due', `${pause.reason} (${summary})`, requeueAt(pause.until));
    const at = Math.min(next ?? Infinity, this.recheckAt);
    return found('waiting', summary, this.hasRaced ? { type: 'backoff' } : requeueAt(at));
  }

  private async isAsleep(): Promise<boolean> {
    const namespace = await this.dependencies.kube.namespace(this.namespace);
    return namespace !== undefined && readField(namespace.metadata, 'sleepState') !== undefined;
  }

  private usersOf(entries: Entry[]): Promise<Users> {
    const candidates = entries.map(({ metadata }) => metadata);
    return listUsers(this.dependencies.kube, this.namespace, candidates);
  }

  private async mark(entry: Entry, users: Users): Promise<void> {
    const { kube, clock, settings } = this.dependencies;
    const { metadata } = entry;
    const { mark, deleteAt } = judgeConfigMap(
      metadata,
      users.has(metadata.name),
      settings.configGc.minAge,
      clock.now(),
    );
    if (users.get(metadata.name)?.isCustom) this.recheckAt = clock.now() + RECHECK;
    entry.deleteAt = undefined;
    if (mark) {
      const marked = await kube
        .patch<KubeObject>(CONFIG_MAPS, metadata, mark)
        .catch((error) => this.note(error, entry));
      if (marked instanceof KubeError) return;
      if (typeof marked === 'string') return void (this.hasRaced = true);
      entry.metadata = marked.metadata;
    }
    entry.deleteAt = deleteAt;
  }

  private async delete(
    entry: Entry,
    deleter: Deleter,
    users: () => Promise<Users>,
    signal: AbortSignal,
  ): Promise<void> {
    const object = entry.metadata;
    const reason = `unused for ${formatDays(this.dependencies.settings.configGc.minAge)}`;
    let isSent = false;
    const confirm = async (): Promise<void> => {
      if ((await users()).has(object.name)) throw new InUse();
      isSent = true;
    };
    try {
      const order = { resource: CONFIG_MAPS, object, kind: 'config', cause: 'unused', reason, confirm } as const;
      const { type } = await deleter.delete(order, signal);
      if (type === 'conflict') this.hasRaced = true;
      else this.entries.delete(entry);
      if (type === 'deleted') this.deleted += 1;
    } catch (error) {
      if (error instanceof InUse) return this.mark(entry, await users());
      if (!isSent) throw error;
      const { message } = this.note(error, entry);
      const event = { type: 'Warning', reason: 'DeleteRuntimeConfig', message, key: message } as const;
      await recordEvent(this.dependencies, {
        ...event,
        resource: { ...CONFIG_MAPS, kind: 'ConfigMap' },
        about: object,
      });
    }
  }

  /** Keeps a refusal, which concerns one ConfigMap. Throws if the server is in trouble, which stops the sweep. */
  private note(error: unknown, { metadata }: Entry): KubeError {
    if (!(error instanceof KubeError) || error.code === 0 || error.code === 429) throw error;
    this.failure ??= { text: `${metadata.name}: ${error.message}`, retryAfter: error.retryAfter };
    return error;
  }
}
