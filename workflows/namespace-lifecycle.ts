import { log, rootCause } from '@temporalio/workflow';
import type { Result } from '../activities/index.js';
import type { NamespaceFinding } from '../activities/namespace.js';
import type { Memory } from '../model/lifecycle.js';
import type { Announcement } from '../model/notices.js';
import { type Letter, parseLifecycleInput, type RequestType } from '../model/requests.js';
import type { Status } from '../model/status.js';
import { showTime } from '../model/time.js';
import { announcing, lengthy, quick, recorded, waiting } from './calls.js';
import type { LifecycleInput } from './contract.js';
import { atDesk, type Carried, type Desk } from './desk.js';
import { orFail } from './start.js';

const REQUESTS: RequestType[] = ['up', 'extend', 'cancel', 'resume', 'expire', 'done'];

/** The clock and the writer of one ephemeral namespace. It ends when the namespace is gone, or released. */
export async function namespaceLifecycle(input: LifecycleInput, carried?: Carried<Memory>): Promise<Status> {
  const { name, adopt } = orFail(() => parseLifecycleInput(input));

  return atDesk<Memory>(
    { subject: { kind: 'namespace', name }, requests: REQUESTS, memory: {}, carried },
    async (desk) => {
      const started = adopt ? undefined : desk.inbox.postFirst('up', input);
      const webhooks = new Webhooks();
      const isOver = (): boolean => desk.isFinished && webhooks.idle;
      const ahead = (at: number): Promise<Result<NamespaceFinding> | undefined> =>
        waiting(`Delete it at ${showTime(at)} if it is still due`, at).tendNamespaceAt({
          name,
          memory: desk.memory,
          at,
        });
      let made: Result<NamespaceFinding> | undefined;
      do {
        const finding = made ? desk.conclude(made) : await desk.pass((letters) => tend(name, desk, letters));
        for (const announcement of finding?.announcements ?? []) webhooks.send(announcement);
        if (started?.answer?.result === 'refused' && desk.inbox.isEmpty) return desk.fail(started.answer.text);
        made = await desk.sleep({ name, adopt: true }, { until: isOver, busy: !webhooks.idle, ahead });
      } while (!isOver());
      return desk.finish();
    },
  );
}

function tend(
  name: string,
  desk: Desk<Memory>,
  letters: Letter[],
): { running: Promise<Result<NamespaceFinding>>; local?: boolean } {
  const { memory, permit } = desk;
  const label = letters.length > 1 ? `Write ${letters.length} signals` : letters[0] && `Write ${letters[0].type}`;
  if ((memory.stuckAt ?? Infinity) <= Date.now()) {
    return { running: lengthy(label ?? 'Find what holds it').tendNamespace({ name, memory, letters, thorough: true }) };
  }
  if (label) return { running: recorded(label).tendNamespace({ name, memory, letters }) };
  const due = (memory.deadline ?? Infinity) <= Date.now() && memory.farewell === undefined;
  return {
    running: quick(due ? 'Delete it if it is still due' : 'Read the namespace').tendNamespace({ name, memory, permit }),
    local: true,
  };
}

/** Sent beside the loop, so that a dead webhook delays nothing. */
class Webhooks {
  private sending = 0;

  get idle(): boolean {
    return this.sending === 0;
  }

  send(announcement: Announcement): void {
    this.sending += 1;
    void announcing(`Announce: ${announcement.event}`)
      .announce(announcement)
      .catch((error: Error) => log.warn(`${announcement.name}: not announced: ${rootCause(error)}`))
      .finally(() => (this.sending -= 1));
  }
}
