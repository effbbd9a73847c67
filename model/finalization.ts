// When the `kubernetes` finalizer of a Terminating namespace may go.
import type { Metadata, Namespace } from './objects.js';
import { isEphemeral, isProtected, whyOffLimits } from './policy.js';
import type { FinalizeOptions } from './requests.js';
import type { Settings } from './settings.js';
import { plural, SAMPLE_SIZE, sample } from './text.js';

export const OWN_FINALIZER = 'kubernetes';

export interface Leftover {
  /** Such as `pods` or `deployments.apps`. */
  resource: string;
  count: number;
  /** The first few. */
  objects: { name: string; finalizers: string[]; deleting: boolean }[];
}

/** Something that could not be listed. */
export interface Gap {
  group: string;
  /** The APIService of a group that does not answer, or else the resource. */
  subject: string;
  cause: 'unavailable' | 'forbidden' | 'failed';
  message: string;
}

export interface Inventory {
  leftovers: Leftover[];
  gaps: Gap[];
}

export interface Mandate {
  rule: 'empty' | 'workloads only';
  ignoreGroups: string[];
  sweep: boolean;
}

function isNamed({ name }: Metadata, { finalize }: Settings): boolean {
  return finalize.namespaces.includes(name);
}

function isSweptByDefault({ name }: Metadata, settings: Settings): boolean {
  return settings.finalize.sweep === 'all' && !isProtected(name, settings);
}

export function hasOwnFinalizer({ spec }: Namespace): boolean {
  return spec?.finalizers?.includes(OWN_FINALIZER) ?? false;
}

/** When the watcher hands this namespace to a finalizer, if it does. */
export function finalizeTime(namespace: Namespace, settings: Settings): number | undefined {
  const { metadata } = namespace;
  if (!metadata.deletionTimestamp || !hasOwnFinalizer(namespace)) return undefined;
  const ephemeral = isEphemeral(metadata, settings) && !isProtected(metadata.name, settings);
  if (!ephemeral && !isNamed(metadata, settings) && !isSweptByDefault(metadata, settings)) return undefined;
  return Date.parse(metadata.deletionTimestamp) + settings.finalize.after;
}

/** What a finalizer may do to this namespace, or why it may do nothing. */
export function mandateFor(metadata: Metadata, options: FinalizeOptions, settings: Settings): Mandate | string {
  if (!metadata.deletionTimestamp) {
    return `${metadata.name} is not being deleted, so its finalizers are not touched.`;
  }
  const named = isNamed(metadata, settings);
  const offLimits = named ? undefined : whyOffLimits(metadata, settings);
  // `sweep: all` does the namespace controller's job, which is no licence for the looser rules.
  const loosened = options.workloadsOnly || options.ignoreGroups.length > 0;
  if (offLimits !== undefined && (loosened || !isSweptByDefault(metadata, settings))) return offLimits;
  return {
    rule: named || options.workloadsOnly ? 'workloads only' : 'empty',
    ignoreGroups: [...settings.finalize.ignoreGroups, ...options.ignoreGroups],
    sweep: settings.finalize.sweep !== 'none',
  };
}

/** Only a group that does not answer can be ignored: a 403 or a failed list is never read as empty. */
export function blockingGaps({ gaps }: Inventory, ignoreGroups: readonly string[]): Gap[] {
  return gaps.filter(({ cause, group }) => cause !== 'unavailable' || !ignoreGroups.includes(group));
}

export function isEmpty(inventory: Inventory, ignoreGroups: readonly string[]): boolean {
  return inventory.leftovers.length === 0 && blockingGaps(inventory, ignoreGroups).length === 0;
}

/** Finalizers on the namespace itself that belong to other controllers. */
export function foreignFinalizers({ metadata, spec }: Namespace): string[] {
  return [...(spec?.finalizers ?? []).filter((each) => each !== OWN_FINALIZER), ...(metadata.finalizers ?? [])];
}

/** What the namespace controller says of it. It hints at what curfew may not list, and proves nothing. */
export function complaints({ status }: Namespace): string[] {
  return (status?.conditions ?? []).flatMap((each) => (each.status === 'True' && each.message ? [each.message] : []));
}

export interface Holders {
  reason: string;
  count: number;
  names: string[];
}

/** What holds a namespace, in a size that does not grow with it. */
export function describeHolders(namespace: Namespace, { leftovers, gaps }: Inventory): Holders {
  const count = leftovers.reduce((sum, each) => sum + each.count, 0);
  const names = leftovers
    .flatMap(({ resource, objects }) => objects.map((object) => ({ resource, ...object })))
    .toSorted((a, b) => Number(b.finalizers.length > 0) - Number(a.finalizers.length > 0))
    .slice(0, SAMPLE_SIZE)
    .map(
      ({ resource, name, finalizers }) =>
        `${resource}/${name}${finalizers.length ? ` (finalizer ${sample(finalizers)})` : ''}`,
    );
  const subjects = (cause: Gap['cause']): string[] =>
    gaps.filter((gap) => gap.cause === cause).map((gap) => gap.subject);
  const [dead, forbidden, failed] = [subjects('unavailable'), subjects('forbidden'), subjects('failed')];
  const failure = gaps.find(({ cause }) => cause === 'failed')?.message;
  const foreign = foreignFinalizers(namespace);
  const parts = [
    count > 0 && `${plural(count, 'object')} left: ${sample(names, count)}`,
    dead.length > 0 && `no answer from the API service ${sample(dead)}`,
    forbidden.length > 0 && `curfew lacks the permission to list ${sample(forbidden)}`,
    failed.length > 0 && `could not list ${sample(failed)} (${failure})`,
    foreign.length > 0 && `the namespace has the finalizer ${sample(foreign)}`,
    ...(forbidden.length > 0 ? complaints(namespace).map((each) => `Kubernetes says: ${each.slice(0, 300)}`) : []),
  ].filter(Boolean);
  return {
    reason: parts.join('; ') || 'nothing is left in it; the namespace controller has yet to finish',
    count,
    names,
  };
}
