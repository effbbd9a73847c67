// Starts a finalizer for each namespace that is stuck, and wakes it when the namespace changes.
import { ABSENT } from '../../model/lifecycle/fingerprint.js';
import { stuckTime } from '../../model/kubernetes/terminating.js';
import type { WatchContext } from './context.js';
import type { NamespaceCache, NamespaceEntry } from './namespace-cache.js';
import { type Again, GATHERING_TIME } from './work-queue.js';

export class FinalizerWatcher {
  constructor(
    private readonly context: WatchContext,
    private readonly namespaces: NamespaceCache,
  ) {}

  isNeeded(name: string): boolean {
    return (
      !!this.namespaces.entry(name)?.termination?.getsFinalizer && this.namespaces.stuckAt(name) <= this.context.now()
    );
  }

  /** For a worker that has just started. */
  scheduleChecks(): void {
    for (const name of this.namespaces.names()) {
      if (this.namespaces.entry(name)?.termination?.getsFinalizer && !this.isNeeded(name)) this.enqueue(name, 0);
    }
  }

  changed(name: string, before: NamespaceEntry | undefined): void {
    const { settings, queue, workflows, now } = this.context;
    const after = this.namespaces.entry(name)?.termination;
    const termination = after ?? before?.termination;
    if (!termination || after?.resourceVersion === before?.termination?.resourceVersion) return;
    const left = termination.getsFinalizer ? stuckTime(termination, settings.finalize.after) - now() : 0;
    // Most namespaces go before they are stuck, and so have no finalizer to tell.
    if (!after && left > 0) queue.cancel(workflows.idOf({ kind: 'finalizer', name }));
    else this.enqueue(name, Math.max(left, GATHERING_TIME));
  }

  private enqueue(name: string, delay: number): void {
    const { queue, workflows } = this.context;
    queue.add(workflows.idOf({ kind: 'finalizer', name }), () => this.sync(name), delay);
  }

  private async sync(name: string): Promise<Again> {
    const { workflows, now } = this.context;
    const subject = { kind: 'finalizer', name } as const;
    const { termination } = this.namespaces.entry(name) ?? {};
    const wanted = this.isNeeded(name);
    if (termination?.getsFinalizer && !wanted) return { after: this.namespaces.stuckAt(name) - now() };
    return (await workflows.ensure(subject, wanted)) && workflows.wake(subject, termination?.resourceVersion ?? ABSENT);
  }
}
