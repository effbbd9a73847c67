import { type DeadService, diagnose } from '../../activities/diagnosis.js';
import { Cluster } from '../../activities/kube/cluster.js';
import { NAMESPACES } from '../../activities/kube/resources.js';
import { colors, report } from '../../client/cli/output.js';
import { formatSpan } from '../../model/duration.js';
import {
  complaints,
  foreignFinalizers,
  type Gap,
  hasOwnFinalizer,
  type Leftover,
  mandateFor,
} from '../../model/finalization.js';
import { commandFor } from '../../model/notices.js';
import type { Namespace } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import { printable, sample } from '../../model/text.js';
import { loadSettings } from '../settings.js';
import type { OperatorFlags } from './flags.js';

interface Findings {
  remaining: Leftover[];
  deadServices: DeadService[];
  /** Types that could not be listed for another reason. */
  unlisted: Gap[];
  /** Other controllers' finalizers on the namespace itself. */
  finalizers: string[];
}

interface Explanation extends Findings {
  name: string;
  terminatingSince: string | null;
  conditions: string[];
  nextSteps: string[];
}

export async function runWhy(name: string, flags: OperatorFlags): Promise<void> {
  const settings = loadSettings(flags);
  const cluster = Cluster.connect(flags);
  const namespace = await cluster.get<Namespace>({ ...NAMESPACES, name });
  if (!namespace) throw new Error(`there is no namespace ${name} in ${cluster.server}.`);
  const terminatingSince = namespace.metadata.deletionTimestamp ?? null;
  const { inventory, deadServices = [] } = terminatingSince ? await diagnose(cluster, namespace) : {};
  const findings: Findings = {
    remaining: inventory?.leftovers ?? [],
    deadServices,
    unlisted: inventory?.gaps.filter(({ cause }) => cause !== 'unavailable') ?? [],
    finalizers: foreignFinalizers(namespace),
  };
  const nextSteps = terminatingSince ? stepsFor(namespace, findings, settings) : [];
  report({ name, terminatingSince, ...findings, conditions: complaints(namespace), nextSteps }, flags, show);
}

/** Objects of any kind can have names with spaces or quotes in them, and these lines get pasted into shells. */
function shellSafe(word: string): string {
  return /^[\w.:@][\w.:@-]*$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}

/** Kubernetes removes these by itself, and removing one by hand only hides what it waits for. */
const BUILT_IN_FINALIZERS = [
  'foregroundDeletion',
  'orphan',
  'kubernetes.io/pvc-protection',
  'batch.kubernetes.io/job-tracking',
];

function stepFor({ resource, objects }: Leftover, namespace: string): string {
  const foreign = ({ finalizers }: Leftover['objects'][number]): string[] =>
    finalizers.filter((each) => !BUILT_IN_FINALIZERS.includes(each));
  const guarded = objects.find((each) => each.deleting && foreign(each).length > 0);
  if (guarded) {
    const patch = `kubectl patch ${resource} ${shellSafe(guarded.name)} -n ${namespace} --type merge -p '{"metadata":{"finalizers":null}}'`;
    return `Bring back the controller that handles ${sample(foreign(guarded))}. If it is gone for good, remove by hand what it guards (a load balancer, a disk), then: ${patch}`;
  }
  if (objects.some(({ deleting }) => !deleting)) {
    return 'Some objects have not been deleted yet. If that lasts, check kube-controller-manager, or set finalize.sweep.';
  }
  if (resource === 'pods') {
    return `Pods are draining. If their node is gone for good: kubectl delete pods --all -n ${namespace} --force --grace-period 0`;
  }
  return `Kubernetes releases the ${resource} once what uses them is gone. If that lasts, check kube-controller-manager.`;
}

function stepsFor(
  namespace: Namespace,
  { remaining, deadServices, unlisted, finalizers }: Findings,
  settings: Settings,
): string[] {
  const { name } = namespace.metadata;
  const steps = remaining.map((leftover) => stepFor(leftover, name));
  for (const { name: service, service: backend } of deadServices) {
    steps.push(
      `Repair ${backend ? `the Service ${backend}` : service}, or if it was uninstalled: kubectl delete apiservice ${service}`,
    );
  }
  if (unlisted.length > 0)
    steps.push('Run this again with credentials that may list everything: it may hold more than is shown.');
  if (finalizers.length > 0)
    steps.push(`Ask the owner of ${sample(finalizers)} to release the namespace. curfew never removes that.`);
  if (remaining.length + unlisted.length === 0 && hasOwnFinalizer(namespace)) {
    const ignoreGroups = [...new Set(deadServices.map(({ group }) => group))].filter(
      (group) => !settings.finalize.ignoreGroups.includes(group),
    );
    const command = commandFor(
      ['finalize', name, ...ignoreGroups.map((group) => `--ignore-group ${group}`)].join(' '),
      settings.cluster,
    );
    const allowed =
      typeof mandateFor(namespace.metadata, { ignoreGroups, workloadsOnly: false }, settings) !== 'string';
    const provisos = [
      ignoreGroups.length > 0 && 'those groups store nothing in it',
      !allowed && "the worker's settings allow this namespace",
    ];
    const proviso = provisos.filter(Boolean).join(' and ');
    steps.push(`Nothing that can be listed is left. To free it${proviso ? `, if ${proviso}` : ''}: ${command}`);
  }
  return [...new Set(steps)];
}

function show({
  name,
  terminatingSince,
  remaining,
  deadServices,
  unlisted,
  finalizers,
  conditions,
  nextSteps,
}: Explanation): string {
  if (terminatingSince === null) return `${name} is not being deleted, so nothing holds it.`;
  const objectLines = ({ resource, count, objects }: Leftover): string[] => [
    ...objects.map((each) => {
      const held = each.finalizers.length > 0 ? `finalizers: ${each.finalizers.join(', ')}` : 'no finalizers';
      return `${resource}/${each.name}  (${each.deleting ? 'being deleted' : 'not yet deleted'}; ${held})`;
    }),
    ...(count > objects.length ? [`… and ${count - objects.length} more ${resource}`] : []),
  ];
  const sections: [string, string[]][] = [
    ['Remaining objects', remaining.flatMap(objectLines)],
    ['API services that do not answer', deadServices.map((each) => `${each.name}: ${each.message}`)],
    [
      'Could not be listed',
      unlisted.length > 5 ? [sample(unlisted.map(({ subject }) => subject))] : unlisted.map(({ message }) => message),
    ],
    ['Finalizers on the namespace', finalizers],
    ['Kubernetes says', conditions],
    ['Next', nextSteps],
  ];
  const blocks = sections.flatMap(([title, lines]) =>
    lines.length > 0 ? [`${colors.bold(title)}:`, ...lines.map((line) => `  ${printable(line)}`)].join('\n') : [],
  );
  const age = formatSpan(Math.max(0, Date.now() - Date.parse(terminatingSince)));
  return [`${name} has been Terminating for ${age}, since ${terminatingSince}.`, ...blocks].join('\n\n');
}
