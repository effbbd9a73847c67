// One pass over a Terminating namespace: sweep it if the settings say so, and finalize it if its rule holds.
import { formatDuration, MINUTE, SECOND } from '../model/duration.js';
import {
  describeHolders,
  foreignFinalizers,
  hasOwnFinalizer,
  type Holders,
  isEmpty,
  type Mandate,
  mandateFor,
  OWN_FINALIZER,
} from '../model/finalization.js';
import type { Namespace } from '../model/objects.js';
import { type FinalizeOptions, type Letter, parseFinalize } from '../model/requests.js';
import type { Finding, State } from '../model/status.js';
import { SAMPLE_SIZE, sample } from '../model/text.js';
import { PAUSED } from './attempt.js';
import type { Dependencies } from './context.js';
import { recordEvent } from './events.js';
import { leftoversOf, takeInventory } from './inventory.js';
import { DEPLOYMENTS, NAMESPACES, PODS } from './kube/resources.js';
import { sweepNamespace } from './sweep.js';

export interface FinalizerMemory extends FinalizeOptions {
  uid?: string;
  /** How it ended, once it has removed the finalizer. */
  farewell?: string;
}

export interface FinalizerTask {
  name: string;
  memory: FinalizerMemory;
  /** A `finalize` request, if there is one. Its options are added to the memory unless they are refused. */
  letters: Letter[];
}

export type FinalizerFinding = Finding<FinalizerMemory>;

/** An API server can admit a create for a moment after the deletion, so the namespace controller waits as well. */
const SETTLING_TIME = 5 * SECOND;

export async function tendFinalizer(
  dependencies: Dependencies,
  task: FinalizerTask,
  signal: AbortSignal,
): Promise<FinalizerFinding> {
  const [letter] = task.letters;
  if (!letter) return pass(dependencies, task, undefined, signal);
  const asked = parseFinalize(letter.input);
  const { refused, ...finding } = await pass(dependencies, task, asked, signal);
  const { requester } = asked;
  if (!refused) return { ...finding, answers: [{ result: 'applied', text: 'asked to finalize it', requester }] };
  // Refused options must not end a finalizer that may go on without them.
  const without = await pass(dependencies, task, undefined, signal);
  return { ...without, answers: [{ result: 'refused', text: finding.report.reason, requester }] };
}

async function pass(
  dependencies: Dependencies,
  task: FinalizerTask,
  asked: FinalizeOptions | undefined,
  signal: AbortSignal,
): Promise<FinalizerFinding> {
  const { cluster, settings } = dependencies;
  const { name } = task;
  const namespace = await cluster.get<Namespace>({ ...NAMESPACES, name });
  const uid = task.memory.uid ?? namespace?.metadata.uid;
  const memory = {
    ...task.memory,
    uid,
    ignoreGroups: [...new Set([...task.memory.ignoreGroups, ...(asked?.ignoreGroups ?? [])])],
    workloadsOnly: task.memory.workloadsOnly || (asked?.workloadsOnly ?? false),
  };
  const found = (state: State, reason: string, holders?: Holders): FinalizerFinding => ({
    report: { ...holders, state, deadline: null, reason, uid },
    memory,
  });
  // Finalizing is itself a change that the watcher reports, and the look that follows must not rewrite the ending.
  if (memory.farewell !== undefined) return found('finalized', memory.farewell);
  if (!namespace || namespace.metadata.uid !== uid) return found('gone', `the namespace ${name} is not there`);

  const mandate = mandateFor(namespace.metadata, memory, settings);
  if (typeof mandate === 'string') return { ...found('released', mandate), memory: task.memory, refused: true };
  if (!hasOwnFinalizer(namespace)) {
    // With no UID in its report, a run that had nothing to do does not hide the one that did the work.
    const already = found('finalized', afterword(namespace));
    return { ...already, report: { ...already.report, uid: task.memory.uid } };
  }
  if (settings.paused) return { ...found('due', PAUSED.text), wakeAt: Date.now() + MINUTE };
  const settled =
    Date.parse(namespace.metadata.deletionTimestamp ?? '') + Math.min(SETTLING_TIME, settings.finalize.after);
  if (Date.now() < settled) return { ...found('terminating', 'it was deleted only a moment ago'), wakeAt: settled };

  const swept = mandate.sweep ? await sweepNamespace(dependencies, namespace, signal) : undefined;
  if (swept && swept.estimate > 0) {
    const reason = `its pods are draining, for up to ${formatDuration(swept.estimate)}`;
    return { ...found('terminating', reason), wakeAt: Date.now() + Math.min(swept.estimate / 2 + SECOND, 5 * MINUTE) };
  }
  const holders = await holdersUnder(mandate, dependencies, namespace);
  if (holders) {
    const reason = [holders.reason, swept?.problem].filter(Boolean).join('; ');
    return { ...found('stuck', reason, holders), retry: { slowly: true } };
  }
  const freed = await finalize(dependencies, namespace, mandate);
  if (freed === 'conflict') return { ...found('terminating', 'it changed while being finalized'), retry: {} };
  if (freed === 'gone') return found('gone', `the namespace ${name} is not there`);
  const farewell = `${grounds(mandate)}; ${afterword(freed)}`;
  return { ...found('finalized', farewell), memory: { ...memory, farewell } };
}

/** What keeps the rule from holding. Undefined if nothing does. */
async function holdersUnder(
  mandate: Mandate,
  dependencies: Dependencies,
  namespace: Namespace,
): Promise<Holders | undefined> {
  if (mandate.rule === 'empty') {
    const inventory = await takeInventory(dependencies, namespace.metadata);
    return isEmpty(inventory, mandate.ignoreGroups) ? undefined : describeHolders(namespace, inventory);
  }
  const lists = [DEPLOYMENTS, PODS].map((type) =>
    leftoversOf(dependencies.cluster, type, namespace.metadata.name, SAMPLE_SIZE),
  );
  const leftovers = (await Promise.all(lists)).filter(({ count }) => count > 0);
  return leftovers.length === 0 ? undefined : describeHolders(namespace, { leftovers, gaps: [] });
}

function grounds({ rule }: Mandate): string {
  return rule === 'empty' ? 'it was empty' : 'no Pods or Deployments remained';
}

function afterword(namespace: Namespace): string {
  const others = foreignFinalizers(namespace);
  return `the ${OWN_FINALIZER} finalizer is removed${others.length > 0 ? `, and ${sample(others)} still holds it` : ''}`;
}

async function finalize(
  dependencies: Dependencies,
  namespace: Namespace,
  mandate: Mandate,
): Promise<Namespace | 'gone' | 'conflict'> {
  const { cluster, observer } = dependencies;
  const { name, uid } = namespace.metadata;
  const finalizers = namespace.spec?.finalizers?.filter((each) => each !== OWN_FINALIZER);
  // The whole object goes back: a minimal body would wipe metadata.finalizers.
  const freed = await cluster.replace(
    { ...NAMESPACES, subresource: 'finalize' },
    { ...namespace, spec: { ...namespace.spec, finalizers } },
  );
  if (typeof freed === 'string') return freed;

  const reason = grounds(mandate);
  const cause = mandate.rule === 'empty' ? 'empty' : 'workloads-only';
  observer.deleted({ kind: 'finalizer', cause, resource: 'namespaces/finalize', name, uid, reason });
  const message = `${name}: ${reason}; ${afterword(freed)}.`;
  await recordEvent(dependencies, {
    kind: 'Namespace',
    about: { name, uid },
    type: 'Normal',
    reason: 'NamespaceFinalization',
    message,
    key: 'finalized',
  });
  if (mandate.sweep && foreignFinalizers(freed).length === 0) await cluster.remove(NAMESPACES, freed.metadata);
  return freed;
}
