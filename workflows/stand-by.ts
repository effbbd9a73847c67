// The last seconds before a deadline. An activity waits in a worker for the moment itself, so that no workflow task
// lies between the deadline and the delete.
import { CancellationScope, condition } from '@temporalio/workflow';
import { sleepUntil } from './alarm.js';
import type { Inbox } from './inbox.js';

/** Returns the result of the pass, or undefined if the workflow has to make one itself. */
export async function standBy<T>(
  at: number,
  pass: (at: number) => Promise<T | undefined>,
  inbox: Inbox,
): Promise<T | undefined> {
  let result: T | undefined;
  let over = false;
  const scope = new CancellationScope();
  const attempt = async (): Promise<void> => {
    result = await pass(at).catch(() => undefined);
    // A worker that is stopping gives the pass back early.
    if (!result && !over && Date.now() < at) await sleepUntil(at, 'Deadline');
  };
  scope.run(attempt).then(
    () => (over = true),
    () => {},
  );
  // Past the deadline, a nudge is most likely the echo of the delete, and must not cost its result.
  await condition(() => over || !inbox.isEmpty || (inbox.nudged && Date.now() < at));
  // The signal guarantee rests on this: the task that takes a letter in also cancels the pass.
  over = true;
  scope.cancel();
  return result;
}
