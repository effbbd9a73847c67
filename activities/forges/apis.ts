// What differs from one kind of forge to the next: where its API is, and what its answer means.
import type { ForgeAnswer } from '../../model/kubernetes/pull-request.js';
import type { Forge, ForgeKind, PullRequest } from '../../model/policy/pull-request.js';
import { printable, truncate } from '../../model/values/text.js';
import { parseTime } from '../../model/values/time.js';
import { tryParse } from '../../model/values/invalid.js';

export type FullForgeAnswer = ForgeAnswer & { isPublic?: boolean };

/** The fields that curfew reads, of all three kinds. Any of them may be missing, or of another type. */
interface Body {
  number?: unknown;
  iid?: unknown;
  state?: unknown;
  merged?: unknown;
  closed_at?: unknown;
  merged_at?: unknown;
  updated_at?: unknown;
  title?: unknown;
  user?: { login?: unknown };
  author?: { username?: unknown };
  base?: { repo?: { private?: unknown; internal?: unknown; owner?: { visibility?: unknown } } };
}

interface Api {
  /** With a slash at its end. */
  root(url: URL): string;
  path(pullRequest: PullRequest): string;
  /** One page of a repository's pull requests, the latest to change first. */
  listPath(repository: string): string;
  /** What any valid token may read, whatever its repositories. */
  checkPath: string;
  scheme: string;
  read(body: Body): { number: unknown; state: FullForgeAnswer['state']; author: unknown; isPublic?: boolean };
}

const pullsPath = ({ repository, number }: PullRequest): string => `repos/${repository}/pulls/${number}`;

function readPull({ number, state, merged, user, base }: Body): ReturnType<Api['read']> {
  const { repo } = base ?? {};
  return {
    number,
    state: state === 'open' ? state : state === 'closed' ? (merged === true ? 'merged' : state) : undefined,
    author: user?.login,
    // On Gitea, a repository that is not private is still hidden if its owner is.
    isPublic: repo?.private === false && !repo.internal && (repo.owner?.visibility ?? 'public') === 'public',
  };
}

/** A merge request is `locked` while it is being merged, and that can fail. */
const GITLAB_STATES = new Map<unknown, FullForgeAnswer['state']>([
  ['opened', 'open'],
  ['locked', 'open'],
  ['closed', 'closed'],
  ['merged', 'merged'],
]);

export const APIS: Record<ForgeKind, Api> = {
  github: {
    root: ({ host, href }) =>
      /^(www\.)?github\.com$|\.ghe\.com$/.test(host) ? `https://api.${host.replace(/^www\./, '')}/` : `${href}api/v3/`,
    path: pullsPath,
    listPath: (repository) => `repos/${repository}/pulls?state=all&sort=updated&direction=desc&per_page=100`,
    // An app's token has no user.
    checkPath: 'meta',
    scheme: 'Bearer',
    read: readPull,
  },
  gitlab: {
    root: ({ href }) => `${href}api/v4/`,
    path: ({ repository, number }) => `projects/${encodeURIComponent(repository)}/merge_requests/${number}`,
    listPath: (repository) =>
      `projects/${encodeURIComponent(repository)}/merge_requests?state=all&order_by=updated_at&sort=desc&per_page=100`,
    checkPath: 'projects?simple=true&per_page=1',
    scheme: 'Bearer',
    read: ({ iid, state, author }) => ({ number: iid, state: GITLAB_STATES.get(state), author: author?.username }),
  },
  gitea: {
    root: ({ href }) => `${href}api/v1/`,
    path: pullsPath,
    listPath: (repository) => `repos/${repository}/pulls?state=all&sort=recentupdate&limit=50`,
    checkPath: 'repos/search?limit=1',
    scheme: 'token',
    read: readPull,
  },
};

export const apiRootOf = ({ kind, url }: Forge): string => APIS[kind].root(new URL(`${url}/`));

const shown = (text: unknown): string | undefined =>
  typeof text === 'string' ? truncate(printable(text), 200) : undefined;

/** What the JSON of a 200 says. A problem never quotes it, so that it stays the same from one answer to the next. */
export function readAnswer({ forge, url, number: wanted }: PullRequest, body: Body): FullForgeAnswer {
  const { number, state, author, isPublic } = APIS[forge.kind].read(body);
  if (number !== wanted) return { url, problem: "the forge's answer is not about that pull request" };
  if (state === undefined) return { url, problem: "the forge's answer has a state that curfew does not know" };
  const about = { url, state, title: shown(body.title), author: shown(author), isPublic };
  if (state === 'open') return about;
  const time = state === 'merged' ? body.merged_at : body.closed_at;
  const endedAt = typeof time === 'string' ? tryParse(() => parseTime(time)).value : undefined;
  return endedAt && endedAt > 0
    ? { ...about, endedAt }
    : { url, problem: `the forge does not say when it was ${state}` };
}

/** When each pull request on a list last changed, by its number. Empty unless all of it can be read. */
export function readUpdates(kind: ForgeKind, body: unknown): Map<number, number> {
  const updates = (Array.isArray(body) ? (body as (Body | null)[]) : []).map((each) => {
    return [Number(APIS[kind].read(each ?? {}).number), Date.parse(String(each?.updated_at))] as const;
  });
  return new Map(updates.flat().some(Number.isNaN) ? [] : updates);
}
