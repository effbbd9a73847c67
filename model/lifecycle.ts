// The decision of one pass over a namespace: what to write, what to answer and report, and whether it is due.
import type { Cause } from './deadline.js';
import { answerLetters, Draft, shortens, tooLateFor } from './draft.js';
import type { Driver } from './drivers.js';
import { BOOKKEEPING } from './keys.js';
import { type Notice, notice, noticesFor, warningTime } from './notices.js';
import { type Changes, changesBetween, type Metadata } from './objects.js';
import { isEphemeral, isProtected, protectedMessage } from './policy.js';
import { readRecord } from './record.js';
import type { Answer, Letter, Steer } from './requests.js';
import type { Settings } from './settings.js';
import { nextChange, standingOf } from './standing.js';
import { deadlineText, type Report } from './status.js';
import { refuse } from './steering.js';
import { digest } from './text.js';
import { showTime } from './time.js';

/** What the workflow carries from one pass to the next. Losing it costs one grace and a repeated notice, no more. */
export interface Memory {
  uid?: string;
  deadline?: number | null;
  /** Why the namespace is going, once it is. */
  farewell?: string;
  stuckAt?: number;
  announced?: string[];
  /** What the report still says when the namespace is gone. */
  about?: Pick<Report, 'run' | 'owner' | 'link' | 'outcome'>;
}

export interface Pass {
  name: string;
  /** Undefined if there is no such namespace. */
  metadata: Metadata | undefined;
  drivers: readonly Driver[];
  letters: readonly Letter[];
  memory: Memory;
  settings: Settings;
  now: number;
}

export interface Decision {
  changes: Changes;
  answers: Answer[];
  report: Report;
  memory: Memory;
  notices: Notice[];
  wakeAt?: number;
  due?: { at: number; cause: Cause };
}

/** Whether curfew keeps this namespace's record and may delete it. */
export function isManaged(metadata: Metadata | undefined, settings: Settings): metadata is Metadata {
  if (!metadata || metadata.deletionTimestamp) return false;
  return isEphemeral(metadata, settings) && !isProtected(metadata.name, settings);
}

/** What marks a batch of letters as written. */
export function batchMark(letters: readonly Letter[]): string | undefined {
  return letters.length === 0 ? undefined : digest(letters.map(({ key }) => key).join());
}

export function decide(given: Pass): Decision {
  const { name, metadata, settings } = given;
  // A name that is used again is a new namespace, seen for the first time.
  const pass = metadata && metadata.uid !== given.memory.uid ? { ...given, memory: {} } : given;
  if (!metadata) return decideGone(pass);
  if (!isEphemeral(metadata, settings)) {
    const reason = `${name} is not labelled curfew/ephemeral=true, so curfew leaves it alone.`;
    const answer = pass.memory.uid === undefined ? (): Answer => refuse(reason) : undefined;
    return settle(pass, { state: 'released', deadline: null, reason }, { ...pass.memory, deadline: null }, answer);
  }
  if (metadata.deletionTimestamp) return decideTerminating(pass, metadata, Date.parse(metadata.deletionTimestamp));
  if (isProtected(name, settings)) {
    const reason = protectedMessage(name);
    const memory = { ...pass.memory, uid: metadata.uid, deadline: null };
    const decision = settle(pass, { state: 'blocked', deadline: null, reason }, memory, () => refuse(reason));
    return { ...decision, notices: [notice('blocked', `${reason} Remove its ephemeral label.`)] };
  }
  return decideLive(pass, metadata);
}

/** A decision that writes nothing. */
function settle(pass: Pass, report: Report, memory: Memory, answer?: (request: Steer) => Answer): Decision {
  const answers = answerLetters(pass.letters, answer ?? ((request) => tooLateFor(request, report.reason)));
  return { changes: {}, answers, report: { ...memory.about, uid: memory.uid, ...report }, memory, notices: [] };
}

/** A crash can lose the reply to curfew's own delete, so past the deadline it cannot tell who deleted. */
function farewellOf({ memory, now }: Pass): string {
  if (memory.farewell !== undefined) return memory.farewell;
  return (memory.deadline ?? Infinity) <= now ? 'deleted after its deadline had passed' : 'deleted by someone else';
}

function decideGone(pass: Pass): Decision {
  const { name, memory } = pass;
  if (memory.uid === undefined) {
    return settle(pass, { state: 'deleted', deadline: null, reason: `there is no namespace ${name}.` }, memory);
  }
  const farewell = farewellOf(pass);
  const report: Report = { state: 'deleted', deadline: deadlineText(memory.deadline), reason: farewell };
  const decision = settle(pass, report, { ...memory, farewell }, (request) =>
    tooLateFor(request, 'it is already gone.'),
  );
  return { ...decision, notices: [notice('deleted', `${name} is gone: ${farewell}.`, memory.uid)] };
}

function decideTerminating(pass: Pass, metadata: Metadata, since: number): Decision {
  const { name, settings, now } = pass;
  const { run, owner, link, terms } = readRecord(metadata, settings);
  const farewell = farewellOf(pass);
  const stuckAt = since + settings.finalize.after;
  const deadline = (pass.memory.deadline ?? Infinity) <= now ? pass.memory.deadline : null;
  const about = { run, owner, link, outcome: terms.outcome };
  const stuck = stuckAt <= now;
  const reason = stuck ? `Terminating since ${showTime(since)}` : farewell;
  const decision = settle(
    pass,
    { state: stuck ? 'stuck' : 'terminating', deadline: deadlineText(deadline), reason },
    { ...pass.memory, uid: metadata.uid, deadline, farewell, stuckAt, about },
    (request) => tooLateFor(request, `${name} is already being deleted, and that cannot be undone.`),
  );
  return { ...decision, wakeAt: stuckAt };
}

function decideLive(pass: Pass, metadata: Metadata): Decision {
  const { name, settings, now } = pass;
  const draft = new Draft(metadata, pass.drivers, settings, now);
  draft.followDrivers();
  const answers = applyLetters(draft, pass, metadata.uid);
  const reprieved = draft.reprieve(pass.memory.deadline);

  const { reading } = draft;
  const standing = standingOf(reading, draft.drivers, now);
  const notices = noticesFor(name, reading, standing, settings, now);
  if (reprieved) {
    const until = showTime(standing.at ?? now);
    notices.push(
      notice('reprieved', `${name} was found with its deadline already past, so it is kept until ${until}.`),
    );
  }
  const about = { run: reading.run, owner: reading.owner, link: reading.link, outcome: reading.terms.outcome };
  const warnAt = warningTime(standing, settings) ?? -Infinity;
  const changeAt = nextChange(reading, standing, now);
  return {
    changes: changesBetween(metadata.annotations, draft.annotations),
    answers,
    report: {
      state: standing.state,
      deadline: deadlineText(standing.at),
      reason: standing.reason,
      uid: metadata.uid,
      ...about,
      ...(reading.warnings.length > 0 && { warnings: reading.warnings.slice(0, 5) }),
    },
    memory: { uid: metadata.uid, deadline: standing.at, announced: pass.memory.announced, about },
    notices,
    wakeAt: warnAt > now ? Math.min(warnAt, changeAt ?? Infinity) : changeAt,
    due: standing.state === 'due' ? standing : undefined,
  };
}

function applyLetters(draft: Draft, { letters }: Pass, uid: string): Answer[] {
  const mark = batchMark(letters);
  if (mark === undefined) return [];
  if (draft.annotations[BOOKKEEPING.applied] === mark) {
    return answerLetters(letters, () => ({ result: 'applied', text: 'written by an earlier attempt' }));
  }
  const answers = answerLetters(letters, (request, letter) => {
    // An extension that names no UID may be meant for a successor that the workflow has yet to see: it counts.
    const meantFor = request.uid ?? (shortens(request) ? letter.knownUid : undefined) ?? uid;
    return meantFor === uid ? draft.steer(request, letter) : refuse('it was meant for another namespace of this name.');
  });
  if (answers.some(({ result }) => result === 'applied')) draft.write({ [BOOKKEEPING.applied]: mark });
  return answers;
}
