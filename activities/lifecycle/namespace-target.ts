// How a namespace is read: itself, its drivers, and the targets in it that are held or extended.
import pLimit from 'p-limit';
import { hasCode } from '../../kube/errors.js';
import { takeInventory } from '../../kube/inventory.js';
import { describeHolders } from '../../model/cleaners/finalization.js';
import { readField } from '../../model/kubernetes/annotations.js';
import type { KubeObject, Metadata } from '../../model/kubernetes/objects.js';
import { byLongest, type Cover, coverOf } from '../../model/lifecycle/cover.js';
import { coversOthers, summarise } from '../../model/lifecycle/fingerprint.js';
import { stuckTime, terminationOf } from '../../model/kubernetes/terminating.js';
import { NAMESPACE_KIND } from '../../model/policy/kinds.js';
import { onlySleeps, ownershipOf } from '../../model/policy/policy.js';
import type { Subject } from '../../model/status/subject.js';
import { whyNameIsTooLong } from '../../model/values/names.js';
import type { Dependencies } from '../shared/dependencies.js';
import { inspectCoverers } from './coverers.js';
import { objectTarget } from './object-target.js';
import { type Observed, once, type Purpose, type TargetReader } from './target.js';

export function namespaceTarget(dependencies: Dependencies, subject: Subject): TargetReader {
  const { kube, clock, settings, kinds, cache, drivers } = dependencies;
  const { name } = subject;
  const ownership = once((object) => ownershipOf(object.metadata, settings, { object }));
  async function readCover(metadata: Metadata, purpose: Purpose): Promise<Cover | undefined> {
    if (cache.knowsObjects && kinds.kinds.size === 0) return undefined;
    const watched = cache.coverOver(subject);
    if (cache.knowsObjects && (purpose === 'look' || purpose === 'keep')) return watched;
    const { unwritten } = purpose === 'shorten' ? await inspectCoverers(dependencies, subject) : {};
    return (
      unwritten ??
      readCoverIn(dependencies, name).catch((error: unknown) => {
        // One kind that cannot be listed must not keep every namespace, only those in which something was held.
        const mayBeHeld = readField(metadata, 'seenKeep') !== undefined || !cache.knowsObjects;
        if (mayBeHeld && purpose === 'delete' && readField(metadata, 'expiredAt') === undefined) throw error;
        return watched;
      })
    );
  }
  async function withContents(object: KubeObject | undefined, purpose: Purpose, since?: number): Promise<Observed> {
    const observed = { object, drivers: [], ownershipOf: ownership };
    if (!object || object.metadata.deletionTimestamp) return observed;
    if (ownership(object).type !== 'managed' && !onlySleeps(ownership(object))) return observed;
    const [listed, cover] = await Promise.all([
      purpose !== 'look' || cache.mayHaveDrivers(name) ? drivers.read(kube, name, since) : [],
      readCover(object.metadata, purpose),
    ]);
    return { ...observed, drivers: listed, cover };
  }
  return {
    subject,
    resource: NAMESPACE_KIND,
    async read(purpose, { uid }) {
      // A UID never comes back, so a read would only repeat the watch, unless the name is in use again.
      const isGone = purpose === 'look' && uid !== undefined && cache.sawDeleted(uid) && !cache.has(subject);
      return withContents(isGone ? undefined : await kube.namespace(name), purpose);
    },
    async readCached(since) {
      const cached = cache.namespace(name);
      return cached && withContents(cached, 'delete', since);
    },
    driverEndings: () => cache.driverEndings(name),
    isStuck(namespace) {
      const termination = terminationOf(namespace);
      return !!termination && stuckTime(termination, settings.finalize.after, cache.controllerActiveAt) <= clock.now();
    },
    findHolders: async (namespace) =>
      describeHolders(namespace, await takeInventory(dependencies, namespace.metadata), settings.finalize.ignoreGroups),
  };
}

/** The target in a namespace that is held or extended for longest. It takes one list for each kind in the settings. */
async function readCoverIn(dependencies: Dependencies, namespace: string): Promise<Cover | undefined> {
  const { kube, kinds, cache } = dependencies;
  if (!cache.knowsObjects) await kinds.refresh(Infinity);
  const namespaced = [...kinds.kinds].filter(([, kind]) => kind.namespaced);
  const lists = await pLimit(4).map(namespaced, async ([resource, kind]) => {
    const objects = await kube
      .list<KubeObject>({ ...kind, namespace }, { metadataOnly: true })
      .catch((error: unknown) => {
        // A kind that the worker may not list, or that has just been removed, has no targets.
        if (hasCode(error, 403, 404)) return [];
        throw error;
      });
    return objects.flatMap(({ metadata }) => {
      const cover = coverOf({ kind: 'object', resource, namespace, name: metadata.name }, metadata);
      return cover && !whyNameIsTooLong(metadata.name) ? { cover, kind } : [];
    });
  });
  for (const { cover, kind } of lists.flat().toSorted((a, b) => byLongest(a.cover, b.cover))) {
    const { object, ownershipOf: ownership } = await objectTarget(dependencies, cover.subject, kind).read('look', {});
    if (object && coversOthers(summarise(object.metadata, ownership(object)))) return cover;
  }
  return undefined;
}
