// Composes one worker: the connections, the activities, the watcher, and health and metrics.
import { setMaxListeners } from 'node:events';
import { hostname } from 'node:os';
import { setTimeout as delay } from 'node:timers/promises';
import { collectDefaultMetrics } from 'prom-client';
import type { Observer } from '../activities/shared/dependencies.js';
import { DriverReader } from '../activities/shared/drivers.js';
import { createActivities, type Visibility } from '../activities/index.js';
import { linkedTo, quietDelay } from '../concurrency/abort.js';
import { KubeClient } from '../kube/client.js';
import type { ClusterClock } from '../kube/clock.js';
import { KindRegistry } from '../kube/kind-registry.js';
import type { KubeOptions } from '../kube/kubeconfig.js';
import { pauseReader } from '../activities/deletion/brakes.js';
import { DeleteScheduler } from '../activities/scheduler/scheduled-delete.js';
import { policyReader } from '../activities/sleep/policy.js';
import { Throttle } from '../activities/shared/throttle.js';
import { serverVersionProblem } from '../client/server-version.js';
import { allExecutions, statusOf } from '../client/statuses.js';
import { TemporalClient, type TemporalOptions, temporalEndpoint } from '../client/temporal.js';
import { formatSpan, SECOND } from '../model/values/duration.js';
import type { Settings } from '../model/policy/settings.js';
import { approvalAnnouncement } from '../model/messages/announcements.js';
import { deadlineText } from '../model/status/status.js';
import { messageOf } from '../model/values/text.js';
import { bind, identify, WrongCluster } from './temporal/binding.js';
import { WorkerConnection } from './temporal/connection.js';
import { freeLoopbackAddress, type ListenAddress, serveHealth } from './health.js';
import type { Logger } from './logging/logger.js';
import { Metrics } from './metrics.js';
import { connectOutboxes } from './temporal/outboxes.js';
import { requestReader, RequestWatcher } from './requests/index.js';
import { createWorker, installRuntime } from './temporal/runtime.js';
import { AttributeRegistry } from './temporal/search-attributes.js';
import { Watcher } from './watcher/index.js';
import { sleepingNamespaces } from './watcher/activity.js';

const MAX_SKEW = 2 * SECOND;

interface ServiceOptions {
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

interface RunningService {
  stop(): Promise<void>;
  /** Rejects if the service stopped by itself. */
  stopped: Promise<void>;
}

/** Resolves once the worker is polling. Until Temporal and the API server answer, it waits for them. */
export function startService(options: ServiceOptions): Promise<RunningService> {
  const service = new Service(options);
  return service.start().catch(async (error: unknown) => {
    await service.close();
    throw error;
  });
}

class Service {
  private readonly stopping: AbortController;
  private readonly closers: (() => unknown)[] = [];
  private readonly metrics: Metrics;
  private starting: string | undefined = 'starting';
  private failure?: Error;
  private temporal?: TemporalClient;
  private watcher?: Watcher;
  private clock?: ClusterClock;

  constructor(private readonly options: ServiceOptions) {
    this.stopping = linkedTo(options.signal);
    setMaxListeners(0, this.stopping.signal);
    this.metrics = new Metrics(options.settings.cluster);
  }

  async start(): Promise<RunningService> {
    const { settings, logger, rebind } = this.options;
    const { signal } = this.stopping;
    signal.throwIfAborted();
    const kube = KubeClient.connect(this.options.kube);
    this.closers.push(() => kube.close());
    this.clock = kube.clock;
    const endpoint = temporalEndpoint(this.options.temporal);
    installRuntime(logger, await this.listen());

    const identity = await this.waitFor('the API server', () => identify(kube.until(signal)));
    const name = `curfew@${hostname()}`;
    const temporal = await this.waitFor('Temporal', () => TemporalClient.open(endpoint, settings.cluster, name));
    this.closers.push(() => temporal.close());
    this.temporal = temporal;
    const attributes = new AttributeRegistry(temporal, logger);
    await this.waitFor('Temporal', () => bind(temporal, identity, rebind));
    const tooOld = await this.waitFor('Temporal', () => serverVersionProblem(temporal));
    if (tooOld !== undefined) logger.warn(tooOld);
    await attributes.ensure();

    const { clock } = kube;
    const connection = await this.waitFor('Temporal', () => WorkerConnection.open(temporal.endpoint, name));
    this.closers.push(() => connection.close());
    const [scheduler, observer] = [new DeleteScheduler(connection.describe), this.observer(kube)];
    const kinds = new KindRegistry(kube, settings);
    const watcher = new Watcher({ kube, kinds, temporal, connection, settings, scheduler, observer, logger, signal });
    this.watcher = watcher;
    const reader = requestReader(kube.until(signal), kinds);
    const requests = new RequestWatcher({ kube, temporal, reader, settings, logger, signal, watches: watcher.watches });
    const dependencies = {
      kube,
      clock,
      settings,
      kinds,
      drivers: new DriverReader(kube),
      requests: reader,
      pauses: pauseReader(kube.until(signal)),
      whyNoSleep: policyReader(kube.until(signal)),
      cache: watcher.targets,
      inspect: watcher.inspect,
      throttle: new Throttle(settings.deletesPerSecond),
      observer,
      describeWorkflow: connection.describe,
    };
    const visibility: Visibility = {
      attributes: () => attributes.usable,
      async findEarlierRun(subject) {
        const run = (await allExecutions(temporal, subject)).findLast(({ status }) => status.uid !== undefined);
        return run && { runId: run.runId, reason: statusOf(run).reason };
      },
    };
    const outboxes = connectOutboxes(connection, settings.cluster, this.metrics, logger);
    const activities = createActivities(dependencies, scheduler, visibility, outboxes);
    // Deadlines need no watch, so the worker does not wait for the first lists.
    const watching = watcher.start();
    requests.start();
    const worker = await this.waitFor('Temporal', () =>
      createWorker(connection, settings.cluster, activities, (released) => this.metrics.released(released)),
    );
    const stopped = worker
      .run()
      .finally(() => this.close())
      .then(() => this.failure && Promise.reject(this.failure));
    const stop = (): void => {
      if (worker.getState() === 'RUNNING') worker.shutdown();
    };
    signal.addEventListener('abort', stop);
    if (signal.aborted) stop();
    temporal.onRenewal(() => void this.keepRenewing(() => connection.renew(temporal.endpoint, worker)));
    stopped.catch(() => {});
    await watching;

    void watcher.keepResyncing({
      counted: (open) => this.metrics.count(open, clock.now()),
      prepare: async () => {
        await bind(temporal, identity).catch((error: unknown) => {
          if (error instanceof WrongCluster) this.halt(error);
          throw error;
        });
        await Promise.all([attributes.ensure(), requests.refresh()]);
        return attributes.usable;
      },
    });
    this.starting = undefined;
    const { server } = kube;
    logger.info(
      { cluster: settings.cluster, server, temporal: endpoint.connection.address, paused: settings.paused },
      `ready: serving ${server} as the cluster "${settings.cluster}"`,
    );
    return { stopped, stop: () => (this.halt(), stopped) };
  }

  private halt(failure?: Error): void {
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
    const address = await freeLoopbackAddress();
    const sdkMetrics = (): Promise<string> =>
      fetch(`http://${address}/metrics`, { signal: AbortSignal.timeout(2 * SECOND) }).then(
        (response) => response.text(),
        () => '',
      );
    // The process's own metrics cost a little all the time, so they are gathered only if they are served.
    collectDefaultMetrics({ register: this.metrics.registry });
    const ownMetrics = async (): Promise<string> =>
      this.metrics.text({
        isReady: (await this.problems()).length === 0,
        watches: this.watcher?.watches.health ?? [],
        asleep: this.watcher ? sleepingNamespaces(this.watcher.targets) : [],
        isPaused: this.watcher?.targets.isPaused ?? this.options.settings.paused,
        awaitingApproval: this.watcher?.targets.breaker.marked('blocked').length ?? 0,
      });
    const metrics = async (): Promise<string> => (await Promise.all([ownMetrics(), sdkMetrics()])).join('');
    this.closers.push(await serveHealth(this.options.listen, { problems: () => this.problems(), metrics }));
    return address;
  }

  private async problems(): Promise<string[]> {
    if (this.stopping.signal.aborted) return ['stopping'];
    if (this.starting !== undefined) return [this.starting];
    const watches =
      this.watcher?.watches.health.flatMap(({ problem, isOptional }) => (isOptional ? [] : (problem ?? []))) ?? [];
    const temporal = await this.temporal
      ?.call(({ workflowService }) => workflowService.getSystemInfo({}), 2 * SECOND)
      .then(() => undefined, messageOf);
    return [...new Set([temporal, this.clockProblem(), ...watches].flatMap((problem) => problem ?? []))];
  }

  private clockProblem(): string | undefined {
    const skew = this.clock?.skew() ?? 0;
    if (Math.abs(skew) <= MAX_SKEW) return undefined;
    const how = `${formatSpan(Math.abs(skew) + SECOND)} ${skew > 0 ? 'ahead of' : 'behind'}`;
    return `this worker's clock is about ${how} the API server's, which it goes by meanwhile. Run NTP on both machines.`;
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

  private async keepRenewing(attempt: () => Promise<void>): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      const problem = await attempt().then(() => undefined, messageOf);
      if (problem === undefined) return;
      this.options.logger.warn(`failed to use the renewed certificates, and will retry: ${problem}`);
      await quietDelay(5 * SECOND, signal);
    }
  }

  private observer(kube: KubeClient): Observer {
    const { logger, settings } = this.options;
    const { clock } = kube;
    return {
      breakerTripped: (count) => logger.warn(approvalAnnouncement(count, settings.cluster).text),
      forgeAnswered: (forge, result) => this.metrics.forgeAnswers.inc({ forge, result }),
      scheduledDeleteFailed: (message) => {
        this.metrics.scheduledDeleteFailures.inc();
        logger.warn(message);
      },
      warn: (message) => logger.warn(message),
      // Logged here, straight after the request, so that a crash before the workflow hears of it loses no line.
      deleted: (deletion) => {
        this.metrics.deleted(deletion, clock.now());
        const { resource, namespace, name, reason, deadline } = deletion;
        const event = resource.endsWith('/finalize') ? 'finalize' : 'delete';
        const what = `${resource.split('/')[0]}/${name}${namespace === undefined ? '' : ` in ${namespace}`}`;
        const team = this.watcher?.targets.teamOf(resource.startsWith('namespaces') ? name : namespace);
        logger.info(
          { audit: true, event, ...deletion, team, deadline: deadlineText(deadline) },
          `${event}d ${what}: ${reason}`,
        );
      },
    };
  }
}
