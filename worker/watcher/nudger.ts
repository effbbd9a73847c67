// Tells workflows to look again. A nudge carries nothing, so a doubled or late one does no harm.
import { WorkflowNotFoundError } from '@temporalio/client';
import pLimit from 'p-limit';
import type { Link } from '../../client/temporal.js';
import { SECOND } from '../../model/duration.js';
import { messageOf } from '../../model/text.js';
import {
  adoptingOptionsOf,
  LOOK_SIGNAL,
  type Subject,
  WORKFLOW_TYPES,
  workflowIdOf,
} from '../../workflows/contract.js';
import type { Logger } from '../logger.js';

/** `start` also starts the workflow if it is missing; `signal` reaches only one that is open. */
export type Nudge = 'start' | 'signal' | 'skip';

/** Long enough to merge a flurry of events, and for a workflow to report a write of its own. */
const GATHERING_TIME = 100;

export class Nudger {
  private readonly pending = new Map<string, { timer: NodeJS.Timeout; at: number }>();
  private readonly limit = pLimit(8);
  private warnedAt = 0;

  constructor(
    private readonly link: Link,
    private readonly signal: AbortSignal,
    private readonly logger: Logger,
  ) {
    signal.addEventListener('abort', () => {
      for (const { timer } of this.pending.values()) clearTimeout(timer);
      this.limit.clearQueue();
    });
  }

  /** Nudges after a moment, and keeps trying until Temporal has it. `choose` is asked last, on what is known by then. */
  schedule(subject: Subject, choose: () => Nudge, delay = GATHERING_TIME): void {
    const id = workflowIdOf(this.link.cluster, subject);
    const at = Date.now() + delay;
    const queued = this.pending.get(id);
    if (this.signal.aborted || (queued && queued.at <= at)) return;
    clearTimeout(queued?.timer);
    const deliver = async (): Promise<void> => {
      this.pending.delete(id);
      await this.send(subject, choose()).catch((error: unknown) => {
        if (Date.now() - this.warnedAt > 30 * SECOND) {
          this.logger.warn(`cannot wake ${id}, and will retry: ${messageOf(error)}`);
          this.warnedAt = Date.now();
        }
        this.schedule(subject, choose, SECOND);
      });
    };
    this.pending.set(id, { at, timer: setTimeout(() => void this.limit(deliver), Math.min(delay, 2 ** 31 - 1)) });
  }

  cancel(subject: Subject): void {
    const id = workflowIdOf(this.link.cluster, subject);
    clearTimeout(this.pending.get(id)?.timer);
    this.pending.delete(id);
  }

  async send(subject: Subject, nudge: Nudge): Promise<void> {
    if (nudge === 'skip' || this.signal.aborted) return;
    const options = adoptingOptionsOf(this.link.cluster, subject);
    await this.link.call(async ({ workflow }) => {
      if (nudge === 'start') {
        await workflow.signalWithStart(WORKFLOW_TYPES[subject.kind], { ...options, signal: LOOK_SIGNAL });
        return;
      }
      await workflow
        .getHandle(options.workflowId)
        .signal(LOOK_SIGNAL)
        .catch((error: unknown) => {
          if (!(error instanceof WorkflowNotFoundError)) throw error;
        });
    }, 10 * SECOND);
  }

  /** Starts a workflow that seems to be missing. If it is open after all, its history gains nothing. */
  async adopt(subject: Subject): Promise<void> {
    if (this.signal.aborted) return;
    const options = adoptingOptionsOf(this.link.cluster, subject);
    await this.link.call(
      ({ workflow }) =>
        workflow.start(WORKFLOW_TYPES[subject.kind], { ...options, workflowIdConflictPolicy: 'USE_EXISTING' }),
      10 * SECOND,
    );
  }
}
