// Follows `run`'s namespace while the command runs, which would otherwise fail for no visible reason. It keeps the
// namespace awake, and warns when that is deleted.
import type { Curfew, Status } from '../../client/index.js';
import { quietDelay } from '../../concurrency/abort.js';
import { MINUTE, SECOND } from '../../model/values/duration.js';
import { localTime } from '../terminal/output.js';

const POLL = { least: SECOND, most: 30 * SECOND };
/** A wake is sent this long before the namespace would sleep, which allows for a few polls that fail. */
const WAKE_AHEAD = 5 * MINUTE;

export function overrunWarning({ name, state, deadline, reason }: Status): string | undefined {
  if (!['due', 'terminating', 'stuck', 'deleted'].includes(state)) return undefined;
  if (deadline === null) return `warning: ${name} was deleted while the command was running: ${reason}`;
  return `warning: the deadline of ${name} passed at ${localTime(deadline, process.stderr)}, while the command was running. It is ${state}: ${reason}. If the command needs longer, raise --timeout or --idle.`;
}

/** Answers with the warning once there is one, or with nothing when `signal` aborts. */
export async function awaitOverrun(curfew: Curfew, first: Status, signal: AbortSignal): Promise<string | undefined> {
  let status = first;
  while (true) {
    if (Date.parse(status.sleepsAt ?? '') < Date.now() + WAKE_AHEAD)
      await curfew.wake(first.name, { for: '15m', uid: first.uid }, { signal }).catch(() => {});
    // Anyone may move the deadline, so it only says when to poll again.
    const distance = status.deadline === null ? Infinity : Math.abs(Date.parse(status.deadline) - Date.now());
    await quietDelay(Math.min(Math.max(distance, POLL.least), POLL.most), signal);
    // The command matters more than this warning, so a failed poll is only repeated.
    if (!signal.aborted) status = await curfew.status(first.name).catch(() => status);
    if (signal.aborted) return undefined;
    const warning = overrunWarning(status);
    if (warning) return warning;
  }
}
