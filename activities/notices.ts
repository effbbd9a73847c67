import { setTimeout as delay } from 'node:timers/promises';
import type { Decision } from '../model/lifecycle.js';
import { type Announcement, announcementOf, fullText, type Occasion } from '../model/notices.js';
import type { Dependencies } from './context.js';
import { recordEvent } from './events.js';

const EVENT_REASONS: Record<Occasion, string> = {
  warning: 'DeletionSoon',
  blocked: 'Blocked',
  stuck: 'Stuck',
  deleted: 'Deleted',
  reprieved: 'DeadlinePassed',
  ignored: 'IgnoredKey',
  'over-limit': 'PastMaxLifetime',
};

/** A slow Event must not hold up the next pass, which may be the delete. It finishes in the background. */
const EVENT_PATIENCE = 500;

/** Records an Event for each notice that is new, and returns the webhooks for the workflow to send. */
export async function giveNotices(
  dependencies: Dependencies,
  name: string,
  decision: Decision,
): Promise<Announcement[]> {
  const { notices, memory, report } = decision;
  const { cluster, notify } = dependencies.settings;
  const { uid, announced = [] } = memory;
  if (uid === undefined) return [];
  const fresh = notices.filter(({ key }) => !announced.includes(key));
  const recorded = Promise.all(
    fresh.map((notice) =>
      recordEvent(dependencies, {
        kind: 'Namespace',
        about: { name, uid },
        type: notice.occasion === 'deleted' ? 'Normal' : 'Warning',
        reason: EVENT_REASONS[notice.occasion],
        message: fullText(notice, name, report, cluster),
        key: notice.key,
      }),
    ),
  );
  if (fresh.length > 0) await Promise.race([recorded, delay(EVENT_PATIENCE, undefined, { ref: false })]);
  return notify.url === null ? [] : fresh.flatMap((notice) => announcementOf(notice, name, report, cluster) ?? []);
}
