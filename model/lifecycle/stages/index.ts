// The decision for a live target, in order. Each stage gets the record as the one before left it.
import type { Metadata } from '../../kubernetes/objects.js';
import type { Condition } from '../conditions.js';
import type { Situation, Stage, StageResult } from '../situation.js';
import type { LifecycleRecord } from '../record.js';
import { activity } from './activity.js';
import { breaker } from './breaker.js';
import { deadline } from './deadline.js';
import { drivers } from './drivers.js';
import { hours } from './hours.js';
import { match } from './match.js';
import { notice } from './notice.js';
import { overdue } from './overdue.js';
import { pullRequest } from './pull-request.js';
import { requests } from './requests.js';
import { sleep } from './sleep.js';
import { teardown } from './teardown.js';
import { unwarned } from './unwarned.js';
import { warnings } from './warnings.js';

const STAGES: Stage[] = [
  match, // Since when has its rule matched, and does a rule owe it a teardown?
  activity, // When was it last in use?
  pullRequest, // Has its pull request ended?
  drivers, // Is its run done?
  overdue, // Has its deadline jumped into the past?
  requests, // What have people asked for?
  teardown, // How far has its teardown got?
  breaker, // Must a person approve first?
  notice, // Has its deadline come too close?
  unwarned, // Has it passed with no warning?
  hours, // Is it due outside its deleting hours?
  warnings, // Has it been warned, and has that arrived?
  deadline, // When is the next look, and does that need a probe?
  sleep, // Should it be asleep?
];

/** A namespace that only sleeps has no deadline. */
const SLEEP_STAGES: Stage[] = [activity, requests, sleep];

export function runStages(first: LifecycleRecord, situation: Situation, metadata: Metadata): Required<StageResult> {
  const conditions: Condition[] = [];
  const facts = { ...situation, metadata, conditions };
  const all: Required<StageResult> = { record: first, conditions, lookAgainAt: Infinity, remember: {}, answers: [] };
  for (const stage of situation.onlySleeps ? SLEEP_STAGES : STAGES) {
    const result = stage(all.record, facts);
    all.record = result.record ?? all.record;
    all.answers = result.answers ?? all.answers;
    all.lookAgainAt = Math.min(all.lookAgainAt, result.lookAgainAt ?? Infinity);
    conditions.push(...(result.conditions ?? []));
    Object.assign(all.remember, result.remember);
  }
  return all;
}
