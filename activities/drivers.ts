import { setTimeout as delay } from 'node:timers/promises';
import { type Driver, jobDriver, podDriver } from '../model/drivers.js';
import { SECOND } from '../model/duration.js';
import { DRIVER_SELECTORS } from '../model/keys.js';
import type { Job, Pod } from '../model/objects.js';
import type { Cluster } from './kube/cluster.js';
import { JOBS, PODS, type Resource } from './kube/resources.js';

export const DRIVER_KINDS: { resource: Resource; read: (object: Pod & Job) => Driver | undefined }[] = [
  { resource: PODS, read: podDriver },
  { resource: JOBS, read: jobDriver },
];

type Placed = Driver & { namespace?: string };

/** The drivers of one namespace, or of all. It takes four lists either way. */
export async function listDrivers(cluster: Cluster, namespace?: string): Promise<Placed[]> {
  const lists = DRIVER_KINDS.flatMap(({ resource, read }) =>
    DRIVER_SELECTORS.map(async (labelSelector) => {
      const objects = await cluster.list<Pod & Job>({ ...resource, namespace }, { labelSelector });
      return objects.flatMap((object) => {
        const driver = read(object);
        return driver ? { ...driver, namespace: object.metadata.namespace } : [];
      });
    }),
  );
  return (await Promise.all(lists)).flat();
}

/** This many reads within the gathering time are a rush. */
const RUSH = 3;
const GATHERING_TIME = 150;
const SHARED_TIMEOUT = 2 * SECOND;
const REST_AFTER_TIMEOUT = 20 * SECOND;

/**
 * Reads drivers for passes. In a rush they share cluster-wide lists, which spares two thirds of their requests. A
 * shared list begins after every pass that waits for it has asked, so it is as fresh as a list of their own.
 */
export class DriverReader {
  private askedAt: number[] = [];
  private gathering?: Promise<Placed[] | undefined>;
  private restingUntil = 0;

  constructor(private readonly shared: Cluster) {}

  async read(own: Cluster, namespace: string): Promise<Driver[]> {
    const now = Date.now();
    this.askedAt = [...this.askedAt.filter((at) => at > now - 2 * GATHERING_TIME), now];
    if (this.askedAt.length >= RUSH && now >= this.restingUntil) this.gathering ??= this.gather();
    const all = await this.gathering;
    return all ? all.filter((driver) => driver.namespace === namespace) : listDrivers(own, namespace);
  }

  /** Undefined if the lists fail, or if the cluster is too large for them to be the cheaper way. */
  private async gather(): Promise<Placed[] | undefined> {
    await delay(GATHERING_TIME);
    this.gathering = undefined;
    try {
      return await listDrivers(this.shared.until(AbortSignal.timeout(SHARED_TIMEOUT)));
    } catch {
      this.restingUntil = Date.now() + REST_AFTER_TIMEOUT;
      return undefined;
    }
  }
}
