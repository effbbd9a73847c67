import { setTimeout as delay } from 'node:timers/promises';
import type { Cluster } from '../../activities/kube/cluster.js';
import { openExecutions } from '../../client/statuses.js';
import type { Link } from '../../client/temporal.js';
import { SECOND } from '../../model/duration.js';
import type { Settings } from '../../model/settings.js';
import type { Status } from '../../model/status.js';
import { messageOf, plural } from '../../model/text.js';
import type { Logger } from '../logger.js';
import { ConfigWatcher } from './configmaps.js';
import { NamespaceWatcher } from './namespaces.js';
import { Nudger } from './nudger.js';
import { repair, type Watched } from './repair.js';
import { Watches } from './watches.js';

export interface WatcherOptions {
  cluster: Cluster;
  link: Link;
  settings: Settings;
  logger: Logger;
  signal: AbortSignal;
}

export interface RepairHooks {
  /** Restores what a lost database took with it, before any workflow is started. */
  prepare: () => Promise<void>;
  counted: (statuses: Status[]) => void;
}

/** Every worker has one. It starts workflows and wakes them, and decides nothing. */
export class Watcher {
  readonly watches: Watches;
  readonly namespaces: NamespaceWatcher;
  private readonly watched: Watched;

  constructor(private readonly options: WatcherOptions) {
    const { cluster, link, settings, logger, signal } = options;
    const nudger = new Nudger(link, signal, logger);
    this.watches = new Watches(cluster, settings.watch.timeout, signal, logger);
    this.namespaces = new NamespaceWatcher(settings, nudger, logger);
    this.watched = {
      namespaces: this.namespaces,
      configs: new ConfigWatcher(settings, nudger, this.watches),
      nudger,
      settings,
    };
  }

  async start(): Promise<void> {
    await Promise.all([this.namespaces.start(this.watches), this.watched.configs.start()]);
  }

  /** Repairs now and at every interval, until the signal fires. */
  async keepRepairing({ prepare, counted }: RepairHooks): Promise<void> {
    const { link, settings, logger, signal } = this.options;
    let isFirst = true;
    while (!signal.aborted) {
      let wait = settings.watch.repair;
      try {
        await prepare();
        const open = await openExecutions(link);
        counted(open.map(({ status }) => status));
        const { started, woken } = await repair(this.watched, open, isFirst);
        isFirst = false;
        if (started + woken > 0)
          logger.info({ started, woken }, `repair: started ${plural(started, 'workflow')} and woke ${woken}`);
        if (!this.namespaces.synced) wait = Math.min(wait, 5 * SECOND);
      } catch (error) {
        if (!signal.aborted) logger.warn(`the repair failed, and will be retried: ${messageOf(error)}`);
        wait = Math.min(wait, 5 * SECOND);
      }
      await delay(wait, undefined, { signal }).catch(() => {});
    }
  }
}
