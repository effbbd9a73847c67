import { hostname, userInfo } from 'node:os';
import {
  Client,
  Connection,
  type ConnectionOptions,
  isGrpcServiceError,
  NamespaceNotFoundError,
} from '@temporalio/client';
import { type ClientConnectConfig, loadClientConnectConfig } from '@temporalio/envconfig';
import { SECOND } from '../model/duration.js';
import { messageOf } from '../model/text.js';
import { bindingIdOf, PING_QUERY, taskQueueOf } from '../workflows/contract.js';
import { CurfewError } from './errors.js';

export interface TemporalOptions {
  /** Default: Temporal's own variables and profile, or else localhost:7233. */
  address?: string;
  namespace?: string;
}

export interface TemporalTarget {
  connection: ClientConnectConfig['connectionOptions'] & { address: string };
  namespace: string;
}

const CALL_TIMEOUT = 4 * SECOND;
const GRPC = { permissionDenied: 7, unauthenticated: 16 };

export function temporalTarget({ address, namespace }: TemporalOptions = {}): TemporalTarget {
  try {
    // CI systems pass a secret that is not set as an empty variable, and an empty API key would turn TLS on.
    const variables = Object.entries(process.env).filter((entry): entry is [string, string] => Boolean(entry[1]));
    const config = loadClientConnectConfig({ overrideEnvVars: Object.fromEntries(variables) });
    return {
      connection: {
        ...config.connectionOptions,
        address: address ?? (config.connectionOptions.address || 'localhost:7233'),
      },
      namespace: namespace ?? (config.namespace || 'default'),
    };
  } catch (error) {
    throw new CurfewError('unreachable', `cannot read Temporal's connection settings: ${messageOf(error)}`);
  }
}

/** Who is asking, for the history and the audit log. It is a courtesy, not authentication. */
export function whoAmI(): string {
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

function causes(error: unknown): unknown[] {
  return error instanceof Error && error.cause ? [error, ...causes(error.cause)] : [error];
}

export function grpcCode(error: unknown): number | undefined {
  return causes(error).find(isGrpcServiceError)?.code;
}

export class TimedOut extends Error {}

/** One cluster's workflows on one Temporal. Every call through it is bounded. */
export class Link {
  private constructor(
    readonly client: Client,
    readonly target: TemporalTarget,
    readonly cluster: string,
  ) {}

  static async open(target: TemporalTarget, cluster: string, identity: string = whoAmI()): Promise<Link> {
    const { address, apiKey, metadata, tls } = target.connection;
    const options = {
      address,
      apiKey,
      tls,
      metadata: { 'temporal-namespace': target.namespace, ...metadata },
      connectTimeout: CALL_TIMEOUT,
      // By default the wait between reconnects grows to two minutes.
      channelArgs: { 'grpc.initial_reconnect_backoff_ms': 250, 'grpc.max_reconnect_backoff_ms': SECOND },
    };
    let connection: Connection | undefined;
    try {
      connection = Connection.lazy(options);
      await connection.ensureConnected();
    } catch (error) {
      await connection?.close();
      const timedOut = connection !== undefined && grpcCode(error) === undefined;
      throw unreachable(target, timedOut ? new Error(await whyNoConnection(options)) : error);
    }
    return new Link(new Client({ connection, namespace: target.namespace, identity }), target, cluster);
  }

  /** Runs calls that may rightly wait, and throws TimedOut if they take longer than `timeout`. */
  async within<T>(timeout: number, calls: (client: Client) => Promise<T>): Promise<T> {
    const controller = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const expiry = new Promise<never>((_, reject) => {
      timer = setTimeout(() => {
        reject(new TimedOut('it did not answer in time'));
        controller.abort();
      }, timeout);
    });
    try {
      return await Promise.race([this.client.withAbortSignal(controller.signal, () => calls(this.client)), expiry]);
    } finally {
      clearTimeout(timer);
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

  /** Turns a failure to talk to Temporal into words; any other error stays as it is. */
  explain(error: unknown): unknown {
    const ours = error instanceof TimedOut || error instanceof NamespaceNotFoundError || grpcCode(error) !== undefined;
    return ours ? unreachable(this.target, error) : error;
  }

  /** Temporal lists a dead worker as polling for minutes, so only an answer counts. */
  async hasWorker(timeout = 5 * SECOND): Promise<boolean> {
    const ping = (client: Client): Promise<boolean> =>
      client.workflow.getHandle(bindingIdOf(this.cluster)).query(PING_QUERY);
    return this.within(timeout, ping).catch(() => false);
  }

  get noWorker(): string {
    const where = `${taskQueueOf(this.cluster)} at ${this.target.connection.address}`;
    return `no worker is answering on the task queue ${where}. Start \`curfew worker\`, or check --cluster.`;
  }

  close(): Promise<void> {
    return this.client.connection.close();
  }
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

function unreachable({ connection: { address }, namespace }: TemporalTarget, error: unknown): CurfewError {
  const grpc = causes(error).find(isGrpcServiceError);
  const detail = grpc?.details ?? messageOf(error);
  let message = `cannot reach Temporal at ${address} (${detail}). Set TEMPORAL_ADDRESS, or start one with \`curfew dev\`.`;
  if (error instanceof NamespaceNotFoundError || /^Namespace .* not found/.test(detail)) {
    message = `Temporal at ${address} has no namespace ${namespace}. Set TEMPORAL_NAMESPACE, or create it.`;
  } else if (grpc?.code === GRPC.permissionDenied || grpc?.code === GRPC.unauthenticated) {
    message = `Temporal at ${address} refused the credentials (${detail}). Check TEMPORAL_API_KEY and the TLS settings.`;
  }
  return new CurfewError('unreachable', message, { cause: error });
}
