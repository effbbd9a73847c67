// What the stages find. The plan goes by these codes, and model/messages puts them into words.
import type { Notice } from '../kubernetes/annotations.js';
import type { SeenPullRequest } from '../kubernetes/pull-request.js';
import type { PullRequest } from '../policy/pull-request.js';
import type { Answer } from '../requests/requests.js';
import type { Insomnia } from './wakefulness.js';

export type Condition =
  /** What it names is no pull request of a known forge. */
  | { code: 'PullRequestUnknown'; problem: string }
  | { code: 'PullRequestUnclear' | 'PullRequestEndedEarlier'; seen: SeenPullRequest }
  /** It had ended before curfew first asked. */
  | { code: 'PullRequestFoundEnded' }
  /** It has ended the run, so the forge is asked again before the delete. */
  | { code: 'PullRequestUnconfirmed'; pullRequest: PullRequest }
  /** The driver label is on a Job's pods, and not on the Job. */
  | { code: 'JobUnlabelled'; job: string }
  | { code: 'DriverInterrupted' }
  /** Recent activity could change the decision, so it has to be made again after a probe. */
  | { code: 'ProbeWanted'; idle: number }
  /** Its idle deadline has passed, but it may be in use. */
  | { code: 'ProbeFailed'; problem: string; deadline: number }
  | { code: 'ExtendAnnotationAnswered'; answer: Answer }
  | { code: 'StepEnded'; step: string; outcome: 'finished' | 'failed' | 'passed-over'; text: string }
  | { code: 'TeardownAbandoned' }
  /** It was found overdue, and more may be about to show. */
  | { code: 'Counting' }
  | { code: 'AwaitingApproval'; isOld: boolean }
  | { code: 'NoticeGiven'; reason: Notice['reason'] }
  | { code: 'PastMaxLifetime' }
  /** `isOwed` until it has arrived at its webhook. With `holdsUntil`, the deletion is waiting for that. */
  | { code: 'Warning'; key: string; isNew: boolean; isOwed: boolean; holdsUntil?: number }
  | { code: 'Awake'; sleepsAt: number }
  | ({ code: 'KeptAwake' } & Insomnia)
  /** With `isHalted`, a pause keeps its pods from being stopped. */
  | { code: 'Asleep'; wakesAt: number; isHalted: boolean }
  | { code: 'FellAsleep'; by: 'hours' | 'idle' | 'request' }
  | { code: 'Woken'; by: 'clock' | 'request' | 'label' }
  | { code: 'SleepWorkFailed'; phase: 'stopping' | 'waking'; problem: string }
  | { code: 'AnnotationsRestored' }
  /** With no `refusal`, another writer keeps removing them. */
  | { code: 'AnnotationsUnwritten'; refusal?: string };

export function find<Code extends Condition['code']>(
  conditions: readonly Condition[],
  code: Code,
): Extract<Condition, { code: Code }> | undefined {
  return conditions.find((each): each is Extract<Condition, { code: Code }> => each.code === code);
}
