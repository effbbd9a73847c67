// One reconcile of a pod reaper: count its pods, and delete them if they are due.
import { Context } from '@temporalio/activity';
import { KubeError } from '../../kube/errors.js';
import { PODS } from '../../kube/resources.js';
import {
  decideReaper,
  describeDeletions,
  isMatchingPod,
  type Reach,
  type ReaperDecision,
  type ReaperState,
} from '../../model/cleaners/reaping.js';
import { isHeldOrExtended } from '../../model/environment/belongings.js';
import { readField } from '../../model/kubernetes/annotations.js';
import { controllerOf, type KubeObject, type Metadata } from '../../model/kubernetes/objects.js';
import { whyNoReaping } from '../../model/policy/policy.js';
import type { QueuedRequest, Reap } from '../../model/requests/requests.js';
import type { ReconcileResult } from '../../model/result.js';
import type { Requeue } from '../../model/status/requeue.js';
import { deadlineText, type State } from '../../model/status/status.js';
import { messageOf, plural, sample, SAMPLE_SIZE } from '../../model/values/text.js';
import { floorSecond } from '../../model/values/time.js';
import { describeRefused, forEachAtOnce, type Refused } from '../deletion/bulk.js';
import { type DeleteOrder, Deleter } from '../deletion/deleter.js';
import { findUnanswered, whyNotYet } from '../requests/unanswered.js';
import { verifyRequests, whyNoReaper } from '../requests/verify.js';
import { Lease, LeaseDenied, untilLeased } from '../scheduler/lease.js';
import type { Dependencies } from '../shared/dependencies.js';

export interface ReaperTask {
  reap: Reap;
  state: ReaperState;
  requests?: QueuedRequest[];
  /** Set if the workflow cancels this activity when a request comes, as a lease requires. */
  mayDelete?: boolean;
  lastCallAt?: number;
}

type ReaperResult = ReconcileResult<ReaperState>;

function resultOf({ state, phase }: ReaperDecision, reported: State, reason: string, requeue?: Requeue): ReaperResult {
  const { uid, count, names, deleted, returning } = state;
  const report = { state: reported, deadline: deadlineText(phase.at), reason, uid, count, names, deleted, returning };
  return { report, state, requeue };
}

function phaseResult(decision: ReaperDecision): ReaperResult {
  const { state, phase, requeue } = decision;
  if (state.draining)
    return resultOf(decision, 'terminating', `${describeDeletions(state)}; ${state.count} still to go`);
  return resultOf(decision, phase.state, `${plural(state.count, 'pod')}; ${phase.reason}`, requeue);
}

function ending(decision: ReaperDecision, isFirst: boolean, text: string): ReaperResult {
  const { state } = decision;
  if (state.deleted > 0 || state.cutoff !== undefined) return resultOf(decision, 'reaped', describeDeletions(state));
  return resultOf(decision, isFirst ? 'no-pods' : 'gone', text);
}

async function* matchingPods(
  { kube, clock }: Dependencies,
  { namespace, selector }: Reap,
  reach: Reach,
): AsyncGenerator<Metadata[]> {
  const options = { labelSelector: selector, metadataOnly: true };
  // Until the deleting begins, a pod that is kept counts too: its hold may end before the deadline.
  const isSpared = (pod: Metadata): boolean =>
    reach.cutoff !== undefined && !pod.deletionTimestamp && isHeldOrExtended(pod, clock.now());
  for await (const { items } of kube.pages<KubeObject>({ ...PODS, namespace }, options)) {
    yield items.map(({ metadata }) => metadata).filter((pod) => isMatchingPod(pod, reach) && !isSpared(pod));
  }
}

async function countPods(dependencies: Dependencies, reap: Reap, state: ReaperState): Promise<ReaperState> {
  let [count, alive] = [0, 0];
  const names: string[] = [];
  for await (const pods of matchingPods(dependencies, reap, state)) {
    count += pods.length;
    alive += pods.filter((pod) => !pod.deletionTimestamp).length;
    names.push(...pods.slice(0, SAMPLE_SIZE - names.length).map(({ name }) => name));
  }
  return { ...state, count, names, draining: state.cutoff !== undefined && alive === 0 };
}

export async function reconcilePods(
  dependencies: Dependencies,
  task: ReaperTask,
  signal: AbortSignal,
): Promise<ReaperResult> {
  const { kube, clock, settings } = dependencies;
  const { reap } = task;
  const subject = { kind: 'reaper', name: reap.name, namespace: reap.namespace } as const;
  const requests = await verifyRequests(dependencies, subject, task.requests, task.state.keptAt);
  const decideOn = (state: ReaperState): ReaperDecision => decideReaper(reap, state, requests, settings, clock.now());
  if (requests.length > 0) {
    // The workflow holds the record, so requests read the cluster only if a half-done deletion may have left pods.
    const unsure = task.state.cutoff !== undefined && !task.state.draining;
    const decision = decideOn(unsure ? await countPods(dependencies, reap, task.state) : task.state);
    return { ...phaseResult(decision), answers: decision.answers };
  }

  const lease = new Lease(dependencies, Context.current().info, task.lastCallAt);
  const isFirst = task.state.uid === undefined;
  const object = await kube.namespace(reap.namespace);
  const namespace = object?.metadata;
  if (!namespace || (!isFirst && namespace.uid !== task.state.uid)) {
    const text = `the namespace ${reap.namespace} is not there`;
    return ending(decideOn({ ...task.state, count: 0, names: [] }), isFirst, text);
  }
  const offLimits =
    whyNoReaping(namespace, settings, { object }) ?? (isFirst ? await whyNoReaper(dependencies, reap) : undefined);
  if (offLimits !== undefined) {
    const blocked = resultOf(decideOn(task.state), 'blocked', offLimits, { type: 'backoff', slowly: true });
    return { ...blocked, refused: isFirst };
  }

  const decision = decideOn({ ...task.state, uid: namespace.uid });
  const isDue = decision.phase.state === 'due' && !isFirst;
  const deletes = isDue && task.mayDelete && !decision.state.draining;
  const { at, reason: due } = decision.phase;
  const unanswered = deletes ? await findUnanswered(dependencies, subject, at, lease.dueSince) : undefined;
  const notYet = whyNotYet(unanswered, task.state.startedAt + (settings.maxLifetime ?? Infinity), clock.now());
  if (notYet !== undefined) return resultOf(decision, 'due', `${notYet} (${due})`, { type: 'backoff' });
  const stopped = deletes && (await deletePods(dependencies, reap, decision, { namespace, lease }, signal));
  if (stopped) return stopped;

  decision.state = await countPods(dependencies, reap, decision.state);
  const { count, names, deleted, cutoff, draining } = decision.state;
  const hasSparedAll = deletes && cutoff === undefined;
  if (count === 0 || (hasSparedAll && deleted > 0)) return ending(decision, isFirst, `no pod matches ${reap.selector}`);
  if (hasSparedAll) {
    const reason = `deleted nothing, and spared ${sample(names, count)}: held, extended, or no older than the deadline`;
    return resultOf(decision, 'spared', reason);
  }
  // A pod that changed under its delete is read again.
  return { ...phaseResult(decision), ...(isDue && !draining && { requeue: { type: 'backoff' } }) };
}

/** Deletes the pods, and counts them in the decision's state. Returns a result if it has to be tried again. */
async function deletePods(
  dependencies: Dependencies,
  reap: Reap,
  decision: ReaperDecision,
  { namespace, lease }: { namespace: Metadata; lease: Lease },
  signal: AbortSignal,
): Promise<ReaperResult | undefined> {
  const { kube, clock } = dependencies;
  const { state, phase } = decision;
  const { at, cause, reason } = phase;
  const cutoff = state.cutoff ?? floorSecond(at);
  const stop = (text: string, requeue: Requeue, paused?: boolean): ReaperResult => {
    const result = resultOf(decision, 'due', `${text} (${reason})`, requeue);
    return { ...result, report: { ...result.report, paused: paused || undefined } };
  };
  // An aborted DELETE may still take effect, so an interruption lets those that were sent finish.
  const deleter = new Deleter({ ...dependencies, kube: kube.unstoppable() });
  const audit = { kind: 'reaper', cause, reason, owner: readField(namespace, 'owner') } as const;
  let hasBegun = false;

  async function remove(pod: Metadata): Promise<void> {
    let isSent = false;
    const order: DeleteOrder = {
      ...audit,
      resource: PODS,
      object: pod,
      propagation: 'Foreground',
      deadline: state.deleted === 0 ? at : undefined,
      async confirm() {
        if (!hasBegun && !(await untilLeased(() => lease.confirm().then(() => true), signal)))
          throw new LeaseDenied(true);
        signal.throwIfAborted();
        hasBegun = isSent = true;
      },
    };
    const result = await deleter.delete(order, signal).catch((error: unknown) => {
      const code = error instanceof KubeError ? error.code : NaN;
      if (isSent && [0, 504].includes(code)) state.unansweredAt = clock.now();
      // Unless the server said no, the pod may be gone and its replacement on the way.
      if (isSent && !(code >= 400 && code < 500)) state.cutoff = cutoff;
      throw error;
    });
    state.cutoff = cutoff;
    if (result.type !== 'deleted') return;
    state.deleted += 1;
    if (controllerOf(pod) && (state.returningCount += 1) <= SAMPLE_SIZE)
      state.returning = [...state.returning, pod.name];
  }

  const refused: Refused<Metadata>[] = [];
  let seen = 0;
  try {
    for await (const page of matchingPods(dependencies, reap, { cutoff })) {
      seen += page.length;
      const pods = page.filter((pod) => !pod.deletionTimestamp);
      // The first goes alone, so that a cluster in trouble gets one request.
      const first = hasBegun ? [] : pods.splice(0, 1);
      const pause = first.length > 0 && (await deleter.pause());
      if (pause) return stop(pause.reason, { type: 'time', at: pause.until }, true);
      refused.push(...(await forEachAtOnce(first, remove)));
      refused.push(...(await forEachAtOnce(pods, remove)));
    }
  } catch (error) {
    if (signal.aborted || error instanceof LeaseDenied) {
      state.wasPutOff = !hasBegun;
      return stop('interrupted', signal.aborted ? { type: 'backoff' } : { type: 'time', at: clock.now() });
    }
    const after = error instanceof KubeError ? error.retryAfter : undefined;
    return stop(messageOf(error), { type: 'backoff', after });
  }
  const refusal = describeRefused(refused);
  if (refusal !== undefined) return stop(refusal, { type: 'backoff' });
  // Pods that someone else is already deleting are waited for too.
  if (seen > 0) state.cutoff = cutoff;
  return undefined;
}
