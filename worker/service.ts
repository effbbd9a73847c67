// Composes one worker: the connections, the activities, the watcher, and health and metrics.
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import type { Observer } from '../activities/context.js';
import { Discovery } from '../activities/discovery.js';
import { DriverReader } from '../activities/drivers.js';
import { createActivities } from '../activities/index.js';
import { Cluster } from '../activities/kube/cluster.js';
import type { KubeOptions } from '../activities/kube/kubeconfig.js';
import { Throttle } from '../activities/throttle.js';
import { Link, type TemporalOptions, temporalTarget } from '../client/temporal.js';
import { SECOND } from '../model/duration.js';
import type { Settings } from '../model/settings.js';
import { deadlineText } from '../model/status.js';
import { messageOf } from '../model/text.js';
import { bind, identify, WrongCluster } from './binding.js';
import { type ListenAddress, serveHealth } from './health.js';
import type { Logger } from './logger.js';
import { Metrics } from './metrics.js';
import { permitsFrom } from './permits.js';
import { installRuntime, startWorker } from './runtime.js';
import { freePort, LOOPBACK } from './sandbox/loopback.js';
import { SearchAttributes } from './search-attributes.js';
import { Watcher } from './watcher/index.js';

export interface ServiceOptions {
  settings: Settings;
  kube: KubeOptions;
  temporal?: TemporalOptions;
  logger: Logger;
  listen?: ListenAddress;
  /** Take the cluster name over from another cluster. */
  rebind?: boolean;
  /** Stops the service, also while it still waits to start. */
  signal?: AbortSignal;
}

export interface RunningService {
  stop(): Promise<void>;
  /** Rejects if the service stopped by itself. */
  stopped: Promise<void>;
}

/** Resolves once the worker is polling. Until Temporal and the API server answer, it waits for them. */
export async function startService(options: ServiceOptions): Promise<RunningService> {
  const service = new Service(options);
  const { stopped } = await service.start().catch(async (error: unknown) => {
    await service.close();
    throw error;
  });
  return { stopped, stop: () => (service.halt(), stopped) };
}

class Service {
  private readonly stopping = new AbortController();
  private readonly closers: (() => unknown)[] = [];
  private readonly metrics: Metrics;
  private starting: string | undefined = 'starting';
  private failure?: Error;
  private link?: Link;
  private watcher?: Watcher;

  constructor(private readonly options: ServiceOptions) {
    setMaxListeners(0, this.stopping.signal);
    options.signal?.addEventListener('abort', () => this.halt());
    this.metrics = new Metrics(options.settings, {
      watches: () => this.watcher?.watches.health ?? [],
      isReady: async () => (await this.problems()).length === 0,
    });
  }

  async start(): Promise<{ stopped: Promise<void> }> {
    const { settings, logger, kube, temporal, rebind } = this.options;
    const { signal } = this.stopping;
    const cluster = Cluster.connect(kube);
    this.closers.push(() => cluster.close());
    const target = temporalTarget(temporal);
    installRuntime(logger, await this.listen());

    const identity = await this.waitFor('the API server', () => identify(cluster));
    const link = await this.waitFor('Temporal', () => Link.open(target, settings.cluster, `curfew@${hostname()}`));
    this.closers.push(() => link.close());
    this.link = link;
    const attributes = new SearchAttributes(link, logger);
    await this.waitFor('Temporal', () => bind(link, identity, rebind).then(() => attributes.ensure()));

    const watcher = new Watcher({ cluster, link, settings, logger, signal });
    this.watcher = watcher;
    const [discovery, throttle] = [new Discovery(cluster), new Throttle(settings.deletesPerSecond)];
    const activities = createActivities(
      {
        cluster,
        settings,
        discovery,
        drivers: new DriverReader(cluster),
        throttle,
        observer: this.observer(watcher),
        awaitDeadline: permitsFrom(link),
      },
      () => attributes.usable,
    );
    // Deadlines need no watch, so the worker does not wait for the first lists.
    const watching = watcher.start();
    const worker = await this.waitFor('Temporal', () => startWorker(target, settings.cluster, activities));
    signal.addEventListener('abort', () => worker.stop());
    if (signal.aborted) worker.stop();
    const stopped = worker.stopped.finally(() => this.close()).then(() => this.failure && Promise.reject(this.failure));
    stopped.catch(() => {});
    await watching;

    void watcher.keepRepairing({
      counted: (statuses) => this.metrics.count(statuses),
      prepare: async () => {
        await bind(link, identity).catch((error: unknown) => {
          if (error instanceof WrongCluster) this.halt(error);
          throw error;
        });
        await attributes.ensure();
      },
    });
    this.starting = undefined;
    const { server } = cluster;
    logger.info(
      { cluster: settings.cluster, server, temporal: target.connection.address, paused: settings.paused },
      `ready: serving ${server} as the cluster "${settings.cluster}"`,
    );
    return { stopped };
  }

  halt(failure?: Error): void {
    this.failure ??= failure;
    this.stopping.abort();
  }

  async close(): Promise<void> {
    this.halt();
    for (const close of this.closers.splice(0).toReversed()) await close();
  }

  /** Serves health and metrics if asked to, and then returns the address for the SDK's own metrics. */
  private async listen(): Promise<string | undefined> {
    if (!this.options.listen) return undefined;
    const address = `${LOOPBACK}:${await freePort()}`;
    const sdkMetrics = (): Promise<string> =>
      fetch(`http://${address}/metrics`, { signal: AbortSignal.timeout(2 * SECOND) }).then(
        (response) => response.text(),
        () => '',
      );
    this.metrics.includeProcess();
    const metrics = async (): Promise<string> => (await Promise.all([this.metrics.text(), sdkMetrics()])).join('');
    this.closers.push(await serveHealth(this.options.listen, { problems: () => this.problems(), metrics }));
    return address;
  }

  private async problems(): Promise<string[]> {
    if (this.stopping.signal.aborted) return ['stopping'];
    if (this.starting !== undefined) return [this.starting];
    const watches = this.watcher?.watches.health.flatMap(({ problem }) => problem ?? []) ?? [];
    const temporal = await this.link
      ?.call(({ workflowService }) => workflowService.getSystemInfo({}), 2 * SECOND)
      .then(() => undefined, messageOf);
    return [...new Set([...(temporal === undefined ? [] : [temporal]), ...watches])];
  }

  private async waitFor<T>(what: string, attempt: () => Promise<T>): Promise<T> {
    const { signal } = this.stopping;
    while (true) {
      signal.throwIfAborted();
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof WrongCluster) throw error;
        const problem = `waiting for ${what}: ${messageOf(error)}`;
        if (problem !== this.starting) this.options.logger.warn(problem);
        this.starting = problem;
      }
      await delay(SECOND, undefined, { signal });
    }
  }

  private observer(watcher: Watcher): Observer {
    const { logger } = this.options;
    return {
      saw: (name, print) => watcher.namespaces.saw(name, print),
      warn: (message) => logger.warn(message),
      // Logged here, straight after the request, so that a crash before the workflow hears of it loses no line.
      deleted: (deletion) => {
        this.metrics.deleted(deletion);
        const { resource, namespace, name, reason, deadline } = deletion;
        const event = resource.endsWith('/finalize') ? 'finalize' : 'delete';
        const what = `${resource.split('/')[0]}/${name}${namespace === undefined ? '' : ` in ${namespace}`}`;
        logger.info(
          { audit: true, event, ...deletion, deadline: deadlineText(deadline) },
          `${event}d ${what}: ${reason}`,
        );
      },
    };
  }
}
