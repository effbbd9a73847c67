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

interface Step {
  advice: string;
  command?: string;
}

interface Explanation extends Findings {
  name: string;
  terminatingSince: string | null;
  conditions: string[];
  nextSteps: Step[];
}

export async function runWhy(name: string, flags: OperatorFlags): Promise<void> {
  const settings = loadSettings(flags);
  const cluster = Cluster.connect(flags);
  const namespace = await cluster.get<Namespace>({ ...NAMESPACES, name });
  if (!namespace) throw new Error(`there is no namespace ${name} in ${cluster.server}.`);
  const terminatingSince = namespace.metadata.deletionTimestamp ?? null;
  const { inventory, deadServices = [] } = terminatingSince ? await diagnose(cluster, namespace) : {};
  const findings: Findings = {
    // Pods go first, so they are the first thing to look at.
    remaining: (inventory?.leftovers ?? []).toSorted(
      (a, b) => Number(b.resource === 'pods') - Number(a.resource === 'pods'),
    ),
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

function stepFor({ resource, objects }: Leftover, namespace: string, hasPods: boolean): Step {
  const foreign = ({ finalizers }: Leftover['objects'][number]): string[] =>
    finalizers.filter((each) => !BUILT_IN_FINALIZERS.includes(each));
  const guarded = objects.find((each) => each.deleting && foreign(each).length > 0);
  if (guarded) {
    return {
      advice: `Bring back the controller that handles ${sample(foreign(guarded))}. If it is gone for good, remove by hand what it guards (a load balancer, a disk), then`,
      command: `kubectl patch ${resource} ${shellSafe(guarded.name)} -n ${namespace} --type merge -p '{"metadata":{"finalizers":null}}'`,
    };
  }
  // Recent versions delete nothing else until then, and all keep a volume claim that a pod uses.
  if (hasPods && resource !== 'pods') return { advice: 'The other objects can wait: they follow the pods.' };
  if (resource === 'pods' && objects.every(({ deleting }) => deleting)) {
    return {
      advice: 'Pods are draining: wait for their grace to end. If their node is gone for good',
      command: `kubectl delete pods --all -n ${namespace} --force --grace-period 0`,
    };
  }
  return { advice: 'Kubernetes has yet to remove some objects. If that lasts, check kube-controller-manager.' };
}

function finalizeStep({ metadata }: Namespace, deadServices: DeadService[], settings: Settings): Step {
  const ignoreGroups = [...new Set(deadServices.map(({ group }) => group))].filter(
    (group) => !settings.finalize.ignoreGroups.includes(group),
  );
  const allowed = typeof mandateFor(metadata, { ignoreGroups, workloadsOnly: false }, settings) !== 'string';
  const proviso = [
    ignoreGroups.length > 0 && `it holds no objects of ${sample(ignoreGroups)}`,
    !allowed && "the worker's settings allow this namespace",
  ]
    .filter(Boolean)
    .join(' and ');
  const words = ['finalize', metadata.name, ...ignoreGroups.map((group) => `--ignore-group ${group}`)];
  return {
    advice: `Nothing that can be listed is left. To free it now${proviso ? `, if ${proviso}` : ''}`,
    command: commandFor(words.join(' '), settings.cluster),
  };
}

function stepsFor(namespace: Namespace, findings: Findings, settings: Settings): Step[] {
  const { remaining, deadServices, unlisted, finalizers } = findings;
  const hasPods = remaining.some(({ resource }) => resource === 'pods');
  const steps = remaining.map((leftover) => stepFor(leftover, namespace.metadata.name, hasPods));
  for (const { name, service } of deadServices) {
    const advice = `Repair ${service ? `the Service ${service}` : name}. If it was uninstalled`;
    steps.push({ advice, command: `kubectl delete apiservice ${name}` });
  }
  if (unlisted.length > 0) {
    steps.push({ advice: 'Run this again with credentials that may list everything: it may hold more than is shown.' });
  }
  if (finalizers.length > 0) {
    steps.push({
      advice: `Ask the owner of ${sample(finalizers)} to release the namespace. curfew never removes that.`,
    });
  }
  if (remaining.length + unlisted.length === 0 && hasOwnFinalizer(namespace)) {
    steps.push(finalizeStep(namespace, deadServices, settings));
  }
  return [...new Map(steps.map((step) => [step.command ?? step.advice, step])).values()];
}

/** A command has a line to itself, for copying. */
function stepLines({ advice, command }: Step, index: number): string[] {
  return command === undefined ? [`${index + 1}. ${advice}`] : [`${index + 1}. ${advice}:`, `     ${command}`];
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
    ['Next', nextSteps.flatMap(stepLines)],
  ];
  const blocks = sections.flatMap(([title, lines]) =>
    lines.length > 0 ? [`${colors.bold(title)}:`, ...lines.map((line) => `  ${printable(line)}`)].join('\n') : [],
  );
  const age = formatSpan(Math.max(0, Date.now() - Date.parse(terminatingSince)));
  return [`${name} has been Terminating for ${age}, since ${terminatingSince}.`, ...blocks].join('\n\n');
}
