// One reconcile of a Terminating namespace: sweep it if the settings say so, and finalize it if its rule holds.
import { formatDays, MINUTE, SECOND } from '../../model/values/duration.js';
import {
  describeHolders,
  type FinalizePolicy,
  finalizePolicyFor,
  foreignFinalizers,
  getsFinalizer,
  hasOwnFinalizer,
  type Inventory,
  isEmpty,
  OWN_FINALIZER,
} from '../../model/cleaners/finalization.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import { type Finalize, parseFinalize, type QueuedRequest, whyOutdated } from '../../model/requests/requests.js';
import { askerOf } from '../../model/requests/answer.js';
import { whyNotByTemporal } from '../../model/requests/lifetime-request-check.js';
import { NAMESPACE_KIND } from '../../model/policy/kinds.js';
import { SETTLING_TIME } from '../../model/kubernetes/terminating.js';
import type { ReconcileResult } from '../../model/result.js';
import { type Requeue, requeueAt } from '../../model/status/requeue.js';
import type { Report, State } from '../../model/status/status.js';
import { SAMPLE_SIZE, sample } from '../../model/values/text.js';
import { readPause } from '../deletion/brakes.js';
import { Deleter } from '../deletion/deleter.js';
import type { Dependencies } from '../shared/dependencies.js';
import { verifyRequests } from '../requests/verify.js';
import { recordEvent } from '../notify/events.js';
import { leftoversOf, takeInventory } from '../../kube/inventory.js';
import { DEPLOYMENTS, NAMESPACES, PODS } from '../../kube/resources.js';
import { sweepNamespace } from './sweep.js';

export interface FinalizerState extends Finalize {
  uid?: string;
  /** The final reason. Set once curfew has removed the finalizer. */
  deletionReason?: string;
  /** Set once a request has been applied. The options that a workflow is started with have passed no check. */
  isAsked?: boolean;
}

export interface FinalizerTask {
  name: string;
  state: FinalizerState;
  /** A `finalize` request, if there is one. Its options are added to the state unless they are refused. */
  requests: QueuedRequest[];
}

type FinalizerResult = ReconcileResult<FinalizerState>;

export async function reconcileFinalizer(
  dependencies: Dependencies,
  task: FinalizerTask,
  signal: AbortSignal,
): Promise<FinalizerResult> {
  const [queued] = await verifyRequests(dependencies, { kind: 'finalizer', name: task.name }, task.requests);
  if (!queued) return attempt(dependencies, task, undefined, signal);
  const asked = parseFinalize(queued.input);
  const asker = askerOf(queued, asked);
  const outdated = queued.refusal ?? whyOutdated(queued);
  const reconciled = outdated === undefined ? await attempt(dependencies, task, asked, signal) : undefined;
  if (reconciled && !reconciled.refused)
    return { ...reconciled, answers: [{ result: 'applied', text: 'asked to finalize it', ...asker }] };
  // Refused options must not end a finalizer that may go on without them.
  const without = await attempt(dependencies, task, undefined, signal);
  return { ...without, answers: [{ result: 'refused', text: reconciled?.report.reason ?? outdated ?? '', ...asker }] };
}

async function attempt(
  dependencies: Dependencies,
  task: FinalizerTask,
  asked: Finalize | undefined,
  signal: AbortSignal,
): Promise<FinalizerResult> {
  const { kube, clock, settings } = dependencies;
  const { name } = task;
  const namespace = await kube.namespace(name);
  const uid = task.state.uid ?? namespace?.metadata.uid;
  const unasked = task.state.isAsked ? undefined : whyNotByTemporal({ kind: 'finalizer', name }, 'finalize', settings);
  const known = unasked === undefined ? task.state : { ignoreGroups: [], workloadsOnly: false };
  const state = {
    ...task.state,
    uid,
    ignoreGroups: [...new Set([...known.ignoreGroups, ...(asked?.ignoreGroups ?? [])])],
    workloadsOnly: known.workloadsOnly || (asked?.workloadsOnly ?? false),
    isAsked: task.state.isAsked ?? (asked && true),
  };
  const found = (reported: State, reason: string, requeue?: Requeue, more?: Partial<Report>): FinalizerResult => ({
    report: { uid, ...more, state: reported, deadline: null, reason },
    state,
    requeue,
  });
  const finalized = (reason: string, left: Namespace | undefined, more?: Partial<Report>): FinalizerResult => {
    const remains = left && left.metadata.uid === uid && foreignFinalizers(left).length > 0;
    return found('finalized', reason, undefined, { ...more, remains: remains || undefined });
  };
  // Finalizing is itself a change that the watcher reports, and the reconcile that follows must not rewrite the ending.
  if (state.deletionReason !== undefined) return finalized(state.deletionReason, namespace);
  if (!namespace || namespace.metadata.uid !== uid) return found('gone', `the namespace ${name} is not there`);

  // Under a rule with `from`, a finalizer that nobody asked for through Kubernetes does only what the watcher's would.
  const isManual = !asked && hasOwnFinalizer(namespace) && !getsFinalizer(namespace, settings);
  const policy = (isManual ? unasked : undefined) ?? finalizePolicyFor(namespace, state, settings);
  if (typeof policy === 'string') return { ...found('released', policy), state: task.state, refused: true };
  // A run that had nothing to do reports no UID, so that it does not hide the run that did the work.
  if (!hasOwnFinalizer(namespace)) return finalized(afterword(namespace), namespace, { uid: task.state.uid });
  const pause = await readPause(dependencies);
  if (pause) return found('due', pause.reason, requeueAt(pause.until));
  const settled =
    Date.parse(namespace.metadata.deletionTimestamp ?? '') + Math.min(SETTLING_TIME, settings.finalize.after);
  if (clock.now() < settled) return found('terminating', 'it was deleted only a moment ago', requeueAt(settled));

  const swept = policy.sweep ? await sweepNamespace(dependencies, namespace, signal) : undefined;
  if (swept && swept.estimate > 0) {
    const reason = `its pods are draining, for up to ${formatDays(swept.estimate)}`;
    return found('terminating', reason, requeueAt(clock.now() + Math.min(swept.estimate / 2 + SECOND, 5 * MINUTE)));
  }
  const inventory = await inventoryUnder(policy, dependencies, namespace);
  // A sweep and an inventory take a while, and a pause may have cut the sweep short.
  const newPause = await readPause(dependencies);
  if (newPause) return found('due', newPause.reason, requeueAt(newPause.until));
  if (!isEmpty(inventory, policy.ignoreGroups)) {
    const holders = describeHolders(namespace, inventory, policy.ignoreGroups);
    const reason = [holders.reason, swept?.problem].filter(Boolean).join('; ');
    return found('stuck', reason, { type: 'backoff', slowly: true }, holders);
  }
  const freed = await finalize(dependencies, namespace, policy);
  if (freed === 'conflict') return found('terminating', 'it changed while being finalized', { type: 'backoff' });
  if (freed === 'gone') return found('gone', `the namespace ${name} is not there`);
  const deletionReason = `${grounds(policy)}; ${afterword(freed)}`;
  return { ...finalized(deletionReason, freed), state: { ...state, deletionReason } };
}

/** What is left of the kinds that the policy's rule looks at. */
async function inventoryUnder(
  { rule }: FinalizePolicy,
  dependencies: Dependencies,
  { metadata }: Namespace,
): Promise<Inventory> {
  if (rule === 'empty') return takeInventory(dependencies, metadata);
  const lists = [DEPLOYMENTS, PODS].map((type) => leftoversOf(dependencies.kube, type, metadata.name, SAMPLE_SIZE));
  return { leftovers: (await Promise.all(lists)).filter(({ count }) => count > 0), listFailures: [] };
}

function grounds({ rule }: FinalizePolicy): string {
  return rule === 'empty' ? 'it was empty' : 'no Pods or Deployments remained';
}

function afterword(namespace: Namespace): string {
  const others = foreignFinalizers(namespace);
  return `the ${OWN_FINALIZER} finalizer is removed${others.length > 0 ? `, and ${sample(others)} still holds it` : ''}`;
}

async function finalize(
  dependencies: Dependencies,
  namespace: Namespace,
  policy: FinalizePolicy,
): Promise<Namespace | 'gone' | 'conflict'> {
  const { kube, observer } = dependencies;
  const { name, uid } = namespace.metadata;
  const finalizers = namespace.spec?.finalizers?.filter((each) => each !== OWN_FINALIZER);
  // The whole object goes back: a minimal body would wipe metadata.finalizers.
  const freed = await kube.replace(
    { ...NAMESPACES, subresource: 'finalize' },
    { ...namespace, spec: { ...namespace.spec, finalizers } },
  );
  if (typeof freed === 'string') return freed;

  const reason = grounds(policy);
  const cause = policy.rule === 'empty' ? 'empty' : 'workloads-only';
  observer.deleted({ kind: 'finalizer', cause, resource: 'namespaces/finalize', name, uid, reason });
  const message = `${name}: ${reason}; ${afterword(freed)}.`;
  const event = { type: 'Normal', reason: 'NamespaceFinalization', message, key: 'finalized' } as const;
  await recordEvent(dependencies, { ...event, resource: NAMESPACE_KIND, about: { name, uid } });
  if (policy.sweep && foreignFinalizers(freed).length === 0) {
    // The API server has usually removed it by now. Like the namespace controller, the sweep makes sure.
    const audit = { kind: 'finalizer', cause: 'sweep', reason } as const;
    await new Deleter(dependencies).tryDelete({ ...audit, resource: NAMESPACES, object: freed.metadata });
  }
  return freed;
}
