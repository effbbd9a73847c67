// The dry runs: `plan` and `gc --dry-run`. They need no Temporal, and write nothing.
import { type Forecast, forecastConfigMaps, forecastNamespaces } from '../../activities/forecast.js';
import { Cluster } from '../../activities/kube/cluster.js';
import { note, report, showDeadline, table, timeLeft } from '../../client/cli/output.js';
import { bySoonest } from '../../model/status.js';
import { loadSettings } from '../settings.js';
import type { OperatorFlags } from './flags.js';

/** With a namespace, only its ConfigMaps. */
export async function runPlan(flags: OperatorFlags, namespace?: string): Promise<void> {
  const settings = loadSettings(flags);
  const cluster = Cluster.connect(flags);
  const parts = await Promise.all([
    namespace === undefined ? forecastNamespaces(cluster, settings) : [],
    forecastConfigMaps(cluster, settings, namespace),
  ]);
  const forecasts = parts.flat().toSorted(bySoonest);
  report(forecasts, flags, show);
  if (forecasts.length === 0)
    note(`Nothing in ${namespace ?? cluster.server} has opted in, so nothing would be deleted.`);
  else if (settings.paused)
    note('These settings pause deletion: the deadlines would pass, and nothing would be deleted.');
}

function show(forecasts: Forecast[]): string {
  const rows = forecasts.map(({ kind, name, namespace, state, deadline, reason }) => [
    `${kind}/${name}${namespace === undefined ? '' : ` -n ${namespace}`}`,
    state,
    state === 'in-use' || state === 'ignored' ? '-' : timeLeft({ state, deadline }),
    showDeadline(deadline),
    reason,
  ]);
  return rows.length > 0 ? table(['NAME', 'STATE', 'LEFT', 'DEADLINE', 'WHY'], rows) : '';
}
