import { linkedTo } from '../../concurrency/abort.js';
import type { KubeClient, ListOptions } from '../../kube/client.js';
import { listAndWatch, type WatchHandler } from '../../kube/list-watch.js';
import { type Resource, resourceName } from '../../kube/resources.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Logger } from '../logging/logger.js';

export interface WatchHealth {
  name: string;
  /** When the API server last showed that this watch was up to date, by `performance.now()`. */
  currentAt: number;
  problem?: string;
  /** Trouble with one kind of object is that kind's alone, and leaves the worker ready. */
  isOptional: boolean;
}

// Multiples of this, modulo 1, spread evenly however many there are.
const GOLDEN_RATIO = 0.618;

/** The worker's cluster-wide watches. How many there are does not depend on what the cluster holds. */
export class Watches {
  readonly health: WatchHealth[] = [];

  constructor(
    private readonly kube: KubeClient,
    private readonly duration: number,
    private readonly signal: AbortSignal,
    private readonly logger: Logger,
  ) {}

  /** Resolves once the first list has succeeded or failed. The watch goes on until the worker stops, or `stop`. */
  start<T extends KubeObject>(
    resource: Resource,
    options: ListOptions & { purpose?: string },
    handler: Omit<WatchHandler<T>, 'failed'>,
    stop?: AbortController,
  ): Promise<void> {
    const { duration, logger } = this;
    const over = linkedTo(this.signal);
    stop?.signal.addEventListener('abort', () => over.abort());
    const selected = options.purpose ?? options.labelSelector?.split('=')[0];
    const health: WatchHealth = {
      name: resourceName(resource) + (selected ? `:${selected}` : stop ? ':objects' : ''),
      currentAt: performance.now(),
      isOptional: stop !== undefined,
    };
    const firstDuration = duration * (1 - ((this.health.length * GOLDEN_RATIO) % 1));
    this.health.push(health);
    return new Promise((resolve) => {
      void listAndWatch<T>(
        this.kube,
        resource,
        { ...options, duration, firstDuration, signal: over.signal },
        {
          ...handler,
          current() {
            if (health.problem !== undefined) logger.info(`the watch on ${health.name} works again`);
            Object.assign(health, { currentAt: performance.now(), problem: undefined });
            resolve();
          },
          failed({ message }) {
            if (message !== health.problem)
              logger.warn(`the watch on ${health.name} failed, and will be retried: ${message}`);
            health.problem = message;
            resolve();
          },
        },
      ).finally(() => {
        over.release();
        this.health.splice(this.health.indexOf(health), 1);
        resolve();
      });
    });
  }
}
