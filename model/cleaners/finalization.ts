// When the `kubernetes` finalizer of a Terminating namespace may go.
import type { Namespace } from '../kubernetes/objects.js';
import { type Ownership, ownershipOf, whyOffLimits } from '../policy/policy.js';
import type { Finalize } from '../requests/requests.js';
import type { Settings } from '../policy/settings.js';
import { plural, SAMPLE_SIZE, sample } from '../values/text.js';

export const OWN_FINALIZER = 'kubernetes';

export interface Leftover {
  /** Such as `pods` or `deployments.apps`. */
  resource: string;
  count: number;
  /** The first few. */
  objects: { name: string; finalizers: string[]; deleting: boolean }[];
}

/** Something that could not be listed. */
export interface ListFailure {
  group: string;
  /** The APIService of a group that does not answer, or else the resource. */
  subject: string;
  cause: 'unavailable' | 'forbidden' | 'failed';
  message: string;
}

export interface Inventory {
  leftovers: Leftover[];
  listFailures: ListFailure[];
}

export interface FinalizePolicy {
  rule: 'empty' | 'workloads only';
  ignoreGroups: string[];
  sweep: boolean;
}

function isSweptByDefault(ownership: Ownership, { finalize }: Settings): boolean {
  return finalize.sweep === 'all' && ownership.type !== 'protected';
}

export function hasOwnFinalizer({ spec }: Namespace): boolean {
  return spec?.finalizers?.includes(OWN_FINALIZER) ?? false;
}

/** Whether the watcher hands this namespace to a finalizer, once it is stuck. */
export function getsFinalizer(
  namespace: Namespace,
  settings: Settings,
  ownership = ownershipOf(namespace.metadata, settings, { object: namespace }),
): boolean {
  const { metadata } = namespace;
  if (!metadata.deletionTimestamp || !hasOwnFinalizer(namespace)) return false;
  const isNamed = settings.finalize.namespaces.includes(metadata.name);
  return ownership.type === 'managed' || isNamed || isSweptByDefault(ownership, settings);
}

/** What a finalizer may do to this namespace, or why it may do nothing. */
export function finalizePolicyFor(
  namespace: Namespace,
  options: Finalize,
  settings: Settings,
): FinalizePolicy | string {
  const { metadata } = namespace;
  if (!metadata.deletionTimestamp) {
    return `${metadata.name} is not being deleted, so its finalizers are not touched.`;
  }
  const named = settings.finalize.namespaces.includes(metadata.name);
  const ownership = ownershipOf(metadata, settings, { object: namespace });
  const offLimits = named ? undefined : whyOffLimits(ownership);
  // `sweep: all` only does the namespace controller's job. It does not allow workloadsOnly or ignoreGroups.
  const loosened = options.workloadsOnly || options.ignoreGroups.length > 0;
  if (offLimits !== undefined && (loosened || !isSweptByDefault(ownership, settings))) return offLimits;
  return {
    rule: named || options.workloadsOnly ? 'workloads only' : 'empty',
    ignoreGroups: [...settings.finalize.ignoreGroups, ...options.ignoreGroups],
    sweep: settings.finalize.sweep !== 'none',
  };
}

/** Only a group that does not answer can be ignored: a 403 or a failed list is never read as empty. */
function blockingFailures({ listFailures }: Inventory, ignoreGroups: readonly string[]): ListFailure[] {
  return listFailures.filter(({ cause, group }) => cause !== 'unavailable' || !ignoreGroups.includes(group));
}

export function isEmpty(inventory: Inventory, ignoreGroups: readonly string[]): boolean {
  return inventory.leftovers.length === 0 && blockingFailures(inventory, ignoreGroups).length === 0;
}

/** Finalizers on the namespace itself that belong to other controllers. */
export function foreignFinalizers({ metadata, spec }: Namespace): string[] {
  return [...(spec?.finalizers ?? []).filter((each) => each !== OWN_FINALIZER), ...(metadata.finalizers ?? [])];
}

/** The namespace controller's conditions. They are shown as hints, and no decision rests on them. */
export function complaints({ status }: Namespace): string[] {
  return (status?.conditions ?? []).flatMap((each) => (each.status === 'True' && each.message ? [each.message] : []));
}

export interface Holders {
  reason: string;
  count: number;
  names: string[];
}

/** What holds a namespace, the cause first, in a size that does not grow with it. */
export function describeHolders(
  namespace: Namespace,
  { leftovers, listFailures }: Inventory,
  ignoreGroups: readonly string[] = [],
): Holders {
  const count = leftovers.reduce((sum, each) => sum + each.count, 0);
  const names = leftovers
    .flatMap(({ resource, objects }) => objects.map((object) => ({ resource, ...object })))
    .toSorted((a, b) => Number(b.finalizers.length > 0) - Number(a.finalizers.length > 0))
    .slice(0, SAMPLE_SIZE)
    .map(
      ({ resource, name, finalizers }) =>
        `${resource}/${name}${finalizers.length ? ` (finalizer ${sample(finalizers)})` : ''}`,
    );
  const subjects = (cause: ListFailure['cause']): string[] =>
    listFailures.filter((listFailure) => listFailure.cause === cause).map((listFailure) => listFailure.subject);
  const [dead, forbidden, failed] = [subjects('unavailable'), subjects('forbidden'), subjects('failed')];
  const failure = listFailures.find(({ cause }) => cause === 'failed')?.message;
  const foreign = foreignFinalizers(namespace);
  const blocking = blockingFailures({ leftovers, listFailures }, ignoreGroups);
  const groups = [...new Set(blocking.flatMap(({ cause, group }) => (cause === 'unavailable' ? group : [])))];
  const causes = [
    count > 0 && `${plural(count, 'object')} left: ${sample(names, count)}`,
    dead.length > 0 && `no answer from the API service ${sample(dead)}`,
    groups.length > 0 && `if ${sample(groups)} stores nothing, add it to the chart's settings.finalize.ignoreGroups`,
    foreign.length > 0 && `the namespace has the finalizer ${sample(foreign)}`,
    failed.length > 0 && `could not list ${sample(failed)} (${failure})`,
  ].filter(Boolean);
  const lack = `curfew lacks the permission to list ${sample(forbidden)}, which the chart's rbac.listEverything grants`;
  const said = complaints(namespace).map((each) => `Kubernetes says: ${each.slice(0, 300)}`);
  // Where curfew can see no cause, only Kubernetes knows it.
  const unseen = causes.length > 0 ? [lack, ...said] : [...said, lack];
  const parts = forbidden.length > 0 ? [...causes, ...unseen] : causes;
  const reason = parts.join('; ') || 'nothing is left in it; the namespace controller has yet to finish';
  return { reason, count, names };
}
