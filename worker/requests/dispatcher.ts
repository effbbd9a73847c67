// Answers each LifetimeRequest that the watch shows, and removes it later. Every worker does so for all of them: the
// update's id, the marks on the target and the preconditions of each write make a request count once.
import { removeRequest } from '../../activities/deletion/deleter.js';
import type { RequestReader } from '../../activities/shared/request-reader.js';
import type { TemporalClient } from '../../client/temporal.js';
import { quietDelay } from '../../concurrency/abort.js';
import type { KubeClient } from '../../kube/client.js';
import { KubeError } from '../../kube/errors.js';
import { createdAt } from '../../model/kubernetes/objects.js';
import type { Settings } from '../../model/policy/settings.js';
import {
  canShorten,
  leftUntil,
  readRequest,
  REQUEST_UID,
  requestIdOf,
} from '../../model/requests/lifetime-request-check.js';
import {
  homeOf,
  isAnswered,
  LIFETIME_REQUESTS,
  type LifetimeRequest,
  type LifetimeRequestStatus,
  subjectAsked,
} from '../../model/requests/lifetime-request.js';
import { HOUR, MINUTE, SECOND } from '../../model/values/duration.js';
import { matchesAny } from '../../model/values/glob.js';
import { tryParse } from '../../model/values/invalid.js';
import { messageOf } from '../../model/values/text.js';
import { formatTime } from '../../model/values/time.js';
import type { Logger } from '../logging/logger.js';
import { stamp, writeStatus } from './answers.js';
import { Asker } from './ask.js';
import { FairQueue } from './fair-queue.js';

export interface DispatcherOptions {
  kube: KubeClient;
  temporal: TemporalClient;
  reader: RequestReader;
  settings: Settings;
  logger: Logger;
  signal: AbortSignal;
}

/** How long an answer can be read. Commands that wait ask for the status every few seconds. */
const KEPT_FOR = { status: MINUTE, other: 15 * MINUTE };
/** The cost of work that takes no workflow task, where a request to a workflow costs 1. */
const LIGHT = 0.125;
const REMEMBERED = 10_000;

/** Options that are longer are not kept in memory, but read when their turn comes. */
const KEPT_LENGTH = 1024;

interface Entry {
  request: LifetimeRequest;
  lacksOptions: boolean;
  /** Its name and spec, if it can shorten. */
  id?: string;
  timer?: NodeJS.Timeout;
}

export class Dispatcher {
  /** By UID. */
  private readonly entries = new Map<string, Entry>();
  /** The UIDs of answered requests that can shorten, by their name and spec. A tool that applies one makes it again. */
  private readonly answered = new Map<string, string>();
  private readonly queue: FairQueue;
  private readonly asker: Asker;
  private readonly kube: KubeClient;
  private warnedAt = -Infinity;

  constructor(private readonly options: DispatcherOptions) {
    this.queue = new FairQueue(options.signal);
    this.asker = new Asker(options.temporal, options.reader, options.signal);
    this.kube = options.kube.until(options.signal);
  }

  readonly replace = async (pages: AsyncIterable<LifetimeRequest[]>): Promise<void> => {
    const listed: Entry[] = [];
    for await (const page of pages) listed.push(...page.map(entryOf));
    this.keepOnly(new Set(listed.map(({ request }) => request.metadata.uid)));
    for (const entry of listed.toSorted((a, b) => byArrival(a.request, b.request))) this.put(entry);
  };

  readonly change = (request: LifetimeRequest, deleted: boolean): void =>
    deleted ? this.forget(request.metadata.uid) : this.put(entryOf(request));

  keepOnly(uids: Set<string>): void {
    for (const uid of this.entries.keys()) if (!uids.has(uid)) this.forget(uid);
  }

  private forget(uid: string): void {
    clearTimeout(this.entries.get(uid)?.timer);
    this.entries.delete(uid);
  }

  private put(seen: Entry): void {
    const { request } = seen;
    const known = this.entries.get(request.metadata.uid);
    const isNews = !known || isAnswered(known.request) !== isAnswered(request);
    const entry = Object.assign(known ?? seen, { request });
    this.entries.set(request.metadata.uid, entry);
    if (!isNews) return;
    clearTimeout(entry.timer);
    if (isAnswered(request)) this.planRemoval(entry);
    else this.planAnswer(entry);
  }

  private planAnswer(entry: Entry): void {
    const { request } = entry;
    const { only } = this.options.settings;
    const subject = tryParse(() => subjectAsked(request)).value;
    const home = (subject && homeOf(subject)) ?? request.metadata.namespace;
    const isStatus = request.spec.action === 'status';
    // Requests about one target keep their order. A status need not wait behind them.
    const lane = `${isStatus} ${home} ${subject?.kind} ${subject?.name}`;
    const enqueue = (): void => this.queue.add(request.metadata.namespace, lane, () => this.answer(entry));
    const until = only.length === 0 || matchesAny(only, home) ? -Infinity : leftUntil(request);
    if (until <= this.kube.clock.now()) enqueue();
    else this.at(entry, until, () => this.planAnswer(entry));
  }

  /** Tries until it is answered or gone. Returns what that has cost. */
  private async answer(entry: Entry): Promise<number> {
    const { signal } = this.options;
    const spent = { cost: 0 };
    for (let pause = SECOND / 4; this.isOpen(entry) && !signal.aborted; pause = Math.min(2 * pause, 2 * SECOND)) {
      if (await this.attempt(entry, spent).catch((error: unknown) => this.warn('answer', entry, error))) break;
      await quietDelay(pause, signal);
    }
    return spent.cost;
  }

  private async attempt(entry: Entry, spent: { cost: number }): Promise<boolean> {
    const { kube } = this;
    const { namespace, name, uid } = entry.request.metadata;
    spent.cost ||= LIGHT;
    const request = entry.lacksOptions
      ? await kube.get<LifetimeRequest>({ ...LIFETIME_REQUESTS, namespace, name })
      : entry.request;
    if (request?.metadata.uid !== uid || isAnswered(request)) return true;
    const stamping = stamp(kube, request).catch((error: unknown) => {
      if (!(error instanceof KubeError) || error.isPassing) throw error;
      // Without an answer it would hold up its target's delete.
      this.warn('mark', entry, error);
      return request;
    });
    // The stamp goes beside the update, which it need not delay. It must be there before the answer is.
    const [stamped, status] = await Promise.all([stamping, this.statusFor(request, spent)]);
    if (!stamped) return true;
    const answeredAt = status.result && formatTime(kube.clock.now());
    const written = await writeStatus(kube, stamped, { ...status, answeredAt });
    return !written || isAnswered(written);
  }

  private async statusFor(request: LifetimeRequest, spent: { cost: number }): Promise<LifetimeRequestStatus> {
    const { reader, settings } = this.options;
    const { metadata, spec } = request;
    if (canShorten(request) && (this.answered.get(requestIdOf(request)) ?? metadata.uid) !== metadata.uid) {
      const message =
        'the same request was answered under this name before, and counts once. Use generateName, or a new name.';
      return { result: 'Refused', code: 'refused', message };
    }
    // The watch on the policy may be behind the one on requests.
    const trustedSince = (reader.areTaken ? reader.trustedSince : undefined) ?? (await reader.readTrustedSince());
    const asked = readRequest(request, settings, trustedSince);
    if ('code' in asked) return { result: 'Refused', ...asked };
    const status = await this.asker.ask(request, asked);
    // The status of something that has no workflow starts one.
    if (spec.action !== 'status' || status.result !== 'Applied') spent.cost = 1;
    return status;
  }

  private planRemoval(entry: Entry): void {
    const { request } = entry;
    const { metadata, spec, status } = request;
    if (entry.id !== undefined) this.remember(entry.id, metadata.uid);
    const remove = async (): Promise<number> => {
      if (!this.entries.has(metadata.uid)) return 0;
      await removeRequest(this.kube, entry.request.metadata).catch((error: unknown) =>
        this.warn('remove', entry, error),
      );
      // The watch ends this, once it shows that the request is gone.
      if (this.entries.has(metadata.uid)) this.at(entry, this.kube.clock.now() + MINUTE, enqueue);
      return LIGHT;
    };
    const enqueue = (): void => this.queue.add(metadata.namespace, 'removals', remove);
    const answeredAt = Date.parse(status?.answeredAt ?? '') || createdAt(metadata);
    this.at(entry, answeredAt + KEPT_FOR[spec.action === 'status' ? 'status' : 'other'], enqueue);
  }

  private remember(id: string, uid: string): void {
    this.answered.delete(id);
    this.answered.set(id, uid);
    if (this.answered.size > REMEMBERED) this.answered.delete(this.answered.keys().next().value ?? '');
  }

  private isOpen({ request }: Entry): boolean {
    return this.entries.has(request.metadata.uid) && !isAnswered(request);
  }

  private at(entry: Entry, time: number, run: () => void): void {
    entry.timer = setTimeout(run, Math.min(Math.max(0, time - this.kube.clock.now()), HOUR)).unref();
  }

  private warn(verb: string, { request: { metadata } }: Entry, error: unknown): false {
    const { logger, signal } = this.options;
    if (signal.aborted || performance.now() < this.warnedAt + 30 * SECOND) return false;
    logger.warn(`cannot ${verb} the LifetimeRequest ${metadata.namespace}/${metadata.name}: ${messageOf(error)}`);
    this.warnedAt = performance.now();
    return false;
  }
}

/** There can be many thousands, so only what is needed is kept of each. A write of the status ignores the rest. */
function entryOf(seen: LifetimeRequest): Entry {
  const { metadata, spec, status } = seen;
  const { namespace, name, uid, resourceVersion, creationTimestamp } = metadata;
  const stamped = metadata.annotations?.[REQUEST_UID];
  const annotations = stamped === undefined ? undefined : { [REQUEST_UID]: stamped };
  const lacksOptions = JSON.stringify(spec.with ?? null).length > KEPT_LENGTH;
  const request = {
    metadata: { namespace, name, uid, resourceVersion, creationTimestamp, annotations },
    spec: lacksOptions ? { ...spec, with: undefined } : spec,
    status: status && { ...status, reply: undefined },
  };
  return { request, lacksOptions, id: canShorten(seen) ? requestIdOf(seen) : undefined };
}

/** Timestamps are whole seconds. Within one, a request that a worker has begun on came before those that wait. */
function byArrival({ metadata: a }: LifetimeRequest, { metadata: b }: LifetimeRequest): number {
  const isBegun = Number(b.annotations !== undefined) - Number(a.annotations !== undefined);
  return createdAt(a) - createdAt(b) || isBegun || Number(a.resourceVersion) - Number(b.resourceVersion);
}
