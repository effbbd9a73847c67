import { setTimeout as delay } from 'node:timers/promises';
import { SECOND } from '../../model/duration.js';
import type { KubeObject } from '../../model/objects.js';
import type { Cluster, ListOptions, Page } from './cluster.js';
import { KubeError } from './errors.js';
import type { Target } from './resources.js';

export interface Follower<T> {
  /** The whole collection, first and again after any gap. Without this method the objects are not listed. */
  replace?(pages: AsyncIterable<T[]>): Promise<void>;
  change(object: T, deleted: boolean): void;
  /** Changes may have been missed up to now. */
  listed?(): void;
  /** The server has answered: what the follower knows was current just now. */
  current?(): void;
  failed(error: Error): void;
}

export interface Following extends ListOptions {
  /** How long one watch lasts, which bounds how long a silent connection goes unnoticed. */
  duration: number;
  /** A shorter first watch keeps several followers from renewing at the same moment ever after. */
  firstDuration?: number;
  signal: AbortSignal;
}

const MAX_BACKOFF = 10 * SECOND;

/** Lists, then watches, until the signal fires. The library's informer neither pages nor survives a restart. */
export async function follow<T extends KubeObject>(
  whole: Cluster,
  target: Target,
  { duration, firstDuration = duration, signal, ...options }: Following,
  follower: Follower<T>,
): Promise<void> {
  const cluster = whole.until(signal);
  let version: string | undefined;
  let failures = 0;
  const durations = [firstDuration];
  while (!signal.aborted) {
    const started = Date.now();
    let wait = 0;
    try {
      version ??= await list(cluster, target, options, follower);
      for await (const { type, object } of cluster.watch<T>(target, options, version, durations.pop() ?? duration)) {
        version = object.metadata.resourceVersion;
        failures = 0;
        if (type !== 'BOOKMARK') follower.change(object, type === 'DELETED');
        follower.current?.();
      }
      failures = 0;
      follower.current?.();
    } catch (error) {
      if (signal.aborted) return;
      const known = error instanceof KubeError ? error : undefined;
      // 410: the version is too old. 504: it is too new, as after a restore of etcd.
      if (!known || known.code === 410 || known.code === 504) version = undefined;
      if (known?.code !== 410) follower.failed(error as Error);
      wait = Math.max(known?.retryAfter ?? 0, Math.min(MAX_BACKOFF, 250 * 2 ** failures++));
    }
    // A server that ends each watch at once must not make this loop hot.
    await delay(Math.max(wait, started + SECOND - Date.now(), 0), undefined, { signal }).catch(() => {});
  }
}

async function list<T>(cluster: Cluster, target: Target, options: ListOptions, follower: Follower<T>): Promise<string> {
  let version = '';
  async function* items(pages: AsyncIterable<Page<T>>): AsyncGenerator<T[]> {
    for await (const page of pages) {
      version = page.metadata.resourceVersion;
      yield page.items;
    }
  }
  if (follower.replace) await follower.replace(items(cluster.pages<T>(target, options)));
  else version = (await cluster.page(target, { ...options, limit: 1 })).metadata.resourceVersion;
  follower.listed?.();
  follower.current?.();
  return version;
}
