// Notes, on a namespace that has an idle period or `sleepAfter`, the activity that would leave no trace there.
// Wakes a sleeping namespace when something is rolled out in it, so that a deploy at night works.
import type { KubeClient, ListOptions } from '../../kube/client.js';
import { CONTROLLER_REVISIONS, JOBS, NAMESPACES, PODS, REPLICA_SETS, type Resource } from '../../kube/resources.js';
import {
  activityNote,
  isRolloutSince,
  jobActivity,
  podActivity,
  replicaSetActivity,
  revisionActivity,
} from '../../model/environment/idle.js';
import { encode } from '../../model/kubernetes/annotations.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Summary } from '../../model/lifecycle/fingerprint.js';
import { SECOND } from '../../model/values/duration.js';
import type { WatchContext } from './context.js';
import type { Targets } from './targets.js';
import type { Again } from './work-queue.js';

/** Each watch's DELETED events say until when the object was active. Infinity is now. */
const SOURCES: [Resource, ListOptions, (object: KubeObject) => number][] = [
  [REPLICA_SETS, { metadataOnly: true }, replicaSetActivity],
  [CONTROLLER_REVISIONS, { metadataOnly: true }, revisionActivity],
  [JOBS, {}, jobActivity],
  // A pod leaves this watch when it ends, so its metadata is enough.
  [PODS, { metadataOnly: true, fieldSelector: 'status.phase!=Succeeded,status.phase!=Failed' }, podActivity],
];

/** The shortest time without activity after which something happens to a namespace. */
function periodOf(summary: Summary | undefined): number | undefined {
  const period =
    summary?.type === 'live' ? Math.min(summary.idle ?? Infinity, summary.sleepAfter ?? Infinity) : Infinity;
  return period === Infinity ? undefined : period;
}

export function needsActivity(summary: Summary | undefined): boolean {
  return periodOf(summary) !== undefined || (summary?.type === 'live' && summary.asleepSince !== undefined);
}

/** Undefined unless the watch shows the namespace asleep. */
function sleepOf(targets: Targets, name: string): { since: number; team?: string } | undefined {
  const summary = targets.summary({ kind: 'namespace', name });
  if (summary?.type !== 'live' || summary.asleepSince === undefined) return undefined;
  return { since: summary.asleepSince, team: summary.team };
}

export function sleepingNamespaces(targets: Targets): { name: string; team?: string }[] {
  return targets.namespaces.names().flatMap((name) => {
    const sleep = sleepOf(targets, name);
    return sleep ? { name, team: sleep.team } : [];
  });
}

export class ActivityWatcher {
  private readonly kube: KubeClient;
  private started?: Promise<unknown>;
  /** By namespace: what has yet to be written. */
  private readonly unwritten = new Map<string, number>();

  constructor(
    private readonly context: WatchContext,
    private readonly targets: Targets,
  ) {
    this.kube = context.kube.until(context.signal);
  }

  /** The watches begin when they are `wanted`, or a namespace needs them, and not before. */
  async start(wanted: boolean): Promise<void> {
    if (this.started) return;
    if (!wanted && !this.targets.namespaces.names().some((name) => needsActivity(this.summaryOf(name)))) return;
    this.started = Promise.all(
      SOURCES.map(([resource, options, activeUntil]) => {
        const showsRollouts = resource === REPLICA_SETS || resource === CONTROLLER_REVISIONS;
        const change = (object: KubeObject, deleted: boolean): void => {
          if (deleted) this.note(object.metadata.namespace ?? '', activeUntil(object));
          else if (showsRollouts) this.seeRollout(object, activeUntil(object), true);
        };
        const listed = showsRollouts ? () => this.findRollouts(resource, activeUntil) : undefined;
        // Optional, since anyone's annotation can start them: a refusal must leave the worker ready.
        const stop = new AbortController();
        return this.context.watches.start(resource, { ...options, purpose: 'activity' }, { change, listed }, stop);
      }),
    );
    await this.started;
  }

  private summaryOf(name: string): Summary | undefined {
    return this.targets.summary({ kind: 'namespace', name });
  }

  private note(name: string, until: number): void {
    if (until === -Infinity || periodOf(this.summaryOf(name)) === undefined) return;
    this.unwritten.set(name, Math.max(Math.min(until, this.kube.clock.now()), this.unwritten.get(name) ?? 0));
    this.context.queue.add(`the activity in ${name}`, () => this.write(name), 0);
  }

  private async write(name: string): Promise<Again> {
    const [at, idle] = [this.unwritten.get(name), periodOf(this.summaryOf(name))];
    if (at !== undefined && idle !== undefined) {
      const namespace = this.targets.namespace(name) ?? (await this.kube.namespace(name));
      const note = activityNote(at, idle, namespace?.metadata.annotations);
      const annotations = encode({ seenActivity: note });
      const written = namespace && note && (await this.kube.patch(NAMESPACES, namespace.metadata, { annotations }));
      if (written === 'conflict') return { backoff: { first: 50 } };
    }
    if (this.unwritten.get(name) === at) this.unwritten.delete(name);
    return undefined;
  }

  /** For a ReplicaSet or a ControllerRevision. `isEvent` says that a watch has just reported it. */
  private seeRollout(object: KubeObject, activeUntil: number, isEvent: boolean): void {
    const { workflows } = this.context;
    const subject = { kind: 'namespace', name: object.metadata.namespace ?? '' } as const;
    const { since } = sleepOf(this.targets, subject.name) ?? {};
    if (since === undefined || !isRolloutSince(since, object, activeUntil, isEvent)) return;
    // All workers give one sleep the same request id, so it is woken once, however much is rolled out.
    const input = { requester: 'a rollout', requestId: `rollout:${since}` };
    const send = async (): Promise<Again> => {
      if (sleepOf(this.targets, subject.name)?.since !== since) return undefined;
      // Without a workflow, it waits for the one that the watcher is about to start.
      return (await workflows.request(subject, 'touch', input)) ? undefined : { backoff: { first: SECOND } };
    };
    this.context.queue.add(`${workflows.idOf(subject)} ${input.requestId}`, send, 0);
  }

  /** After a gap in a watch, as when no worker ran: one list finds the rollouts in all namespaces that sleep. */
  private findRollouts(resource: Resource, activeUntil: (object: KubeObject) => number): void {
    const list = async (): Promise<Again> => {
      if (!this.targets.isSynced) return { backoff: { first: SECOND } };
      if (sleepingNamespaces(this.targets).length === 0) return undefined;
      for await (const { items } of this.kube.pages<KubeObject>(resource, { metadataOnly: true }))
        for (const object of items) this.seeRollout(object, activeUntil(object), false);
      return undefined;
    };
    this.context.queue.add(`the ${resource.plural} of sleeping namespaces`, list, 0);
  }
}
