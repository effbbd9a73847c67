// Signal and update handlers only queue. One loop takes the letters out, in order, and answers them.
import {
  ApplicationFailure,
  defineSignal,
  defineUpdate,
  setDefaultSignalHandler,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import { isObject } from '../model/fields.js';
import { InvalidInput } from '../model/invalid.js';
import { type Answer, checkRequest, type Letter, type RequestType } from '../model/requests.js';
import type { Note, Status } from '../model/status.js';
import { quote } from '../model/text.js';
import { FAILURE, LOOK_SIGNAL, type Reply, WITHDRAW_SIGNAL } from './contract.js';
import { orFail, refusal } from './start.js';

/** What survives continue-as-new. */
export interface InboxState {
  letters: Letter[];
  /** How many of the first letters are being tried. A retry must be the same batch, or it could count twice. */
  batch: number;
  /** The latest answers, by request id. */
  answered: [string, Pick<Answer, 'result' | 'text'>][];
}

const MAX_INPUT_LENGTH = 32 * 1024;
const MAX_BATCH_LENGTH = 64 * 1024;
const MAX_BATCH = 250;
const REMEMBERED_ANSWERS = 200;

function lengthOf(input: unknown): number {
  try {
    return JSON.stringify(input ?? null).length;
  } catch {
    return Infinity;
  }
}

const STEERING: readonly RequestType[] = ['extend', 'cancel', 'resume', 'expire', 'done'];

export class Inbox {
  /** Set when there is a reason to look at the cluster again. */
  nudged = false;
  /** Signals that were turned away at the door, for the timeline. */
  readonly refusals: Note[] = [];
  private readonly letters: Letter[];
  private batch: number;
  private readonly answered: Map<string, Pick<Answer, 'result' | 'text'>>;
  private readonly waiters = new Map<string, ((answer: Answer | 'queued') => void)[]>();
  private readonly withdrawn = new Set<string>();
  private arrivals = 0;

  constructor(
    types: readonly RequestType[],
    private readonly status: () => Status,
    carried?: InboxState,
  ) {
    this.letters = carried?.letters ?? [];
    this.batch = carried?.batch ?? 0;
    this.answered = new Map(carried?.answered);
    // The default handler goes first: it gets buffered signals in the order of their arrival, not name by name.
    setDefaultSignalHandler((name, input) => this.onSignal(types, name, input));
    for (const type of types) {
      // A signal that has a handler by name is offered in the Web UI's form.
      if (STEERING.includes(type))
        setHandler(defineSignal<[unknown]>(type), (input) => this.onSignal(types, type, input));
      setHandler(defineUpdate<Reply, [unknown]>(type), (input) => this.ask(type, input), {
        validator: (input: unknown) => orFail(() => this.check(type, input)),
      });
    }
  }

  get isEmpty(): boolean {
    return this.letters.length === 0;
  }

  /** Whether there are letters that have not been tried yet, and nothing ahead of them is being retried. */
  get hasNews(): boolean {
    return this.letters.length > 0 && this.batch === 0;
  }

  get isAwaited(): boolean {
    return this.waiters.size > 0;
  }

  get state(): InboxState {
    return { letters: this.letters, batch: this.batch, answered: [...this.answered] };
  }

  /** Queues a request, unless one with the same request id came before. Returns its key. */
  post(type: RequestType, input: unknown, awaited: boolean): string {
    const id = isObject(input) && typeof input.requestId === 'string' ? input.requestId : undefined;
    const key = id ? `id:${id}` : `${workflowInfo().runId}:${(this.arrivals += 1)}`;
    const twin = id ? this.letters.find((letter) => letter.key === key) : undefined;
    // The client gave up waiting and stored it as a signal, so it is to be clamped like one.
    if (twin) twin.awaited &&= awaited;
    else if (!this.answered.has(key)) {
      this.letters.push({ key, type, input, awaited, receivedAt: Date.now(), knownUid: this.status().uid });
    }
    return key;
  }

  /** Queues the request that a workflow was started with, ahead of signals that came with the start. */
  postFirst(type: RequestType, input: unknown): { answer?: Answer } {
    const queued = this.letters.splice(0);
    const started: { answer?: Answer } = {};
    const key = this.post(type, input, true);
    this.letters.push(...queued.filter((letter) => letter.key !== key));
    this.onAnswer(key, (answer) => (started.answer = answer === 'queued' ? undefined : answer));
    return started;
  }

  private async ask(type: RequestType, input: unknown): Promise<Reply> {
    const key = this.post(type, input, true);
    const answer =
      this.answered.get(key) ?? (await new Promise<Answer | 'queued'>((resolve) => this.onAnswer(key, resolve)));
    if (answer === 'queued') {
      throw ApplicationFailure.nonRetryable('it is not written yet, and stays queued.', FAILURE.queued);
    }
    if (answer.result === 'refused') throw refusal(answer.text);
    return { ...this.status(), applied: answer.result === 'applied', note: answer.text };
  }

  /** The next batch: one awaited request, or a run of signals that share one write. */
  take(): Letter[] {
    for (const key of this.withdrawn) this.drop(key);
    this.withdrawn.clear();
    if (this.batch === 0) {
      const shares = (letter?: Letter): boolean =>
        letter !== undefined && !letter.awaited && STEERING.includes(letter.type);
      this.batch = Math.min(1, this.letters.length);
      let length = 0;
      while (
        shares(this.letters[0]) &&
        shares(this.letters[this.batch]) &&
        this.batch < MAX_BATCH &&
        length < MAX_BATCH_LENGTH
      ) {
        length += lengthOf(this.letters[this.batch++]?.input);
      }
    }
    return this.letters.slice(0, this.batch);
  }

  /** Answers the batch that `take` gave. */
  settle(answers: readonly Answer[]): void {
    const letters = this.letters.splice(0, this.batch);
    this.batch = 0;
    letters.forEach(({ key }, index) => this.answer(key, answers[index] ?? { result: 'ignored', text: 'no answer' }));
  }

  /** Ends the updates that are still waiting, which a run must do before it continues as new. Their letters stay. */
  releaseWaiters(): void {
    for (const resolve of [...this.waiters.values()].flat()) resolve('queued');
    this.waiters.clear();
  }

  private onAnswer(key: string, waiter: (answer: Answer | 'queued') => void): void {
    this.waiters.set(key, [...(this.waiters.get(key) ?? []), waiter]);
  }

  private answer(key: string, answer: Answer): void {
    if (key.startsWith('id:')) this.answered.set(key, { result: answer.result, text: answer.text });
    if (this.answered.size > REMEMBERED_ANSWERS) this.answered.delete(this.answered.keys().next().value ?? '');
    for (const resolve of this.waiters.get(key) ?? []) resolve(answer);
    this.waiters.delete(key);
  }

  private drop(key: string): void {
    if (this.answered.has(key)) return;
    const index = this.letters.findIndex((letter) => letter.key === key);
    // Only an update can be withdrawn, and an update is a batch of its own.
    if (index >= 0 && !this.letters[index]?.awaited) return;
    if (index >= 0) this.letters.splice(index, 1);
    if (index === 0) this.batch = 0;
    this.answer(key, { result: 'refused', text: 'its sender withdrew it.' });
  }

  private check(type: RequestType, input: unknown): void {
    const addressee = checkRequest(type, input);
    const { name } = this.status();
    if ((addressee ?? name) !== name)
      throw new InvalidInput(`name is ${quote(addressee)}, but this workflow is for ${name}.`);
    if (lengthOf(input) > MAX_INPUT_LENGTH) throw new InvalidInput('the input is longer than 32 KiB.');
  }

  private onSignal(types: readonly RequestType[], name: string, input: unknown): void {
    const signals = types.filter((type) => STEERING.includes(type));
    const type = signals.find((each) => each === name);
    if (type && lengthOf(input) <= MAX_INPUT_LENGTH) return void this.post(type, input, false);
    this.nudged = true;
    if (name === WITHDRAW_SIGNAL && typeof input === 'string') this.withdrawn.add(`id:${input.slice(0, 1024)}`);
    else if (name !== LOOK_SIGNAL) {
      const text = type
        ? 'the input is longer than 32 KiB.'
        : `there is no such signal. This workflow takes: ${signals.join(', ') || 'none'}.`;
      this.refusals.push({ event: 'refused', text: `${quote(name)}: ${text}` });
    }
  }
}
