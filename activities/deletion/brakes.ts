import type { KubeClient } from '../../kube/client.js';
import { PAUSE_NAMESPACE, pausedUntil } from '../../model/kubernetes/pause.js';
import { MINUTE } from '../../model/values/duration.js';
import { showTime } from '../../model/values/time.js';
import type { Dependencies } from '../shared/dependencies.js';
import { SharedRead } from '../shared/shared-read.js';

/** Why something that is due must wait, and until when. */
export interface Deferral {
  reason: string;
  until: number;
}

/** The watcher wakes what was paused when the pause ends, so this is only for safety. */
const PAUSE_RECHECK = 30 * MINUTE;

/** The pause, by the settings and the annotation. By default it takes the annotation from the watch. */
export function pauseOf({ settings, clock, cache }: Dependencies, until = cache.pausedUntil): Deferral | undefined {
  const now = clock.now();
  if (settings.paused) return { reason: 'deletion is paused in the settings', until: now + PAUSE_RECHECK };
  if (until <= now) return undefined;
  const reason = `deletion is paused until ${until === Infinity ? 'curfew unpause' : showTime(until)}`;
  return { reason, until: Math.min(until, now + PAUSE_RECHECK) };
}

/** A watch can be silent, so whatever is about to delete reads the annotation itself, no sooner than `since`. */
export async function readPause(dependencies: Dependencies, since?: number): Promise<Deferral | undefined> {
  return pauseOf(dependencies) ?? pauseOf(dependencies, await dependencies.pauses.get(since));
}

export function pauseReader(kube: KubeClient): SharedRead<number> {
  return new SharedRead(async () => {
    const namespace = await kube.namespace(PAUSE_NAMESPACE);
    return pausedUntil(namespace?.metadata);
  });
}
