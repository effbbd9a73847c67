import { randomUUID } from 'node:crypto';
import { missingPermissions } from '../../activities/access.js';
import { Cluster } from '../../activities/kube/cluster.js';
import { colors, report } from '../../client/cli/output.js';
import { Link, temporalTarget } from '../../client/temporal.js';
import { formatSpan, SECOND } from '../../model/duration.js';
import { permissionsFor } from '../../model/permissions.js';
import type { Settings } from '../../model/settings.js';
import { messageOf, printable } from '../../model/text.js';
import { BINDING_TYPE, bindingIdOf } from '../../workflows/contract.js';
import { boundCluster, type ClusterIdentity, identify, WrongCluster } from '../binding.js';
import { REGISTER_COMMAND, searchAttributeProblem } from '../search-attributes.js';
import { loadSettings } from '../settings.js';
import type { OperatorFlags } from './flags.js';

interface Check {
  check: string;
  result: 'ok' | 'warning' | 'failed';
  detail: string;
  fix?: string;
}

type Verdict = Omit<Check, 'check'>;

const ok = (detail: string): Verdict => ({ result: 'ok', detail });
const MAX_SKEW = 2 * SECOND;
const CREDENTIALS_FIX = 'Check KUBECONFIG and --context: `kubectl get namespaces` should work.';

/** A check that throws has failed. */
async function check(name: string, run: () => Promise<Verdict>, fix?: string): Promise<Check> {
  return {
    check: name,
    ...(await run().catch((error: unknown): Verdict => ({ result: 'failed', detail: messageOf(error), fix }))),
  };
}

export async function runDoctor(flags: OperatorFlags): Promise<void> {
  const settings = loadSettings(flags);
  const [temporal, kube] = await Promise.all([checkTemporal(settings), checkCluster(flags, settings)]);
  const checks = [...temporal.checks, ...kube.checks];
  const [{ bound }, { identity }] = [temporal, kube];
  if (bound && identity) {
    const wrong: Verdict = { result: 'failed', detail: new WrongCluster(settings.cluster, bound, identity).message };
    checks.push({
      check: 'cluster name',
      ...(bound.uid === identity.uid ? ok(`"${settings.cluster}" serves this cluster`) : wrong),
    });
  }
  report(checks, flags, show);
  if (checks.some(({ result }) => result === 'failed')) process.exitCode = 1;
}

async function checkTemporal({ cluster }: Settings): Promise<{ checks: Check[]; bound?: ClusterIdentity }> {
  let link: Link | undefined;
  let bound: ClusterIdentity | undefined;
  const reached = await check('Temporal', async () => {
    link = await Link.open(temporalTarget(), cluster);
    bound = await boundCluster(link);
    return ok(`${link.target.connection.address}, namespace ${link.target.namespace}`);
  });
  const open = link;
  const rest = open &&
    reached.result === 'ok' && [
      check('worker', async () =>
        (await open.hasWorker()) ? ok('a worker answers') : { result: 'failed', detail: open.noWorker },
      ),
      check('search attributes', async () => {
        const problem = await searchAttributeProblem(open);
        if (problem === undefined) return ok('registered');
        const first = problem.endsWith('another type') ? 'Remove it, then' : 'Start a worker, or';
        return { result: 'warning', detail: problem, fix: `${first} run: ${REGISTER_COMMAND}` };
      }),
      check("Temporal's clock", () => checkClock(() => temporalClock(open))),
    ];
  const checks = [reached, ...(await Promise.all(rest || []))];
  await open?.close();
  return { checks, bound };
}

/** Temporal tells its time only by stamping something, so this starts a workflow that nobody runs and that times out. */
async function temporalClock(link: Link): Promise<number> {
  const taskQueue = `${bindingIdOf(link.cluster)}-clock`;
  const options = {
    // A shared id could find an earlier doctor's workflow, and its older time.
    workflowId: `${taskQueue}-${randomUUID()}`,
    taskQueue,
    workflowExecutionTimeout: SECOND,
    staticSummary: 'curfew doctor reading the clock',
  };
  const { startTime } = await link.call(async ({ workflow }) =>
    (await workflow.start(BINDING_TYPE, options)).describe(),
  );
  return startTime.getTime();
}

async function checkClock(read: () => Promise<number>): Promise<Verdict> {
  const before = Date.now();
  const theirs = await read();
  if (Number.isNaN(theirs)) return { result: 'warning', detail: 'not known: the answer carried no time' };
  // The reading was made at some point of the call, and may be up to a second old.
  const [ahead, behind] = [theirs - Date.now(), before - SECOND - theirs];
  if (Math.max(ahead, behind) <= MAX_SKEW) return ok(`within ${formatSpan(MAX_SKEW)} of this machine's`);
  const detail = `about ${formatSpan(Math.max(ahead, behind))} ${ahead > 0 ? 'ahead of' : 'behind'} this machine's`;
  return {
    result: 'failed',
    detail,
    fix: 'Run NTP on both machines. A deadline is only as right as the clocks that read it.',
  };
}

async function checkCluster(
  flags: OperatorFlags,
  settings: Settings,
): Promise<{ checks: Check[]; identity?: ClusterIdentity }> {
  let cluster: Cluster | undefined;
  let identity: ClusterIdentity | undefined;
  const reach = async (): Promise<Verdict> => {
    cluster = Cluster.connect(flags);
    const { server } = cluster;
    await cluster.clock().catch((error: unknown) => {
      throw new Error(`${server}: ${messageOf(error)}`);
    });
    // Without the permission to read it, the next check says so.
    identity = await identify(cluster).catch(() => undefined);
    return ok(server);
  };
  const reached = await check('cluster', reach, CREDENTIALS_FIX);
  const open = cluster;
  if (!open || reached.result !== 'ok') return { checks: [reached] };
  const { required, optional } = permissionsFor(settings);
  const rest = await Promise.all([
    check("API server's clock", () => checkClock(() => open.clock())),
    check(
      'permissions',
      async () => {
        const [lacking, spare] = await Promise.all([
          missingPermissions(open, required),
          missingPermissions(open, optional),
        ]);
        const fix = "Grant them to the worker's service account. The Helm chart's rbac values do that.";
        if (lacking.length > 0)
          return { result: 'failed', detail: `missing: ${[...lacking, ...spare].join(', ')}`, fix };
        return spare.length > 0
          ? { result: 'warning', detail: `optional, and missing: ${spare.join(', ')}`, fix }
          : ok('these credentials have all that these settings need');
      },
      CREDENTIALS_FIX,
    ),
  ]);
  return { checks: [reached, ...rest], identity };
}

function show(checks: Check[]): string {
  const marks = { ok: colors.green('ok     '), warning: colors.yellow('warning'), failed: colors.red('failed ') };
  return checks
    .map(
      ({ check, result, detail, fix }) =>
        `${marks[result]}  ${check}: ${printable(detail)}${fix ? `\n         ${fix}` : ''}`,
    )
    .join('\n');
}
