import type { Metadata } from '../model/objects.js';
import { digest, messageOf, truncate } from '../model/text.js';
import type { Dependencies } from './context.js';
import { KubeError } from './kube/errors.js';
import { EVENTS } from './kube/resources.js';

export interface KubeEvent {
  kind: 'Namespace' | 'ConfigMap';
  about: Pick<Metadata, 'name' | 'namespace' | 'uid'>;
  type: 'Normal' | 'Warning';
  reason: string;
  message: string;
  /** Events with the same key are one event, so a retry adds none. */
  key: string;
}

/** Never throws: no decision waits on an Event. */
export async function recordEvent({ cluster, observer }: Dependencies, event: KubeEvent): Promise<void> {
  const { kind, about, type, reason, message, key } = event;
  const { name, namespace, uid } = about;
  const now = new Date().toISOString();
  try {
    // An Event about a Namespace, which is itself in no namespace, must be created in default.
    await cluster.create(
      { ...EVENTS, namespace: namespace ?? 'default' },
      {
        metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${digest(uid + key)}` },
        involvedObject: { apiVersion: 'v1', kind, name, namespace, uid },
        type,
        reason,
        message: truncate(message, 3000),
        source: { component: 'curfew' },
        firstTimestamp: now,
        lastTimestamp: now,
        count: 1,
      },
    );
  } catch (error) {
    if (!(error instanceof KubeError && error.isConflict)) observer.warn(`${name}: ${messageOf(error)}`);
  }
}
