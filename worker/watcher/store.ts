import { isDeepStrictEqual } from 'node:util';
import type { WatchHandler } from '../../kube/list-watch.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';

type Groups<Entry> = Map<string, Map<string, Entry>>;

/** A few bytes for each watched object, grouped by its namespace. An object in no namespace is a group of its own. */
export class Store<T extends KubeObject, Entry> implements Omit<WatchHandler<T>, 'failed'> {
  private groups: Groups<Entry> = new Map();
  /** False until the first list. */
  synced = false;

  constructor(
    /** Undefined for an object that is of no concern. */
    private readonly read: (object: T) => Entry | undefined,
    /** Called after an entry has changed. */
    private readonly changed: (group: string, before: Entry | undefined, after: Entry | undefined) => void,
    /** Whether `changed` hears of the first list too. A worker that is starting leaves that to its first resync. */
    private readonly reportsFirstList = (): boolean => false,
  ) {}

  namespaces(): string[] {
    return [...this.groups.keys()];
  }

  entries(namespace: string): Entry[] {
    return [...(this.groups.get(namespace)?.values() ?? [])];
  }

  get({ name, namespace = name }: { name: string; namespace?: string }): Entry | undefined {
    return this.groups.get(namespace)?.get(name);
  }

  has(namespace: string): boolean {
    return this.groups.has(namespace);
  }

  readonly replace = async (pages: AsyncIterable<T[]>): Promise<void> => {
    const groups: Groups<Entry> = new Map();
    for await (const page of pages) for (const object of page) put(groups, object, this.read(object));
    this.replaceWith(groups);
  };

  readonly change = (object: T, deleted: boolean): void => {
    const { name, namespace = name } = object.metadata;
    const [before, after] = [this.get(object.metadata), deleted ? undefined : this.read(object)];
    put(this.groups, object, after);
    this.compare(namespace, before, after);
  };

  clear(): void {
    this.replaceWith(new Map());
  }

  private replaceWith(groups: Groups<Entry>): void {
    const [old, isNews] = [this.groups, this.synced || this.reportsFirstList()];
    [this.groups, this.synced] = [groups, true];
    for (const group of isNews ? keysOf(old, groups) : []) {
      const [before, after] = [old.get(group), groups.get(group)];
      for (const name of keysOf(before, after)) this.compare(group, before?.get(name), after?.get(name));
    }
  }

  private compare(group: string, before: Entry | undefined, after: Entry | undefined): void {
    if (!isDeepStrictEqual(before, after)) this.changed(group, before, after);
  }
}

function keysOf(...maps: (Map<string, unknown> | undefined)[]): Set<string> {
  return new Set(maps.flatMap((map) => [...(map?.keys() ?? [])]));
}

function put<Entry>(groups: Groups<Entry>, { metadata }: KubeObject, entry: Entry | undefined): void {
  const { name, namespace = name } = metadata;
  const group = groups.get(namespace) ?? new Map<string, Entry>();
  if (entry === undefined) group.delete(name);
  else group.set(name, entry);
  if (group.size > 0) groups.set(namespace, group);
  else groups.delete(namespace);
}
