// A timeline from workflow histories: the requests as Temporal received them, and the notes that the workflow made.
import { defaultPayloadConverter, type Payload, type WorkflowHandle } from '@temporalio/client';
import { SECOND } from '../model/duration.js';
import { isObject } from '../model/fields.js';
import { truncate } from '../model/text.js';
import { LOOK_SIGNAL, type Note, type Subject, WITHDRAW_SIGNAL, workflowIdOf } from '../workflows/contract.js';
import { CurfewError } from './errors.js';
import { allExecutions, labelOf } from './statuses.js';
import { grpcCode, type Link } from './temporal.js';

export interface HistoryEntry {
  time: string;
  /** A state that was entered, a request that was applied, or `received`, `ignored`, `refused`, `terminated`. */
  event: string;
  text: string;
  /** Who asked, as they named themselves. */
  by: string | null;
}

const NOT_FOUND = 5;

type HistoryEvent = NonNullable<Awaited<ReturnType<WorkflowHandle['fetchHistory']>>['events']>[number];

function decode(payload: Payload | null | undefined): unknown {
  try {
    return payload ? defaultPayloadConverter.fromPayload(payload) : undefined;
  } catch {
    return undefined;
  }
}

/** A request that names its requester needs no line of its own: the workflow's note has the name. */
function received(name: string, payload: Payload | undefined, identity: string | null | undefined): Note[] {
  const input = decode(payload);
  if ([LOOK_SIGNAL, WITHDRAW_SIGNAL].includes(name) || (isObject(input) && (input.requester || input.adopt))) return [];
  const text = input === undefined ? name : `${name} ${truncate(JSON.stringify(input), 300)}`;
  return [{ event: 'received', text, requester: identity || undefined }];
}

function notesOf(event: HistoryEvent): Note[] {
  const started = event.workflowExecutionStartedEventAttributes;
  const signal = event.workflowExecutionSignaledEventAttributes;
  const update = event.workflowExecutionUpdateAcceptedEventAttributes?.acceptedRequest;
  const cancelled = event.workflowExecutionCancelRequestedEventAttributes;
  const terminated = event.workflowExecutionTerminatedEventAttributes;
  const failure = event.workflowExecutionFailedEventAttributes?.failure;
  if (started && !started.continuedExecutionRunId)
    return received('start', started.input?.payloads?.[0], started.identity);
  if (signal) return received(signal.signalName ?? '', signal.input?.payloads?.[0], signal.identity);
  if (update) return received(update.input?.name ?? '', update.input?.args?.payloads?.[0], update.meta?.identity);
  if (cancelled) return received('Cancel', undefined, cancelled.identity);
  if (failure) return [{ event: 'failed', text: failure.message ?? '' }];
  if (terminated) {
    return [
      { event: 'terminated', text: terminated.reason || 'in Temporal', requester: terminated.identity || undefined },
    ];
  }
  return (
    (decode(event.workflowPropertiesModifiedEventAttributes?.upsertedMemo?.fields?.notes) as Note[] | undefined) ?? []
  );
}

async function eventsOf(link: Link, subject: Subject, runId: string): Promise<HistoryEvent[]> {
  const handle = link.client.workflow.getHandle(workflowIdOf(link.cluster, subject), runId);
  try {
    return (await link.call(() => handle.fetchHistory(), 10 * SECOND)).events ?? [];
  } catch (error) {
    // An old run can still be listed after retention has removed it.
    if (grpcCode(error) === NOT_FOUND) return [];
    throw error;
  }
}

export async function historyOf(link: Link, subject: Subject): Promise<HistoryEntry[]> {
  const runs = await allExecutions(link, subject);
  if (runs.length === 0) {
    throw new CurfewError(
      'not-found',
      `Temporal has no history of ${labelOf(subject)}. Past its retention, see the worker's audit log.`,
    );
  }
  // A request for a namespace that is long gone starts a run that finds nothing, which is no part of its story.
  const real = runs.filter(({ status, phase }) => status.uid !== undefined || phase !== 'COMPLETED');
  const entries: HistoryEntry[] = [];
  for (const { runId } of subject.kind === 'namespace' && real.length > 0 ? real : runs) {
    for (const event of await eventsOf(link, subject, runId)) {
      const time = new Date(
        Number(event.eventTime?.seconds ?? 0) * SECOND + (event.eventTime?.nanos ?? 0) / 1e6,
      ).toISOString();
      entries.push(
        ...notesOf(event).map(({ event, text, requester }) => ({ time, event, text, by: requester ?? null })),
      );
    }
  }
  return entries;
}
