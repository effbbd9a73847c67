// Why a namespace that Kubernetes is not deleting is still there. It only reads.
import { latestExecution } from '../../client/statuses.js';
import { TemporalClient, temporalEndpoint } from '../../client/temporal.js';
import { checkWorkers } from '../../client/workers.js';
import type { KubeClient } from '../../kube/client.js';
import { KEY } from '../../model/kubernetes/keys.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import { commandFor } from '../../model/messages/message.js';
import { BUILT_IN, ownershipOf, whyOffLimits } from '../../model/policy/policy.js';
import type { Settings } from '../../model/policy/settings.js';
import { deadlineText, hasEnded, type Status } from '../../model/status/status.js';
import { matchesAny } from '../../model/values/glob.js';
import { messageOf, printable } from '../../model/values/text.js';
import type { Forecast } from '../plan/forecast.js';
import { TargetForecast } from '../plan/forecast-targets.js';
import { note, showFacts } from '../terminal/output.js';

const SHOWN = [
  'rule',
  'teardown',
  'team',
  'asleep',
  'wakesAt',
  'sleepsAt',
  'sleepPhase',
  'runningPods',
  'pullRequest',
  'warnings',
] as const;

export interface Standing extends Pick<Status, 'deadline' | 'reason' | (typeof SHOWN)[number]> {
  state: Forecast['state'] | 'unknown';
}

function standingOf(found: Standing): Standing {
  const { state, deadline, reason } = found;
  return { state, deadline, reason, ...Object.fromEntries(SHOWN.map((key) => [key, found[key]])) };
}

/** Asks the workers first, since their settings may differ from the caller's. */
export async function whyKept(
  kube: KubeClient,
  namespace: Namespace,
  settings: Settings,
  hasSettingsFile: boolean,
): Promise<Standing> {
  if (matchesAny(BUILT_IN, namespace.metadata.name)) return forecastOf(kube, namespace, settings);
  const status = await askWorkers(namespace, settings.cluster).catch((error: unknown) => {
    note(`warning: this goes by the settings given here, which may not be the worker's: ${messageOf(error)}`);
    return 'no answer' as const;
  });
  if (typeof status === 'object') return standingOf(status);
  const forecast = await forecastOf(kube, namespace, settings);
  return withLabel(ifReliable(forecast, namespace, hasSettingsFile || status === undefined), namespace);
}

/** A forecast says what a worker would do. With no worker's word, only the label says whether it sleeps now. */
function withLabel(standing: Standing, { metadata }: Namespace): Standing {
  const asleep = metadata.labels?.[KEY.asleep] === 'true';
  if (asleep === (standing.asleep ?? false)) return standing;
  return { ...standing, asleep, wakesAt: undefined, sleepsAt: undefined };
}

/** The forecast, if there is reason to think that it was made with the worker's settings. */
function ifReliable(forecast: Standing, namespace: Namespace, mayBeWorkers: boolean): Standing {
  const written = deadlineText(Date.parse(namespace.metadata.annotations?.[KEY.deadline] ?? ''));
  // A deadline on a namespace that these settings ignore shows that a worker has other settings.
  const areOtherSettings = forecast.state === 'ignored' && written !== null;
  const holdsUnderAnySettings = forecast.state === 'held' && forecast.deadline === null;
  if (holdsUnderAnySettings || (!areOtherSettings && mayBeWorkers)) return forecast;
  const known = written
    ? `a worker wrote this deadline on it as ${KEY.deadline}, and it may have changed since.`
    : "one of the worker's rules may give it a lifetime.";
  const reason = `${known} To know, set TEMPORAL_ADDRESS and --cluster, or name the worker's settings with --config.`;
  return { state: 'unknown', deadline: written, reason };
}

async function forecastOf(kube: KubeClient, namespace: Namespace, settings: Settings): Promise<Standing> {
  const forecast = new TargetForecast(kube, settings);
  await forecast.addNamespace(namespace);
  const [row] = forecast.rows;
  if (row) return standingOf({ ...row, teardown: undefined });
  const reason = whyOffLimits(ownershipOf(namespace.metadata, settings, { object: namespace })) ?? '';
  return { state: 'ignored', deadline: null, reason };
}

/** Undefined if workers are running and have no workflow for it. Unlike the library's `status`, it starts none. */
async function askWorkers({ metadata }: Namespace, cluster: string): Promise<Status | undefined> {
  const temporal = await TemporalClient.open(temporalEndpoint(), cluster);
  const execution = await latestExecution(temporal, { kind: 'namespace', name: metadata.name });
  const status = execution?.status.uid === metadata.uid ? execution.status : undefined;
  if (status && execution?.phase === 'RUNNING' && !hasEnded(status.state)) return status;
  if ((await checkWorkers(temporal)) === 'none') throw new Error(temporal.noWorker);
  return status?.state === 'released' ? status : undefined;
}

export function showStanding(name: string, status: Standing, cluster: string): string {
  const { state, teardown, asleep } = status;
  let headline = `${name} is not being deleted. It is ${state}.`;
  if (state === 'unknown') headline = `${name} is not Terminating. Whether curfew will delete it is not known here.`;
  if (teardown)
    headline = `${name} is being torn down, and is deleted after that. It is ${state} at the step ${teardown.step}.`;
  const wake = asleep ? [`To wake it, run: ${commandFor(`wake ${name}`, cluster)}`] : [];
  return [printable(headline), ...showFacts(status), ...wake].join('\n');
}
