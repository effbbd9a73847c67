// Follows opted-in ConfigMaps and, once there are any, the workloads that can name them.
import { CONFIG_MAPS, WORKLOADS } from '../../activities/kube/resources.js';
import { SECOND } from '../../model/duration.js';
import { CONFIG_SELECTORS, NAMESPACE_LABS } from '../../model/keys.js';
import type { KubeObject } from '../../model/objects.js';
import type { Settings } from '../../model/settings.js';
import { Mirror } from './mirror.js';
import type { Nudger } from './nudger.js';
import type { Watches } from './watches.js';

const QUIET_DELAY = 250;
const END_OF_SWEEP = 3 * SECOND;

export class ConfigWatcher {
  private readonly mirrors: Mirror<KubeObject, string>[] = [];
  /** By UID, for workloads in namespaces that have a collector. It tells an edit from a change of status. */
  private readonly revisions = new Map<string, string>();
  private readonly nudgedAt = new Map<string, number>();
  private readonly thinning = new Map<string, NodeJS.Timeout>();
  private followingWorkloads = false;

  constructor(
    private readonly settings: Settings,
    private readonly nudger: Nudger,
    private readonly watches: Watches,
  ) {}

  async start(): Promise<void> {
    const started = CONFIG_SELECTORS.map((labelSelector) => {
      const mirror = new Mirror<KubeObject, string>(
        ({ metadata }) => (metadata.deletionTimestamp ? undefined : metadata.uid),
        (namespace, before) => this.configMapChanged(namespace, before !== undefined),
      );
      this.mirrors.push(mirror);
      const { replace, change } = mirror;
      return this.watches.start(
        CONFIG_MAPS,
        { labelSelector, metadataOnly: true },
        { replace, change, listed: () => this.wakeAll() },
      );
    });
    await Promise.all(started);
  }

  get synced(): boolean {
    return this.mirrors.every(({ synced }) => synced);
  }

  names(): string[] {
    return [...new Set(this.mirrors.flatMap((mirror) => [...mirror.namespaces()]))];
  }

  has(namespace: string): boolean {
    return this.mirrors.some((mirror) => mirror.has(namespace));
  }

  /** References may have changed unseen: at a start, or across a gap in a watch. */
  private wakeAll(): void {
    for (const namespace of this.names()) this.wake(namespace);
  }

  /** Most removals are the collector's own, and a nudge for each would make its history grow with the sweep. */
  private configMapChanged(namespace: string, removed: boolean): void {
    clearTimeout(this.thinning.get(namespace));
    this.thinning.delete(namespace);
    if (!removed || !this.has(namespace)) return this.wake(namespace);
    this.thinning.set(namespace, setTimeout(() => this.configMapChanged(namespace, false), END_OF_SWEEP).unref());
  }

  /** A pass lists the whole namespace, so in a busy one the passes are spaced out. */
  private wake(name: string): void {
    this.followWorkloads();
    const spacing = Math.min(this.settings.configGc.minAge / 10, 10 * SECOND);
    const delay = Math.max(QUIET_DELAY, (this.nudgedAt.get(name) ?? 0) + spacing - Date.now());
    const choose = (): 'start' | 'signal' => {
      if (this.has(name)) this.nudgedAt.set(name, Date.now());
      else this.nudgedAt.delete(name);
      return this.has(name) ? 'start' : 'signal';
    };
    this.nudger.schedule({ kind: 'config', name }, choose, delay);
  }

  private followWorkloads(): void {
    if (this.followingWorkloads) return;
    this.followingWorkloads = true;
    const listed = (): void => {
      this.revisions.clear();
      this.wakeAll();
    };
    for (const resource of WORKLOADS) {
      void this.watches.start(
        resource,
        { metadataOnly: true },
        { listed, change: (object, deleted) => this.workloadChanged(object, deleted) },
      );
    }
  }

  private workloadChanged({ metadata }: KubeObject, deleted: boolean): void {
    const { uid, namespace = '', generation, annotations } = metadata;
    const before = this.revisions.get(uid);
    const revision = `${generation} ${annotations?.[NAMESPACE_LABS.runtimeConfig]}`;
    if (deleted || !this.has(namespace)) this.revisions.delete(uid);
    else this.revisions.set(uid, revision);
    if (this.has(namespace) && (deleted || revision !== before)) this.wake(namespace);
  }
}
