// The pod reaper's passes over the cluster.
import { MINUTE } from '../model/duration.js';
import { controllerOf, type KubeObject, type Metadata, type Namespace } from '../model/objects.js';
import { whyNoReaping } from '../model/policy.js';
import {
  harvestOf,
  isQuarry,
  type Reach,
  type ReaperDecision,
  type ReaperMemory,
  steerReaper,
} from '../model/reaping.js';
import type { Letter, Reap } from '../model/requests.js';
import type { Standing } from '../model/standing.js';
import { deadlineText, type Finding, type State } from '../model/status.js';
import { messageOf, plural, SAMPLE_SIZE } from '../model/text.js';
import { holdupOf, type Permit } from './attempt.js';
import { forEachAtOnce } from './bulk.js';
import type { Dependencies } from './context.js';
import { KubeError } from './kube/errors.js';
import { follow } from './kube/follow.js';
import { NAMESPACES, PODS } from './kube/resources.js';

export interface ReaperTask {
  reap: Reap;
  memory: ReaperMemory;
  letters?: Letter[];
  /** Without one, the pass does not delete. The cutoff is the workflow's, so that a retry has the same. */
  permit?: Permit & { cutoff: number };
}

export type ReaperFinding = Finding<ReaperMemory>;

function finding(state: State, reason: string, { memory, standing }: ReaperDecision): ReaperFinding {
  const { uid, count, names, deleted, returning } = memory;
  return {
    report: { state, deadline: deadlineText(standing.at), reason, uid, count, names, deleted, returning },
    memory,
  };
}

function standingFinding(decision: ReaperDecision): ReaperFinding {
  const { memory, standing, wakeAt } = decision;
  if (memory.draining) return finding('terminating', `${harvestOf(memory)}; ${memory.count} still to go`, decision);
  return { ...finding(standing.state, `${plural(memory.count, 'pod')}; ${standing.reason}`, decision), wakeAt };
}

async function* quarry(
  { cluster }: Dependencies,
  { namespace, selector }: Reap,
  reach: Reach,
): AsyncGenerator<Metadata[]> {
  const options = { labelSelector: selector, metadataOnly: true };
  for await (const { items } of cluster.pages<KubeObject>({ ...PODS, namespace }, options)) {
    yield items.map(({ metadata }) => metadata).filter((metadata) => isQuarry(metadata, reach));
  }
}

async function survey(dependencies: Dependencies, reap: Reap, memory: ReaperMemory): Promise<ReaperMemory> {
  let [count, alive] = [0, 0];
  const names: string[] = [];
  for await (const pods of quarry(dependencies, reap, memory)) {
    count += pods.length;
    alive += pods.filter((pod) => !pod.deletionTimestamp).length;
    names.push(...pods.slice(0, SAMPLE_SIZE - names.length).map(({ name }) => name));
  }
  return { ...memory, count, names, draining: memory.cutoff !== undefined && alive === 0 };
}

export async function tendPods(
  dependencies: Dependencies,
  task: ReaperTask,
  signal: AbortSignal,
): Promise<ReaperFinding> {
  const { cluster, settings } = dependencies;
  const { reap, letters = [], permit } = task;
  const decideOn = (memory: ReaperMemory): ReaperDecision => steerReaper(reap, memory, letters, settings, Date.now());
  if (letters.length > 0) {
    // The record is in the workflow, so requests need the cluster only to learn whether a begun pass left anything.
    const unsure = task.memory.cutoff !== undefined && !task.memory.draining;
    const decision = decideOn(unsure ? await survey(dependencies, reap, task.memory) : task.memory);
    return { ...standingFinding(decision), answers: decision.answers };
  }

  const first = task.memory.uid === undefined;
  const namespace = (await cluster.get<Namespace>({ ...NAMESPACES, name: reap.namespace }))?.metadata;
  if (!namespace || (!first && namespace.uid !== task.memory.uid)) {
    return ending(
      decideOn({ ...task.memory, count: 0, names: [] }),
      first,
      `the namespace ${reap.namespace} is not there`,
    );
  }
  const offLimits = whyNoReaping(namespace, settings);
  if (offLimits !== undefined)
    return { ...finding('blocked', offLimits, decideOn(task.memory)), refused: first, retry: { slowly: true } };

  let decision = decideOn({ ...task.memory, uid: namespace.uid });
  const { standing } = decision;
  if (standing.state === 'due' && permit && !decision.memory.draining && !first) {
    const stopped = await reapPods(dependencies, reap, decision, standing, permit, signal);
    if (stopped) return stopped;
  }
  decision = { ...decision, memory: await survey(dependencies, reap, decision.memory) };
  const { count, draining } = decision.memory;
  if (count === 0) return ending(decision, first, `no pod matches ${reap.selector}`);
  // A pod that changed under its delete is read again by the next pass.
  return { ...standingFinding(decision), retry: standing.state === 'due' && !draining && !first ? {} : undefined };
}

function ending(decision: ReaperDecision, first: boolean, text: string): ReaperFinding {
  const { memory } = decision;
  if (memory.deleted > 0 || memory.cutoff !== undefined) return finding('reaped', harvestOf(memory), decision);
  return finding(first ? 'no-pods' : 'gone', text, decision);
}

/** Deletes the pods, counting them in the decision's memory. Returns a finding if it could not get through them. */
async function reapPods(
  dependencies: Dependencies,
  reap: Reap,
  decision: ReaperDecision,
  { at, cause, reason }: Extract<Standing, { state: 'due' }>,
  permit: Permit & { cutoff: number },
  signal: AbortSignal,
): Promise<ReaperFinding | undefined> {
  const { cluster, throttle, observer } = dependencies;
  const { memory } = decision;
  const cutoff = memory.cutoff ?? permit.cutoff;
  const stop = (text: string): ReaperFinding => finding('due', `${text} (${reason})`, decision);
  // Hanging up would not call a DELETE back, so a request that interrupts the pass waits for those on their way.
  const unhurried = cluster.until(new AbortController().signal);
  const remove = async (pod: Metadata): Promise<void> => {
    signal.throwIfAborted();
    const result = await unhurried.remove(PODS, pod, 'Foreground').catch((error: unknown) => {
      if (error instanceof KubeError && [0, 504].includes(error.code)) memory.unansweredAt = Date.now();
      // Unless the server said no, the pod may be gone and its replacement on the way.
      if (!(error instanceof KubeError && error.code >= 400 && error.code < 500)) memory.cutoff = cutoff;
      throw error;
    });
    memory.cutoff = cutoff;
    if (typeof result === 'string') return;
    const { name, namespace, uid } = pod;
    observer.deleted({
      kind: 'reaper',
      cause,
      resource: 'pods',
      namespace,
      name,
      uid,
      reason,
      deadline: memory.deleted === 0 ? at : undefined,
    });
    memory.deleted += 1;
    if (controllerOf(pod) && (memory.returningCount += 1) <= SAMPLE_SIZE)
      memory.returning = [...memory.returning, name];
  };

  let begun = false;
  let seen = 0;
  try {
    for await (const page of quarry(dependencies, reap, { cutoff })) {
      seen += page.length;
      const pods = page.filter((pod) => !pod.deletionTimestamp);
      const leader = begun ? undefined : pods.shift();
      if (leader) {
        const holdup = holdupOf(at, permit, dependencies);
        const wait = holdup?.brake === 'paused' ? MINUTE : (holdup?.wait ?? 0);
        if (holdup) return { ...stop(holdup.text), wakeAt: Date.now() + wait, slow: holdup.brake === 'slow' };
        begun = true;
        await remove(leader);
      }
      await forEachAtOnce(pods, (pod) => throttle.wait(signal).then(() => remove(pod)));
    }
  } catch (error) {
    const text = signal.aborted ? 'interrupted' : messageOf(error);
    return { ...stop(text), retry: { after: error instanceof KubeError ? error.retryAfter : undefined } };
  }
  // Pods that someone else is already deleting are waited for too.
  if (seen > 0) memory.cutoff = cutoff;
  return undefined;
}

/** Returns once none of the pods is left. It costs one watch, and the workflow's history nothing. */
export async function awaitPodsGone(
  { cluster, settings }: Dependencies,
  { reap, memory }: ReaperTask,
  signal: AbortSignal,
): Promise<void> {
  const done = new AbortController();
  signal.addEventListener('abort', () => done.abort(signal.reason));
  signal.throwIfAborted();
  let left = new Set<string>();
  let failure: Error | undefined;
  const check = (): void => {
    if (left.size === 0) done.abort();
  };
  const options = {
    labelSelector: reap.selector,
    metadataOnly: true,
    duration: settings.watch.timeout,
    signal: done.signal,
  };
  await follow<KubeObject>(cluster, { ...PODS, namespace: reap.namespace }, options, {
    async replace(pages) {
      const listed = new Set<string>();
      for await (const pods of pages)
        for (const { metadata } of pods) if (isQuarry(metadata, memory)) listed.add(metadata.uid);
      left = listed;
      check();
    },
    change({ metadata }, deleted) {
      if (deleted) left.delete(metadata.uid);
      else if (isQuarry(metadata, memory)) left.add(metadata.uid);
      check();
    },
    failed(error) {
      if (error instanceof KubeError && error.isPassing) return;
      failure = error;
      done.abort();
    },
  });
  signal.throwIfAborted();
  if (failure) throw failure;
}
