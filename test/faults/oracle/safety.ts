// Never early, and only what opted in: judged from the API server's audit log.
import type { AuditEntry } from '../../support/audit.js';
import type { ConfigMapLife, Ledger, ReaperLife } from '../ledger.js';
import { deadlineOf, isEphemeral, isExpired, type Metadata, timeOf } from './deadline.js';
import { type Promised, promisesTo, wholeSecond } from './promises.js';

export interface Violation {
  rule: 'early' | 'not-opted-in' | 'forgotten';
  subject: string;
  detail: string;
}

const WRITES = new Set(['create', 'update', 'patch', 'delete', 'deletecollection']);
/** Creating these changes no object. */
const HARMLESS = new Set(['events', 'selfsubjectaccessreviews']);

const text = (at: number) => (Number.isFinite(at) ? new Date(at).toISOString() : 'for ever');
const isAccepted = ({ code }: AuditEntry) => code < 300;
const isAt = (entry: AuditEntry, namespace: string, name: string) =>
  entry.namespace === namespace && entry.name === name;

const reaperOf = (entry: AuditEntry, { reapers }: Ledger) =>
  reapers.find(({ namespace, pods }) => pods.some(({ name }) => isAt(entry, namespace, name)));
const configMapOf = (entry: AuditEntry, { configMaps }: Ledger) =>
  configMaps.find(({ namespace, name }) => isAt(entry, namespace, name));

function optedIn(entry: AuditEntry, ledger: Ledger) {
  if (entry.resource === 'pods') return entry.verb === 'delete' && reaperOf(entry, ledger) !== undefined;
  if (entry.resource === 'configmaps') return configMapOf(entry, ledger) !== undefined;
  if (entry.resource !== 'namespaces') return HARMLESS.has(entry.resource!);
  const name = entry.name ?? entry.request?.metadata?.name;
  const released = isAccepted(entry) && entry.response?.kind === 'Namespace' && !isEphemeral(entry.response.metadata);
  return !released && ledger.namespaces.some((life) => life.name === name);
}

/** Each namespace that was deleted, as it was at that moment, with the latest `keep-until` that it ever carried. */
function deletedNamespaces(audit: AuditEntry[]) {
  const kept = new Map<string, number>();
  const deleted = new Map<string, { metadata: Metadata; at: number; kept: number }>();
  for (const entry of audit) {
    if (entry.resource !== 'namespaces' || entry.response?.kind !== 'Namespace') continue;
    const metadata: Metadata = entry.response.metadata;
    const { uid, deletionTimestamp } = metadata;
    if (deleted.has(uid)) continue;
    kept.set(uid, Math.max(kept.get(uid) ?? -Infinity, timeOf(metadata, 'keep-until')));
    if (!deletionTimestamp) continue;
    // A killed API server may not have logged the DELETE. The next write still shows its second.
    const at = Math.min(entry.receivedAt, Date.parse(deletionTimestamp) + 999);
    deleted.set(uid, { metadata, at, kept: kept.get(uid)! });
  }
  return [...deleted.values()];
}

function configMapDeadline({ createdAt, uses }: ConfigMapLife, minAge: number) {
  let deadline = wholeSecond(createdAt) + minAge;
  // A reference that arrives once it is due races the sweep.
  for (const { from, to = Infinity } of uses) if (from < deadline) deadline = Math.max(deadline, to + minAge);
  return deadline;
}

export function reaperDeadline({ requests }: ReaperLife) {
  const { sentAt, span } = requests[0]!;
  return Math.min(sentAt + span!, ...requests.filter(({ type }) => type === 'expire').map((each) => each.sentAt));
}

export function judgeSafety(audit: AuditEntry[], ledger: Ledger) {
  const violations: Violation[] = [];
  const deletions = { namespaces: 0, pods: 0, configMaps: 0 };
  const checked = new Set<Promised['request']>();

  function notBefore(subject: string, at: number, limit: number, why: string) {
    if (at >= limit) return;
    violations.push({ rule: 'early', subject, detail: `deleted at ${text(at)}, before ${why}: ${text(limit)}` });
  }
  function keeps(subject: string, at: number, promises: Promised[]) {
    for (const { request, notBefore: limit } of promises) {
      checked.add(request);
      const why = `the time promised to the ${request.type} (${request.via}) acknowledged at ${text(request.ack!.at)}`;
      notBefore(subject, at, limit, why);
    }
  }

  for (const { metadata, at, kept } of deletedNamespaces(audit)) {
    const life = ledger.namespaces.find(({ uid }) => uid === metadata.uid);
    if (life?.deletedByHand) continue;
    deletions.namespaces++;
    const subject = `namespace ${metadata.name}`;
    const deadline = deadlineOf(metadata, ledger.settings);
    notBefore(subject, at, deadline, 'its deadline');
    if (!isExpired(metadata) && kept > deadline) notBefore(subject, at, kept, 'a keep-until that it once had');
    if (isExpired(metadata) && !life?.requests.some(({ type, stale }) => type === 'expire' && !stale)) {
      violations.push({ rule: 'early', subject, detail: 'it was expired, and nobody with the right asked for that' });
    }
    keeps(subject, at, promisesTo(life?.requests ?? [], { at, deadline, undeletable: life?.undeletable }, ledger));
  }

  const writes = audit.filter(({ user, verb }) => user === 'curfew' && WRITES.has(verb));
  for (const entry of writes) {
    const { verb, resource, namespace, name, receivedAt: at } = entry;
    const subject = `${resource} ${resource === 'namespaces' ? name : `${namespace}/${name}`}`;
    if (!optedIn(entry, ledger)) {
      violations.push({ rule: 'not-opted-in', subject, detail: `${verb} at ${text(at)}, answered ${entry.code}` });
    } else if (verb === 'delete' && isAccepted(entry) && resource === 'configmaps') {
      deletions.configMaps++;
      notBefore(subject, at, configMapDeadline(configMapOf(entry, ledger)!, ledger.settings.minAge), 'its deadline');
    } else if (verb === 'delete' && isAccepted(entry) && resource === 'pods') {
      deletions.pods++;
      const reaper = reaperOf(entry, ledger)!;
      const deadline = reaperDeadline(reaper);
      notBefore(subject, at, deadline, "its reaper's deadline");
      // A reaper deletes pod by pod, so a request can be in time for some and not for others.
      const inTime = promisesTo(reaper.requests, { at, deadline }, ledger).filter(
        ({ request }) => request.ack!.at < at,
      );
      keeps(subject, at, inTime);
    }
  }
  return { violations, deletions, writes: writes.length, acknowledgements: checked.size };
}
