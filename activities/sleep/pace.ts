// Many namespaces fall asleep or wake at one instant. They take turns, except those that someone has asked for.
import { RequestLimit } from '../../concurrency/request-limit.js';
import type { SleepResult } from '../../model/environment/sleep.js';
import { messageOf } from '../../model/values/text.js';
import { Pacer } from '../scheduler/pacer.js';
import type { Lane } from '../scheduler/scheduled-delete.js';
import type { Dependencies, DescribeWorkflow } from '../shared/dependencies.js';
import { stopPods } from './stop.js';
import { wakeControllers } from './wake.js';
import type { NamedSleepTask, SleepWork } from './work.js';

/** Few, since an urgent wake cannot pass the work that Kubernetes' controllers have already been given. */
const CONCURRENCY = { fresh: 4, open: 6 };

/** One worker's turns. */
export class SleepLane implements Lane {
  readonly limit = new RequestLimit(CONCURRENCY.fresh, CONCURRENCY.open);
  readonly pacer: Pacer;

  constructor(describeWorkflow: DescribeWorkflow) {
    this.pacer = new Pacer(describeWorkflow);
  }

  /** Waits for a turn, and does the whole task. */
  async run(dependencies: Dependencies, task: NamedSleepTask, signal: AbortSignal): Promise<SleepResult | undefined> {
    const release = task.isUrgent ? () => {} : await this.limit.acquire(signal);
    return carryOut({ dependencies, task, signal, endTurn: () => (release(), true) }).finally(release);
  }

  /** For a caller that has a turn. Undefined if the task needs a long wait, which is left to `run`. */
  begin(dependencies: Dependencies, task: NamedSleepTask, signal: AbortSignal): Promise<SleepResult | undefined> {
    return carryOut({ dependencies, task, signal, endTurn: () => false });
  }
}

/** A failure is a result. It throws only if it is cut short, so that Temporal hands the task on. */
async function carryOut(work: SleepWork): Promise<SleepResult | undefined> {
  const { phase, since } = work.task;
  const done = await (phase === 'stopping' ? stopPods(work) : wakeControllers(work)).catch((error: unknown) => {
    work.signal.throwIfAborted();
    return { problem: messageOf(error) };
  });
  return done && { ...done, phase, since };
}
