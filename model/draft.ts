import type { Marked } from './dialects.js';
import { countingDrivers, type Driver, recordFinish, reopen } from './drivers.js';
import { tryParse } from './invalid.js';
import { type Changes, type StringMap, withChanges } from './objects.js';
import { isBlocked, type Reading, readRecord } from './record.js';
import { type Answer, type Letter, parseSteer, type Steer } from './requests.js';
import type { Settings } from './settings.js';
import { type Effect, raiseKeepUntil, refuse, steer } from './steering.js';
import { deadlineOf } from './deadline.js';

/** A record being edited in memory. Each step reads what the steps before it wrote; one patch then stores it all. */
export class Draft {
  annotations: StringMap;
  reading: Reading;

  constructor(
    private readonly metadata: Marked,
    private readonly allDrivers: readonly Driver[],
    private readonly settings: Settings,
    private readonly now: number,
  ) {
    this.annotations = metadata.annotations ?? {};
    this.reading = readRecord(metadata, settings);
  }

  get drivers(): Driver[] {
    return countingDrivers(this.allDrivers, this.reading.terms.start);
  }

  write(changes: Changes): void {
    if (Object.keys(changes).length === 0) return;
    this.annotations = withChanges(this.annotations, changes);
    this.reading = readRecord({ ...this.metadata, annotations: this.annotations }, this.settings);
  }

  followDrivers(): void {
    if (Object.keys(this.reading.problems).length > 0) return;
    this.write(reopen(this.reading, this.annotations, this.drivers));
    this.write(recordFinish(this.reading, this.annotations, this.drivers, this.now));
  }

  steer(request: Steer, { awaited }: Letter): Effect {
    const { reading, drivers, now } = this;
    const effect = steer(request, { reading, drivers, now, awaited, maxLifetime: this.settings.maxLifetime });
    this.write(effect.changes ?? {});
    return effect;
  }

  /**
   * Only the passing of time, or expire, makes a namespace due. If the deadline is past although the one last
   * known is not, something else moved it, and the namespace gets one grace. Returns whether that happened.
   */
  reprieve(lastKnown: number | null | undefined): boolean {
    const { terms } = this.reading;
    const { at, cause } = deadlineOf(terms);
    if (isBlocked(this.reading) || cause === 'expire' || at >= this.now) return false;
    if ((lastKnown ?? Infinity) <= this.now) return false;
    this.write(raiseKeepUntil(terms, this.now + terms.grace));
    return true;
  }
}

/** Answers each letter in turn: a malformed one is refused, the others go to `handle`. */
export function answerLetters(
  letters: readonly Letter[],
  handle: (request: Steer, letter: Letter) => Answer,
): Answer[] {
  return letters.map((letter) => {
    const { value: request, problem } = tryParse(() => parseSteer(letter.type, letter.input));
    const { result, text } = request ? handle(request, letter) : refuse(problem);
    return { result, text, requester: request?.requester };
  });
}

/** Whether a request can bring a deletion closer. */
export function shortens({ type }: Steer): boolean {
  return type !== 'extend' && type !== 'cancel';
}

/** The answer once there is nothing left to steer. A clean-up step that comes too late has got what it wanted. */
export function tooLateFor({ type }: Steer, text: string): Answer {
  return { result: type === 'expire' || type === 'done' ? 'ignored' : 'refused', text };
}
