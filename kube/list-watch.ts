import { quietDelay } from '../concurrency/abort.js';
import { SECOND } from '../model/values/duration.js';
import type { KubeObject } from '../model/kubernetes/objects.js';
import type { KubeClient, ListOptions, Page, WatchEvent } from './client.js';
import { KubeError } from './errors.js';
import type { Address } from './resources.js';

export interface WatchHandler<T> {
  /** The whole collection, first and again after any gap. Without this method the objects are not listed. */
  replace?(pages: AsyncIterable<T[]>): Promise<void>;
  change(object: T, deleted: boolean): void;
  /** Called after each list, since changes before it may have been missed. */
  listed?(): void;
  /** Called whenever the server's answer shows that the handler is up to date. */
  current?(): void;
  failed(error: Error): void;
}

interface WatchOptions extends ListOptions {
  /** How long one watch lasts, which bounds how long a silent connection goes unnoticed. */
  duration: number;
  /** A shorter first watch keeps several watches from renewing at the same moment ever after. */
  firstDuration?: number;
  signal: AbortSignal;
}

/**
 * Why the last version seen may no longer be part of the store's history. A `gap`: the watch ended early, or heard
 * nothing new. An `outage`: the server could not be reached.
 */
type Doubt = 'none' | 'gap' | 'outage';

const MAX_BACKOFF = 10 * SECOND;
/** A watch that has stayed open this long works, even if nothing happens. A refusal comes as its first event. */
const SETTLED_AFTER = SECOND / 2;

/** Lists, then watches, until the signal fires. */
export async function listAndWatch<T extends KubeObject>(
  whole: KubeClient,
  address: Address,
  { duration, firstDuration = duration, signal, ...options }: WatchOptions,
  handler: WatchHandler<T>,
): Promise<void> {
  const kube = whole.until(signal);
  let version: string | undefined;
  let doubt: Doubt = 'none';
  let failures = 0;
  let nextDuration = firstDuration;
  const current = (): void => {
    failures = 0;
    handler.current?.();
  };
  while (!signal.aborted) {
    const started = performance.now();
    const watch = { duration: nextDuration, openedAt: Infinity, settled: false, advanced: false };
    const age = (): number => performance.now() - watch.openedAt;
    let settling: NodeJS.Timeout | undefined;
    let wait = 0;
    try {
      if (version !== undefined && !(await canResume(kube, address, version, doubt))) version = undefined;
      version ??= await list(kube, address, options, handler);
      doubt = 'none';
      nextDuration = duration;
      const events: AsyncIterable<WatchEvent<T>> = kube.watch<T>(address, options, version, watch.duration, () => {
        watch.openedAt = performance.now();
        settling = setTimeout(() => {
          watch.settled = true;
          current();
        }, SETTLED_AFTER);
      });
      for await (const { type, object } of events) {
        watch.advanced ||= object.metadata.resourceVersion !== version;
        version = object.metadata.resourceVersion;
        if (type !== 'BOOKMARK') handler.change(object, type === 'DELETED');
        current();
      }
      doubt = watch.advanced && age() > watch.duration - SECOND ? 'none' : 'gap';
      current();
    } catch (error) {
      if (signal.aborted) return;
      const known = error instanceof KubeError ? error : undefined;
      // 410: the version is too old. 504: it is too new, as after a restore of etcd.
      if (!known || known.code === 410 || known.code === 504) version = undefined;
      const down = known !== undefined && (known.code === 0 || known.code >= 500) && age() < 0;
      if (down) doubt = 'outage';
      else if (doubt === 'none') doubt = 'gap';
      // Load balancers cut idle connections. It is a failure only if the next watch cannot be opened.
      const cut = known?.code === 0 && watch.settled && age() < watch.duration;
      if (!cut && known?.code !== 410) handler.failed(error as Error);
      if (!cut) wait = Math.max(known?.retryAfter ?? 0, Math.min(MAX_BACKOFF, 250 * 2 ** failures++));
    } finally {
      clearTimeout(settling);
    }
    // A server that ends each watch at once must not make this loop hot.
    await quietDelay(Math.max(wait, started + SECOND - performance.now(), 0), signal);
  }
}

/**
 * After etcd is restored, a watch from a version that lies in its future is accepted, and stays silent. So the store's
 * version is read first, with one small request, which also spares a server that is still down a whole list.
 */
async function canResume(kube: KubeClient, address: Address, version: string, doubt: Doubt): Promise<boolean> {
  if (doubt === 'none') return true;
  const { metadata } = await kube.page(address, { metadataOnly: true, limit: 1 });
  const wentBack = Number(metadata.resourceVersion) < Number(version);
  // During an outage, a restored store may have counted past the old version again.
  return !wentBack && doubt !== 'outage';
}

async function list<T>(
  kube: KubeClient,
  address: Address,
  options: ListOptions,
  handler: WatchHandler<T>,
): Promise<string> {
  let version = '';
  async function* items(pages: AsyncIterable<Page<T>>): AsyncGenerator<T[]> {
    for await (const page of pages) {
      version = page.metadata.resourceVersion;
      yield page.items;
    }
  }
  if (handler.replace) await handler.replace(items(kube.pages<T>(address, options)));
  else version = (await kube.page(address, { ...options, limit: 1 })).metadata.resourceVersion;
  handler.listed?.();
  handler.current?.();
  return version;
}
