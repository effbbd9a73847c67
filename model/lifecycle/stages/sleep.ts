// Puts a namespace to sleep or wakes it, by writing the phase in `curfew/sleep-state`. The label and the work follow that.
import { readField, type SleepState } from '../../kubernetes/annotations.js';
import { KEY } from '../../kubernetes/keys.js';
import { MINUTE } from '../../values/duration.js';
import type { Condition } from '../conditions.js';

import { mayRewrite } from '../own-writes.js';
import type { LifecycleRecord } from '../record.js';
import type { Facts, Stage, StageResult } from '../situation.js';
import { isAsleep, isInHours, sleepTime, wakeTime, wasSentToSleep, whyAwake, woken } from '../wakefulness.js';

const RETRY = 5 * MINUTE;

export const sleep: Stage = (given, facts) => {
  const { metadata, writeRefusal, cluster, now } = facts;
  const { terms, fields } = given;
  if (!terms.environment || (!terms.sleep && !fields.sleepState && fields.asleepUntil === undefined)) return {};
  const isLabelled = metadata.labels?.[KEY.asleep] === 'true';
  // Nothing changes without its label, so the object's own record of the phase is the one that counts.
  const state = readField(metadata, 'sleepState');
  let record = given.with({ sleepState: state ?? null });

  const isByHand = isAsleep(state) && !isLabelled;
  if (isByHand) record = record.with(woken(record, now));

  const awake = whyAwake(record, facts);
  const sleepsAt = awake ? Infinity : sleepTime(record, now);
  if (writeRefusal && isLabelled === sleepsAt > now) {
    const stands: Condition = isLabelled
      ? { code: 'Asleep', wakesAt: now + RETRY, isHalted: true }
      : { code: 'Awake', sleepsAt: now + RETRY };
    const phase = isLabelled ? 'waking' : 'stopping';
    const conditions: Condition[] = [stands, { code: 'SleepWorkFailed', phase, problem: writeRefusal.message }];
    return { record, conditions, lookAgainAt: now + RETRY };
  }
  if (sleepsAt <= now && isAsleep(state)) return stayAsleep(withResult(record, facts), facts);
  if (sleepsAt <= now) return fallAsleep(record, facts);

  const conditions: Condition[] = awake ? [{ code: 'KeptAwake', ...awake }] : [{ code: 'Awake', sleepsAt }];
  if (isAsleep(state) || isLabelled) {
    const by = isByHand ? 'label' : facts.requests.length > 0 ? 'request' : 'clock';
    // Its hours have begun, so it is awake for one `sleepAfter` though nothing says that it was used.
    if (state?.isUnprobed && by === 'clock' && sleepsAt < Infinity) record = record.with({ awakeUntil: sleepsAt });
    record = record.with({
      sleepState: { phase: 'waking', since: now, cluster, isUrgent: by !== 'clock' || undefined },
    });
    conditions.push({ code: 'Woken', by });
  }
  return {
    record: withResult(record, facts).with({ asleepUntil: null }),
    conditions: [...conditions, ...troubleOf(record, facts)],
    lookAgainAt: awake?.cause === 'policy' ? now + RETRY : sleepsAt,
  };
};

function fallAsleep(record: LifecycleRecord, facts: Facts): StageResult {
  const { pause, probe, cluster, now } = facts;
  const { after } = record.terms.sleep ?? {};
  const stayUp = (condition: Condition, lookAgainAt?: number): StageResult => ({
    record: withResult(record, facts),
    conditions: [condition],
    lookAgainAt,
  });
  if (pause) return stayUp({ code: 'KeptAwake', cause: 'pause', text: pause.reason }, pause.until);
  // Each sleep is a new write, so it would get past the limit on fighting a writer that undoes them all.
  if (!mayRewrite(facts.state.ownWrites, now)) return stayUp({ code: 'Awake', sleepsAt: now + RETRY }, now + RETRY);
  // Also at the end of its hours, since it wakes with the next ones only if it was used.
  if (after !== undefined && !probe) return stayUp({ code: 'ProbeWanted', idle: after });
  const by = wasSentToSleep(record, now) ? 'request' : isInHours(record, now) ? 'idle' : 'hours';
  const problem = after === undefined ? undefined : probe?.problem;
  if (problem !== undefined && by === 'idle')
    return stayUp({ code: 'KeptAwake', cause: 'probe', text: problem }, now + Math.min(RETRY, after ?? RETRY));

  const sleepState: SleepState = {
    phase: 'stopping',
    since: now,
    cluster,
    isUrgent: by === 'request' || undefined,
    isUnprobed: problem !== undefined || undefined,
  };
  const result = stayAsleep(record.with({ sleepState, awakeUntil: null }), facts);
  return { ...result, conditions: [{ code: 'FellAsleep', by }, ...(result.conditions ?? [])] };
}

function stayAsleep(record: LifecycleRecord, facts: Facts): StageResult {
  const { pause, now } = facts;
  const wakesAt = wakeTime(record, now);
  const isHalted = pause !== undefined && record.fields.sleepState?.phase === 'stopping';
  return {
    record,
    conditions: [{ code: 'Asleep', wakesAt, isHalted }, ...troubleOf(record, facts)],
    lookAgainAt: Math.min(wakesAt, isHalted ? pause.until : Infinity),
  };
}

/** The result of the work, if it is for the present phase. */
function resultOf({ fields: { sleepState } }: LifecycleRecord, { slept }: Facts): Facts['slept'] {
  return slept && slept.phase === sleepState?.phase && slept.since === sleepState.since ? slept : undefined;
}

function withResult(record: LifecycleRecord, facts: Facts): LifecycleRecord {
  const [state, result] = [record.fields.sleepState, resultOf(record, facts)];
  if (!state || !result || result.problem !== undefined) return record;
  const { runningPods, cores, gibibytes } = result;
  return record.with({
    sleepState:
      state.phase === 'waking'
        ? null
        : { ...state, phase: 'asleep', isUrgent: undefined, runningPods, cores, gibibytes },
  });
}

function troubleOf(record: LifecycleRecord, facts: Facts): Condition[] {
  const { phase, problem } = resultOf(record, facts) ?? {};
  return phase && problem !== undefined ? [{ code: 'SleepWorkFailed', phase, problem }] : [];
}
