import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Deletion } from '../activities/context.js';
import { SECOND } from '../model/duration.js';
import type { Settings } from '../model/settings.js';
import type { Status } from '../model/status.js';
import type { WatchHealth } from './watcher/watches.js';

export interface Vitals {
  watches(): WatchHealth[];
  isReady(): Promise<boolean>;
}

/** A deadline that has only just passed is being acted on, and the list of workflows lags a little. */
const OVERDUE_AFTER = 10 * SECOND;

/** No metric has a label for each namespace: there is no end to those. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly lateness: Histogram;
  private readonly deletions: Counter<'kind' | 'cause'>;
  private readonly census: Record<'overdue' | 'stuck' | 'blocked', Gauge>;

  constructor({ cluster, paused }: Settings, vitals: Vitals) {
    const registers = [this.registry];
    const gauge = (
      name: string,
      help: string,
      collect?: (gauge: Gauge) => void | Promise<void>,
      labelNames: string[] = [],
    ): Gauge =>
      new Gauge({
        name,
        help,
        labelNames,
        registers,
        collect() {
          return collect?.(this);
        },
      });
    this.registry.setDefaultLabels({ curfew_cluster: cluster });
    this.lateness = new Histogram({
      name: 'curfew_deletion_lateness_seconds',
      help: 'From a deadline to the API server accepting the delete.',
      buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800],
      registers,
    });
    this.deletions = new Counter({
      name: 'curfew_deletions_total',
      help: 'Objects deleted and namespaces finalized.',
      labelNames: ['kind', 'cause'],
      registers,
    });
    this.census = {
      overdue: gauge('curfew_overdue_namespaces', 'Namespaces past their deadline whose delete is not yet accepted.'),
      stuck: gauge('curfew_stuck_namespaces', 'Namespaces that are stuck in Terminating.'),
      blocked: gauge('curfew_blocked_namespaces', 'Namespaces kept because of a bad value, or protected.'),
    };
    gauge('curfew_paused', '1 while the settings pause deletion.').set(Number(paused));
    gauge('curfew_worker_ready', '1 while /readyz answers 200.', async (ready) =>
      ready.set(Number(await vitals.isReady())),
    );
    const setAges = (ages: Gauge): void => {
      for (const { name, currentAt } of vitals.watches()) ages.set({ watch: name }, (Date.now() - currentAt) / SECOND);
    };
    gauge('curfew_watch_age_seconds', 'Since a watch was last known to be up to date.', setAges, ['watch']);
  }

  /** The process's own metrics cost a little all the time, so they are gathered only where they are served. */
  includeProcess(): void {
    collectDefaultMetrics({ register: this.registry });
  }

  deleted({ kind, cause, deadline }: Deletion): void {
    this.deletions.inc({ kind, cause });
    if (deadline !== undefined) this.lateness.observe((Date.now() - deadline) / SECOND);
  }

  /** Counts from all open workflows, so every worker reports the whole cluster. */
  count(statuses: Status[]): void {
    const namespaces = statuses.filter(({ kind }) => kind === 'namespace');
    const isOverdue = ({ state, deadline }: Status): boolean =>
      ['waiting', 'grace', 'held', 'due'].includes(state) && Date.parse(deadline ?? '') + OVERDUE_AFTER < Date.now();
    const stuck = statuses.filter(({ state }) => state === 'stuck').map(({ name }) => name);
    this.census.overdue.set(namespaces.filter(isOverdue).length);
    this.census.blocked.set(namespaces.filter(({ state }) => state === 'blocked').length);
    this.census.stuck.set(new Set(stuck).size);
  }

  text(): Promise<string> {
    return this.registry.metrics();
  }
}
