import { formatDuration } from './duration.js';
import { BOOKKEEPING, KEY } from './keys.js';
import type { Changes, Metadata, StringMap } from './objects.js';
import { isEphemeral, isProtected, protectedMessage, whyOffLimits } from './policy.js';
import type { Letter, Up } from './requests.js';
import type { Settings } from './settings.js';
import { digest } from './text.js';
import { formatTime, showTime } from './time.js';

export type UpPlan =
  | { action: 'refuse'; text: string }
  /** The name is taken by a Terminating namespace. */
  | { action: 'wait' | 'give-up' }
  | { action: 'create' | 'renew'; labels: StringMap; annotations: Changes; text: string };

export function runToken(letter: Letter): string {
  return digest(letter.key);
}

export function planUp(up: Up, letter: Letter, current: Metadata | undefined, settings: Settings, now: number): UpPlan {
  const refusal = whyNoUp(up, current, settings, now);
  if (refusal !== undefined) return { action: 'refuse', text: refusal };
  if (current?.deletionTimestamp) {
    return { action: now < letter.receivedAt + up.terminatingTimeout ? 'wait' : 'give-up' };
  }
  const duration = (ms: number | undefined): string | undefined => (ms === undefined ? undefined : formatDuration(ms));
  const passed = Object.entries({
    [KEY.timeout]: duration(up.timeout),
    [KEY.grace]: duration(up.grace),
    [KEY.failureGrace]: duration(up.failureGrace),
    [KEY.owner]: up.owner,
    [KEY.link]: up.link,
  }).filter(([, value]) => value !== undefined);
  const forgotten = [KEY.doneAt, KEY.outcome, KEY.expiredAt, BOOKKEEPING.covered, BOOKKEEPING.failedDriver];
  return {
    action: current ? 'renew' : 'create',
    labels: { ...up.labels, ...(!(current && isEphemeral(current, settings)) && { [KEY.ephemeral]: 'true' }) },
    annotations: Object.fromEntries([
      ...passed,
      ...forgotten.map((key) => [key, null]),
      [KEY.startedAt, formatTime(now)],
      [KEY.run, runToken(letter)],
    ]) as Changes,
    text: `${current ? 'began' : 'created the namespace for'} run ${runToken(letter)}`,
  };
}

function whyNoUp(up: Up, current: Metadata | undefined, settings: Settings, now: number): string | undefined {
  const { maxLifetime } = settings;
  if (isProtected(up.name, settings)) return protectedMessage(up.name);
  if (maxLifetime !== null && (up.timeout ?? 0) > maxLifetime) {
    return `the timeout is longer than maxLifetime (${formatDuration(maxLifetime)}). The latest time allowed is ${showTime(now + maxLifetime)}.`;
  }
  if (up.uid !== undefined && up.uid !== current?.uid) return 'it was meant for another namespace of this name.';
  if (current && !current.deletionTimestamp) return whyOffLimits(current, settings);
  if (!up.existing) return undefined;
  return `${up.name} ${current ? 'is being deleted' : 'does not exist'}, and "existing" forbids creating it.`;
}
