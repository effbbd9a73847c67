import { formatDuration } from '../model/duration.js';
import { describeHolders } from '../model/finalization.js';
import { tryParse } from '../model/invalid.js';
import { BOOKKEEPING } from '../model/keys.js';
import { batchMark } from '../model/lifecycle.js';
import { type Namespace, withChanges } from '../model/objects.js';
import { type Answer, type Letter, parseUp } from '../model/requests.js';
import { messageOf } from '../model/text.js';
import { planUp, runToken } from '../model/up.js';
import type { Dependencies } from './context.js';
import { takeInventory } from './inventory.js';
import { KubeError } from './kube/errors.js';
import { NAMESPACES } from './kube/resources.js';

export interface UpResult {
  namespace: Namespace | undefined;
  /** Absent while the request waits for a Terminating namespace to go. */
  answer?: Answer;
}

/** Creates the namespace, or begins a new run in it. */
export async function bringUp(
  dependencies: Dependencies,
  name: string,
  letter: Letter,
  current: Namespace | undefined,
): Promise<UpResult | 'conflict'> {
  const { cluster, settings } = dependencies;
  const { value: up, problem } = tryParse(() => parseUp(letter.input));
  const answer = (result: Answer['result'], text: string, namespace = current): UpResult => ({
    namespace,
    answer: { result, text, requester: up?.requester },
  });
  if (!up) return answer('refused', problem);
  const mark = batchMark([letter]) ?? null;
  if (current && !current.metadata.deletionTimestamp && current.metadata.annotations?.[BOOKKEEPING.applied] === mark) {
    return answer('applied', `began run ${runToken(letter)}`);
  }

  const plan = planUp({ ...up, name }, letter, current?.metadata, settings, Date.now());
  if (plan.action === 'refuse') return answer('refused', plan.text);
  if (plan.action !== 'create' && plan.action !== 'renew') {
    if (plan.action === 'wait' || !current) return { namespace: current };
    const holders = await takeInventory(dependencies, current.metadata).then(
      (inventory) => describeHolders(current, inventory).reason,
      messageOf,
    );
    return answer('refused', `it is still Terminating after ${formatDuration(up.terminatingTimeout)}: ${holders}.`);
  }

  const annotations = { ...plan.annotations, [BOOKKEEPING.applied]: mark };
  try {
    const metadata = { name, labels: plan.labels, annotations: withChanges({}, annotations) };
    const written = current
      ? await cluster.patch<Namespace>(NAMESPACES, current.metadata, { labels: plan.labels, annotations })
      : await cluster.create<Namespace>(NAMESPACES, { apiVersion: 'v1', kind: 'Namespace', metadata });
    return typeof written === 'string' ? 'conflict' : answer('applied', plan.text, written);
  } catch (error) {
    if (!(error instanceof KubeError) || error.isPassing) throw error;
    return error.isConflict ? 'conflict' : answer('refused', error.message);
  }
}
