// HTTP to the API server.
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { abortable } from '../concurrency/abort.js';
import { RequestLimit } from '../concurrency/request-limit.js';
import { MINUTE } from '../model/values/duration.js';
import { createAgent } from './agent.js';
import { type Credentials, CredentialSource } from './credentials.js';
import { ClusterClock } from './clock.js';
import type { KubeContext } from './kubeconfig.js';

interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
  /** A watch does not count against the limit on requests in flight. */
  longLived?: boolean;
}

/** Credentials, and the connections that were made with their certificates. */
export interface Session extends Credentials {
  agent: http.Agent;
}

/** How soon a renewed token, certificate or CA file is noticed while the old one still works. */
const REREAD_AFTER = MINUTE;

export class Transport {
  readonly server: string;
  /** Its host and port. */
  readonly proxy?: string;
  readonly clock = new ClusterClock();
  private readonly closing = new AbortController();
  private readonly reads = new RequestLimit();
  private readonly writes = new RequestLimit();
  private readonly source: CredentialSource;
  private readonly address: http.RequestOptions;
  private readonly prefix: string;
  private session?: Session;
  private rereadAt = 0;
  private renewing?: Promise<Session>;

  constructor(private readonly context: KubeContext) {
    const { protocol, hostname, port, auth } = urlToHttpOptions(context.server);
    this.address = { protocol, hostname, port, auth };
    this.prefix = context.server.pathname.replace(/\/$/, '');
    this.server = context.server.origin + this.prefix;
    this.proxy = context.proxy?.host;
    this.source = new CredentialSource(context, this.clock, this.closing.signal);
  }

  /** Separate from `send`, so that a plugin's or a login's time does not count against a request's timeout. */
  async authenticate(signal?: AbortSignal): Promise<Session> {
    const { session } = this;
    if (session && performance.now() < this.rereadAt && this.clock.now() < session.expiresAt) return session;
    signal?.throwIfAborted();
    this.renewing ??= this.renew().finally(() => (this.renewing = undefined));
    return signal ? abortable(this.renewing, signal) : this.renewing;
  }

  async send(session: Session, request: HttpRequest): Promise<IncomingMessage> {
    const { method, signal, longLived } = request;
    const release = longLived ? () => {} : await (method === 'GET' ? this.reads : this.writes).acquire(signal);
    const sentAt = performance.now();
    const response = await this.dispatch(session, request, release).catch((error: unknown) => {
      // An expired certificate or a new CA shows as a failed connection.
      if (!signal.aborted) this.rereadAt = 0;
      throw error;
    });
    this.clock.observe(response.headers.date, sentAt);
    if (response.statusCode === 401 && session === this.session) {
      this.source.refuse();
      this.rereadAt = 0;
    }
    return response;
  }

  close(): void {
    this.closing.abort();
    this.session?.agent.destroy();
  }

  /** The kubeconfig itself is not read again: it may name another cluster now. */
  private async renew(): Promise<Session> {
    const credentials = await this.source.load();
    const old = this.session;
    // An old agent finishes its requests, and its idle connections then time out.
    const agent =
      old && isDeepStrictEqual(old.certificates, credentials.certificates)
        ? old.agent
        : await createAgent(this.context, credentials.certificates);
    this.session = { ...credentials, agent };
    this.rereadAt = performance.now() + REREAD_AFTER;
    return this.session;
  }

  private dispatch(session: Session, request: HttpRequest, release: () => void): Promise<IncomingMessage> {
    const { method, signal } = request;
    return new Promise((resolve, reject) => {
      // As Latin-1, the bytes of the body go out in one piece with the headers.
      const body = Buffer.from(request.body ?? '').toString('latin1');
      const headers = { ...session.headers, 'user-agent': 'curfew', ...request.headers };
      const { protocol, hostname, port, auth } = this.address;
      const path = this.prefix + request.path;
      const options = { protocol, hostname, port, auth, path, method, headers, agent: session.agent };
      const fail = (error: Error): void => {
        release();
        reject(error);
      };
      try {
        signal.throwIfAborted();
        const sent = (protocol === 'http:' ? http : https).request(options, resolve);
        if (body) sent.setHeader('content-length', body.length);
        sent.on('error', fail).on('close', release).end(body, 'latin1');
        // Node's own `signal` option reports nothing while a proxy has yet to open the connection.
        signal.addEventListener('abort', () => {
          // With no error: a socket whose response has just ended has no listener for one.
          sent.destroy();
          fail(signal.reason as Error);
        });
      } catch (error) {
        fail(error as Error);
      }
    });
  }
}
