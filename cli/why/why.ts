import { type BlockingWebhook, type DeadService, diagnose, type Findings } from './diagnosis.js';
import { KubeClient } from '../../kube/client.js';
import { colors, report, localTime } from '../terminal/output.js';
import { showStanding, type Standing, whyKept } from './kept.js';
import { formatSpan } from '../../model/values/duration.js';
import { complaints, finalizePolicyFor, hasOwnFinalizer, type Leftover } from '../../model/cleaners/finalization.js';
import { commandFor } from '../../model/messages/message.js';
import { shellSafe } from '../../model/status/subject.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import type { Settings } from '../../model/policy/settings.js';
import { printable, sample } from '../../model/values/text.js';
import { loadSettings } from '../../worker/settings/load.js';
import { hasSettingsFile, type OperatorFlags } from '../support/arguments.js';

interface Step {
  advice: string;
  command?: string;
}

interface Explanation extends Findings {
  name: string;
  terminatingSince: string | null;
  conditions: string[];
  nextSteps: Step[];
  /** Set unless it is Terminating. */
  status?: Standing;
}

export async function runWhy(name: string, flags: OperatorFlags): Promise<void> {
  const settings = loadSettings(flags);
  const kube = KubeClient.connect(flags);
  const namespace = await kube.namespace(name);
  if (!namespace) throw new Error(`there is no namespace ${name} in ${kube.server}.`);
  const terminatingSince = namespace.metadata.deletionTimestamp ?? null;
  const findings = await diagnose(kube, namespace);
  const nextSteps = terminatingSince ? stepsFor(namespace, findings, settings) : [];
  const status = terminatingSince ? undefined : await whyKept(kube, namespace, settings, hasSettingsFile(flags));
  const explanation = { name, terminatingSince, ...findings, conditions: complaints(namespace), nextSteps, status };
  report(explanation, flags, () => (status ? showStanding(name, status, settings.cluster) : show(explanation)));
}

/** Kubernetes removes these by itself, and removing one by hand only hides what it waits for. */
const BUILT_IN_FINALIZERS = [
  'foregroundDeletion',
  'orphan',
  'kubernetes.io/pvc-protection',
  'batch.kubernetes.io/job-tracking',
];

function stepFor({ resource, objects }: Leftover, namespace: string, hasPods: boolean): Step | undefined {
  const foreign = ({ finalizers }: Leftover['objects'][number]): string[] =>
    finalizers.filter((each) => !BUILT_IN_FINALIZERS.includes(each));
  const guarded = objects.find((each) => each.deleting && foreign(each).length > 0);
  if (guarded) {
    return {
      advice: `Bring back the controller that handles ${sample(foreign(guarded))}. If it is gone for good, remove by hand what it guards (a load balancer, a disk), then`,
      command: `kubectl patch ${resource} ${shellSafe(guarded.name)} -n ${namespace} --type merge -p '{"metadata":{"finalizers":null}}'`,
    };
  }
  // Recent Kubernetes deletes nothing else until the pods are gone, and every version keeps a claim that a pod uses.
  if (hasPods && resource !== 'pods') return { advice: 'The other objects can wait: they follow the pods.' };
  if (resource === 'pods' && objects.every(({ deleting }) => deleting)) {
    return {
      advice: 'Pods are draining: wait for their grace to end. If their node is gone for good',
      command: `kubectl delete pods --all -n ${namespace} --force --grace-period 0`,
    };
  }
  return undefined;
}

const CONTROLLER_STEP: Step = {
  advice: 'Kubernetes has yet to remove some objects. If that lasts, check kube-controller-manager.',
};

function webhookStep({ name, problem, configuration, service }: BlockingWebhook): Step {
  if (configuration === null) {
    return {
      advice: `Find the configuration of the admission webhook ${name}, with credentials that may list them`,
      command: 'kubectl get validatingwebhookconfigurations,mutatingwebhookconfigurations -o yaml',
    };
  }
  const object = configuration.split('/').map(shellSafe).join(' ');
  if (problem === 'refuses') {
    return {
      advice: `Ask the owner of ${name} to allow these deletes. To see its rules`,
      command: `kubectl get ${object} -o yaml`,
    };
  }
  return {
    advice: `Repair ${service ? `the Service ${service}` : `the server of ${name}`}. If it was uninstalled`,
    command: `kubectl delete ${object}`,
  };
}

function finalizeStep(namespace: Namespace, deadServices: DeadService[], settings: Settings): Step {
  const { metadata } = namespace;
  const ignoreGroups = [...new Set(deadServices.map(({ group }) => group))].filter(
    (group) => !settings.finalize.ignoreGroups.includes(group),
  );
  const allowed = typeof finalizePolicyFor(namespace, { ignoreGroups, workloadsOnly: false }, settings) !== 'string';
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
  const { remaining, deadServices, webhooks, unlisted, finalizers } = findings;
  const hasPods = remaining.some(({ resource }) => resource === 'pods');
  const otherwise = webhooks.length > 0 ? [] : CONTROLLER_STEP;
  const steps = [
    ...webhooks.map(webhookStep),
    ...remaining.flatMap((leftover) => stepFor(leftover, namespace.metadata.name, hasPods) ?? otherwise),
  ];
  for (const { name, service } of deadServices) {
    const advice = `Repair ${service ? `the Service ${service}` : name}. If it was uninstalled`;
    steps.push({ advice, command: `kubectl delete apiservice ${name}` });
  }
  if (unlisted.length > 0)
    steps.push({ advice: 'Run this again with credentials that may list everything: it may hold more than is shown.' });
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

function show(explanation: Explanation): string {
  const { name, terminatingSince, conditions, nextSteps } = explanation;
  const { remaining, deadServices, webhooks, unlisted, finalizers } = explanation;
  const since = Date.parse(terminatingSince ?? '');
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
      'Admission webhooks in the way',
      webhooks.map((each) => `${each.name} ${each.problem}${each.configuration ? ` (${each.configuration})` : ''}`),
    ],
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
  const age = formatSpan(Math.max(0, Date.now() - since));
  return [`${name} has been Terminating for ${age}, since ${localTime(since)}.`, ...blocks].join('\n\n');
}
