// A reaper keeps a namespace's kind of record in its workflow, so the same requests steer it by the same rules.
import { answerLetters, Draft, shortens, tooLateFor } from './draft.js';
import { formatDuration, MINUTE } from './duration.js';
import { KEY } from './keys.js';
import { createdAt, type Metadata, type StringMap } from './objects.js';
import type { Answer, Letter, Reap } from './requests.js';
import type { Settings } from './settings.js';
import { nextChange, type Standing, standingOf } from './standing.js';
import { plural, sample } from './text.js';
import { formatTime, showTime } from './time.js';

export interface ReaperMemory {
  startedAt: number;
  /** The namespace that it was started in. A later one of the same name is not its business. */
  uid?: string;
  record: StringMap;
  /** The second of the first delete pass. */
  cutoff?: number;
  /** Set once every pod has been asked to go. */
  draining?: boolean;
  count: number;
  names: string[];
  deleted: number;
  returning: string[];
  returningCount: number;
  /** A pass died with its worker, and its count with it. */
  uncounted?: boolean;
  /** When a delete last went unanswered. It may still arrive, and no precondition would stop it. */
  unansweredAt?: number;
}

/** The API server gives a request up after this long. */
const STRAY_DELETE_LIFE = MINUTE;

export function newReaper(startedAt: number): ReaperMemory {
  return { startedAt, record: {}, count: 0, names: [], deleted: 0, returning: [], returningCount: 0 };
}

export type Reach = Pick<ReaperMemory, 'cutoff' | 'draining'>;

/** Pods from the second of the first delete pass on are left alone, so that a retry never chases replacements. */
export function isQuarry(metadata: Metadata, { cutoff = Infinity, draining }: Reach): boolean {
  // An old pod that gets the label after the deleting is over is neither deleted nor waited for.
  return createdAt(metadata) < cutoff && (!draining || metadata.deletionTimestamp !== undefined);
}

export interface ReaperDecision {
  memory: ReaperMemory;
  standing: Standing;
  answers: Answer[];
  wakeAt?: number;
}

export function steerReaper(
  { lifetime }: Reap,
  memory: ReaperMemory,
  letters: readonly Letter[],
  settings: Settings,
  now: number,
): ReaperDecision {
  const annotations = { ...memory.record, [KEY.timeout]: formatDuration(lifetime) };
  const draft = new Draft({ creationTimestamp: formatTime(memory.startedAt), annotations }, [], settings, now);
  const answers = answerLetters(letters, (request, letter) => {
    if (memory.draining) return tooLateFor(request, 'its pods have already been deleted.');
    if (request.uid !== undefined && request.uid !== memory.uid) {
      return { result: 'refused', text: 'it was meant for another namespace of this name.' };
    }
    const answer = draft.steer(request, letter);
    const inDoubt = now < (memory.unansweredAt ?? -Infinity) + STRAY_DELETE_LIFE;
    if (inDoubt && letter.awaited && answer.result === 'applied' && !shortens(request)) {
      const text = `a delete that got no answer may still take some pods. The others are ${answer.text}.`;
      return { result: 'refused', text };
    }
    const spared = answer.result === 'applied' && memory.cutoff !== undefined;
    return spared ? { ...answer, text: `${answer.text} (for the pods that were not yet deleted)` } : answer;
  });
  const expirySource = `lifetime ${formatDuration(lifetime)} from ${showTime(memory.startedAt)}`;
  const standing = standingOf({ ...draft.reading, expirySource }, [], now);
  // A deadline that has moved on gets a first pass of its own.
  const cutoff = standing.state === 'due' || memory.draining ? memory.cutoff : undefined;
  return {
    memory: { ...memory, record: draft.annotations, cutoff },
    standing,
    answers,
    wakeAt: nextChange(draft.reading, standing, now),
  };
}

export function harvestOf({ deleted, returning, returningCount, uncounted }: ReaperMemory): string {
  const comeback = `; a controller will bring back ${sample(returning, returningCount)}`;
  return `deleted ${uncounted ? 'at least ' : ''}${plural(deleted, 'pod')}${returningCount > 0 ? comeback : ''}`;
}
