// Decides, and stores the decision on the object before anyone hears of it.
import { setTimeout as delay } from 'node:timers/promises';
import { KubeError } from '../../kube/errors.js';
import { decide, type Decision } from '../../model/decide.js';
import { readField } from '../../model/kubernetes/annotations.js';
import { KEY } from '../../model/kubernetes/keys.js';
import { withChanges } from '../../model/kubernetes/objects.js';
import type { Situation, WriteRefusal } from '../../model/lifecycle/situation.js';
import { currentDrivers } from '../../model/kubernetes/drivers.js';
import type { QueuedRequest } from '../../model/requests/requests.js';
import type { Subject } from '../../model/status/subject.js';
import { SECOND } from '../../model/values/duration.js';
import type { Unanswered } from '../requests/unanswered.js';
import { messageOf } from '../../model/values/text.js';
import { downscalerProblem } from '../shared/downscaler.js';
import type { Lease } from '../scheduler/lease.js';
import { findWebhook } from '../notify/webhooks.js';
import type { Dependencies } from '../shared/dependencies.js';
import { confirmPullRequest } from '../forges/confirm.js';
import { probeActivity } from '../probes/idle.js';
import { applySetup } from './setup.js';
import type { Observed, TargetReader } from './target.js';
import { bringUp } from './up.js';
import { writeEdit } from './write.js';

/** A decision, and the object as it is once that is written. Without answers, the requests have to wait. */
export type Recorded = Omit<Decision, 'answers'> & Partial<Pick<Decision, 'answers'>> & Observed;

export interface Reconciling extends Pick<
  Situation,
  'state' | 'requests' | 'stepResult' | 'slept' | 'arrived' | 'pause'
> {
  dependencies: Dependencies;
  target: TargetReader;

  lease?: Lease;
  /** A target whose hold or extension covers this one, though it could not be written. */
  keptWith?: Subject;
  unanswered?: Unanswered;
  /** After this one, a conflict is no longer a reason to read again at once. */
  isLastTry: boolean;
  /** The time to decide for, if that is not now. */
  asOf?: number;
}

export const CONFLICTS = 'every attempt met a conflict, since something else keeps changing it';

/** For this long, a request that only meets conflicts waits for another try. */
const CONFLICT_PATIENCE = 10 * SECOND;

const WOKEN_FIRST = { problem: 'the check was slow, and waking does not wait for it' };

export function situationOf(
  { dependencies, target, state, requests, stepResult, slept, arrived, pause, asOf }: Reconciling,
  { object, drivers, cover, goesWith, team, sleepingSince, ownershipOf }: Observed,
): Situation {
  const { settings, cache, clock } = dependencies;
  const found = object && { metadata: object.metadata, ownership: ownershipOf(object) };
  const [now, terms] = [asOf ?? clock.now(), found?.ownership.terms];
  return {
    subject: target.subject,
    cluster: settings.cluster,
    forges: settings.forges,
    found,
    drivers: currentDrivers(drivers, target.driverEndings(), object && readField(object.metadata, 'seenDrivers')),
    cover,
    goesWith,
    requests,
    state,
    stepResult,
    slept,
    team,
    sleepingSince,
    arrived,
    pause,
    pauseEndedAt: cache.pausedUntil <= now ? cache.pausedUntil : undefined,
    breaker: cache.breakerFor(target.subject),
    webhook: findWebhook(settings, { notifyRules: terms?.notifyRules, team: terms?.team ?? team }),
    isStuck: object && target.isStuck(object),
    now,
  };
}

export async function record(reconciling: Reconciling, observed: Observed): Promise<Recorded | 'conflict'> {
  const [first] = reconciling.requests;
  if (first?.type !== 'up') return store(reconciling, observed);
  const recorded = await recordUp(reconciling, observed, first);
  if (recorded === 'conflict' || !recorded.object || recorded.answers?.[0]?.result !== 'applied') return recorded;
  const problem = await applySetup(reconciling.dependencies, recorded.object.metadata, first);
  if (problem === undefined) return recorded;
  const text = `${problem}. The namespace is there, and keeps its deadline.`;
  return { ...recorded, answers: [{ ...recorded.answers[0], result: 'refused', text, isPartial: true }] };
}

async function recordUp(
  reconciling: Reconciling,
  observed: Observed,
  first: QueuedRequest,
): Promise<Recorded | 'conflict'> {
  const { dependencies, target } = reconciling;
  const up = await bringUp(dependencies, target, first, observed.object);
  if (up === 'conflict') return up;
  const { newRun, createdAt } = up;
  let { object, answer } = up;
  if (object && newRun && answer) {
    const metadata = { ...object.metadata, labels: withChanges(object.metadata.labels, newRun.labels) };
    // The run's own timeout decides whether a rule gives the lifetime.
    const annotations = withChanges(metadata.annotations, newRun.annotations);
    const ownership = observed.ownershipOf({ ...object, metadata: { ...metadata, annotations } });
    const situation = { ...situationOf(reconciling, observed), found: { metadata, ownership } };
    const decision = decide({ ...situation, newRun: newRun.annotations });
    const written = await writeEdit(dependencies, target.resource, object, {
      labels: { ...newRun.labels, ...decision.labels },
      annotations: { ...newRun.setupAnnotations, ...decision.changes },
      asides: decision.asides,
    });
    if (written === 'conflict') return written;
    if (!written.refusal) return { ...decision, ...observed, object: written.object, answers: [answer] };
    [object, answer] = [written.object, { ...answer, result: 'refused', text: written.refusal.message }];
  }
  // A short timeout can pass during a slow create. Time alone has done that, so the namespace is not found overdue.
  const recorded = await store({ ...reconciling, requests: [], asOf: createdAt }, { ...observed, object });
  return recorded === 'conflict' ? recorded : { ...recorded, answers: answer && [answer] };
}

/** Decides, and again for each thing that a decision has to know first. One answer can call for another. */
async function inquire(reconciling: Reconciling, observed: Observed): Promise<[Situation, Decision]> {
  const { dependencies, lease } = reconciling;
  const { kube, settings } = dependencies;
  const { object } = observed;
  const asked: Pick<Situation, 'probe' | 'forgeAnswer' | 'whyNoSleep'> = {};
  for (let hasReadWorkloads = false; ;) {
    const situation = { ...situationOf(reconciling, observed), ...asked };
    const decision = decide(situation);
    const { plan, labels } = decision;
    const isWaking = labels?.[KEY.asleep] === null;
    if (decision.report.asleep !== undefined && !isWaking && !('whyNoSleep' in asked)) {
      asked.whyNoSleep = await dependencies.whyNoSleep();
    } else if (object && plan.type === 'probe') {
      const probing = probeActivity(dependencies, object.metadata, plan.idle);
      asked.probe = await (isWaking ? Promise.race([probing, delay(SECOND, WOKEN_FIRST)]) : probing);
    } else if (object && labels?.[KEY.asleep] === 'true' && !hasReadWorkloads) {
      hasReadWorkloads = true;
      asked.whyNoSleep = await downscalerProblem(kube, object.metadata, settings).catch(messageOf);
    } else if (object && plan.type === 'ask-forge' && lease) {
      asked.forgeAnswer = await confirmPullRequest(dependencies, object, plan.pullRequest);
    } else return [situation, decision];
  }
}

async function store(reconciling: Reconciling, observed: Observed): Promise<Recorded | 'conflict'> {
  const { dependencies, target, isLastTry } = reconciling;
  const { object } = observed;
  const [situation, decision] = await inquire(reconciling, observed);
  const { changes: annotations, asides, labels } = decision;
  if (!object) return { ...decision, ...observed };
  if (Object.keys(annotations).length === 0) {
    const shown =
      asides &&
      (await writeEdit(dependencies, target.resource, object, { annotations, asides }).catch(() => undefined));
    return shown === 'conflict' && !isLastTry ? shown : { ...decision, ...observed };
  }
  const unwritten = (writeRefusal: WriteRefusal, now = object): Recorded => ({
    ...decide({ ...situation, writeRefusal }),
    ...observed,
    object: now,
  });

  const written = await writeEdit(dependencies, target.resource, object, { labels, annotations, asides });
  if (written !== 'conflict') {
    return written.refusal
      ? unwritten(written.refusal, written.object)
      : { ...decision, ...observed, object: written.object };
  }
  if (!isLastTry) return 'conflict';
  if (situation.requests.some(({ age = 0 }) => age < CONFLICT_PATIENCE))
    throw new KubeError('write it', CONFLICTS, 409);
  return unwritten({ message: CONFLICTS, dropped: false });
}
