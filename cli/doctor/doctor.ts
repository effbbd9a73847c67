import { randomUUID } from 'node:crypto';
import { deniedPermissions } from '../../kube/access.js';
import { KubeClient } from '../../kube/client.js';
import { KindRegistry } from '../../kube/kind-registry.js';
import { PAUSE_NAMESPACE, pausedUntil } from '../../model/kubernetes/pause.js';
import { valuesToGrant } from './chart-values.js';
import { type Check, check, failed, ok, type Result, warning } from './check.js';
import { pausesOf } from '../terminal/pause.js';
import { colors, report } from '../terminal/output.js';
import { serverVersionProblem } from '../../client/server-version.js';
import { executionsOnAnyQueue } from '../../client/statuses.js';
import { TemporalClient, temporalEndpoint } from '../../client/temporal.js';
import { checkWorkers } from '../../client/workers.js';
import { formatSpan, SECOND } from '../../model/values/duration.js';
import {
  describePermission,
  type Permission,
  permissionsFor,
  unknownEnvironmentKinds,
} from '../../model/environment/permissions.js';
import type { Settings } from '../../model/policy/settings.js';
import { commandFor } from '../../model/messages/message.js';
import { argumentsFor } from '../../model/status/subject.js';
import { messageOf, plural, printable, sample } from '../../model/values/text.js';
import { BINDING_TYPE, bindingIdOf } from '../../model/contract.js';
import { boundCluster, type ClusterIdentity, identify, WrongCluster } from '../../worker/temporal/binding.js';
import { searchAttributeProblem } from '../../worker/temporal/search-attributes.js';
import { loadSettings } from '../../worker/settings/load.js';
import type { OperatorFlags } from '../support/arguments.js';
import { checkForges } from './forge-checks.js';
import { checkInstallation } from './installed-checks.js';
import { checkProbes } from './probe-checks.js';
import { rancherPermissions } from './rancher.js';
import { checkDeliveries, checkWebhooks } from './webhook-checks.js';

/** `identity` is the cluster that Temporal has bound to this name, or the one that the kubeconfig reaches. */
type Findings = { checks: Check[]; identity?: ClusterIdentity };

const MAX_SKEW = 2 * SECOND;
const CREDENTIALS_FIX = 'Check KUBECONFIG and --context: `kubectl get namespaces` should work.';

export async function runDoctor(flags: OperatorFlags): Promise<void> {
  const settings = loadSettings(flags);
  const [temporal, kube, webhooks] = await Promise.all([
    checkTemporal(settings),
    checkCluster(flags, settings),
    checkWebhooks(settings),
  ]);
  const checks = [...temporal.checks, ...kube.checks, ...webhooks];
  const [bound, identity] = [temporal.identity, kube.identity];
  if (bound && identity) {
    const serves = ok(`"${settings.cluster}" serves this cluster`);
    const wrong = new WrongCluster(settings.cluster, bound, identity);
    checks.push({ check: 'cluster name', ...(bound.uid === identity.uid ? serves : failed(wrong)) });
  }
  report(checks, flags, show);
  if (checks.some(({ result }) => result === 'failed')) process.exitCode = 1;
}

async function checkTemporal({ cluster }: Settings): Promise<Findings> {
  try {
    const temporal = await TemporalClient.open(temporalEndpoint(), cluster);
    const identity = await boundCluster(temporal);
    const { connection, namespace } = temporal.endpoint;
    const checks = await Promise.all([
      check("Temporal's version", checkVersion(temporal)),
      check('worker', checkWorker(temporal)),
      checkWorkflows(temporal).catch((error: unknown): Check => ({ check: 'workflows', ...failed(error) })),
      check('search attributes', checkAttributes(temporal)),
      check("Temporal's clock", checkClock(temporalClock(temporal))),
      checkDeliveries(temporal),
    ]);
    const reached = { check: 'Temporal', ...ok(`${connection.address}, namespace ${namespace}`) };
    return { checks: [reached, ...checks.flat()], identity };
  } catch (error) {
    return { checks: [{ check: 'Temporal', ...failed(error) }] };
  }
}

async function checkVersion(temporal: TemporalClient): Promise<Result> {
  const problem = await serverVersionProblem(temporal);
  return problem === undefined ? ok('recent enough') : failed(problem);
}

async function checkAttributes(temporal: TemporalClient): Promise<Result> {
  const problem = await searchAttributeProblem(temporal);
  return problem ? { result: 'warning', ...problem } : ok('registered');
}

async function checkWorker(temporal: TemporalClient): Promise<Result> {
  const workers = await checkWorkers(temporal);
  if (workers === 'none') return failed(temporal.noWorker);
  return workers === 'busy' ? warning('workers take tasks, but are too busy to answer') : ok('a worker answers');
}

/** Adds a check of approvals only while something waits for one. */
async function checkWorkflows(temporal: TemporalClient): Promise<Check[]> {
  const open = await executionsOnAnyQueue(temporal);
  const problems = open.flatMap(({ misplaced }) => misplaced ?? []);
  const placement =
    problems.length === 0
      ? ok('each has the right type and task queue')
      : failed(sample(problems), 'Run: temporal workflow terminate --workflow-id ID');
  const waiting = open.flatMap(({ status }) => (status.awaitingApproval ? argumentsFor(status) : []));
  const approval = warning(
    `awaited for ${plural(waiting.length, 'object')}: ${sample(waiting)}`,
    `To see why, run: ${commandFor('approve --all --dry-run', temporal.cluster)}`,
  );
  return [{ check: 'workflows', ...placement }, ...(waiting.length > 0 ? [{ check: 'approval', ...approval }] : [])];
}

/** Temporal has no call for its time, so this reads the start time of a workflow that no worker runs. */
async function temporalClock(temporal: TemporalClient): Promise<number> {
  const taskQueue = `${bindingIdOf(temporal.cluster)}-clock`;
  // A shared id could find an earlier doctor's workflow, and its older time.
  const workflowId = `${taskQueue}-${randomUUID()}`;
  const staticSummary = 'curfew doctor reading the clock';
  const options = { workflowId, taskQueue, workflowExecutionTimeout: SECOND, staticSummary };
  const handle = await temporal.call(({ workflow }) => workflow.start(BINDING_TYPE, options));
  const { startTime } = await temporal.call(() => handle.describe());
  return startTime.getTime();
}

/** `reading` must have only just begun. */
async function checkClock(reading: Promise<number>): Promise<Result> {
  const before = Date.now();
  const theirs = await reading;
  if (Number.isNaN(theirs)) return warning('not known: the answer carried no time');
  // The reading was made at some point of the call, and may be up to a second old.
  const [ahead, behind] = [theirs - Date.now(), before - SECOND - theirs];
  if (Math.max(ahead, behind) <= MAX_SKEW) return ok(`within ${formatSpan(MAX_SKEW)} of this machine's`);
  const detail = `about ${formatSpan(Math.max(ahead, behind))} ${ahead > 0 ? 'ahead of' : 'behind'} this machine's`;
  return failed(detail, 'Run NTP on both machines. A deadline is only as right as the clocks that read it.');
}

async function checkCluster(flags: OperatorFlags, settings: Settings): Promise<Findings> {
  let kube: KubeClient;
  try {
    kube = KubeClient.connect(flags);
    await kube.serverTime().catch((error: unknown) => Promise.reject(new Error(`${kube.server}: ${messageOf(error)}`)));
  } catch (error) {
    return { checks: [{ check: 'cluster', ...failed(error, CREDENTIALS_FIX) }] };
  }
  // Without the permission to read it, the check of permissions says so.
  const identity = await identify(kube).catch(() => undefined);
  const registry = new KindRegistry(kube, settings);
  const found = await check('kinds', checkKinds(registry, settings));
  const named = [...registry.kinds.values()];
  // Settings that name only namespaces get no line about kinds.
  const kinds = found.result === 'ok' && named.length === 0 ? [] : [found];
  const { required, optional } = permissionsFor(settings, named, registry.installed);
  required.push(...rancherPermissions(settings, registry.installed));
  const rest = await Promise.all([
    check("API server's clock", checkClock(kube.serverTime())),
    check('permissions', checkPermissions(kube, required, optional), CREDENTIALS_FIX),
    checkInstallation(kube, settings),
    checkPause(kube, settings),
    checkProbes(kube, settings),
    checkForges(kube, settings),
  ]);
  return { checks: [{ check: 'cluster', ...ok(kube.server) }, ...kinds, ...rest.flat()], identity };
}

async function checkPermissions(kube: KubeClient, required: Permission[], optional: Permission[]): Promise<Result> {
  const [lacking, spare] = await Promise.all([deniedPermissions(kube, required), deniedPermissions(kube, optional)]);
  const missing = [...new Set([...lacking, ...spare].map(describePermission))].join(', ');
  const fix = "Grant them to the worker's service account. With the Helm chart, add this to the values that you have:";
  if (lacking.length > 0) return { ...failed(`missing: ${missing}`, fix), values: valuesToGrant(lacking) };
  if (spare.length > 0) return { ...warning(`optional, and missing: ${missing}`, fix), values: valuesToGrant(spare) };
  return ok('these credentials have all that these settings need');
}

async function checkKinds(registry: KindRegistry, settings: Settings): Promise<Result> {
  await registry.refresh();
  if (settings.allowLabels.length > 0 || settings.rules.some(({ setup, teardown }) => setup ?? teardown))
    await registry.discover();
  const missing = new Set([...registry.missing, ...unknownEnvironmentKinds(settings, registry.installed)]);
  if (missing.size === 0) return ok(sample([...registry.kinds.keys()]));
  const fix = 'Compare with `kubectl api-resources -o name`. A worker picks a kind up when it arrives.';
  return warning(`not installed: ${[...missing].join(', ')}`, fix);
}

/** No check unless deletion is paused. */
async function checkPause(kube: KubeClient, settings: Settings): Promise<Check[]> {
  // Without the permission to read it, the check of permissions says so.
  const namespace = await kube.namespace(PAUSE_NAMESPACE).catch(() => undefined);
  const pauses = pausesOf(settings, pausedUntil(namespace?.metadata), kube.clock.now());
  return pauses.length > 0 ? [{ check: 'pause', ...warning(pauses.join(', and ')) }] : [];
}

function show(checks: Check[]): string {
  const marks = { ok: colors.green('ok     '), warning: colors.yellow('warning'), failed: colors.red('failed ') };
  return checks
    .flatMap(({ check, result, detail, fix, values }) => [
      `${marks[result]}  ${check}: ${printable(detail)}`,
      ...(fix ? [`         ${fix}`] : []),
      // Not indented, so that it can be pasted.
      ...(values ? ['', values, ''] : []),
    ])
    .join('\n');
}
