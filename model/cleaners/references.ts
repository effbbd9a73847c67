import { isObject, visitFields } from '../values/fields.js';
import { NAMESPACE_LABS } from '../kubernetes/keys.js';

const REFERENCE_FIELDS = new Set(['configMap', 'configMapRef', 'configMapKeyRef']);

/**
 * The ConfigMaps that a workload names. It walks the whole object instead of known paths, so a pod spec is found
 * wherever it is nested (a CronJob's template, a ControllerRevision's patch) and in every kind of container.
 */
export function referencedConfigMaps(workload: unknown): Set<string> {
  const names = new Set<string>();
  visitFields(workload, 'managedFields', (field, value) => {
    if (field === NAMESPACE_LABS.runtimeConfig && typeof value === 'string')
      for (const name of value.split(/[\s,]+/)) names.add(name);
    if (REFERENCE_FIELDS.has(field) && isObject(value) && typeof value.name === 'string') names.add(value.name);
  });
  return names;
}
