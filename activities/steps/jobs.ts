// A step's Job: runs it, and stops it when its step ends.
import { JOBS } from '../../kube/resources.js';
import { jobFor, type StepAction } from '../../model/policy/steps.js';
import { KEY } from '../../model/kubernetes/keys.js';
import type { Job } from '../../model/kubernetes/objects.js';
import { jobEnding } from '../../model/kubernetes/drivers.js';
import { environmentOf } from '../../model/policy/rules.js';
import { Deleter } from '../deletion/deleter.js';
import type { Dependencies } from '../shared/dependencies.js';
import type { StepContext } from './step-context.js';

type StepJob = Job & { status?: { active?: number; terminating?: number } };

/** The Job's name is the same for every try, so one that is running or complete is found again after any crash. */
export async function runJob(context: StepContext, action: Extract<StepAction, { type: 'job' }>): Promise<string> {
  const { kube, deleter, namespace, teardownId, step, signal } = context;
  const manifest = (): ReturnType<typeof jobFor> =>
    jobFor(namespace.name, teardownId, step, action, context.timeLeft());
  const { name, namespace: runsIn } = manifest().metadata;
  const jobs = { ...JOBS, namespace: runsIn };
  const title = `the Job ${name} in ${runsIn}`;
  for (let isFirst = true; ; isFirst = false) {
    const job = await kube.get<Job>({ ...jobs, name });
    const state = job && jobEnding(job).state;
    if (state === 'succeeded') return `${title} is complete`;
    if (job && state === 'failed' && !job.metadata.deletionTimestamp) {
      const why = job.status?.conditions?.find(({ type }) => type === 'Failed')?.message;
      // One that has failed stays until the next try, with its logs.
      if (!isFirst) throw new Error(`${title} has failed${why ? ` (${why})` : ''}`);
      const order = { ...context.audit, resource: JOBS, object: job.metadata, confirm: context.checkTurn };
      await deleter.delete({ ...order, propagation: 'Foreground' }, signal);
    } else if (!job) {
      await context.checkTurn();
      await kube.create(jobs, manifest());
    }
    await context.waitFor(`${title} was not complete`);
  }
}

/** The Jobs of a namespace's steps that may still have a pod. A finished one is left alone, with its logs. */
export async function listRunningJobs({ kube, settings }: Dependencies, namespace: string): Promise<Job[]> {
  // Anyone can put the label on a Job, so it counts only where a step runs its own.
  const places = environmentOf(namespace, settings.rules, 'teardown').flatMap(({ action }) =>
    action.type === 'job' ? (action.namespace ?? namespace) : [],
  );
  const labelSelector = `${KEY.teardownOf}=${namespace}`;
  const lists = [...new Set(places)].map((each) => kube.list<StepJob>({ ...JOBS, namespace: each }, { labelSelector }));
  return (await Promise.all(lists))
    .flat()
    .filter(({ metadata }) => metadata.name.startsWith('curfew-'))
    .filter((job) => jobEnding(job).state === 'active' || job.status?.active || job.status?.terminating);
}

/** With Foreground propagation a Job stays until its pods have gone, so its absence proves that it has stopped. */
export async function stopJobs(dependencies: Dependencies, namespace: string, jobs: readonly Job[]): Promise<void> {
  const deleter = new Deleter(dependencies);
  const reason = `its step in the teardown of ${namespace} has ended`;
  const order = { resource: JOBS, propagation: 'Foreground', kind: 'object', cause: 'step-ended', reason } as const;
  for (const { metadata: object } of jobs) if (!object.deletionTimestamp) await deleter.tryDelete({ ...order, object });
}

/**
 * Stops the Jobs of a namespace's steps, or the `only` one of that name. True once none can still act; until then, call
 * it again. It makes no request for a namespace whose teardown has no `job` step.
 */
export async function stopStepJobs(dependencies: Dependencies, namespace: string, only?: string): Promise<boolean> {
  const running = await listRunningJobs(dependencies, namespace);
  const jobs = running.filter(({ metadata }) => only === undefined || metadata.name === only);
  await stopJobs(dependencies, namespace, jobs);
  return jobs.length === 0;
}
