import { KubeError } from '../../kube/errors.js';
import { encode, readField } from '../../model/kubernetes/annotations.js';
import { type Changes, type KubeObject, withChanges } from '../../model/kubernetes/objects.js';
import { alreadyWritten, markOf } from '../../model/lifecycle/own-writes.js';
import { isGoing, planUp } from '../../model/lifecycle/up.js';
import { askerOf } from '../../model/requests/answer.js';
import { type Answer, parseUp, type QueuedRequest, runToken } from '../../model/requests/requests.js';
import { formatDays } from '../../model/values/duration.js';
import { tryParse } from '../../model/values/invalid.js';
import { messageOf } from '../../model/values/text.js';
import type { Dependencies } from '../shared/dependencies.js';
import type { TargetReader } from './target.js';
import { droppedFrom } from './write.js';

export interface UpResult {
  object: KubeObject | undefined;
  /** Absent while the request waits for a Terminating namespace to go. */
  answer?: Answer;
  /** When its run began, if this has created it. */
  createdAt?: number;
  /** For a namespace that exists: what has to be written before that answer is true. */
  newRun?: { labels: Changes; annotations: Changes; setupAnnotations: Changes };
}

/** Creates the namespace, or plans a new run in it. */
export async function bringUp(
  { kube, clock, settings }: Dependencies,
  target: TargetReader,
  queued: QueuedRequest,
  current: KubeObject | undefined,
): Promise<UpResult | 'conflict'> {
  const { name } = target.subject;
  const { value: up, problem } = tryParse(() => parseUp(queued.input));
  const answer = (result: Answer['result'], text: string, object = current): UpResult => ({
    object,
    answer: { result, text, ...askerOf(queued, up) },
  });
  if (queued.refusal !== undefined) return answer('refused', queued.refusal);
  if (!up) return answer('refused', problem);
  const isLive = current && !isGoing(current.metadata);
  if (isLive && alreadyWritten(readField(current.metadata, 'marks'), [queued]).length > 0) {
    return answer('applied', `began run ${runToken(queued)}`);
  }

  const now = clock.now();
  const plan = planUp({ ...up, name }, queued, current, settings, now);
  if (plan.action === 'refuse') return answer('refused', plan.text);
  if (!('labels' in plan)) {
    if (plan.action === 'wait' || !current) return { object: current };
    const holders = current.metadata.deletionTimestamp
      ? await target.findHolders(current).then(({ reason }) => reason, messageOf)
      : 'its teardown is not over';
    return answer('refused', `it is still Terminating after ${formatDays(up.terminatingTimeout)}: ${holders}.`);
  }

  if (plan.action === 'renew') return { ...answer('applied', plan.text), newRun: plan };
  const { labels, setupAnnotations } = plan;
  const edit = {
    labels,
    annotations: withChanges(setupAnnotations, { ...plan.annotations, ...encode({ marks: [markOf(queued)] }) }),
  };
  try {
    const body = { apiVersion: 'v1', kind: target.resource.kind, metadata: { name, ...edit } };
    const created = await kube.create<KubeObject>(target.resource, body);
    const refusal = droppedFrom(created.metadata, edit);
    if (refusal) return answer('refused', `it was created, but ${refusal.message}`, created);
    return { ...answer('applied', plan.text, created), createdAt: now };
  } catch (error) {
    if (!(error instanceof KubeError) || error.isPassing) throw error;
    return error.code === 409 ? 'conflict' : answer('refused', error.message);
  }
}
