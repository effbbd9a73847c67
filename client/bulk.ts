// Sends one request to many targets. A failure for one does not stop the others.
import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { messageOf } from '../model/values/text.js';
import { CurfewError } from './errors.js';
import type { Receipt } from './requests.js';
import type { Target } from './subjects.js';

export type BulkResult = { target: Target } & (
  { receipt: Receipt; error?: undefined } | { receipt?: undefined; error: CurfewError }
);

/** Enough to keep a worker busy, and few enough that none waits so long for it that it has to be sent again. */
const AT_ONCE = 24;

export async function sendToAll(
  /** Asked after a request got no answer: whether each of the rest would fare the same. */
  isHopeless: () => Promise<boolean>,
  targets: readonly Target[],
  sendOne: (target: Target) => Promise<Receipt>,
  signal?: AbortSignal,
): Promise<BulkResult[]> {
  if (signal) setMaxListeners(0, signal);
  let outage: CurfewError | undefined;

  async function sendTo(target: Target): Promise<BulkResult> {
    // With no worker, each remaining request would only wait for its own timeout.
    if (outage) return { target, error: outage };
    try {
      return { target, receipt: await sendOne(target) };
    } catch (cause) {
      const error = cause instanceof CurfewError ? cause : new CurfewError('failed', messageOf(cause), { cause });
      const isSilence = error.code === 'no-worker' || error.code === 'unreachable';
      if (isSilence && !outage && (await isHopeless())) outage = error;
      return { target, error };
    }
  }

  const results = await pLimit(AT_ONCE).map(targets, sendTo);
  // This throws last, so that the requests in flight are withdrawn first.
  signal?.throwIfAborted();
  return results;
}
