import type { IncomingMessage } from 'node:http';
import { type ParsedUrlQueryInput, stringify } from 'node:querystring';
import { setTimeout as delay } from 'node:timers/promises';
import { linkedTo } from '../concurrency/abort.js';
import { MINUTE, SECOND } from '../model/values/duration.js';
import type { Changes, KubeObject, Metadata, Namespace, Propagation } from '../model/kubernetes/objects.js';
import { messageOf } from '../model/values/text.js';
import type { ClusterClock } from './clock.js';
import { CredentialError, hasCode, KubeError } from './errors.js';
import { type KubeOptions, loadKubeconfig } from './kubeconfig.js';
import { type Address, NAMESPACES, pathOf, type Resource, resourceName } from './resources.js';
import { type Session, Transport } from './transport.js';

const REQUEST_TIMEOUT = 5 * SECOND;
/** Admission webhooks may take 30 s each, and hanging up cancels the write. The API server itself gives up at 60 s. */
const WRITE_TIMEOUT = 65 * SECOND;
const PAGE_TIMEOUT = 30 * SECOND;
const PAGE_SIZE = 500;
const READ_RETRY_DELAYS = [50, 250];
/** How often, and for how long in all, a request waits for a server that asks it to. */
const THROTTLED_RETRIES = 10;
const THROTTLED_WAIT = 2 * MINUTE;

export interface ListOptions {
  labelSelector?: string;
  fieldSelector?: string;
  metadataOnly?: boolean;
  limit?: number;
}

export interface Page<T> {
  metadata: { resourceVersion: string; continue?: string; remainingItemCount?: number };
  items: T[];
}

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

/** How a write with preconditions ended. After a conflict, read again. */
export type Written<T> = T | 'gone' | 'conflict';

type Patch = { labels?: Changes; annotations?: Changes; spec?: object };

interface Call {
  action: string;
  method: string;
  path: string;
  headers?: Record<string, string>;
  body?: unknown;
  timeout?: number;
  onResponse?: (response: IncomingMessage) => void;
}

const READS = { get: 'GET', list: 'GET', watch: 'GET' };
const METHODS = { ...READS, create: 'POST', apply: 'PATCH', patch: 'PATCH', update: 'PUT', delete: 'DELETE' };

function callOf(verb: keyof typeof METHODS, address: Address, query: ParsedUrlQueryInput = {}): Call {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const path = pathOf(address) + (given.length > 0 ? `?${stringify(Object.fromEntries(given))}` : '');
  return { action: `${verb} ${resourceName(address)}`, method: METHODS[verb], path };
}

function accept(metadataOnly: boolean | undefined, kind: string): Record<string, string> {
  return metadataOnly ? { accept: `application/json;as=${kind};g=meta.k8s.io;v=v1, application/json` } : {};
}

/** node:stream/consumers would add a tenth to a request's CPU. */
function readBody(response: IncomingMessage): Promise<string> {
  return new Promise((resolve, reject) => {
    let body = '';
    response.setEncoding('utf8').on('data', (chunk: string) => (body += chunk));
    response.on('end', () => resolve(body)).on('error', reject);
  });
}

/** How long the server asks to wait before the same request. It has not acted on one that it answered with 429. */
function throttledFor(error: KubeError, method: string): number | undefined {
  if (error.code === 429) return error.retryAfter ?? SECOND;
  return method === 'GET' && error.code >= 500 ? error.retryAfter : undefined;
}

/**
 * The Kubernetes API. Reads are retried briefly, and a request that is throttled waits as it is told. Changes and
 * deletes are sent once, and always with preconditions. @kubernetes/client-node's own clients have no timeouts, open a
 * connection for each request, and drop the fields that they do not know.
 */
export class KubeClient {
  private constructor(
    private readonly transport: Transport,
    private readonly signal?: AbortSignal,
  ) {}

  static connect(options: KubeOptions): KubeClient {
    return new KubeClient(new Transport(loadKubeconfig(options)));
  }

  get server(): string {
    return this.transport.server;
  }

  get clock(): ClusterClock {
    return this.transport.clock;
  }

  /**
   * A client that sends nothing once the signal fires. Its caller schedules its own retries, so a throttled request
   * fails at once, with `retryAfter`.
   */
  until(signal: AbortSignal): KubeClient {
    return new KubeClient(this.transport, signal);
  }

  /** The same, for a request that must not be cut short. */
  unstoppable(): KubeClient {
    return this.until(new AbortController().signal);
  }

  close(): void {
    this.transport.close();
  }

  /** Undefined if the object is not there. */
  async get<T>(address: Address & { name: string }, { metadataOnly = false } = {}): Promise<T | undefined> {
    const headers = accept(metadataOnly, 'PartialObjectMetadata');
    try {
      return await this.call<T>({ ...callOf('get', address), headers });
    } catch (error) {
      if (error instanceof KubeError && error.isGone) return undefined;
      throw error;
    }
  }

  namespace(name: string): Promise<Namespace | undefined> {
    return this.get({ ...NAMESPACES, name });
  }

  async page<T>(address: Address, options: ListOptions = {}, from?: string): Promise<Page<T>> {
    const { labelSelector, fieldSelector, metadataOnly, limit = PAGE_SIZE } = options;
    const call = callOf('list', address, { labelSelector, fieldSelector, limit, continue: from });
    const headers = accept(metadataOnly, 'PartialObjectMetadataList');
    const timeout = address.namespace === undefined ? PAGE_TIMEOUT : 2 * REQUEST_TIMEOUT;
    const page = await this.call<Partial<Page<T>>>({ ...call, headers, timeout });
    if (!page.metadata || !('items' in page)) throw new KubeError(call.action, 'the answer is not a list', 200);
    return { metadata: page.metadata, items: page.items ?? [] };
  }

  async *pages<T>(address: Address, options: ListOptions = {}): AsyncGenerator<Page<T>> {
    let from: string | undefined;
    do {
      const page: Page<T> = await this.page<T>(address, options, from);
      from = page.metadata.continue;
      yield page;
    } while (from);
  }

  async list<T>(address: Address, options: ListOptions = {}): Promise<T[]> {
    const items: T[] = [];
    for await (const page of this.pages<T>(address, options)) items.push(...page.items);
    return items;
  }

  create<T>(address: Address, body: object, { dryRun = false } = {}): Promise<T> {
    return this.call<T>({ ...callOf('create', address, { dryRun: dryRun ? 'All' : undefined }), body });
  }

  /** A server-side apply, which takes over the fields that it names. */
  apply<T>(address: Address & { name: string }, body: object): Promise<T> {
    const call = callOf('apply', address, { fieldManager: 'curfew', force: 'true', fieldValidation: 'Strict' });
    return this.call<T>({ ...call, headers: { 'content-type': 'application/apply-patch+yaml' }, body });
  }

  /** Changes labels, annotations or the spec, unless the object has changed since it was read. */
  patch<T>(resource: Resource, seen: Metadata, { spec, ...changes }: Patch): Promise<Written<T>> {
    const call = callOf('patch', { ...resource, namespace: seen.namespace, name: seen.name });
    // No later object of this name can have the same resourceVersion, so it guards the UID too.
    const body = { metadata: { resourceVersion: seen.resourceVersion, ...changes }, spec };
    return this.write<T>({ ...call, headers: { 'content-type': 'application/merge-patch+json' }, body });
  }

  /** Writes back an object as it was read, so its UID and resourceVersion are the preconditions. */
  replace<T extends KubeObject>(address: Address, object: T): Promise<Written<T>> {
    return this.write<T>({ ...callOf('update', { ...address, name: object.metadata.name }), body: object });
  }

  remove<T = KubeObject>(resource: Resource, seen: Metadata, propagationPolicy?: Propagation): Promise<Written<T>> {
    // The resourceVersion makes a last-second edit win over this delete.
    const preconditions = { uid: seen.uid, resourceVersion: seen.resourceVersion };
    const body = { apiVersion: 'v1', kind: 'DeleteOptions', preconditions, propagationPolicy };
    return this.write<T>({ ...callOf('delete', { ...resource, namespace: seen.namespace, name: seen.name }), body });
  }

  /** One watch. The server ends it after `duration`; if the connection has gone silent, this side does. */
  async *watch<T>(
    address: Address,
    options: ListOptions,
    resourceVersion: string,
    duration: number,
    opened?: () => void,
  ): AsyncGenerator<WatchEvent<T>> {
    const timeoutSeconds = Math.ceil(duration / SECOND);
    const { labelSelector, fieldSelector, metadataOnly } = options;
    const from = { watch: true, allowWatchBookmarks: true, resourceVersion, timeoutSeconds };
    const { action, method, path } = callOf('watch', address, { ...from, labelSelector, fieldSelector });
    const session = await this.authenticate(action);
    const { signal, release } = linkedTo(this.signal, timeoutSeconds * SECOND + Math.min(duration, REQUEST_TIMEOUT));
    try {
      const headers = accept(metadataOnly, 'PartialObjectMetadata');
      const response = await this.transport.send(session, { method, path, headers, signal, longLived: true });
      if (response.statusCode !== 200) throw KubeError.from(action, response, await readBody(response));
      opened?.();
      let rest = '';
      for await (const chunk of response.setEncoding('utf8')) {
        const lines = (rest + (chunk as string)).split('\n');
        rest = lines.pop() ?? '';
        for (const line of lines.filter(Boolean)) {
          const event = JSON.parse(line) as
            WatchEvent<T> | { type: 'ERROR'; object: { code: number; message: string } };
          if (event.type === 'ERROR') throw new KubeError(action, event.object.message, event.object.code);
          yield event;
        }
      }
    } catch (error) {
      throw this.explain(action, error, signal);
    } finally {
      release();
    }
  }

  /** The API server's clock, in whole seconds. */
  async serverTime(): Promise<number> {
    let date: string | undefined;
    await this.read({ action: 'get /version', path: '/version', onResponse: ({ headers }) => (date = headers.date) });
    return Date.parse(date ?? '');
  }

  read<T>(call: Omit<Call, 'method'>): Promise<T> {
    return this.call<T>({ ...call, method: 'GET' });
  }

  private async write<T>(call: Call): Promise<Written<T>> {
    try {
      return await this.call<T>(call);
    } catch (error) {
      if (error instanceof KubeError && error.isGone) return 'gone';
      if (hasCode(error, 409)) return 'conflict';
      throw error;
    }
  }

  private async call<T>(call: Call): Promise<T> {
    const giveUpAt = performance.now() + THROTTLED_WAIT;
    const mayWait = !this.signal && (call.method === 'GET' || call.method === 'POST');
    for (let throttled = 0, quick = 0; ;) {
      const started = performance.now();
      try {
        return await this.attempt<T>(call);
      } catch (error) {
        if (!(error instanceof KubeError) || error instanceof CredentialError) throw error;
        const asked = mayWait && throttled < THROTTLED_RETRIES ? throttledFor(error, call.method) : undefined;
        // Longer waits belong in the workflow's loop, where a signal can still get in.
        const isBrief = error.isPassing && !error.retryAfter && performance.now() - started < SECOND;
        const wait = asked ?? (call.method === 'GET' && isBrief ? READ_RETRY_DELAYS[quick++] : undefined);
        if (wait === undefined || performance.now() + wait > giveUpAt) throw error;
        if (asked !== undefined) throttled++;
        await delay(wait, undefined, { signal: this.signal });
      }
    }
  }

  private authenticate(action: string): Promise<Session> {
    return this.transport.authenticate(this.signal).catch((error: unknown) => {
      const cause = error === this.signal?.reason ? 'the credentials did not come in time' : messageOf(error);
      throw new CredentialError(action, cause);
    });
  }

  private async attempt<T>({ action, timeout, onResponse, ...call }: Call): Promise<T> {
    const session = await this.authenticate(action);
    const { signal, release } = linkedTo(
      this.signal,
      timeout ?? (call.method === 'GET' ? REQUEST_TIMEOUT : WRITE_TIMEOUT),
    );
    try {
      const headers = { accept: 'application/json', 'content-type': 'application/json', ...call.headers };
      const sent = call.body === undefined ? undefined : JSON.stringify(call.body);
      const response = await this.transport.send(session, { ...call, headers, body: sent, signal });
      if ((response.statusCode ?? 500) >= 300) throw KubeError.from(action, response, await readBody(response));
      onResponse?.(response);
      return JSON.parse(await readBody(response)) as T;
    } catch (error) {
      throw this.explain(action, error, signal);
    } finally {
      release();
    }
  }

  private explain(action: string, error: unknown, signal: AbortSignal): KubeError {
    if (error instanceof KubeError) return error;
    if (error instanceof SyntaxError) return new KubeError(action, 'the answer is not JSON');
    const cause = messageOf(error) || (error as NodeJS.ErrnoException).code;
    const server = `the API server${this.transport.proxy ? ` behind the proxy ${this.transport.proxy}` : ''}`;
    if (signal.aborted) return new KubeError(action, `${server} did not answer in time`);
    return new KubeError(action, `no answer from ${server} (${cause})`);
  }
}
