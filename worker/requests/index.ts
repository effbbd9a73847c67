// Watches the admission policy of LifetimeRequests, and the requests themselves while the cluster has that resource.
import { enforcedSince, isNotInstalled, POLICY_PARTS } from '../../activities/shared/admission-policy.js';
import { RequestReader } from '../../activities/shared/request-reader.js';
import { kindMeant } from '../../client/subjects.js';
import { linkedTo, quietDelay } from '../../concurrency/abort.js';
import type { KubeClient } from '../../kube/client.js';
import type { KindRegistry } from '../../kube/kind-registry.js';
import { listAndWatch } from '../../kube/list-watch.js';
import type { Resource } from '../../kube/resources.js';
import { REQUEST_POLICY } from '../../model/kubernetes/installed.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import { LIFETIME_REQUESTS, type LifetimeRequest } from '../../model/requests/lifetime-request.js';
import type { Subject } from '../../model/status/subject.js';
import { SECOND } from '../../model/values/duration.js';
import type { Watches } from '../watcher/watches.js';
import { Dispatcher, type DispatcherOptions } from './dispatcher.js';

/** How soon a worker sees that its role now lets it read the policy. */
const RETRY_INTERVAL = 30 * SECOND;

export function requestReader(kube: KubeClient, registry: KindRegistry): RequestReader {
  return new RequestReader(kube, async (subject) => {
    if (subject.resource === undefined) return subject;
    const meant = (): Subject | undefined => {
      try {
        return kindMeant(
          subject,
          [...registry.kinds].map(([resource, kind]) => ({ ...kind, resource })),
        );
      } catch {
        // It is ambiguous, or cluster-wide. The library's own resolver puts that into words.
        return undefined;
      }
    };
    // `find` discovers the kinds again, as a worker that has just started must.
    if (!meant()) await registry.find(subject.resource);
    return meant();
  });
}

export class RequestWatcher {
  private readonly dispatcher: Dispatcher;
  /** The policy and its binding. One that is missing is undefined, and one that no watch can tell of has no entry. */
  private readonly parts = new Map<Resource, KubeObject | undefined>();
  private watch?: AbortController;

  constructor(private readonly options: DispatcherOptions & { watches: Watches }) {
    this.dispatcher = new Dispatcher(options);
  }

  start(): void {
    for (const part of POLICY_PARTS) void this.followPart(part);
  }

  /** For the start and each resync: with no policy, requests are watched only to be refused, and only if they can exist. */
  async refresh(): Promise<void> {
    const { kube, reader, signal } = this.options;
    if (reader.areTaken) return this.watchRequests();
    const error = await kube
      .until(signal)
      .page(LIFETIME_REQUESTS, { metadataOnly: true, limit: 1 })
      .then(
        () => undefined,
        (failure: unknown) => failure,
      );
    if (error === undefined) return this.watchRequests();
    if (!isNotInstalled(error) || reader.areTaken) return;
    this.watch?.abort();
    this.watch = undefined;
    this.dispatcher.keepOnly(new Set());
  }

  private watchRequests(): void {
    if (this.watch) return;
    const { replace, change } = this.dispatcher;
    this.watch = new AbortController();
    void this.options.watches.start<LifetimeRequest>(
      LIFETIME_REQUESTS,
      { purpose: 'requests' },
      { replace, change },
      this.watch,
    );
  }

  /** A cluster or a role that lacks admission policies is no fault, so this watch stays out of the worker's health. */
  private async followPart(part: Resource): Promise<void> {
    const { kube, settings, signal } = this.options;
    const selection = { fieldSelector: `metadata.name=${REQUEST_POLICY}`, metadataOnly: true };
    while (!signal.aborted) {
      const stop = linkedTo(signal);
      await listAndWatch<KubeObject>(
        kube,
        part,
        { ...selection, duration: settings.watch.timeout, signal: stop.signal },
        {
          replace: async (pages) => {
            const listed: KubeObject[] = [];
            for await (const page of pages) listed.push(...page);
            this.setPart(part, listed[0]);
          },
          change: (object, deleted) => this.setPart(part, deleted ? undefined : object),
          failed: (error) => {
            if (!isNotInstalled(error) || !error.status) return;
            this.setPart(part, undefined);
            stop.abort();
          },
        },
      );
      stop.release();
      await quietDelay(Math.min(settings.watch.repair, RETRY_INTERVAL), signal);
    }
  }

  private setPart(part: Resource, object: KubeObject | undefined): void {
    const { reader, logger } = this.options;
    const [before, wereTaken] = [reader.trustedSince, reader.areTaken];
    this.parts.set(part, object);
    if (this.parts.size < POLICY_PARTS.length) return;
    reader.trustedSince = enforcedSince([...this.parts.values()]);
    if (reader.areTaken !== wereTaken)
      logger.info(
        wereTaken
          ? `the admission policy ${REQUEST_POLICY} is gone, so LifetimeRequests are refused`
          : 'taking LifetimeRequests',
      );
    if (reader.trustedSince !== before) void this.refresh();
  }
}
