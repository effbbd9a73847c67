// One worker's requests to one forge, with its token and within its limits.
import { readFile } from 'node:fs/promises';
import type { Headers, Response } from 'undici';
import { parseRetryAfter } from '../../kube/errors.js';
import { callEndpoint } from '../../kube/fetch.js';
import type { Forge, PullRequest } from '../../model/policy/pull-request.js';
import { HOUR, MINUTE, SECOND } from '../../model/values/duration.js';
import { messageOf } from '../../model/values/text.js';
import type { Observer } from '../shared/dependencies.js';
import { apiRootOf, APIS, type FullForgeAnswer, readAnswer, readUpdates } from './apis.js';

/** An answer, and the ETag by which to ask whether it has changed. */
export interface Tagged {
  answer: FullForgeAnswer;
  etag?: string;
}

const TIMEOUT = 10 * SECOND;
/** A delete that waits for a forge keeps others waiting. */
const TIMEOUT_BEFORE_DELETE = 5 * SECOND;
const MAX_REDIRECTS = 3;

const RATE_LIMITED = "the forge's rate limit is reached";
const REFUSALS: Record<number, string> = {
  401: 'so its token is missing, wrong, expired or revoked',
  403: 'so its token may not read that',
  404: 'so there is no such thing, or its token may not see it',
};

export class ForgeClient {
  private token?: string;
  /** While this lasts, nothing is sent with that token. */
  private stop?: { until: number; problem: string };
  private pacedUntil = -Infinity;
  private silentUntil = -Infinity;

  constructor(
    readonly forge: Forge,
    private readonly clock: { now(): number },
    private readonly observer?: Pick<Observer, 'forgeAnswered'>,
  ) {}

  /** Whether a question that can wait should, so that the token's allowance lasts. */
  async isPaced(): Promise<boolean> {
    if (this.pacedUntil <= this.clock.now()) return false;
    await this.readToken().catch(() => {});
    return this.pacedUntil > this.clock.now();
  }

  /** Never throws: whatever goes wrong is the answer's `problem`. */
  async ask(pullRequest: PullRequest, last?: Tagged, timeout = TIMEOUT): Promise<Tagged> {
    const result = await this.get(APIS[this.forge.kind].path(pullRequest), last?.etag, timeout).then(
      (found): Tagged => (found ? { answer: readAnswer(pullRequest, found.body), etag: found.etag } : last!),
      (error: unknown): Tagged => ({ answer: { url: pullRequest.url, problem: messageOf(error) } }),
    );
    const isClear = result.answer.state !== undefined;
    this.observer?.forgeAnswered(this.forge.url, result === last ? 'unchanged' : isClear ? 'clear' : 'unclear');
    return isClear ? result : { answer: result.answer };
  }

  /** The question before a delete, which takes no 304. Once the forge has let one time out, the next do not wait for it. */
  async confirm(pullRequest: PullRequest): Promise<FullForgeAnswer> {
    const askedAt = this.clock.now();
    if (askedAt < this.silentUntil) return { url: pullRequest.url, problem: 'the forge does not answer in time' };
    const { answer } = await this.ask(pullRequest, undefined, TIMEOUT_BEFORE_DELETE);
    if (answer.state === undefined && this.clock.now() > askedAt + TIMEOUT_BEFORE_DELETE / 2)
      this.silentUntil = this.clock.now() + Math.min(this.forge.every, MINUTE);
    return answer;
  }

  /** When a repository's latest pull requests last changed, by number. Empty if the forge does not say. */
  async latestUpdates(repository: string): Promise<Map<number, number>> {
    const { kind } = this.forge;
    const found = await this.get(APIS[kind].listPath(repository), undefined, TIMEOUT).catch(() => undefined);
    return readUpdates(kind, found?.body);
  }

  /** Throws unless the forge's API answers, and takes the token. */
  async check(): Promise<void> {
    await this.get(APIS[this.forge.kind].checkPath, undefined, TIMEOUT);
  }

  /** Undefined if it still has that ETag. Throws for all but a 200 with JSON. */
  private async get(
    path: string,
    etag: string | undefined,
    timeout: number,
  ): Promise<{ body: object; etag?: string } | undefined> {
    const token = await this.readToken();
    if (this.stop && this.stop.until > this.clock.now()) throw new Error(this.stop.problem);
    const response = await this.send(path, timeout, {
      accept: 'application/json',
      'user-agent': 'curfew',
      ...(token !== undefined && { authorization: `${APIS[this.forge.kind].scheme} ${token}` }),
      ...(etag === undefined ? { 'cache-control': 'no-cache' } : { 'if-none-match': etag }),
    });
    const { status, headers } = response;
    const isLimited = token === this.token && this.obeyLimits(status, headers);
    if (status === 200) {
      const body: unknown = await response.json().catch(() => undefined);
      if (typeof body === 'object' && body !== null) return { body, etag: headers.get('etag') ?? undefined };
      throw new Error("the forge's answer is not JSON, and may be a login page");
    }
    await response.body?.cancel().catch(() => {});
    if (status === 304 && etag !== undefined) return undefined;
    if (isLimited) throw new Error(RATE_LIMITED);
    const problem = `the forge answered ${status}${status in REFUSALS ? `, ${REFUSALS[status]}` : ''}`;
    // A forge bans an address that keeps sending a bad token.
    if (status === 401 && token === this.token) this.stop = { until: this.clock.now() + this.forge.every, problem };
    throw new Error(problem);
  }

  /** Follows a redirect, as of a renamed repository, only within the forge's own API. */
  private async send(path: string, timeout: number, headers: Record<string, string>): Promise<Response> {
    const root = apiRootOf(this.forge);
    const signal = AbortSignal.timeout(timeout);
    let address = root + path;
    for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
      const response = await callEndpoint('the forge', address, { method: 'GET', headers, signal });
      const location = response.headers.get('location');
      if (location === null || ![301, 302, 303, 307, 308].includes(response.status)) return response;
      await response.body?.cancel().catch(() => {});
      address = URL.canParse(location, address) ? new URL(location, address).href : '';
      if (!address.startsWith(root)) throw new Error('the forge redirects away from its API, perhaps to a login page');
    }
    throw new Error('the forge redirects too often');
  }

  /** Notes when the next request may be sent. Returns whether this one was refused for a limit. */
  private obeyLimits(status: number, headers: Headers): boolean {
    const now = this.clock.now();
    const forgeNow = Date.parse(headers.get('date') ?? '') || now;
    const [limit = NaN, remaining = NaN, reset = NaN] = ['limit', 'remaining', 'reset'].map((name) =>
      Number(headers.get(`x-ratelimit-${name}`) ?? headers.get(`ratelimit-${name}`) ?? NaN),
    );
    const retryAfter = headers.get('retry-after') ?? '';
    // A wild value must not silence a forge for good.
    const bounded = (wait: number): number => (wait > 0 ? Math.min(wait, HOUR) : 0);
    const untilReset = bounded(reset * SECOND - forgeNow);
    const asked = bounded(parseRetryAfter(retryAfter, forgeNow) ?? 0);
    const wait = Math.max(asked, remaining === 0 ? untilReset : 0);

    const isLimited = status === 429 || (status === 403 && (retryAfter !== '' || remaining === 0));
    if (isLimited || wait > 0) {
      this.stop = { until: now + (wait || MINUTE), problem: RATE_LIMITED };
      this.pacedUntil = -Infinity;
    } else if (status !== 304 && remaining < 0.75 * limit) {
      // After the first quarter, the rest is spread until the reset. A tenth is left for deletes, and for other users.
      this.pacedUntil = now + untilReset / Math.max(1, remaining - limit / 10);
    }
    return isLimited;
  }

  /** Read for each request, so that a rotated token needs no restart. A new one has its own limits. */
  private async readToken(): Promise<string | undefined> {
    const token = await tokenOf(this.forge);
    if (token !== this.token) [this.token, this.stop, this.pacedUntil] = [token, undefined, -Infinity];
    return token;
  }
}

/** Errors quote neither setting, since someone may have put the token itself there. */
async function tokenOf({ tokenEnv, tokenFile }: Forge): Promise<string | undefined> {
  if (tokenEnv === null && tokenFile === null) return undefined;
  const source = tokenFile === null ? "the variable in the forge's tokenEnv" : "the forge's tokenFile";
  const text =
    tokenFile === null
      ? process.env[tokenEnv ?? '']
      : await readFile(tokenFile, 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
          throw new Error(`${source} cannot be read (${code})`);
        });
  const token = text?.trim() ?? '';
  if (token === '') throw new Error(`${source} is ${text === undefined ? 'not set' : 'empty'}`);
  if (!/^[!-~]+$/.test(token)) throw new Error(`${source} must hold only the token, as one word of plain UTF-8 text`);
  return token;
}
