// The two facts about a PersistentVolumeClaim that a rule's `when` finds in `_context`.
import type { KubeObject } from '../kubernetes/objects.js';
import { isObject, visitFields } from '../values/fields.js';
import { BUILT_IN_KINDS } from './built-in-kinds.js';
import { type ApiKind, isDeletableKind } from './kinds.js';

export interface ClaimContext {
  pvc_is_not_mounted: boolean;
  pvc_is_not_referenced: boolean;
}

/** Which claims the objects of one namespace name. It takes whole objects, not only their metadata. */
export class ClaimUses {
  /** The claims that have no owner. Any other counts as referenced, as does one that is newer than the list. */
  readonly unowned = new Set<string>();
  private readonly mounted = new Set<string>();
  private readonly referenced = new Set<string>();
  /** `TEMPLATE-STATEFULSET`, for each claim template. */
  private readonly templates = new Set<string>();

  /** A Pod in any phase. */
  addPod(pod: KubeObject): void {
    addClaims(pod, this.mounted);
    for (const { name, ephemeral } of listInSpec(pod, 'volumes')) {
      if (ephemeral) this.mounted.add(`${pod.metadata.name}-${String(name)}`);
    }
  }

  /** An object of any other kind that has a pod template. */
  addWorkload(workload: KubeObject): void {
    addClaims(workload, this.referenced);
    for (const { metadata } of listInSpec(workload, 'volumeClaimTemplates')) {
      if (isObject(metadata)) this.templates.add(`${String(metadata.name)}-${workload.metadata.name}`);
    }
  }

  addCustomResource(resource: KubeObject): void {
    if (describes(resource, 'PersistentVolumeClaim')) return;
    for (const name of namesIn(resource, this.unowned)) this.referenced.add(name);
    this.addWorkload(resource);
  }

  contextOf(claim: string): ClaimContext {
    // Whatever the replicas are now, a StatefulSet takes its claims back when it is scaled up.
    const template = /^(.+)-\d+$/.exec(claim)?.[1];
    const isMounted = this.mounted.has(claim);
    const isReferenced = this.referenced.has(claim) || (template !== undefined && this.templates.has(template));
    return { pvc_is_not_mounted: !isMounted, pvc_is_not_referenced: !isMounted && !isReferenced };
  }
}

/** What a claim or a ConfigMap owns, such as a policy report, describes it and does not use it. */
export function describes({ metadata }: KubeObject, ownerKind: string): boolean {
  return metadata.ownerReferences?.some(({ kind }) => kind === ownerKind) ?? false;
}

/** Which of `names` a custom resource has. Operators' fields differ, so any value outside the metadata counts. */
export function namesIn({ metadata, ...body }: KubeObject, names: ReadonlySet<string>): Set<string> {
  const found = new Set<string>();
  const visit = (node: unknown): void => {
    if (typeof node === 'object' && node !== null) return Object.values(node).forEach(visit);
    const name = typeof node === 'string' ? node.replace(`${metadata.namespace}/`, '') : '';
    if (names.has(name)) found.add(name);
  };
  visit(body);
  return found;
}

/** The namespaced kinds beside Kubernetes' own. Metrics and reviews cannot be deleted. */
export function customKinds(installed: readonly ApiKind[]): ApiKind[] {
  const builtIn = new Set(['events.k8s.io', ...[...BUILT_IN_KINDS.values()].map(({ group }) => group)]);
  return installed.filter((kind) => kind.namespaced && !builtIn.has(kind.group) && isDeletableKind(kind));
}

function listInSpec({ spec }: KubeObject & { spec?: unknown }, field: string): Record<string, unknown>[] {
  const list = isObject(spec) ? spec[field] : undefined;
  return Array.isArray(list) ? list.filter(isObject) : [];
}

/** Walks the whole object, so a pod spec is found wherever it is nested. */
function addClaims(node: unknown, names: Set<string>): void {
  visitFields(node, 'metadata', (field, value) => {
    if (field === 'persistentVolumeClaim' && isObject(value) && typeof value.claimName === 'string')
      names.add(value.claimName);
  });
}
