import { Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Deletion } from '../activities/shared/dependencies.js';
import type { Released } from '../model/environment/sleep.js';
import { SECOND } from '../model/values/duration.js';
import type { OpenWorkflow } from './watcher/resync.js';
import type { WatchHealth } from './watcher/watches.js';

/** What the gauges show of the worker at each scrape. */
interface Health {
  watches: WatchHealth[];
  isPaused: boolean;
  awaitingApproval: number;
  isReady: boolean;
  asleep: { name: string; team?: string }[];
}

/** A deadline that has only just passed is being acted on, and the list of workflows lags a little. */
const OVERDUE_AFTER = 10 * SECOND;

/** Namespaces come and go without end, so only one gauge names them, and only while they sleep. */
export class Metrics {
  readonly registry = new Registry();
  readonly scheduledDeleteFailures = this.counter(
    'curfew_scheduled_delete_failures_total',
    'Deletes that were held up by a failed call to Temporal, or taken over from a silent worker.',
  );
  readonly lost = this.counter(
    'curfew_lost_notifications_total',
    'Warnings and other messages that never reached their webhook.',
  );
  readonly webhookFailures = this.counter(
    'curfew_webhook_failures_total',
    'POSTs that a webhook refused or did not answer, but for a passing 429.',
  );
  readonly forgeAnswers = this.counter(
    'curfew_forge_answers_total',
    'Questions about pull requests, by how the forge answered: clear, unchanged or unclear.',
    'forge',
    'result',
  );
  private readonly coreHours = this.counter(
    'curfew_released_core_hours_total',
    'CPU that stopped pods had requested, times the length of each sleep that has ended.',
    'team',
  );
  private readonly gibibyteHours = this.counter(
    'curfew_released_gib_hours_total',
    'Memory that stopped pods had requested, times the length of each sleep that has ended.',
    'team',
  );
  private readonly deletions = this.counter(
    'curfew_deletions_total',
    'Objects deleted and namespaces finalized.',
    'kind',
    'cause',
  );
  private readonly lateness = new Histogram({
    name: 'curfew_deletion_lateness_seconds',
    help: 'From a deadline to the API server accepting the delete.',
    buckets: [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800],
    registers: [this.registry],
  });
  private readonly gauges = {
    overdue: this.gauge(
      'curfew_overdue_namespaces',
      'Namespaces past their deadline whose delete is not yet accepted.',
    ),
    overdueObjects: this.gauge('curfew_overdue_objects', 'Objects of other kinds in that position.'),
    stuck: this.gauge('curfew_stuck_namespaces', 'Namespaces that are stuck in Terminating.'),
    blocked: this.gauge('curfew_blocked_namespaces', 'Namespaces kept because of a bad value, or protected.'),
    asleep: this.gauge('curfew_namespace_asleep', '1 for each namespace that sleeps.', 'namespace', 'team'),
    paused: this.gauge('curfew_paused', '1 while deletion is paused.'),
    awaitingApproval: this.gauge('curfew_awaiting_approval', 'Objects that the breaker holds.'),
    ready: this.gauge('curfew_worker_ready', '1 while /readyz answers 200.'),
    watchAge: this.gauge('curfew_watch_age_seconds', 'Since a watch was last known to be up to date.', 'watch'),
  };

  constructor(cluster: string) {
    this.registry.setDefaultLabels({ curfew_cluster: cluster });
  }

  deleted({ kind, cause, deadline }: Deletion, now: number): void {
    this.deletions.inc({ kind, cause });
    if (deadline !== undefined) this.lateness.observe((now - deadline) / SECOND);
  }

  released({ team = '', coreHours, gibibyteHours }: Released): void {
    this.coreHours.inc({ team }, coreHours);
    this.gibibyteHours.inc({ team }, gibibyteHours);
  }

  /** Counts from all open workflows, so every worker reports the whole cluster. */
  count(open: OpenWorkflow[], now: number): void {
    const namespaces = open.filter(({ subject }) => subject.kind === 'namespace');
    const isOverdue = ({ state, deadline }: OpenWorkflow): boolean =>
      ['waiting', 'grace', 'held', 'due'].includes(state) && deadline + OVERDUE_AFTER < now;
    const stuck = open.flatMap(({ subject, state }) =>
      subject.kind !== 'object' && state === 'stuck' ? subject.name : [],
    );
    this.gauges.overdue.set(namespaces.filter(isOverdue).length);
    this.gauges.overdueObjects.set(open.filter((each) => each.subject.kind === 'object' && isOverdue(each)).length);
    this.gauges.blocked.set(namespaces.filter((each) => each.state === 'blocked' && !each.awaitingApproval).length);
    this.gauges.stuck.set(new Set(stuck).size);
  }

  text({ watches, isPaused, awaitingApproval, isReady, asleep }: Health): Promise<string> {
    this.gauges.asleep.reset();
    this.gauges.watchAge.reset();
    for (const { name, team = '' } of asleep) {
      this.gauges.asleep.set({ namespace: name, team }, 1);
      // Prometheus sees no increase in a counter that begins above 0.
      this.released({ team, coreHours: 0, gibibyteHours: 0 });
    }
    this.gauges.paused.set(Number(isPaused));
    this.gauges.awaitingApproval.set(awaitingApproval);
    this.gauges.ready.set(Number(isReady));
    for (const { name, currentAt } of watches)
      this.gauges.watchAge.set({ watch: name }, (performance.now() - currentAt) / SECOND);
    return this.registry.metrics();
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name, help, labelNames, registers: [this.registry] });
  }

  private gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name, help, labelNames, registers: [this.registry] });
  }
}
