// A workflow publishes a fingerprint of what it last saw, and the watcher wakes it only when its own differs.
// That is why a restart wakes nobody, and why a missed event is found by the next repair.
import type { Driver } from './drivers.js';
import type { Metadata } from './objects.js';
import { isEphemeral, isProtected } from './policy.js';
import { readRecord } from './record.js';
import type { Settings } from './settings.js';
import { digest } from './text.js';

export const GONE = 'gone';

/** Marks the fingerprint of a namespace that is due while deletion is paused, so that unpausing wakes it. */
export const PAUSED_MARK = ':paused';

export function recordPrint(metadata: Metadata | undefined, settings: Settings): string {
  if (!metadata) return GONE;
  const parts: unknown[] = [metadata.uid, isEphemeral(metadata, settings), isProtected(metadata.name, settings)];
  if (metadata.deletionTimestamp) return `-${digest(JSON.stringify([...parts, settings.finalize.after]))}`;
  const { terms, ...rest } = readRecord(metadata, settings);
  // JSON has no Infinity, and a hold for ever differs from none.
  return digest(JSON.stringify([...parts, Object.values(terms).map(String), rest, settings.notify.before]));
}

export function fingerprint(record: string, drivers: Iterable<Driver>): string {
  const irrelevant = record === GONE || record.startsWith('-');
  const states = irrelevant ? [] : [...drivers].map(({ id, state }) => id + state);
  return states.length === 0 ? record : `${record}.${digest(states.toSorted().join())}`;
}
