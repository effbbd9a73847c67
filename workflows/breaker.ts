import {
  condition,
  continueAsNew,
  defineSignal,
  setCurrentDetails,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import { approvalAnnouncement, COUNT_SIGNAL } from '../model/messages/announcements.js';
import { commandFor } from '../model/messages/message.js';
import { plural } from '../model/values/text.js';
import { CLOSE_SIGNAL } from '../model/contract.js';
import { Announcer } from './loop/announcer.js';
import { bullets, code, paragraphs } from './ui/markdown.js';
import { thisCluster } from './loop/start.js';

/** Open while objects wait for approval, so that however many workers see them, they are announced once. */
export async function breakerNotice(first: unknown): Promise<void> {
  let [count, isClosed] = [Number(first), false];
  const show = (): void => setCurrentDetails(detailsOf(isClosed ? 0 : count));
  setHandler(defineSignal(CLOSE_SIGNAL), () => ((isClosed = true), show()));
  setHandler(defineSignal<[unknown]>(COUNT_SIGNAL), (now) => {
    count = Number(now);
    upsertMemo({ count });
    show();
  });
  show();
  const announcer = new Announcer();
  if (!workflowInfo().continuedFromExecutionRunId) announcer.send([approvalAnnouncement(count, thisCluster())]);
  await condition(() => (isClosed || workflowInfo().continueAsNewSuggested) && announcer.isIdle);
  if (!isClosed) await continueAsNew(count);
}

function detailsOf(count: number): string {
  if (count === 0) return 'The breaker holds nothing any more.';
  const command = (words: string): string => code(commandFor(words, thisCluster()));
  return paragraphs([
    `The breaker holds ${plural(count, 'object')} found overdue, and deletes nothing that it holds without approval.`,
    bullets([`See what waits: ${command('approve --all --dry-run')}`, `Approve it all: ${command('approve --all')}`]),
  ]);
}
