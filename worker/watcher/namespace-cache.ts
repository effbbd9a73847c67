// What the watches know of namespaces and their drivers.
import { NAMESPACES } from '../../kube/resources.js';
import { getsFinalizer } from '../../model/cleaners/finalization.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import { type Cover, coverOf } from '../../model/lifecycle/cover.js';
import { PAUSE_NAMESPACE, pausedUntil } from '../../model/kubernetes/pause.js';
import { summarise, type Summary } from '../../model/lifecycle/fingerprint.js';
import { stuckTime, type Termination, terminationOf } from '../../model/kubernetes/terminating.js';
import { ownershipOf, teamOf, whyOffLimits } from '../../model/policy/policy.js';
import type { WatchContext } from './context.js';
import { DriverCache } from './drivers.js';
import { Store } from './store.js';

export interface NamespaceEntry {
  /** Absent unless it has opted in. */
  summary?: Summary;
  /** The namespace itself, as text, which takes less memory. */
  json?: string;
  /** Its hold or extension, which covers the objects in it. */
  cover?: Cover;
  /** Its objects have it too. */
  team?: string;
  /** Of the namespace that can pause all deletion. */
  pausedUntil?: number;
  /** Set for a Terminating one that may have a finalizer at work. */
  termination?: Termination & { getsFinalizer: boolean; resourceVersion: string };
}

const MAX_CACHED_LENGTH = 8 * 1024;
const MAX_DELETED = 4096;

export class NamespaceCache {
  controllerActiveAt = -Infinity;
  private readonly namespaces: Store<Namespace, NamespaceEntry>;
  readonly drivers: DriverCache;
  /** The Terminating namespaces, ours or not, that the namespace controller has yet to begin on. */
  private readonly queued = new Set<string>();
  /** The UIDs of the latest namespaces that the watch saw go. */
  readonly deleted = new Set<string>();
  private readonly warned = new Set<string>();
  /** Without a `when`, no decision reads the larger part of a namespace. */
  private readonly hasWhen: boolean;

  constructor(
    private readonly context: WatchContext,
    changed: (name: string, before: NamespaceEntry | undefined) => void,
  ) {
    this.hasWhen = context.settings.rules.some(({ when }) => when !== null);
    this.namespaces = new Store((namespace) => this.read(namespace), changed);
    this.drivers = new DriverCache(context.now, (name) => this.entry(name)?.summary && changed(name, this.entry(name)));
  }

  async start(): Promise<void> {
    const { watches } = this.context;
    const { replace } = this.namespaces;
    const change = (namespace: Namespace, deleted: boolean): void => {
      if (deleted) this.noteDeleted(namespace.metadata.uid);
      this.namespaces.change(namespace, deleted);
    };
    await Promise.all([watches.start(NAMESPACES, {}, { replace, change }), this.drivers.start(watches)]);
  }

  get synced(): boolean {
    return this.namespaces.synced;
  }

  names(): string[] {
    return this.namespaces.namespaces();
  }

  entry(name: string): NamespaceEntry | undefined {
    return this.namespaces.get({ name });
  }

  /** Infinity unless it is Terminating. */
  stuckAt(name: string): number {
    const termination = this.entry(name)?.termination;
    return termination
      ? stuckTime(termination, this.context.settings.finalize.after, this.controllerActiveAt)
      : Infinity;
  }

  private read(namespace: Namespace): NamespaceEntry | undefined {
    const [entry, team] = [this.readLifecycle(namespace), teamOf(namespace.metadata, this.context.settings)];
    return team === undefined ? entry : { ...entry, team };
  }

  private readLifecycle(namespace: Namespace): NamespaceEntry | undefined {
    const { metadata } = namespace;
    const ownership = ownershipOf(metadata, this.context.settings, { object: namespace });
    const summary = summarise(metadata, ownership);
    if (!summary) this.warnOnce(ownership.terms.warnings.map((warning) => `${metadata.name}: ${warning}`));
    const termination = terminationOf(namespace);
    if (!termination) {
      const cover = coverOf({ kind: 'namespace', name: metadata.name }, metadata);
      if (metadata.name === PAUSE_NAMESPACE) return { summary, cover, pausedUntil: pausedUntil(metadata) };
      if (!summary) return cover && { cover };
      const json = JSON.stringify(this.hasWhen ? namespace : { metadata: { ...metadata, managedFields: undefined } });
      return { summary, cover, json: json.length <= MAX_CACHED_LENGTH ? json : undefined };
    }
    this.followController(metadata.uid, termination);
    const finalized = getsFinalizer(namespace, this.context.settings, ownership);
    if (!summary && !finalized && whyOffLimits(ownership) !== undefined) return undefined;
    return {
      summary,
      termination: { ...termination, getsFinalizer: finalized, resourceVersion: metadata.resourceVersion },
    };
  }

  private noteDeleted(uid: string): void {
    this.queued.delete(uid);
    const [oldest = ''] = this.deleted.add(uid);
    if (this.deleted.size > MAX_DELETED) this.deleted.delete(oldest);
  }

  private followController(uid: string, { attemptedAt }: Termination): void {
    if (attemptedAt === undefined) {
      // A worker that has just started has had no time to see the controller at work.
      if (!this.synced) this.controllerActiveAt = this.context.now();
      this.queued.add(uid);
    } else if (this.queued.delete(uid)) this.controllerActiveAt = this.context.now();
  }

  /** Such a namespace has not opted in, so the warning goes to the log and not into the cluster. */
  private warnOnce(warnings: string[]): void {
    for (const text of warnings) {
      if (!this.warned.has(text)) this.context.logger.warn(text);
      this.warned.add(text);
    }
  }
}
