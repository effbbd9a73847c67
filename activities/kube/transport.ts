// HTTP to the API server. The library supplies credentials and TLS; its generated client is not used, because it
// has no timeouts or keep-alive and drops the fields that it does not know from an object that is written back.
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { KubeConfig } from '@kubernetes/client-node';
import { MINUTE } from '../../model/duration.js';

export interface HttpRequest {
  method: string;
  path: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
  /** A watch gets a connection of its own, so that it cannot starve the pool. */
  longLived?: boolean;
}

const POOL = { keepAlive: true, maxSockets: 32, timeout: MINUTE };

export class Transport {
  readonly server: string;
  private readonly protocol: typeof http | typeof https;
  private readonly pool: http.Agent;
  private credentials?: { options: Promise<https.RequestOptions>; until: number };

  constructor(private config: KubeConfig) {
    this.server = (config.getCurrentCluster()?.server ?? '').replace(/\/$/, '');
    this.protocol = this.server.startsWith('http:') ? http : https;
    this.pool = new this.protocol.Agent(POOL);
  }

  async send({ method, path, headers, body, signal, longLived }: HttpRequest): Promise<IncomingMessage> {
    const { agent, ...options } = await abortable(this.authenticate(), signal);
    const own = longLived || this.config.getCurrentCluster()?.proxyUrl;
    const length = body === undefined ? {} : { 'content-length': Buffer.byteLength(body) };
    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const all = { ...(options.headers as http.OutgoingHttpHeaders), 'user-agent': 'curfew', ...headers, ...length };
      this.protocol
        .request(
          this.server + path,
          { ...options, agent: own ? agent : this.pool, method, headers: all, signal },
          resolve,
        )
        .on('error', reject)
        .end(body);
    });
    if (response.statusCode === 401) this.forgetCredentials();
    return response;
  }

  close(): void {
    this.pool.destroy();
  }

  /** Cached, since the library reads files or runs a plugin each time that it is asked. */
  private authenticate(): Promise<https.RequestOptions> {
    if (!this.credentials || this.credentials.until < Date.now()) {
      const options: https.RequestOptions = {};
      const ready = this.config.applyToHTTPSOptions(options).then(() => {
        const headers = options.headers as Record<string, string> | undefined;
        // A token file often ends in a newline, which a header must not.
        if (headers?.Authorization) headers.Authorization = headers.Authorization.trim();
        return options;
      });
      ready.catch(() => (this.credentials = undefined));
      this.credentials = { options: ready, until: Date.now() + MINUTE };
    }
    return this.credentials.options;
  }

  /** A fresh copy drops the library's cached token. The files are not read again: they may name another cluster now. */
  private forgetCredentials(): void {
    const fresh = new KubeConfig();
    fresh.loadFromOptions(this.config);
    this.config = fresh;
    this.credentials = undefined;
  }
}

/** An exec plugin can hang, and the request's timeout must cover that too. */
function abortable<T>(promise: Promise<T>, signal: AbortSignal): Promise<T> {
  signal.throwIfAborted();
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason as Error);
    signal.addEventListener('abort', abort);
    void promise.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}
