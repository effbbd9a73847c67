// Compares what the worker watches with Temporal's list of open workflows. That repairs a Terminate, a lost database,
// and any event that was missed while no worker ran.
import type { Execution } from '../../client/statuses.js';
import type { Status } from '../../model/status/status.js';
import { isTarget } from '../../model/status/subject.js';
import { type Subject, workflowIdOf } from '../../model/contract.js';
import type { ConfigWatcher } from './configmaps.js';
import type { FinalizerWatcher } from './finalizers.js';
import type { LifecycleWatcher } from './lifecycles.js';
import type { Targets } from './targets.js';

/** The list is a separate store, and can show a workflow that is long gone. Each resync checks this many entries. */
const VERIFIED_AT_ONCE = 200;

export interface Differences {
  missing: Subject[];
  behind: Subject[];
  /** Listed or not, these are to be looked up one by one. */
  unverified: Subject[];
}

/** What a resync keeps of an open workflow. */
export interface OpenWorkflow extends Pick<Status, 'state' | 'awaitingApproval'> {
  subject: Subject;
  seen?: string;
  /** NaN if it has none. */
  deadline: number;
}

export function openWorkflowOf({
  subject,
  seen,
  status: { state, awaitingApproval, deadline },
}: Execution): OpenWorkflow {
  return { subject, seen, state, awaitingApproval, deadline: Date.parse(deadline ?? '') };
}

const keyOf = (subject: Subject): string => workflowIdOf('', subject);

export class Resync {
  /** How many more resyncs wake the reapers and finalizers that something held up. They publish no fingerprint. */
  private wakings = 1;
  private isFirst = true;
  private verifiedUpTo = '';

  constructor(
    private readonly targets: Targets,
    private readonly lifecycles: LifecycleWatcher,
    private readonly finalizers: FinalizerWatcher,
    private readonly configs: ConfigWatcher,
  ) {}

  /** `open` is undefined while Temporal cannot list workflows. */
  compare(open: OpenWorkflow[] | undefined): Differences {
    const wanted = this.wanted();
    const listed = new Set(open?.map(({ subject }) => keyOf(subject)));
    const differences = {
      missing: open ? wanted.filter((subject) => !listed.has(keyOf(subject))) : [],
      behind: (open ?? []).filter((execution) => this.isBehind(execution)).map(({ subject }) => subject),
      unverified: !open && this.isFirst ? wanted : this.nextToVerify(wanted),
    };
    if (open && this.wakings > 0) this.wakings -= 1;
    if (this.isFirst) this.begin(open ?? []);
    return differences;
  }

  /** The list lags, so one that met the pause at the last moment shows only in the second resync. */
  pauseEnded(): void {
    this.wakings = 2;
  }

  /** Whether this subject should have a workflow. */
  isWanted(subject: Subject): boolean {
    const { kind, name } = subject;
    if (isTarget(subject)) return this.targets.has(subject);
    return kind === 'finalizer' ? this.finalizers.isNeeded(name) : kind === 'config' && this.configs.has(name);
  }

  private begin(open: OpenWorkflow[]): void {
    const { targets, lifecycles, finalizers } = this;
    lifecycles.scheduleChecks();
    finalizers.scheduleChecks();
    const deadlines = new Map(open.map(({ subject, deadline }) => [keyOf(subject), deadline]));
    for (const subject of targets.subjects())
      targets.breaker.update(subject, targets.summary(subject), deadlines.get(keyOf(subject)));
    this.isFirst = !targets.isSynced || !targets.objects.isStarted;
    targets.breaker.isComplete = !this.isFirst;
  }

  private wanted(): Subject[] {
    const { targets, finalizers, configs } = this;
    const stuck = targets.namespaces.names().filter((name) => finalizers.isNeeded(name));
    return [
      ...targets.subjects(),
      ...stuck.map((name) => ({ kind: 'finalizer', name }) as const),
      ...configs.names().map((name) => ({ kind: 'config', name }) as const),
    ];
  }

  private nextToVerify(wanted: Subject[]): Subject[] {
    const rest = wanted
      .map((subject) => ({ subject, key: keyOf(subject) }))
      .filter(({ key }) => key > this.verifiedUpTo)
      .toSorted((a, b) => (a.key < b.key ? -1 : 1));
    const last = rest.length > VERIFIED_AT_ONCE ? rest[VERIFIED_AT_ONCE - 1] : undefined;
    this.verifiedUpTo = last?.key ?? '';
    return rest.slice(0, VERIFIED_AT_ONCE).map(({ subject }) => subject);
  }

  private isBehind({ subject, seen, state }: OpenWorkflow): boolean {
    const { targets, lifecycles, configs } = this;
    const wakesHeldUp = this.wakings > 0;
    if (subject.kind === 'config')
      return configs.synced && (!configs.has(subject.name) || (wakesHeldUp && state === 'due'));
    // One that a person started is not told of a namespace that goes before it is stuck.
    if (subject.kind === 'finalizer' && targets.isSynced && !targets.namespaces.entry(subject.name)) return true;
    if (!isTarget(subject)) return wakesHeldUp && ['stuck', 'due', 'blocked'].includes(state);
    // One that has yet to see anything is about to reconcile anyway.
    return Boolean(seen) && targets.knows(subject) && !lifecycles.isCurrent(subject, seen);
  }
}
