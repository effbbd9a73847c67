// One pass over an ephemeral namespace: read, decide, write the record, and delete if it is due.
import type { Driver } from '../model/drivers.js';
import { MINUTE } from '../model/duration.js';
import { describeHolders } from '../model/finalization.js';
import { fingerprint, PAUSED_MARK, recordPrint } from '../model/fingerprint.js';
import { type Decision, decide, isManaged, type Memory } from '../model/lifecycle.js';
import { type Announcement, notice } from '../model/notices.js';
import type { Namespace } from '../model/objects.js';
import type { Letter } from '../model/requests.js';
import type { Finding } from '../model/status.js';
import { type Holdup, holdupOf, type Permit } from './attempt.js';
import type { Dependencies } from './context.js';
import { takeInventory } from './inventory.js';
import { KubeError } from './kube/errors.js';
import { NAMESPACES } from './kube/resources.js';
import { giveNotices } from './notices.js';
import { bringUp } from './up.js';

export interface NamespaceTask {
  name: string;
  memory: Memory;
  letters?: Letter[];
  /** Without one, the pass does not delete. */
  permit?: Permit;
  /** Whether there is time to list what holds a stuck namespace. */
  thorough?: boolean;
}

export interface NamespaceFinding extends Finding<Memory> {
  announcements: Announcement[];
  fingerprint: string;
}

export interface Seen {
  namespace: Namespace | undefined;
  drivers: Driver[];
}

type Verdict = Decision & Pick<NamespaceFinding, 'retry' | 'slow'> & { seen: Seen; holdup?: Holdup };

const MAX_CONFLICTS = 3;

/** `first` stands in for the first read. It is no part of the task, which whoever reaches Temporal can write. */
export async function tendNamespace(
  dependencies: Dependencies,
  task: NamespaceTask,
  first?: Seen,
): Promise<NamespaceFinding> {
  for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
    const seen = first && conflicts === 0 ? first : await read(dependencies, task);
    const finding = await pass(dependencies, task, seen);
    if (finding !== 'conflict') return finding;
  }
  throw new KubeError('write the namespace', 'something else keeps changing it', 409);
}

async function pass(
  dependencies: Dependencies,
  task: NamespaceTask,
  found: Seen,
): Promise<NamespaceFinding | 'conflict'> {
  const { settings, observer } = dependencies;
  const { name, letters = [], permit } = task;
  const up = letters[0]?.type === 'up' ? letters[0] : undefined;

  const brought = up && (await bringUp(dependencies, name, up, found.namespace));
  if (brought === 'conflict') return brought;
  const seen = brought ? { ...found, namespace: brought.namespace } : found;

  let verdict = await record(dependencies, { ...task, letters: up ? [] : letters }, seen);
  if (verdict !== 'conflict' && verdict.due && permit) verdict = await remove(dependencies, name, verdict, permit);
  if (verdict === 'conflict') return verdict;
  if (verdict.report.state === 'stuck') verdict = await explain(dependencies, verdict, task.thorough);

  const print = fingerprint(recordPrint(verdict.seen.namespace?.metadata, settings), verdict.seen.drivers);
  observer.saw(name, print);
  const { report, memory, notices, wakeAt, retry, slow } = verdict;
  const predecessor = predecessorOf(dependencies, task, seen);
  const notified = (predecessor ? [predecessor, verdict] : [verdict]).map((each) =>
    giveNotices(dependencies, name, each),
  );
  const waiting = brought !== undefined && brought.answer === undefined;
  return {
    report,
    memory: { ...memory, announced: notices.map(({ key }) => key) },
    answers: waiting ? undefined : brought?.answer ? [brought.answer] : verdict.answers,
    announcements: (await Promise.all(notified)).flat(),
    notes: predecessor && [{ event: 'deleted', text: predecessor.report.reason }],
    fingerprint: verdict.holdup?.brake === 'paused' ? print + PAUSED_MARK : print,
    wakeAt,
    retry: waiting ? {} : retry,
    slow,
  };
}

/** The end of the namespace that had this name before, if the name was used again between two passes. */
function predecessorOf(
  { settings }: Dependencies,
  { name, memory }: NamespaceTask,
  { namespace }: Seen,
): Decision | undefined {
  if (!namespace || memory.uid === undefined || memory.uid === namespace.metadata.uid) return undefined;
  return decide({ name, metadata: undefined, drivers: [], letters: [], memory, settings, now: Date.now() });
}

async function read(
  { cluster, settings, drivers: reader }: Dependencies,
  { name, memory }: NamespaceTask,
): Promise<Seen> {
  // Where the namespace is known to be live, both are read at once: this is on the way from timer to delete.
  const early = memory.uid !== undefined && memory.farewell === undefined ? reader.read(cluster, name) : undefined;
  early?.catch(() => {});
  const namespace = await cluster.get<Namespace>({ ...NAMESPACES, name });
  const drivers = isManaged(namespace?.metadata, settings) ? await (early ?? reader.read(cluster, name)) : [];
  return { namespace, drivers };
}

/** Decides, and stores the decision on the namespace before anyone hears of it. */
async function record(
  { cluster, settings }: Dependencies,
  task: NamespaceTask,
  seen: Seen,
): Promise<Verdict | 'conflict'> {
  const { name, memory, letters = [] } = task;
  const metadata = seen.namespace?.metadata;
  const decision = decide({ name, metadata, drivers: seen.drivers, letters, memory, settings, now: Date.now() });
  if (!metadata || Object.keys(decision.changes).length === 0) return { ...decision, seen };
  const namespace = await cluster.patch<Namespace>(NAMESPACES, metadata, { annotations: decision.changes });
  return typeof namespace === 'string' ? 'conflict' : { ...decision, seen: { ...seen, namespace } };
}

async function remove(
  dependencies: Dependencies,
  name: string,
  verdict: Verdict,
  permit: Permit,
): Promise<Verdict | 'conflict'> {
  const { cluster, settings, observer } = dependencies;
  const { due, report, seen } = verdict;
  if (!due || !seen.namespace) return verdict;
  const stillDue = (text: string): Verdict => ({
    ...verdict,
    report: { ...report, reason: `${text} (${report.reason})` },
  });

  const holdup = holdupOf(due.at, permit, dependencies);
  if (holdup) {
    const wait = holdup.brake === 'paused' ? 30 * MINUTE : (holdup.wait ?? 0);
    return { ...stillDue(holdup.text), holdup, wakeAt: Date.now() + wait, slow: holdup.brake === 'slow' };
  }

  const { metadata } = seen.namespace;
  const result = await cluster.remove<Namespace>(NAMESPACES, metadata).catch((error: unknown) => {
    if (error instanceof KubeError) return error;
    throw error;
  });
  if (result instanceof KubeError) return { ...stillDue(result.message), retry: { after: result.retryAfter } };
  if (typeof result === 'string') return 'conflict';

  const { reason } = report;
  observer.deleted({
    kind: 'namespace',
    cause: due.cause,
    resource: 'namespaces',
    name,
    uid: metadata.uid,
    reason,
    deadline: due.at,
  });
  // With no finalizers the namespace goes at once, and the answer is a Status.
  const namespace = result.metadata.deletionTimestamp ? result : undefined;
  const memory = { ...verdict.memory, farewell: `deleted by curfew at its deadline (${reason})` };
  const after = decide({
    name,
    metadata: namespace?.metadata,
    drivers: [],
    letters: [],
    memory,
    settings,
    now: Date.now(),
  });
  return { ...after, seen: { namespace, drivers: [] } };
}

async function explain(dependencies: Dependencies, verdict: Verdict, thorough: boolean | undefined): Promise<Verdict> {
  const { namespace } = verdict.seen;
  if (!thorough || !namespace) return verdict;
  const { reason, count, names } = describeHolders(namespace, await takeInventory(dependencies, namespace.metadata));
  const { name, uid } = namespace.metadata;
  const report = { ...verdict.report, reason: `${verdict.report.reason}: ${reason}`, count, names };
  return {
    ...verdict,
    report,
    notices: [notice('stuck', `${name} is stuck. ${report.reason}.`, uid)],
    retry: { slowly: true },
  };
}
