// Namespaces and other objects, as one collection of targets.
import { isDeepStrictEqual } from 'node:util';
import type { Cache } from '../../activities/shared/dependencies.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import { PAUSE_NAMESPACE } from '../../model/kubernetes/pause.js';
import { byLongest, type Cover } from '../../model/lifecycle/cover.js';
import type { BreakerState } from '../../model/lifecycle/situation.js';
import type { Driver } from '../../model/kubernetes/drivers.js';
import { fingerprint, type Summary, underCover } from '../../model/lifecycle/fingerprint.js';
import { namesObjectKinds } from '../../model/policy/kinds.js';
import type { Subject } from '../../model/status/subject.js';
import { Breaker } from './breaker.js';
import type { WatchContext } from './context.js';
import { NamespaceCache, type NamespaceEntry } from './namespace-cache.js';
import { ObjectCache, type ObjectEntry } from './object-cache.js';

interface TargetListener {
  /** With `isOfDrivers`, its summary does not show the change. */
  changed(subject: Subject, before: Summary | undefined, isOfDrivers?: boolean): void;
  namespaceChanged(name: string, before: NamespaceEntry | undefined): void;
  pauseChanged(): void;
}

export class Targets implements Cache {
  readonly namespaces: NamespaceCache;
  readonly objects: ObjectCache;
  readonly breaker: Breaker;

  constructor(
    private readonly context: WatchContext,
    private readonly listener: TargetListener,
  ) {
    this.breaker = new Breaker(context.settings.breaker, context.now);
    this.namespaces = new NamespaceCache(context, (name, before) => this.namespaceChanged(name, before));
    this.objects = new ObjectCache(context, (subject, before) => this.objectChanged(subject, before));
  }

  async start(): Promise<void> {
    await Promise.all([this.namespaces.start(), this.objects.refresh()]);
  }

  /** Those that have opted in. */
  subjects(): Subject[] {
    const names = this.namespaces.names().filter((name) => this.namespaces.entry(name)?.summary);
    return [
      ...names.map((name) => ({ kind: 'namespace', name }) as const),
      ...this.objects.all().map(({ subject }) => subject),
    ];
  }

  /** Whether the watches can tell what has become of it. */
  knows(subject: Subject): boolean {
    return this.isSynced && (subject.kind === 'namespace' || this.objects.knows(subject));
  }

  summary(subject: Subject): Summary | undefined {
    return underCover(this.entryOf(subject)?.summary, this.coverOver(subject));
  }

  /** Infinity unless it is Terminating. */
  stuckAt(subject: Subject): number {
    if (subject.kind === 'namespace') return this.namespaces.stuckAt(subject.name);
    return (this.objects.entry(subject)?.terminatingSince ?? Infinity) + this.context.settings.finalize.after;
  }

  fingerprint(subject: Subject): string {
    const [drivers, endings] =
      subject.kind === 'namespace'
        ? [this.namespaces.drivers.in(subject.name), this.driverEndings(subject.name)]
        : [[], []];
    const isStuck = this.stuckAt(subject) <= this.context.now();
    const [isTripped, team] = [this.breaker.isTripped, this.teamOf(subject.namespace)];
    return fingerprint(this.summary(subject), { drivers, endings, isStuck, isTripped, team });
  }

  get isPaused(): boolean {
    return this.context.settings.paused || this.pausedUntil > this.context.now();
  }

  get isSynced(): boolean {
    return this.namespaces.synced;
  }

  get pausedUntil(): number {
    return this.namespaces.entry(PAUSE_NAMESPACE)?.pausedUntil ?? -Infinity;
  }

  get controllerActiveAt(): number {
    return this.namespaces.controllerActiveAt;
  }

  /** A watch that has yet to show this one as overdue may be missing any number of others. */
  breakerFor(subject: Subject): BreakerState | undefined {
    const [{ state }, summary] = [this.breaker, this.summary(subject)];
    const isShown =
      summary?.type === 'live' && (summary.foundOverdue !== undefined || summary.deadline < this.context.now());
    return state && { ...state, isSettled: state.isSettled && isShown };
  }

  has(subject: Subject): boolean {
    return this.entryOf(subject)?.summary !== undefined;
  }

  namespace(name: string): Namespace | undefined {
    const text = this.namespaces.entry(name)?.json;
    return text === undefined ? undefined : (JSON.parse(text) as Namespace);
  }

  pullRequests(): [name: string, url: string][] {
    return this.namespaces.names().flatMap<[string, string]>((name) => {
      const summary = this.namespaces.entry(name)?.summary;
      return summary?.type === 'live' && summary.pullRequest ? [[name, summary.pullRequest]] : [];
    });
  }

  teamOf(namespace: string | undefined): string | undefined {
    return namespace === undefined ? undefined : this.namespaces.entry(namespace)?.team;
  }

  sawDeleted(uid: string): boolean {
    return this.namespaces.deleted.has(uid);
  }

  get knowsObjects(): boolean {
    return this.objects.isStarted || !namesObjectKinds(this.context.settings);
  }

  coverOver({ kind, name, namespace }: Subject): Cover | undefined {
    if (kind !== 'namespace') return namespace === undefined ? undefined : this.namespaces.entry(namespace)?.cover;
    return longestCover(this.objects.in(name));
  }

  coverers({ kind, name, namespace }: Subject): Subject[] | undefined {
    if (kind === 'namespace')
      return this.knowsObjects ? this.objects.in(name).map(({ subject }) => subject) : undefined;
    if (namespace === undefined) return [];
    if (!this.isSynced) return undefined;
    return this.namespaces.entry(namespace)?.summary?.type === 'live' ? [{ kind: 'namespace', name: namespace }] : [];
  }

  mayHaveDrivers(name: string): boolean {
    const { drivers } = this.namespaces;
    return !drivers.synced || drivers.in(name).length > 0;
  }

  driverEndings(name: string): Driver[] {
    return this.namespaces.drivers.endingsIn(name);
  }

  private entryOf(subject: Subject): { summary?: Summary } | undefined {
    return subject.kind === 'namespace' ? this.namespaces.entry(subject.name) : this.objects.entry(subject);
  }

  private objectChanged(subject: Subject, before: ObjectEntry | undefined): void {
    this.listener.changed(subject, underCover(before?.summary, this.coverOver(subject)));
    const [entry, name] = [this.objects.entry(subject), subject.namespace];
    const summary = name !== undefined && (before?.cover ?? entry?.cover) && this.namespaces.entry(name)?.summary;
    if (!summary) return;
    const earlier = [...this.objects.in(name).filter((each) => each !== entry), ...(before ? [before] : [])];
    this.listener.changed({ kind: 'namespace', name }, underCover(summary, longestCover(earlier)));
  }

  private namespaceChanged(name: string, before: NamespaceEntry | undefined): void {
    const { listener } = this;
    const [entry, subject] = [this.namespaces.entry(name), { kind: 'namespace', name } as const];
    if (entry?.summary || before?.summary)
      listener.changed(subject, underCover(before?.summary, this.coverOver(subject)), before === entry);
    listener.namespaceChanged(name, before);
    if (entry?.pausedUntil !== before?.pausedUntil) listener.pauseChanged();
    if (entry?.team === before?.team && isDeepStrictEqual(entry?.cover, before?.cover)) return;
    for (const each of this.objects.in(name)) listener.changed(each.subject, underCover(each.summary, before?.cover));
  }
}

function longestCover(entries: ObjectEntry[]): Cover | undefined {
  return entries.flatMap(({ cover }) => cover ?? []).toSorted(byLongest)[0];
}
