// How an object of any other kind is read: itself, its namespace, its controller and, for a claim, its users.
import { hasCode } from '../../kube/errors.js';
import { STRAY_DELETE_LIFE } from '../../model/cleaners/reaping.js';
import { encode, readField } from '../../model/kubernetes/annotations.js';
import { type KubeObject, withChanges } from '../../model/kubernetes/objects.js';
import { coverOf } from '../../model/lifecycle/cover.js';
import type { LifecycleState } from '../../model/lifecycle/situation.js';
import { LifecycleRecord } from '../../model/lifecycle/record.js';
import { isGoing } from '../../model/lifecycle/up.js';
import { BUILT_IN_KINDS } from '../../model/policy/built-in-kinds.js';
import { type ApiKind, kindName, NAMESPACE_KIND, needsContext, needsWholeObject } from '../../model/policy/kinds.js';
import { type Ownership, ownershipOf } from '../../model/policy/policy.js';
import type { Subject } from '../../model/status/subject.js';
import { MINUTE } from '../../model/values/duration.js';
import { messageOf, SAMPLE_SIZE, sample } from '../../model/values/text.js';
import type { Dependencies } from '../shared/dependencies.js';
import { readClaimContexts } from '../probes/claims.js';
import { findCopies } from '../probes/copies.js';
import { type Observed, once, type Purpose, type TargetReader } from './target.js';
import { writeEdit } from './write.js';

/** Objects that go together share a discovery. */
const DISCOVERY_AGE = 250;

/** Whether a kind's CustomResourceDefinition is gone or Terminating. Such a kind takes no new objects. */
export async function isKindGoing({ kinds }: Dependencies, resource: string): Promise<boolean> {
  const kind = (await kinds.discover(DISCOVERY_AGE)).find((each) => kindName(each) === resource);
  return !kind?.verbs.includes('create');
}

export function objectTarget(dependencies: Dependencies, subject: Subject, kind: ApiKind): TargetReader {
  const { kube, clock, settings, cache } = dependencies;
  const { name, namespace: inNamespace } = subject;

  /** What its namespace means for it, by a read of that namespace. */
  async function readSurroundings(namespaceName: string): Promise<Partial<Observed>> {
    const namespace = await kube.namespace(namespaceName);
    if (!namespace) return {};
    const { metadata } = namespace;
    const cover = coverOf({ kind: 'namespace', name: namespaceName }, metadata);
    if (isGoing(metadata)) return { cover, goesWith: 'namespace' };
    const { type, terms } = ownershipOf(metadata, settings, { object: namespace });
    if (type !== 'managed') return { cover };
    const { spec, deadline } = LifecycleRecord.of(metadata, terms);
    // No hold would keep an expired namespace. But one that has days left must not cost an object its extension.
    if ((spec.expiredAt ?? Infinity) <= clock.now() + MINUTE) return { cover, goesWith: 'namespace' };
    // The namespace's DELETE has its resourceVersion as a precondition, so either that fails or this does.
    const edit = { annotations: encode({ seenKeep: clock.now() }) };
    async function confirmKeep(age: number): Promise<boolean> {
      const written = await writeEdit(dependencies, NAMESPACE_KIND, namespace!, edit);
      if (written !== 'conflict' && written.refusal && deadline.at <= clock.now() && age < STRAY_DELETE_LIFE)
        throw new Error(`its namespace is due, and a delete of that may be on its way: ${written.refusal.message}`);
      return written !== 'conflict';
    }
    return { cover, confirmKeep };
  }

  async function whatTookIt(): Promise<Observed['goesWith']> {
    if (inNamespace !== undefined) {
      const namespace = await kube.namespace(inNamespace);
      if (!namespace || isGoing(namespace.metadata)) return 'namespace';
    }
    const isCustom = BUILT_IN_KINDS.get(kind.plural)?.group !== kind.group;
    return isCustom && (await isKindGoing(dependencies, kindName(kind))) ? 'kind' : undefined;
  }

  async function read(purpose: Purpose, state: LifecycleState): Promise<Observed> {
    const seesSleep = inNamespace !== undefined && (needsContext(kind, settings) || needsWholeObject(kind, settings));
    const [surroundings, contexts, home] = await Promise.all([
      inNamespace !== undefined && (purpose !== 'look' || !cache.isSynced)
        ? readSurroundings(inNamespace)
        : { cover: cache.coverOver(subject) },
      needsContext(kind, settings)
        ? readClaimContexts(kube, inNamespace).catch((error: unknown) => new Error(messageOf(error)))
        : undefined,
      seesSleep ? kube.namespace(inNamespace) : undefined,
    ]);
    // Last, so that one which changes all the time can still be written before it does so again.
    const object = await kube
      .get<KubeObject>({ ...kind, namespace: inNamespace, name })
      .catch(async (error: unknown) => {
        // A kind that has been removed answers with a bare 404, as a proxy might.
        if (hasCode(error, 404) && (await isKindGoing(dependencies, kindName(kind)))) return undefined;
        throw error;
      });
    if (purpose === 'look' && object && readField(object.metadata, 'extend') !== undefined) return read('keep', state);
    const context = contexts instanceof Error ? contexts : contexts?.(inNamespace ?? '', name);
    const ownership = once((each) => ownershipOf(each.metadata, settings, { kind, object: each, context }));
    const about = {
      team: cache.teamOf(inNamespace),
      sleepingSince: home && readField(home.metadata, 'sleepState')?.since,
    };
    const observed = { ...about, ...surroundings, object, drivers: [], ownershipOf: ownership };
    if (!object || object.metadata.deletionTimestamp) {
      const isNews = state.uid !== undefined && state.deletionReason === undefined;
      return { ...observed, goesWith: isNews ? await whatTookIt() : undefined };
    }
    return ownership(object).type === 'managed' ? withoutCopies(observed, object) : observed;
  }

  async function withoutCopies(observed: Observed, object: KubeObject): Promise<Observed> {
    const { changes, problem } = await findCopies(dependencies, object.metadata, kind);
    const blocked = ({ terms, ...rest }: Ownership): Ownership => ({ ...rest, terms: { ...terms, problem } });
    if (problem !== undefined) return { ...observed, ownershipOf: (each) => blocked(observed.ownershipOf(each)) };
    if (!changes) return observed;
    const written = await writeEdit(dependencies, kind, object, { annotations: changes });
    if (written === 'conflict') throw new Error('it changed while its copied keys were being marked');
    // They are copies also if the cluster would not take the mark.
    const { metadata } = written.object;
    const marked = { ...metadata, annotations: withChanges(metadata.annotations, changes) };
    return { ...observed, object: { ...written.object, metadata: marked } };
  }

  return {
    subject,
    resource: kind,
    read,
    driverEndings: () => [],
    isStuck: ({ metadata }) => Date.parse(metadata.deletionTimestamp ?? '') + settings.finalize.after <= clock.now(),
    async findHolders({ metadata: { finalizers = [] } }) {
      const reason =
        finalizers.length > 0 ? `it has the finalizer ${sample(finalizers)}` : 'Kubernetes has yet to remove it';
      return { reason, count: finalizers.length, names: finalizers.slice(0, SAMPLE_SIZE) };
    },
  };
}
