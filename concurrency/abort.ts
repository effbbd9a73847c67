import { setTimeout as delay } from 'node:timers/promises';

/** Ends the wait when the signal fires. The work itself goes on. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    promise.finally(() => signal.removeEventListener('abort', abort)).then(resolve, reject);
  });
}

/** Waits that long, or until the signal fires. It never throws. */
export function quietDelay(duration: number, signal: AbortSignal): Promise<void> {
  return delay(duration, undefined, { signal }).catch(() => {});
}

/**
 * A controller that also fires with `parent`, or after `timeout`, until it is released. AbortSignal.any would do, but on
 * Node 20 it leaks on a long-lived signal and can lose its timeout.
 */
export function linkedTo(parent?: AbortSignal, timeout?: number): AbortController & { release: () => void } {
  const controller = new AbortController();
  const abort = (): void => controller.abort(parent?.reason);
  const timer = timeout === undefined ? undefined : setTimeout(abort, timeout);
  if (parent?.aborted) abort();
  parent?.addEventListener('abort', abort);
  const release = (): void => {
    clearTimeout(timer);
    parent?.removeEventListener('abort', abort);
  };
  return Object.assign(controller, { release });
}
