// A teardown's steps, as the settings give them.
import { KEY } from '../kubernetes/keys.js';
import { DAY, HOUR, SECOND } from '../values/duration.js';
import { digest } from '../values/text.js';

interface Container {
  env?: { name: string }[];
}

export interface JobSpec {
  activeDeadlineSeconds?: number;
  ttlSecondsAfterFinished?: number;
  template: { spec: { containers: Container[]; initContainers?: Container[] } };
}

/** `url` is null only in a command that lacks the variable `urlEnv`. */
export interface Endpoint {
  url: string | null;
  urlEnv: string | null;
}

export type StepAction =
  | { type: 'job'; namespace: string | null; spec: JobSpec }
  | ({ type: 'webhook' } & Endpoint)
  | { type: 'delete'; kinds: string[] }
  | { type: 'reclaimVolumes' };

export interface Step {
  name: string;
  timeout: number;
  onFailure: 'stop' | 'continue';
  action: StepAction;
}

/** The same for every try at one step of one teardown, and for nothing else. */
export function stepKey(teardownId: string, step: string): string {
  return `${teardownId}-${step}`;
}

/** A Job that is removed before curfew has seen it complete would be run again, so none goes sooner than this. */
const SHORTEST_TTL = HOUR;

export function jobName(teardownId: string, step: string): string {
  return `curfew-${step.slice(0, 40)}-${digest(stepKey(teardownId, step))}`;
}

/** `timeLeft` is the step's. Kubernetes stops the Job after that long, even if curfew is down. */
export function jobFor(
  namespace: string,
  teardownId: string,
  step: string,
  { spec, namespace: elsewhere }: Extract<StepAction, { type: 'job' }>,
  timeLeft = DAY,
): { metadata: { name: string; namespace: string } } {
  const variable = { name: 'CURFEW_NAMESPACE', value: namespace };
  const withVariable = (container: Container): Container => ({
    ...container,
    // First, so that the others can refer to it.
    env: [variable, ...(container.env ?? []).filter(({ name }) => name !== variable.name)],
  });
  const pod = spec.template.spec;
  const job = {
    apiVersion: 'batch/v1',
    kind: 'Job',
    metadata: {
      name: jobName(teardownId, step),
      namespace: elsewhere ?? namespace,
      labels: { [KEY.teardownOf]: namespace },
    },
    spec: {
      ...spec,
      // A second is added, since the Job's start time is rounded down.
      activeDeadlineSeconds: Math.min(spec.activeDeadlineSeconds ?? Infinity, Math.ceil(timeLeft / SECOND) + 1),
      ttlSecondsAfterFinished: Math.max(spec.ttlSecondsAfterFinished ?? DAY / SECOND, SHORTEST_TTL / SECOND),
      template: {
        ...spec.template,
        spec: {
          restartPolicy: 'Never',
          ...pod,
          containers: pod.containers.map(withVariable),
          initContainers: pod.initContainers?.map(withVariable),
        },
      },
    },
  };
  return job;
}

/** In a few words, and without a webhook's URL. */
export function describeAction(action: StepAction): string {
  switch (action.type) {
    case 'job':
      return action.namespace === null ? 'runs a Job' : `runs a Job in ${action.namespace}`;
    case 'webhook':
      return 'calls a webhook';
    case 'delete':
      return `deletes ${action.kinds.join(', ')}`;
    case 'reclaimVolumes':
      return 'has its volumes deleted with their claims';
  }
}

/** How far a step has got, for the activity that takes over its wait. */
export interface StepProgress {
  /** How much of its timeout is used up. */
  spent: number;
  /** For each kind that a `delete` step has begun: how many it has deleted, and whether that is all of them. */
  deleted: Record<string, { count: number; isComplete: boolean }>;
}
