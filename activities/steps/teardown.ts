// Runs one step of a teardown. The settings say what the step does, and the namespace's record whether it is next.
import { setTimeout as delay } from 'node:timers/promises';
import { linkedTo } from '../../concurrency/abort.js';
import {
  type Endpoint,
  jobName,
  type Step,
  type StepAction,
  stepKey,
  type StepProgress,
} from '../../model/policy/steps.js';
import { type NextStep, SLOW_RETRY, type StepResult, stepsLeft } from '../../model/environment/teardown.js';
import { readField } from '../../model/kubernetes/annotations.js';
import type { Metadata } from '../../model/kubernetes/objects.js';
import { ownershipOf } from '../../model/policy/policy.js';
import { environmentOf } from '../../model/policy/rules.js';
import { formatDays, MINUTE, SECOND } from '../../model/values/duration.js';
import { messageOf } from '../../model/values/text.js';
import { readPause } from '../deletion/brakes.js';
import { Deleter, Paused } from '../deletion/deleter.js';
import { postWebhook } from '../notify/webhook.js';
import type { Dependencies } from '../shared/dependencies.js';
import { deleteBelongings, reclaimVolumes } from './belongings.js';
import { listRunningJobs, runJob, stopJobs, stopStepJobs } from './jobs.js';
import type { StepContext } from './step-context.js';

export interface StepTask extends Pick<NextStep, 'teardownId' | 'name'> {
  namespace: string;
  /**
   * A step that is still waiting after this long returns its `progress`. The workflow then runs the rest as an activity
   * with few heartbeats.
   */
  handOverAfter?: number;
  progress?: StepProgress;
}

/** The namespace says that this step is no longer next. */
class Ended extends Error {}
/** The namespace or the pause could not be read, which is no failure of the step. */
class Unreadable extends Error {}
class HandOver extends Error {}

/** The step's timeout runs only inside this activity, so neither a pause nor an outage uses it up. */
export async function runStep(whole: Dependencies, task: StepTask, cancelled: AbortSignal): Promise<StepResult> {
  const { namespace, teardownId, name } = task;
  const step = environmentOf(namespace, whole.settings.rules, 'teardown').find((each) => each.name === name);
  if (!step) return { teardownId, name, outcome: 'interrupted', text: 'the settings have no such step' };
  const dependencies = { ...whole, kube: whole.kube.until(cancelled) };
  try {
    return { teardownId, name, ...(await retryUntilTimeout(dependencies, task, step, cancelled)) };
  } catch (error) {
    if (!(error instanceof Ended || error instanceof Paused)) throw error;
    // The reconcile that ended the step stops its Job too, but may have looked just before the Job was created.
    if (error instanceof Ended) await stopOwnJob(dependencies, task);
    return { teardownId, name, outcome: 'interrupted', text: error.message };
  }
}

async function retryUntilTimeout(
  dependencies: Dependencies,
  task: StepTask,
  step: Step,
  cancelled: AbortSignal,
): Promise<Omit<StepResult, 'teardownId' | 'name'>> {
  const { teardownId, handOverAfter = Infinity, progress: { spent: spentBefore = 0, deleted = {} } = {} } = task;
  const deleter = new Deleter(dependencies);
  const namespace = await checkTurn(dependencies, task);
  const startedAt = performance.now() - spentBefore;
  const spent = (): number => performance.now() - startedAt;
  const over = linkedTo(cancelled, step.timeout - spentBefore);
  let problem = 'it had no answer';

  // A hand-over happens only here, so it never cuts a call short.
  const sleep = async (duration: number): Promise<void> => {
    await delay(duration, undefined, { signal: over.signal });
    if (spent() > handOverAfter && context.timeLeft() > handOverAfter) throw new HandOver();
  };
  const reason = `step ${step.name} of the teardown of ${namespace.name}`;
  const rule = dependencies.settings.rules.find(({ teardown }) => teardown?.includes(step))?.name;
  const context: StepContext = {
    ...dependencies,
    deleter,
    namespace,
    teardownId,
    step: step.name,
    audit: { kind: 'object', cause: 'teardown', reason, owner: readField(namespace, 'owner'), rule },
    deleted,
    signal: over.signal,
    timeLeft: () => Math.max(0, step.timeout - spent()),
    checkTurn: () => checkTurn(dependencies, task),
    async waitFor(what) {
      problem = what;
      await sleep(pollInterval(spent()));
      await context.checkTurn();
    },
  };

  try {
    for (let tries = 0; !over.signal.aborted; tries++) {
      try {
        if (tries > 0) await sleep(Math.min(SECOND * 2 ** (tries - 1), MINUTE));
        await stopEarlierJobs(context);
        return { outcome: 'finished', text: await perform(context, step.action) };
      } catch (error) {
        if (error instanceof Ended || error instanceof Paused || error instanceof Unreadable) throw error;
        if (error instanceof HandOver)
          return { outcome: 'interrupted', text: problem, progress: { spent: spent(), deleted } };
        if (!over.signal.aborted) problem = messageOf(error);
      }
    }
  } finally {
    over.release();
  }
  cancelled.throwIfAborted();
  // If the API server is down, the step is not what has failed.
  await context.checkTurn();
  await stopOwnJob(dependencies, task);
  const text = `${problem}, after ${formatDays(step.timeout)}`;
  if (step.onFailure === 'continue') return { outcome: 'passed-over', text };
  return { outcome: 'failed', text, retryAfter: Math.min(step.timeout, SLOW_RETRY) };
}

/** The longer a step has waited, the less often it polls. */
function pollInterval(spent: number): number {
  return Math.min(Math.max(SECOND / 4, spent / 10), 10 * SECOND);
}

function perform(context: StepContext, action: StepAction): Promise<string> {
  switch (action.type) {
    case 'job':
      return runJob(context, action);
    case 'webhook':
      return callWebhook(context, action);
    case 'delete':
      return deleteBelongings(context, action.kinds);
    case 'reclaimVolumes':
      return reclaimVolumes(context);
  }
}

async function callWebhook(context: StepContext, { url, urlEnv }: Endpoint): Promise<string> {
  const { settings, namespace, teardownId, step, signal } = context;
  if (url === null) throw new Error(`${urlEnv} is not set`);
  await context.checkTurn();
  const body = { cluster: settings.cluster, name: namespace.name, uid: namespace.uid, step };
  const status = await postWebhook(url, body, signal, { 'idempotency-key': stepKey(teardownId, step) });
  return `the webhook answered ${status}`;
}

/** Before a step acts, stops the Jobs of steps that timed out, were skipped, or belonged to an earlier teardown. */
async function stopEarlierJobs(context: StepContext): Promise<void> {
  const { namespace, teardownId, step } = context;
  for (;;) {
    const running = await listRunningJobs(context, namespace.name);
    const earlier = running.filter(({ metadata }) => metadata.name !== jobName(teardownId, step));
    if (!earlier[0]) return;
    // Checked after the list: if this step is still next, the list cannot hold a later step's Job.
    await context.checkTurn();
    await stopJobs(context, namespace.name, earlier);
    await context.waitFor(`the Job ${earlier[0].metadata.name} of an earlier step had not stopped`);
  }
}

/** Tries once. The next step, or the namespace's delete, waits until the Job has gone and reports if it stays. */
async function stopOwnJob(dependencies: Dependencies, { namespace, teardownId, name }: StepTask): Promise<void> {
  await stopStepJobs(dependencies, namespace, jobName(teardownId, name)).catch((error: unknown) =>
    dependencies.observer.warn(`the Job of the step ${name} of ${namespace} is not stopped yet: ${messageOf(error)}`),
  );
}

/** Throws unless the namespace's own record says that this step is next, and deletion is not paused. */
async function checkTurn(
  dependencies: Dependencies,
  { namespace: name, teardownId, name: step }: StepTask,
): Promise<Metadata> {
  const [object, pause] = await Promise.all([dependencies.kube.namespace(name), readPause(dependencies)]).catch(
    (cause: unknown) => {
      throw new Unreadable(messageOf(cause), { cause });
    },
  );
  if (!object || object.metadata.deletionTimestamp) throw new Ended('the namespace has been deleted');
  const { metadata } = object;
  const { type, terms } = ownershipOf(metadata, dependencies.settings, { object });
  const record = readField(metadata, 'teardown');
  const [next] = stepsLeft(terms.environment?.steps ?? [], record);
  if (type !== 'managed' || record?.id !== teardownId || next !== step) throw new Ended('it is not the next step');
  if (pause) throw new Paused(pause);
  return metadata;
}
