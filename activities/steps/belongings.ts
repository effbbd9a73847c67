// The steps that delete what belongs to a namespace.
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { CLAIMS, VOLUMES } from '../../kube/resources.js';
import {
  belongingSelectors,
  isBindingKind,
  isHeldOrExtended,
  isKept,
  kindsToDelete,
  type RoleSubject,
  tieOf,
  wasProvisionedFor,
} from '../../model/environment/belongings.js';
import { isHelmRecord } from '../../model/environment/helm.js';
import type { KubeObject, Metadata, PersistentVolume } from '../../model/kubernetes/objects.js';
import { type ApiKind, kindName } from '../../model/policy/kinds.js';
import { plural, sample } from '../../model/values/text.js';
import { describeRefused, forEachAtOnce } from '../deletion/bulk.js';
import type { Dependencies } from '../shared/dependencies.js';
import { SharedRead } from '../shared/shared-read.js';
import { type HelmInventory, readHelmInventory } from '../probes/helm.js';
import type { StepContext } from './step-context.js';

/** How often a delete is tried on an object that keeps changing. */
const TRIES = 10;

type Reader = Pick<Dependencies, 'kube' | 'settings'>;
type Candidate = KubeObject & { subjects?: RoleSubject[] };

/** Finds what a teardown may delete. It only reads, and throws if any read fails. */
export class Belongings {
  /** The names of the objects that have the marks of a release whose record does not list them. */
  readonly unproven = new Set<string>();
  private readonly namespaces = new Map<string, SharedRead<KubeObject | undefined>>();
  private inventory?: Promise<HelmInventory>;

  constructor(
    private readonly reader: Reader,
    private readonly owner: Metadata,
  ) {}

  async list(kind: ApiKind): Promise<Metadata[]> {
    const { kube } = this.reader;
    const metadataOnly = !isBindingKind(kind);
    const lists = await Promise.all([
      kind.namespaced ? kube.list<Candidate>({ ...kind, namespace: this.owner.name }, { metadataOnly }) : [],
      ...belongingSelectors(this.owner.name, kind).map((labelSelector) =>
        kube.list<Candidate>(kind, { labelSelector, metadataOnly }),
      ),
    ]);
    const byUid = new Map(lists.flat().map((each) => [each.metadata.uid, each]));
    const found = await pLimit(8).map(byUid.values(), async (each) =>
      (await this.includes(kind, each)) ? [each.metadata] : [],
    );
    return found.flat();
  }

  async includes(kind: ApiKind, { metadata, subjects }: Candidate): Promise<boolean> {
    const { kube, settings } = this.reader;
    const tie = tieOf(this.owner, metadata, kind, settings, subjects);
    if (tie === undefined || isKept(metadata, kube.clock.now())) return false;
    // Helm's records go with the namespace, since this step and later ones need them.
    if (tie === 'inside') return !isHelmRecord(metadata);
    if (tie === 'helm' && !(await (this.inventory ??= readHelmInventory(kube, this.owner.name)))(kind, metadata)) {
      this.unproven.add(`${kind.plural}/${metadata.name}${metadata.namespace ? ` in ${metadata.namespace}` : ''}`);
      return false;
    }
    return !(await this.isInKeptNamespace(metadata));
  }

  async isInKeptNamespace({ namespace: name }: Metadata): Promise<boolean> {
    if (name === undefined || name === this.owner.name) return false;
    const { kube } = this.reader;
    const read = this.namespaces.get(name) ?? new SharedRead(() => kube.namespace(name));
    this.namespaces.set(name, read);
    const namespace = await read.get(0);
    return namespace !== undefined && isHeldOrExtended(namespace.metadata, kube.clock.now());
  }
}

export async function deleteBelongings(context: StepContext, list: string[]): Promise<string> {
  const { kinds, missing } = kindsToDelete(list, await context.kinds.discover());
  const belongings = new Belongings(context, context.namespace);
  // If any kind cannot be listed, nothing at all is deleted.
  await pLimit(4).map(kinds.slice(1), (kind) => belongings.list(kind));
  for (const kind of kinds) await untilGone(context, kind, await deleteKind(context, belongings, kind));

  const deleted = Object.entries(context.deleted).flatMap(([kind, { count }]) => (count > 0 ? `${count} ${kind}` : []));
  return [
    deleted.length > 0 ? `deleted ${deleted.join(', ')}` : 'nothing was left to delete',
    belongings.unproven.size > 0 && `left what no Helm release lists: ${sample([...belongings.unproven])}`,
    missing.length > 0 && `not installed: ${sample(missing)}`,
  ]
    .filter(Boolean)
    .join('; ');
}

/** Returns the objects that are still Terminating. Once a kind is complete, a retry spares new objects of it. */
async function deleteKind(context: StepContext, belongings: Belongings, kind: ApiKind): Promise<Metadata[]> {
  const { kube, deleter, signal } = context;
  const tally = (context.deleted[kindName(kind)] ??= { count: 0, isComplete: false });
  const listed = await belongings.list(kind);
  const listedAt = performance.now();
  const going = listed.filter(({ deletionTimestamp }) => deletionTimestamp);
  if (tally.isComplete) return going;

  const turn = new SharedRead(context.checkTurn);
  const deleteOne = async (object: Metadata): Promise<void> => {
    const { name, namespace, uid } = object;
    for (let tries = 0, readAt = listedAt; tries < TRIES; tries++) {
      // Checks the turn after the read. If the namespace is still there then, the object is not a newer namespace's.
      const confirm = async (): Promise<void> => {
        const [isKeptNow] = await Promise.all([belongings.isInKeptNamespace(object), turn.get(readAt)]);
        // The next try lists again, and leaves it out.
        if (isKeptNow) throw new Error(`${namespace} has just been held or extended`);
      };
      const order = { ...context.audit, resource: kind, object, confirm };
      const result = await deleter.delete({ ...order, propagation: 'Background' }, signal);
      if (result.type === 'deleted') tally.count += 1;
      if (result.type === 'deleted' && result.remains) going.push(result.remains.metadata);
      if (result.type !== 'conflict') return;
      const changed = await kube.get<Candidate>({ ...kind, namespace, name });
      if (changed?.metadata.uid !== uid || !(await belongings.includes(kind, changed))) return;
      [object, readAt] = [changed.metadata, performance.now()];
    }
    throw new Error(`${kindName(kind)} ${name} kept changing`);
  };
  const toDelete = listed.filter(({ deletionTimestamp }) => !deletionTimestamp);
  const refused = await forEachAtOnce(toDelete, deleteOne);
  if (refused.length > 0) throw new Error(describeRefused(refused));
  tally.isComplete = true;
  return going;
}

/** All must go, so it is enough to poll one at a time. */
async function untilGone(context: StepContext, kind: ApiKind, going: Metadata[]): Promise<void> {
  for (const { name, namespace, uid } of going) {
    for (;;) {
      const { metadata } = (await context.kube.get<KubeObject>({ ...kind, namespace, name })) ?? {};
      if (metadata?.uid !== uid) break;
      const finalizers = metadata.finalizers?.length ? ` (finalizer ${sample(metadata.finalizers)})` : '';
      await context.waitFor(`${kindName(kind)} ${name} had not gone${finalizers}`);
    }
  }
}

/** The volumes that `reclaimVolumes` would change. It only reads. */
export async function listRetainedVolumes(kube: KubeClient, owner: Metadata): Promise<Metadata[]> {
  const [volumes, claims] = await Promise.all([
    kube.list<PersistentVolume>(VOLUMES),
    kube.list<KubeObject>({ ...CLAIMS, namespace: owner.name }, { metadataOnly: true }),
  ]);
  const now = kube.clock.now();
  const keptClaims = claims.flatMap(({ metadata }) => (isKept(metadata, now) ? metadata.name : []));
  return volumes
    .filter((volume) => wasProvisionedFor(owner, volume) && !isKept(volume.metadata, now))
    .filter(({ spec }) => spec?.persistentVolumeReclaimPolicy !== 'Delete')
    .filter(({ spec }) => !keptClaims.includes(spec?.claimRef?.name ?? ''))
    .map(({ metadata }) => metadata);
}

export async function reclaimVolumes(context: StepContext): Promise<string> {
  const { kube, namespace } = context;
  const volumes = await listRetainedVolumes(kube, namespace);
  for (const volume of volumes) {
    await context.checkTurn();
    const written = await kube.patch(VOLUMES, volume, { spec: { persistentVolumeReclaimPolicy: 'Delete' } });
    if (written === 'conflict') throw new Error(`the volume ${volume.name} kept changing`);
  }
  const names = volumes.length > 0 ? ` (${sample(volumes.map(({ name }) => name))})` : '';
  return `${plural(volumes.length, 'volume')} got the reclaim policy Delete${names}`;
}
