// Every DELETE that curfew makes goes through here, so that none can skip the pause, the throttle, the preconditions,
// the audit log or the metrics.
import { setTimeout as delay } from 'node:timers/promises';
import type { KubeClient } from '../../kube/client.js';
import { type Resource, resourceName } from '../../kube/resources.js';
import { readField } from '../../model/kubernetes/annotations.js';
import type { KubeObject, Metadata, Propagation } from '../../model/kubernetes/objects.js';
import { LIFETIME_REQUESTS } from '../../model/requests/lifetime-request.js';
import type { Deletion, Dependencies } from '../shared/dependencies.js';
import { type Deferral, readPause } from './brakes.js';

/** What to delete, and what the audit log says of it. */
export interface DeleteOrder extends Pick<Deletion, 'kind' | 'cause' | 'reason' | 'deadline' | 'owner' | 'rule'> {
  resource: Resource;
  /** As it was read. Its UID and resourceVersion are the preconditions. */
  object: Metadata;
  propagation?: Propagation;
  /** The caller's last check, such as a lease. It runs once the DELETE has its turn, and throws to prevent it. */
  confirm?: () => Promise<unknown>;
}

type DeleteResult =
  /** `remains` is the object, if a finalizer or a grace period still holds it. */
  | { type: 'deleted'; remains?: KubeObject }
  | { type: 'gone' }
  /** It has changed since it was read. */
  | { type: 'conflict' };

/** The DELETE was not sent, and must wait. */
export interface Deferred extends Deferral {
  type: 'paused' | 'throttled';
}

/** Deletion was paused in the middle of a series of deletes. */
export class Paused extends Error {
  constructor(readonly pause: Deferral) {
    super(pause.reason);
  }
}

/** An answered LifetimeRequest is curfew's own paperwork, so it needs no pause, throttle or audit line. */
export async function removeRequest(kube: KubeClient, request: Metadata): Promise<void> {
  await kube.remove(LIFETIME_REQUESTS, request);
}

/** Make one for each piece of work. It holds no state of its own: the worker's deleters share one throttle. */
export class Deleter {
  /** `since` is when the work became due, by `performance.now()`. No read of the pause from before then counts. */
  constructor(
    private readonly dependencies: Dependencies,
    private readonly since = performance.now(),
  ) {}

  /** Reads the pause. Deletes that follow within half a second share that read. */
  pause(): Promise<Deferral | undefined> {
    return readPause(this.dependencies, this.since);
  }

  /** Checks the pause and the throttle, as before a DELETE. Undefined means that the caller may go ahead. */
  async admit(confirm?: DeleteOrder['confirm']): Promise<Deferred | undefined> {
    const whilePaused = async (): Promise<Deferred | undefined> => {
      const pause = await this.pause();
      return pause && { type: 'paused', ...pause };
    };
    // The caller's check can take seconds, so the pause is checked after it too.
    return (await whilePaused()) ?? (await this.takeTurn(confirm)) ?? whilePaused();
  }

  /** Deletes now, or says when to come back. Throws a KubeError if the API server refuses or does not answer. */
  async tryDelete(order: DeleteOrder): Promise<DeleteResult | Deferred> {
    // A pause is there to stop damage, so it does not keep a step's Job running after its step has ended.
    const deferred = await (order.cause === 'step-ended' ? this.takeTurn(order.confirm) : this.admit(order.confirm));
    return deferred ?? this.send(order);
  }

  /** For one of many deletes in a row: waits for the throttle. Throws Paused. */
  async delete(order: DeleteOrder, signal: AbortSignal): Promise<DeleteResult> {
    for (;;) {
      signal.throwIfAborted();
      const result = await this.tryDelete(order);
      if (!('until' in result)) return result;
      if (result.type === 'paused') throw new Paused(result);
      await delay(Math.max(0, result.until - this.dependencies.clock.now()), undefined, { signal });
    }
  }

  private async takeTurn(confirm: DeleteOrder['confirm']): Promise<Deferred | undefined> {
    const { throttle, clock } = this.dependencies;
    const wait = throttle.take();
    if (wait > 0)
      return { type: 'throttled', reason: 'waiting for its turn under deletesPerSecond', until: clock.now() + wait };
    await confirm?.();
    return undefined;
  }

  private async send(order: DeleteOrder): Promise<DeleteResult> {
    const { kube, observer } = this.dependencies;
    const { resource, object, kind, cause, reason, deadline, rule, owner = readField(object, 'owner') } = order;
    const answer = await kube.remove<Partial<KubeObject>>(resource, object, order.propagation);
    if (typeof answer === 'string') return { type: answer };
    const { namespace, name, uid } = object;
    const what = { resource: resourceName(resource), namespace, name, uid };
    observer.deleted({ kind, cause, ...what, reason, deadline, owner, rule });
    // With no finalizers it goes at once, and the answer is a Status or the object as it last was.
    return { type: 'deleted', remains: answer.metadata?.deletionTimestamp ? (answer as KubeObject) : undefined };
  }
}
