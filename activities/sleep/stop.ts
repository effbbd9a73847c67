// Stops the pods of a namespace that has fallen asleep.
import { setTimeout as delay } from 'node:timers/promises';
import { NAMESPACES, PODS } from '../../kube/resources.js';
import { encode, readField, type SleepState } from '../../model/kubernetes/annotations.js';
import { SLEEP_POLICY } from '../../model/kubernetes/installed.js';
import { KEY } from '../../model/kubernetes/keys.js';
import type { Metadata, Namespace, Pod } from '../../model/kubernetes/objects.js';
import { SECOND } from '../../model/values/duration.js';
import { sample } from '../../model/values/text.js';
import { describeRefused, forEachAtOnce } from '../deletion/bulk.js';
import { Deleter } from '../deletion/deleter.js';
import { SharedRead } from '../shared/shared-read.js';
import { isLive, nextToStop, requestsOf, sleeps } from './pods.js';
import { untilInForce } from './policy.js';
import type { Done, SleepWork } from './work.js';

/** Two rounds are usual, and a conflict costs another. After this many, something keeps bringing pods back. */
const MAX_ROUNDS = 8;
const LONGEST_POLL = 5 * SECOND;

interface Sleeping {
  metadata: Metadata;
  state: SleepState;
}

export async function stopPods(work: SleepWork): Promise<Done> {
  const { dependencies, task, signal } = work;
  const { kube, clock } = dependencies;
  const listPods = async (): Promise<Pod[]> => (await kube.list<Pod>({ ...PODS, namespace: task.name })).filter(isLive);
  let [sleeping, pods] = await Promise.all([readSleeping(work), listPods()]);
  if (pods.some(sleeps)) {
    if (!(await untilInForce(kube, task.name, true)))
      return { problem: `the admission policy ${SLEEP_POLICY} is not in force here, so they would only start again` };
    sleeping = await noteRequests(work, sleeping, pods.filter(sleeps));
  }

  for (let rounds = 0, wait = SECOND / 4; ; pods = await listPods()) {
    const { next, waits } = nextToStop(pods, clock.now());
    if (waits) {
      if (!work.endTurn()) return undefined;
      await delay(wait, undefined, { signal });
      wait = Math.min(2 * wait, LONGEST_POLL);
    } else if (next.length === 0) {
      const { cores, gibibytes } = sleeping.state;
      return { runningPods: pods.filter((pod) => !sleeps(pod)).length, cores, gibibytes };
    } else {
      const names = next.map(({ metadata }) => metadata.name);
      const problem =
        ++rounds > MAX_ROUNDS ? `pods keep coming back: ${sample(names)}` : await deleteAll(work, sleeping, next);
      if (problem !== undefined) return { problem };
    }
  }
}

/** Throws unless this is still the namespace, and the sleep, that the task is for. */
async function readSleeping({ dependencies: { kube }, task }: SleepWork): Promise<Sleeping> {
  const { metadata } = (await kube.namespace(task.name)) ?? {};
  const state = metadata && readField(metadata, 'sleepState');
  const isSame = metadata?.uid === task.uid && state?.phase === 'stopping' && state.since === task.since;
  if (!isSame || metadata.labels?.[KEY.asleep] !== 'true') throw new Error('it is no longer falling asleep');
  return { metadata, state };
}

/** Writes down what the pods request before the first is deleted, since a later run could not find that out. */
async function noteRequests(work: SleepWork, sleeping: Sleeping, pods: Pod[]): Promise<Sleeping> {
  if (sleeping.state.cores !== undefined) return sleeping;
  const state = { ...sleeping.state, ...requestsOf(pods) };
  const annotations = encode({ sleepState: state });
  const written = await work.dependencies.kube.patch<Namespace>(NAMESPACES, sleeping.metadata, { annotations });
  // After a conflict the counts still go into the result, so a busy namespace falls asleep all the same.
  return { metadata: typeof written === 'string' ? sleeping.metadata : written.metadata, state };
}

/** Each pod gets its own grace period. Returns the refusals, in words. */
async function deleteAll(work: SleepWork, { metadata }: Sleeping, pods: Pod[]): Promise<string | undefined> {
  const { dependencies, signal } = work;
  const deleter = new Deleter(dependencies);
  const reads = new SharedRead(() => readSleeping(work));
  const order = {
    resource: PODS,
    kind: 'namespace',
    cause: 'sleep',
    reason: 'its namespace is falling asleep',
    owner: readField(metadata, 'owner'),
    // A wake may come at any time, and a throttled delete can have waited long.
    confirm: () => reads.get(),
  } as const;
  const objects = pods.map((pod) => pod.metadata);
  return describeRefused(await forEachAtOnce(objects, (object) => deleter.delete({ ...order, object }, signal)));
}
