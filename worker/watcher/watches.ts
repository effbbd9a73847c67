import type { Cluster, ListOptions } from '../../activities/kube/cluster.js';
import { follow, type Follower } from '../../activities/kube/follow.js';
import { type Resource, resourceName } from '../../activities/kube/resources.js';
import type { KubeObject } from '../../model/objects.js';
import type { Logger } from '../logger.js';

export interface WatchHealth {
  name: string;
  /** When the API server last showed that this watch was up to date. */
  currentAt: number;
  problem?: string;
}

// Multiples of this, modulo 1, spread evenly however many there are.
const GOLDEN_RATIO = 0.618;

/** The worker's cluster-wide watches. How many there are does not depend on what the cluster holds. */
export class Watches {
  readonly health: WatchHealth[] = [];

  constructor(
    private readonly cluster: Cluster,
    private readonly duration: number,
    private readonly signal: AbortSignal,
    private readonly logger: Logger,
  ) {}

  /** Resolves once the first list has succeeded or failed. The watch goes on until the signal fires. */
  start<T extends KubeObject>(
    resource: Resource,
    options: ListOptions,
    follower: Omit<Follower<T>, 'failed'>,
  ): Promise<void> {
    const { duration, signal, logger } = this;
    const selected = options.labelSelector?.split('=')[0];
    const health: WatchHealth = {
      name: resourceName(resource) + (selected ? `:${selected}` : ''),
      currentAt: Date.now(),
    };
    const firstDuration = duration * (1 - ((this.health.length * GOLDEN_RATIO) % 1));
    this.health.push(health);
    return new Promise((resolve) => {
      void follow<T>(
        this.cluster,
        resource,
        { ...options, duration, firstDuration, signal },
        {
          ...follower,
          current() {
            if (health.problem !== undefined) logger.info(`the watch on ${health.name} works again`);
            Object.assign(health, { currentAt: Date.now(), problem: undefined });
            resolve();
          },
          failed({ message }) {
            if (message !== health.problem)
              logger.warn(`the watch on ${health.name} failed, and will be retried: ${message}`);
            health.problem = message;
            resolve();
          },
        },
      ).finally(resolve);
    });
  }
}
