// What curfew keeps of a pull request in a namespace's annotations.
import { objectIn } from '../values/fields.js';
import { formatTime } from '../values/time.js';

/** A clear answer has a `state`, and an unclear one only a `problem`. */
export interface ForgeAnswer {
  /** The pull request that was asked about. */
  url: string;
  state?: 'open' | 'closed' | 'merged';
  /** When it was closed or merged, by the forge's clock. */
  endedAt?: number;
  title?: string;
  author?: string;
  problem?: string;
}

/** The last clear answer, and the `problem` with any since. */
export interface SeenPullRequest extends ForgeAnswer {
  /** Its end is news, since curfew has followed it from before. */
  isFollowed?: true;
}

const STATES = ['open', 'closed', 'merged'] as const;

const textIn = (value: unknown): string | undefined => (typeof value === 'string' ? value : undefined);
const timeIn = (value: unknown): number | undefined => Date.parse(textIn(value) ?? '') || undefined;

export function parseSeenPullRequest(text: string): SeenPullRequest | undefined {
  const found = objectIn(text);
  if (!found) return undefined;
  const [url = '', title, author, problem] = [found.url, found.title, found.author, found.problem].map(textIn);
  const state = STATES.find((each) => each === found.state);
  const endedAt = state && state !== 'open' ? timeIn(found.endedAt) : undefined;
  return { url, state, endedAt, title, author, problem, isFollowed: found.isFollowed === true || undefined };
}

/** The keys are in one order, so that the same answer is the same text. */
export function formatSeenPullRequest(seen: SeenPullRequest): string {
  const { url, state, endedAt, title, author, problem, isFollowed } = seen;
  return JSON.stringify({ url, state, endedAt: endedAt && formatTime(endedAt), title, author, problem, isFollowed });
}

/** An unclear answer leaves the last clear one standing. */
export function withAnswer(seen: SeenPullRequest | undefined, answer: ForgeAnswer): SeenPullRequest {
  const before = seen?.url === answer.url ? seen : undefined;
  if (answer.state === undefined) return { ...before, url: answer.url, problem: answer.problem };
  return { ...answer, isFollowed: answer.state === 'open' || before?.isFollowed };
}
