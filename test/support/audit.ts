import { closeSync, fstatSync, openSync, readSync } from 'node:fs';

function toEntry(line: string) {
  const event = JSON.parse(line);
  return {
    stage: event.stage as string,
    verb: event.verb as string,
    user: event.user.username as string,
    uri: event.requestURI as string,
    resource: event.objectRef?.resource as string | undefined,
    subresource: event.objectRef?.subresource as string | undefined,
    namespace: event.objectRef?.namespace as string | undefined,
    name: event.objectRef?.name as string | undefined,
    code: event.responseStatus?.code as number,
    receivedAt: Date.parse(event.requestReceivedTimestamp),
    completedAt: Date.parse(event.stageTimestamp),
    request: event.requestObject,
    response: event.responseObject,
  };
}

export type AuditEntry = ReturnType<typeof toEntry>;

const logs = new Map<string, { offset: number; entries: AuditEntry[] }>();

/**
 * The requests that the API server has completed, oldest first; with `ResponseStarted`, the watches it has opened.
 * An entry can be written just after its answer is sent, so poll for it: only new lines are parsed.
 */
export function readAudit(path: string, stage: 'ResponseComplete' | 'ResponseStarted' = 'ResponseComplete') {
  const log = logs.get(path) ?? { offset: 0, entries: [] };
  logs.set(path, log);

  const file = openSync(path, 'r');
  const added = Buffer.alloc(fstatSync(file).size - log.offset);
  readSync(file, added, { position: log.offset });
  closeSync(file);

  const wholeLines = added.subarray(0, added.lastIndexOf('\n') + 1);
  log.offset += wholeLines.length;
  for (const line of wholeLines.toString().split('\n')) if (line) log.entries.push(toEntry(line));
  return log.entries.filter((entry) => entry.stage === stage);
}
