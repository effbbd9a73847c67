import { CancellationScope, condition, isCancellation, sleep } from '@temporalio/workflow';
import type { Result } from '../activities/index.js';
import type { ReaperFinding } from '../activities/pods.js';
import { newReaper, type ReaperMemory } from '../model/reaping.js';
import { type Letter, parseReap, type Reap, type RequestType } from '../model/requests.js';
import { hasEnded, type Status } from '../model/status.js';
import { floorSecond } from '../model/time.js';
import { lengthy, recorded, watching } from './calls.js';
import type { ReaperInput } from './contract.js';
import { atDesk, type Carried, type Desk } from './desk.js';
import { orFail } from './start.js';

const REQUESTS: RequestType[] = ['extend', 'cancel', 'resume', 'expire'];

/** Deletes the pods that match a selector at the end of their lifetime, and ends when they are gone. */
export async function podReaper(input: ReaperInput, carried?: Carried<ReaperMemory>): Promise<Status> {
  const reap = orFail(() => parseReap(input));
  const subject = { kind: 'reaper', name: reap.name, namespace: reap.namespace } as const;

  return atDesk({ subject, requests: REQUESTS, memory: newReaper(Date.now()), carried }, async (desk) => {
    const lookout = new Lookout(reap, desk);
    do {
      const finding = await desk.pass((letters) => ({ running: tend(reap, desk, letters) }));
      if (finding?.refused) return desk.fail(finding.report.reason);
      // A pass that applies requests does not count the pods, so the first look may still be owing.
      if (finding?.answers?.length && desk.memory.uid === undefined) desk.inbox.nudged = true;
      lookout.follow();
      await desk.sleep(input);
    } while (!desk.isFinished);
    return desk.finish();
  });
}

async function tend(reap: Reap, desk: Desk<ReaperMemory>, letters: Letter[]): Promise<Result<ReaperFinding>> {
  const { memory } = desk;
  if (letters.length > 0) return recorded('Apply requests').tendPods({ reap, memory, letters });
  const due = memory.uid !== undefined && !memory.draining && Date.parse(desk.status.deadline ?? '') <= Date.now();
  if (!due) return lengthy('Count the pods').tendPods({ reap, memory });

  const cutoff = memory.cutoff ?? floorSecond(Date.now());
  const scope = new CancellationScope();
  const running = scope.run(() =>
    lengthy('Delete the pods').tendPods({ reap, memory, permit: { ...desk.permit, cutoff } }),
  );
  // A pass over thousands of pods takes a while, and a request must still be able to save the rest.
  scope
    .run(() => condition(() => !desk.inbox.isEmpty))
    .then(
      () => scope.cancel(),
      () => {},
    );
  try {
    return await running;
  } catch (error) {
    // It may have deleted pods before it died, and their replacements must be left alone.
    desk.memory = { ...memory, cutoff, uncounted: true };
    if (!isCancellation(error)) desk.memory.unansweredAt = Date.now();
    throw error;
  } finally {
    scope.cancel();
  }
}

/** Watches the pods beside the loop, and nudges it when none is left. */
class Lookout {
  private running?: { reach: string; scope: CancellationScope };
  private failing = false;

  constructor(
    private readonly reap: Reap,
    private readonly desk: Desk<ReaperMemory>,
  ) {}

  follow(): void {
    const { memory, status } = this.desk;
    const wanted = memory.uid !== undefined && !hasEnded(status.state) && status.state !== 'blocked';
    const reach = `${memory.cutoff} ${memory.draining}`;
    if (wanted && this.running?.reach === reach) return;
    this.running?.scope.cancel();
    this.running = wanted ? { reach, scope: new CancellationScope() } : undefined;
    this.running?.scope.run(() => this.watch(memory)).catch(() => {});
  }

  private async watch(memory: ReaperMemory): Promise<void> {
    const watch = watching('Wait until the pods are gone').awaitPodsGone({ reap: this.reap, memory });
    // A watch that works says nothing, so only its lasting shows that the last failure is over.
    if (this.failing && !(await Promise.race([watch, sleep('5s', { summary: 'See if the watch holds' })]))) {
      this.report(undefined);
    }
    const { problem } = await watch;
    this.report(problem);
    if (problem !== undefined) await sleep('10s', { summary: 'Watch again' });
    this.running = undefined;
    this.desk.inbox.nudged = true;
  }

  private report(problem: string | undefined): void {
    this.failing = problem !== undefined;
    this.desk.board.warn(problem);
    this.desk.inbox.nudged = true;
  }
}
