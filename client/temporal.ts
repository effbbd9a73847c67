import { setMaxListeners } from 'node:events';
import { hostname, userInfo } from 'node:os';
import { isDeepStrictEqual } from 'node:util';
import {
  Client,
  Connection,
  type ConnectionOptions,
  type WorkflowExecutionDescription,
  WorkflowNotFoundError,
} from '@temporalio/client';
import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { abortable, linkedTo } from '../concurrency/abort.js';
import { MINUTE, SECOND } from '../model/values/duration.js';
import { messageOf } from '../model/values/text.js';
import { taskQueueOf } from '../model/contract.js';
import { CurfewError } from './errors.js';
import { GRPC, grpcCode, grpcMessage, isNamespaceMissing } from './grpc.js';
import { currentCaller, retryInterceptor } from './retries.js';
import { ServerClock } from './superseded.js';

export interface TemporalOptions {
  /** Default: Temporal's own variables and profile, or else localhost:7233. */
  address?: string;
  namespace?: string;
}

export interface TemporalEndpoint {
  connection: ClientConnectConfig['connectionOptions'] & { address: string };
  namespace: string;
  /** False if the address is only the default. */
  isGiven?: boolean;
  /** Reads the certificates' files again. */
  readTls?: () => ConnectionOptions['tls'];
}

interface CallOptions {
  signal?: AbortSignal;
  /** How long to keep trying while Temporal throttles the calls. */
  throttlePatience?: number;
}

const CALL_TIMEOUT = 4 * SECOND;
const THROTTLE_PATIENCE = 30 * SECOND;
const CERTIFICATE_CHECK_INTERVAL = 5 * SECOND;

/** Whether a variable or a profile says where Temporal is. */
export function isTemporalConfigured(): boolean {
  return Boolean(process.env.TEMPORAL_PROFILE) || temporalEndpoint().isGiven === true;
}

export function temporalEndpoint({ address, namespace }: TemporalOptions = {}): TemporalEndpoint {
  try {
    // CI systems pass a secret that is not set as an empty variable, and an empty API key would turn TLS on.
    const variables = Object.entries(process.env).filter((entry): entry is [string, string] => Boolean(entry[1]));
    const load = (): ClientConnectConfig => loadClientConnectConfig({ overrideEnvVars: Object.fromEntries(variables) });
    const config = load();
    const isGiven = Boolean(address ?? config.connectionOptions.address);
    address ??= config.connectionOptions.address || 'localhost:7233';
    namespace ??= config.namespace || 'default';
    const readTls = (): ConnectionOptions['tls'] => load().connectionOptions.tls;
    return { connection: { ...config.connectionOptions, address }, namespace, isGiven, readTls };
  } catch (error) {
    throw new CurfewError('unreachable', `cannot read Temporal's connection settings: ${messageOf(error)}`);
  }
}

/** Names the caller in the history and the audit log. Nothing verifies the name. */
function whoAmI(): string {
  const { GITHUB_ACTOR, GITLAB_USER_LOGIN } = process.env;
  if (GITHUB_ACTOR) return `${GITHUB_ACTOR} (GitHub Actions)`;
  if (GITLAB_USER_LOGIN) return `${GITLAB_USER_LOGIN} (GitLab CI)`;
  try {
    return `${userInfo().username}@${hostname()}`;
  } catch {
    // A container's user often has no name.
    return hostname();
  }
}

export class TimedOut extends Error {}

/** One cluster's workflows on one Temporal. Every call through it has a time limit. */
export class TemporalClient {
  readonly clock = new ServerClock();
  /** Callers must not keep it, since it is replaced when the certificates are renewed. */
  client: Client;
  private readonly closers = new Set<() => Promise<void>>();
  private readonly renewalListeners: (() => void)[] = [];
  private certificatesReadAt = performance.now();

  private constructor(
    public endpoint: TemporalEndpoint,
    readonly cluster: string,
    private readonly identity: string,
  ) {
    this.client = this.connect(endpoint);
  }

  static async open(endpoint: TemporalEndpoint, cluster: string, identity: string = whoAmI()): Promise<TemporalClient> {
    let temporal: TemporalClient | undefined;
    try {
      temporal = new TemporalClient(endpoint, cluster, identity);
      await temporal.client.connection.ensureConnected();
      return temporal;
    } catch (error) {
      await temporal?.close();
      const timedOut = temporal !== undefined && grpcCode(error) === undefined;
      throw unreachable(endpoint, timedOut ? new Error(await whyNoConnection(connectionOptionsOf(endpoint))) : error);
    }
  }

  /** Calls `listener` when the certificates' files have changed, for connections that this client does not own. */
  onRenewal(listener: () => void): void {
    this.renewalListeners.push(listener);
  }

  /** Runs calls that may wait for a worker. Throws TimedOut after `timeout` with neither an answer nor throttling. */
  async within<T>(
    timeout: number,
    calls: (client: Client) => Promise<T>,
    { signal, throttlePatience = THROTTLE_PATIENCE }: CallOptions = {},
  ): Promise<T> {
    signal?.throwIfAborted();
    this.renewCertificates();
    const { client } = this;
    const over = linkedTo(signal);
    // The SDK leaves a listener behind for each call.
    setMaxListeners(0, over.signal);
    const timer = setTimeout(() => over.abort(new TimedOut('it did not answer in time')), timeout);
    const startedAt = performance.now();
    const onThrottled = (): boolean => {
      timer.refresh();
      return performance.now() - startedAt < throttlePatience;
    };
    try {
      const answer = currentCaller.run({ signal: over.signal, onThrottled }, () =>
        client.withAbortSignal(over.signal, () => calls(client)),
      );
      return await abortable(answer, over.signal);
    } finally {
      clearTimeout(timer);
      over.release();
    }
  }

  /** Runs calls that Temporal answers by itself, with or without a worker. */
  async call<T>(calls: (client: Client) => Promise<T>, timeout = CALL_TIMEOUT): Promise<T> {
    try {
      return await this.within(timeout, calls);
    } catch (error) {
      throw this.explain(error);
    }
  }

  /** Undefined if Temporal has no such workflow. */
  async describe(workflowId: string, timeout?: number): Promise<WorkflowExecutionDescription | undefined> {
    try {
      return await this.call(({ workflow }) => workflow.getHandle(workflowId).describe(), timeout);
    } catch (error) {
      if (error instanceof WorkflowNotFoundError) return undefined;
      throw error;
    }
  }

  /** Turns a failure to talk to Temporal into words; any other error stays as it is. */
  explain(error: unknown): unknown {
    const ours = error instanceof TimedOut || isNamespaceMissing(error) || grpcCode(error) !== undefined;
    return ours ? unreachable(this.endpoint, error) : error;
  }

  get noWorker(): string {
    const where = `${taskQueueOf(this.cluster)} at ${this.endpoint.connection.address}`;
    return `no worker is answering on the task queue ${where}. Start \`curfew worker\`, or check --cluster.`;
  }

  async close(): Promise<void> {
    await Promise.all([...this.closers].map((close) => close()));
  }

  private connect(endpoint: TemporalEndpoint): Client {
    const closed = new AbortController();
    const connection = Connection.lazy({
      ...connectionOptionsOf(endpoint),
      interceptors: [retryInterceptor(closed.signal)],
    });
    const close = (): Promise<void> => {
      this.closers.delete(close);
      closed.abort();
      return connection.close();
    };
    // Calls that began on an earlier connection get time to end there.
    for (const earlier of this.closers)
      setTimeout(() => void (this.closers.has(earlier) && earlier()), 10 * MINUTE).unref();
    this.closers.add(close);
    const interceptors = { workflow: [this.clock.interceptor] };
    return new Client({ connection, namespace: endpoint.namespace, identity: this.identity, interceptors });
  }

  /** A connection reads its certificates once, so renewed ones need a new connection. */
  private renewCertificates(): void {
    const { connection, readTls } = this.endpoint;
    const isDue = performance.now() - this.certificatesReadAt >= CERTIFICATE_CHECK_INTERVAL;
    if (!connection.tls || !readTls || !isDue || this.closers.size === 0) return;
    this.certificatesReadAt = performance.now();
    try {
      const endpoint = { ...this.endpoint, connection: { ...connection, tls: readTls() } };
      if (isDeepStrictEqual(endpoint.connection.tls, connection.tls)) return;
      this.client = this.connect(endpoint);
      this.endpoint = endpoint;
    } catch {
      // The files are in the middle of being replaced. The old certificates serve until the next check.
      return;
    }
    for (const listener of this.renewalListeners) listener();
  }
}

function connectionOptionsOf({ connection, namespace }: TemporalEndpoint): ConnectionOptions {
  return {
    ...connection,
    metadata: { 'temporal-namespace': namespace, ...connection.metadata },
    connectTimeout: CALL_TIMEOUT,
    channelArgs: {
      // By default the wait between reconnects grows to two minutes.
      'grpc.initial_reconnect_backoff_ms': 250,
      'grpc.max_reconnect_backoff_ms': SECOND,
      // A page of a thousand statuses can pass the default of 4 MiB.
      'grpc.max_receive_message_length': 128 * 1024 * 1024,
    },
  };
}

/** The SDK says only that its time ran out. One call with no retries tells a closed port from a bad certificate. */
async function whyNoConnection(options: ConnectionOptions): Promise<string> {
  const probe = Connection.lazy({ ...options, interceptors: [] });
  const failure = await probe
    .withDeadline(Date.now() + SECOND, () => probe.workflowService.getSystemInfo({}))
    .then(() => '', messageOf);
  await probe.close();
  const cause = /Last error: (?!null)(?:Error: )?(.*?)\.? Resolution note|(Name resolution failed)/s.exec(failure);
  return `${cause?.[1] ?? cause?.[2] ?? 'no connection'}${options.tls ? ', with TLS' : ''}`;
}

function unreachable({ connection: { address }, namespace }: TemporalEndpoint, error: unknown): CurfewError {
  const [code, detail] = [grpcCode(error), grpcMessage(error)];
  let message = `cannot reach Temporal at ${address} (${detail}). Set TEMPORAL_ADDRESS, or start one with \`curfew dev\`.`;
  if (isNamespaceMissing(error)) {
    message = `Temporal at ${address} has no namespace ${namespace}. Set TEMPORAL_NAMESPACE, or create it.`;
  } else if (code === GRPC.resourceExhausted) {
    message = `Temporal at ${address} is throttling requests (${detail}). Try again later.`;
  } else if (code === GRPC.permissionDenied || code === GRPC.unauthenticated) {
    message = `Temporal at ${address} refused the credentials (${detail}). Check TEMPORAL_API_KEY and the TLS settings.`;
  }
  return new CurfewError('unreachable', message, { cause: error });
}
