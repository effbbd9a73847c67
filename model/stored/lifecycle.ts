// Opens the workflow state and the annotations that releases before 0.3.0 left.
import { type Edit, keptUntil } from '../kubernetes/annotations.js';
import { KEY } from '../kubernetes/keys.js';
import { withChanges } from '../kubernetes/objects.js';
import { type LifecycleState, STATE_VERSION } from '../lifecycle/situation.js';
import type { LifecycleRecord } from '../lifecycle/record.js';
import { MINUTE } from '../values/duration.js';
import { digest } from '../values/text.js';
import { MAX_TIME } from '../values/time.js';

export function upgradeState(
  state: LifecycleState,
  { fields, cover, uncovered }: LifecycleRecord,
  now: number,
): LifecycleState {
  if (state.uid === undefined || state.version === STATE_VERSION) return state;
  const { deadline, announced = [], keptBy } = state;
  const annotations = withChanges({}, { [KEY.hold]: keptBy?.hold ?? null, [KEY.keepUntil]: keptBy?.keepUntil ?? null });
  // A warning's key named its deadline and, if there were several leads, its own.
  const key = `warning:${digest(String(deadline))}`;
  const leads = announced.flatMap((each) => (each.startsWith(`${key}:`) ? Number(each.split(':')[2]) || Infinity : []));
  const isWarned = typeof deadline === 'number' && announced.includes(key);
  const warnedAt = leads.length > 0 ? Math.max(0, (deadline ?? 0) - Math.min(...leads)) : now;
  return {
    ...state,
    uncovered: cover && Math.min(uncovered.at, MAX_TIME),
    keptUntil: Math.min(Math.max(keptUntil({ annotations }), 0), MAX_TIME) || undefined,
    startedAt: fields.run === (state.about?.run ?? undefined) ? fields.startedAt : undefined,
    warning: isWarned ? { deadline, at: warnedAt, key } : undefined,
    // Nothing says whether a pause kept it, and the upgrade may be what ends that pause.
    wasPaused: (deadline ?? Infinity) < now - MINUTE,
  };
}

/** An overdue grace was written as an extension, and nothing said when it began. */
export function upgradeFields({ fields, spec }: LifecycleRecord, now: number): Edit {
  const { foundOverdue: until, overdueSince, keepUntil } = fields;
  if (until === undefined || overdueSince !== undefined) return {};
  if (typeof until !== 'number' || until !== keepUntil) return { overdueSince: now };
  return { overdueSince: now, keepUntil: null, notice: { reason: 'overdue', since: Math.max(now, spec.start), until } };
}
