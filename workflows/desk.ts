// What the four workflows share: one inbox, one way to make a pass and publish it, and one way to sleep.
import {
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  rootCause,
  workflowInfo,
} from '@temporalio/workflow';
import type { Permit } from '../activities/attempt.js';
import type { Result } from '../activities/index.js';
import { MINUTE, SECOND } from '../model/duration.js';
import type { Answer, Letter, RequestType } from '../model/requests.js';
import { type Finding, hasEnded, type Note, type Status } from '../model/status.js';
import { showTime } from '../model/time.js';
import { Alarm, type Wake } from './alarm.js';
import { Board } from './board.js';
import type { Subject } from './contract.js';
import { Inbox, type InboxState } from './inbox.js';
import { standBy } from './stand-by.js';
import { checkId, refusal } from './start.js';

/** The second argument of a run that continues another. */
export interface Carried<Memory> {
  memory: Memory;
  inbox: InboxState;
  status: Status;
  retries: number;
}

export type Found<Memory> = Finding<Memory> & { fingerprint?: string };

export interface Office<Memory> {
  subject: Subject;
  requests: RequestType[];
  memory: Memory;
  carried: Carried<Memory> | undefined;
}

interface Rest<T> {
  until?: () => boolean;
  busy?: boolean;
  /** Makes the pass at the deadline `at`, having been started ahead of it. */
  ahead?: (at: number) => Promise<T | undefined>;
}

const MAX_CARRIED_LENGTH = 200 * 1024;
/** A quarter of what the server suggests. A workflow that has left the cache replays all of it before it can delete. */
const LONG_HISTORY = 1024;
/** Past this, waiting updates and webhooks no longer put continuing off. */
const OVERLONG_HISTORY = 4096;

/** Runs a workflow's loop where the Web UI's Cancel button cannot unwind it. */
export function atDesk<Memory>(office: Office<Memory>, loop: (desk: Desk<Memory>) => Promise<Status>): Promise<Status> {
  checkId(office.subject);
  const desk = new Desk(office);
  CancellationScope.current().cancelRequested.catch(() => desk.onCancelButton());
  return CancellationScope.nonCancellable(() => loop(desk));
}

export class Desk<Memory> {
  memory: Memory;
  readonly inbox: Inbox;
  readonly board: Board;
  private cancelled = false;
  private dismissed = false;
  private readonly alarm = new Alarm();
  private emptiedAt = Date.now();
  private slowAttempts = 0;
  private indexed?: boolean;
  private retries: number;
  private wake?: Wake;
  /** Whether the next pass may follow at once, with no timer between. */
  private mayHurry = false;

  constructor(private readonly office: Office<Memory>) {
    const { subject, requests, memory, carried } = office;
    this.memory = carried?.memory ?? memory;
    this.retries = carried?.retries ?? 0;
    this.board = new Board(subject, carried?.status);
    this.inbox = new Inbox(requests, () => this.board.status, carried?.inbox);
  }

  get status(): Status {
    return this.board.status;
  }

  /** For a pass that starts with an empty inbox. */
  get permit(): Permit {
    return { emptiedAt: this.emptiedAt, slowAttempts: this.slowAttempts };
  }

  /** Whether the work is over, with nobody left to answer. */
  get isFinished(): boolean {
    return this.inbox.isEmpty && (this.dismissed || (hasEnded(this.status.state) && !this.inbox.nudged));
  }

  /** Cancel holds a deadline. A workflow with none to hold just ends. */
  onCancelButton(): void {
    this.cancelled = this.office.requests.includes('cancel');
    this.dismissed = !this.cancelled;
    if (this.cancelled) this.inbox.post('cancel', { reason: 'Cancel in Temporal' }, false);
  }

  /**
   * Makes one pass with the next letters, publishes what it found and then answers them. Returns undefined if it
   * failed; the letters then stay. `local` tells whether the call kept this workflow task open, and so kept signals out.
   */
  async pass<F extends Found<Memory>>(
    call: (letters: Letter[]) => { running: Promise<Result<F>>; local?: boolean },
  ): Promise<F | undefined> {
    const letters = this.inbox.take();
    if (this.inbox.nudged && this.status.error === undefined) this.retries = 0;
    this.inbox.nudged = false;
    const { running, local } = call(letters);
    const result = await running.catch((error: Error): Result<F> => ({
      problem: `a pass was cut short: ${rootCause(error)}`,
    }));
    if (!local) this.emptiedAt = Date.now();
    this.mayHurry = !local && (letters.length > 0 || !this.mayHurry);
    return this.conclude(result, letters);
  }

  /** Publishes what a pass found, answers its letters and plans the next. */
  conclude<F extends Found<Memory>>(result: Result<F>, letters: Letter[] = []): F | undefined {
    this.indexed = result.indexed;
    const refusals = this.inbox.refusals.splice(0);
    if (result.problem !== undefined) {
      this.board.publishFailure(result.problem, { notes: refusals, indexed: result.indexed });
      this.plan({ retry: { after: result.retryAfter } });
      return undefined;
    }
    const { report, memory, answers, fingerprint, notes = [] } = result.value;
    this.memory = memory;
    const answered = (answers ?? []).map((answer, index) => noteOf(answer, letters[index]));
    this.board.publish(report, { notes: [...refusals, ...notes, ...answered], fingerprint, indexed: result.indexed });
    if (answers) this.inbox.settle(answers);
    this.plan(result.value);
    return result.value;
  }

  private plan({ wakeAt, retry, slow }: Partial<Finding<Memory>>): void {
    this.slowAttempts = slow ? this.slowAttempts + 1 : 0;
    if (retry) {
      const backoff = Math.min(SECOND * 2 ** this.retries, retry.slowly ? 5 * MINUTE : 30 * SECOND);
      this.retries += 1;
      this.wake = { at: Date.now() + Math.max(backoff, Math.min(retry.after ?? 0, 10 * MINUTE)), label: 'Look again' };
      return;
    }
    this.retries = 0;
    const { deadline } = this.status;
    const exact = wakeAt === Date.parse(deadline ?? '');
    const label = exact ? 'Deadline' : 'Look again at';
    this.wake = wakeAt === undefined ? undefined : { at: wakeAt, label: `${label} ${showTime(wakeAt)}`, exact };
  }

  /**
   * Sleeps until the last pass said to, or until a letter or a nudge arrives. A long history continues as new from
   * here, with `input`; while the workflow is `busy` with something that would be lost, that is put off. Returns the
   * result of the pass that was started `ahead`, if it was made.
   */
  async sleep<T>(
    input: unknown,
    { until = () => this.isFinished, busy = false, ahead }: Rest<T> = {},
  ): Promise<T | undefined> {
    await this.continueIfLong(input, busy);
    const stirred = (): boolean => this.inbox.nudged || this.inbox.hasNews || until();
    if (stirred() || (this.mayHurry && (this.wake?.at ?? Infinity) <= this.emptiedAt)) return undefined;
    const { wake, alarm } = this;
    alarm.set(wake, ahead !== undefined);
    await condition(() => stirred() || alarm.rang !== undefined);
    const isNear = wake && ahead && alarm.rang === 'near' && !stirred();
    const result = isNear ? await standBy(wake.at, ahead, this.inbox) : undefined;
    // Only a real wait begins a new workflow task, which brings every signal that Temporal has accepted so far.
    this.emptiedAt = Date.now();
    this.mayHurry = false;
    return result;
  }

  async finish(): Promise<Status> {
    if (this.dismissed && !hasEnded(this.status.state)) {
      this.board.publish(
        { state: 'finished', deadline: null, reason: 'cancelled in Temporal' },
        { indexed: this.indexed },
      );
    }
    await condition(allHandlersFinished);
    return this.status;
  }

  /** Fails the workflow: what it was started for is not allowed. */
  async fail(reason: string): Promise<never> {
    await this.finish();
    throw refusal(reason);
  }

  private async continueIfLong(input: unknown, busy: boolean): Promise<void> {
    const { continueAsNewSuggested, historyLength } = workflowInfo();
    // Temporal passes on only one Cancel in a run, so a new run makes the button work again.
    const wanted = continueAsNewSuggested || historyLength > LONG_HISTORY || this.cancelled;
    if (!wanted || this.dismissed || hasEnded(this.status.state)) return;
    if ((busy || (this.inbox.isAwaited && this.retries === 0)) && historyLength < OVERLONG_HISTORY) return;
    const inbox = this.inbox.state;
    // A backlog is worked off first, unless it cannot be and the history would grow without end.
    if (JSON.stringify(inbox.letters).length > MAX_CARRIED_LENGTH * (this.retries > 0 ? 8 : 1)) return;
    this.inbox.releaseWaiters();
    await condition(allHandlersFinished);
    const carried: Carried<Memory> = {
      memory: this.memory,
      inbox: this.inbox.state,
      status: this.status,
      retries: this.retries,
    };
    await continueAsNew(input, carried);
  }
}

function noteOf({ result, text, requester }: Answer, letter: Letter | undefined): Note {
  const type = letter?.type ?? 'request';
  return result === 'applied'
    ? { event: type, text, requester }
    : { event: result, text: `${type}: ${text}`, requester };
}
