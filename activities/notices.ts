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
  await Promise.all(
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
  return notify.url === null ? [] : fresh.flatMap((notice) => announcementOf(notice, name, report, cluster) ?? []);
}
