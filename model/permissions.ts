import type { Settings } from './settings.js';

/** A rule of a Kubernetes role, and what curfew needs it for. */
export interface Permission {
  group: string;
  resources: string[];
  verbs: string[];
  purpose: string;
}

const REFERENCES = 'finding the users of ConfigMaps';

export const DEFAULT_PERMISSIONS: Permission[] = [
  {
    group: '',
    resources: ['namespaces'],
    verbs: ['get', 'list', 'watch', 'create', 'patch', 'delete'],
    purpose: 'ephemeral namespaces',
  },
  { group: '', resources: ['namespaces/finalize'], verbs: ['update'], purpose: 'freeing stuck namespaces' },
  { group: '', resources: ['pods'], verbs: ['list', 'watch', 'delete'], purpose: 'drivers and the pod reaper' },
  { group: '', resources: ['configmaps'], verbs: ['list', 'watch', 'patch', 'delete'], purpose: 'config GC' },
  { group: '', resources: ['events'], verbs: ['create'], purpose: 'warnings' },
  { group: 'batch', resources: ['jobs', 'cronjobs'], verbs: ['list', 'watch'], purpose: `drivers, and ${REFERENCES}` },
  {
    group: 'apps',
    resources: ['deployments', 'replicasets', 'statefulsets', 'daemonsets', 'controllerrevisions'],
    verbs: ['list', 'watch'],
    purpose: REFERENCES,
  },
  { group: 'apiregistration.k8s.io', resources: ['apiservices'], verbs: ['get'], purpose: 'naming dead API services' },
];

export const INSPECT_PERMISSIONS: Permission[] = [
  { group: '*', resources: ['*'], verbs: ['list'], purpose: 'proving a stuck namespace empty' },
];

export const SWEEP_PERMISSIONS: Permission[] = [
  { group: '*', resources: ['*'], verbs: ['list', 'delete'], purpose: 'the sweep' },
  { group: '', resources: ['namespaces/status'], verbs: ['update'], purpose: 'the sweep' },
];

/** What a worker with these settings cannot do without, and what only lets it do more. */
export function permissionsFor({ finalize }: Settings): { required: Permission[]; optional: Permission[] } {
  return finalize.sweep === 'none'
    ? { required: DEFAULT_PERMISSIONS, optional: INSPECT_PERMISSIONS }
    : { required: [...DEFAULT_PERMISSIONS, ...SWEEP_PERMISSIONS], optional: [] };
}
