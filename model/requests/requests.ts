// What signals, updates and workflow inputs may say.
import { MINUTE, parseDuration, parsePositiveDuration, SECOND } from '../values/duration.js';
import { type FieldValues, flag, isObject, listOf, optional, readFields, text } from '../values/fields.js';
import { InvalidInput, InvalidValue, named } from '../values/invalid.js';
import { KEY, NAMESPACE_LABS } from '../kubernetes/keys.js';
import {
  parseFreeText,
  parseGroup,
  parseLabelKey,
  parseLabelValue,
  parseName,
  parseObjectName,
  parseResource,
} from '../values/names.js';
import type { StringMap } from '../kubernetes/objects.js';
import { parseSelector } from '../values/selector.js';
import { digest } from '../values/text.js';
import { parseTime } from '../values/time.js';

export const REAPER_REQUESTS = ['extend', 'cancel', 'resume', 'expire'] as const;
export const OBJECT_REQUESTS = [...REAPER_REQUESTS, 'done', 'approve'] as const;
export const DEADLINE_REQUESTS = [...OBJECT_REQUESTS, 'touch', 'wake', 'sleep'] as const;

export type DeadlineRequestType = (typeof DEADLINE_REQUESTS)[number];
export type RequestType = DeadlineRequestType | 'up' | 'finalize' | 'collect';

/** A request as it waits in a workflow's queue, not yet checked. */
export interface QueuedRequest {
  /** Unique, and the same on every retry. */
  key: string;
  type: RequestType;
  input?: unknown;
  /** Whether someone waits for the answer. Such a request is refused where a signal would be clamped. */
  awaited: boolean;
  receivedAt: number;
  /** The identity of the Temporal client that sent it. It stands in for a requester that the input does not name. */
  sender?: string;
  /** The UID that the workflow knew when the request arrived. */
  knownUid?: string;
  /** How long it has been queued, by Temporal's clock. */
  age?: number;
  /** It came as an update. The sender of an update waits only so long, so an old one lapses. */
  isUpdate?: boolean;
  /** Set if a Reset has queued it again. `upKey` is the key of the `up` before it. */
  replayed?: { runStartedAt: number; upKey?: string };
  /** Set by the activity, once it has read the LifetimeRequest that this stands for. */
  origin?: Origin;
  /** Set by the activity, if it may not be asked for in the way that it came. */
  refusal?: string;
  /** Set by the activity, if its sender may not be allowed to `resume`. A hold then never ends another sooner. */
  onlyKeeps?: boolean;
}

/** What the API server vouches for about a request that came through Kubernetes. */
export interface Origin {
  /** Where the LifetimeRequest is. */
  namespace: string;
  requester?: string;
  /** That namespace's. */
  team?: string;
}

export interface Answer {
  result: 'applied' | 'ignored' | 'refused';
  text: string;
  requester?: string;
  /** The API server has checked the requester's name. */
  verified?: boolean;
  /** It is in force, but the cluster would not take the write. */
  unwritten?: boolean;
  notFound?: boolean;
  /** An `up` was refused, but its namespace is there and has a deadline. */
  isPartial?: boolean;
}

/** The token of the run that an `up` begins. */
export function runToken({ key }: Pick<QueuedRequest, 'key'>): string {
  return digest(key);
}

export function isDeadlineRequest(type: RequestType): type is DeadlineRequestType {
  return type !== 'up' && type !== 'finalize' && type !== 'collect';
}

/** Whether a request can bring a deletion closer, if only that of pods for sleep. */
export function shortens(type: RequestType): boolean {
  return type !== 'extend' && type !== 'cancel' && type !== 'touch' && type !== 'wake' && type !== 'collect';
}

/** After a workflow's last call, new requests wait for one attempt to delete, but no longer than this. */
export const LAST_CALL_TERM = 30 * SECOND;

export const LAPSES_AFTER = MINUTE;

/** Why a request that shortens is too old to apply: something newer may have been asked for since. */
export function whyOutdated({ type, replayed, isUpdate, age = 0 }: QueuedRequest, patience = 0): string | undefined {
  if (!shortens(type)) return undefined;
  if (replayed) return 'a Reset does not repeat a request that can bring the deletion closer. Send it again.';
  return isUpdate && age > patience + LAPSES_AFTER ? 'it lapsed before it could be written. Send it again.' : undefined;
}

interface Envelope {
  uid?: string;
  requester?: string;
}

export type DeadlineRequest = Envelope &
  (
    | { type: 'extend'; by: number; until?: undefined; reason?: string }
    | { type: 'extend'; by?: undefined; until: number; reason?: string }
    | { type: 'cancel'; until?: number; reason?: string; keepLonger?: boolean }
    | { type: 'resume' | 'approve' | 'touch' | 'sleep' }
    | { type: 'wake'; for?: number }
    | { type: 'expire'; run?: string; force: boolean }
    | { type: 'done'; run?: string; failed: boolean }
  );

export interface Finalize {
  ignoreGroups: string[];
  workloadsOnly: boolean;
}

const name = text(parseName);
const freeText = optional(text(parseFreeText));
const time = optional(text(parseTime));
const span = optional(text(parseDuration));
const positiveSpan = optional(text(parsePositiveDuration));
/** `lifetimeRequest` points at one in the cluster, from which the activity then takes the request. */
const envelope = { requestId: freeText, uid: freeText, requester: freeText, lifetimeRequest: freeText };

const token = optional(
  text((value) => {
    // An unset shell variable must not turn "end my run" into "end whichever run is there".
    if (value.trim() === '') throw new InvalidValue(value, 'is empty. Pass the token that `up` returned, or none.');
    return parseFreeText(value.trim());
  }),
);

const MAX_LABELS = 64;

function labels(value: unknown): StringMap {
  if (!isObject(value)) throw new InvalidValue(value, 'is not an object of label keys and values.');
  if (Object.keys(value).length > MAX_LABELS) throw new InvalidValue(value, `has more than ${MAX_LABELS} labels.`);
  return Object.fromEntries(
    Object.entries(value).map(([key, each]) => {
      named('a label key', () => parseLabelKey(key));
      const reserved = key.startsWith('curfew/') || key === NAMESPACE_LABS.ephemeral;
      if (reserved && key !== KEY.team && !(key === KEY.ephemeral && each === 'true')) {
        throw new InvalidInput(`the label ${key} is curfew's own. Use the options of \`up\` instead.`);
      }
      return [key, named(`the label ${key}`, () => text(parseLabelValue)(each))];
    }),
  );
}

function parseExtend(input: unknown): DeadlineRequest {
  const shape = { by: positiveSpan, until: time, reason: freeText, ...envelope };
  const { by, until, ...rest } = readFields(isObject(input) ? input : { by: input }, shape);
  if (by !== undefined && until === undefined) return { type: 'extend', by, ...rest };
  if (until !== undefined && by === undefined) return { type: 'extend', until, ...rest };
  throw new InvalidInput('extend takes either a duration (by) like "30m", or a time (until).');
}

export function parseDeadlineRequest(type: RequestType, input: unknown): DeadlineRequest {
  switch (type) {
    case 'extend':
      return parseExtend(input);
    case 'cancel':
      return { type, ...readFields(input, { until: time, reason: freeText, keepLonger: optional(flag), ...envelope }) };
    case 'resume':
    case 'approve':
    case 'touch':
    case 'sleep':
      return { type, ...readFields(input, envelope) };
    case 'wake':
      return {
        type,
        ...readFields(isObject(input) ? input : { for: input || undefined }, { for: positiveSpan, ...envelope }),
      };
    case 'expire':
      return { type, ...readFields(input, { run: token, force: flag, ...envelope }) };
    case 'done':
      return { type, ...readFields(input, { run: token, failed: flag, ...envelope }) };
    default:
      throw new InvalidInput(`${type} does not move a deadline.`);
  }
}

const UP_FIELDS = {
  name,
  timeout: positiveSpan,
  /** The timeout, unless a rule gives the namespace its lifetime. */
  defaultTimeout: positiveSpan,
  idle: positiveSpan,
  grace: span,
  failureGrace: span,
  existing: flag,
  labels: optional(labels),
  owner: freeText,
  link: freeText,
  pullRequest: freeText,
  terminatingTimeout: (value: unknown) => span(value) ?? 5 * MINUTE,
  ...envelope,
};

export type Up = FieldValues<typeof UP_FIELDS> & { type: 'up' };

export function parseUp(input: unknown): Up {
  const { adopt, ...fields } = readFields(input, { ...UP_FIELDS, adopt: flag });
  if (adopt) throw new InvalidInput('adopt takes a name and nothing else, and only when the workflow starts.');
  if (fields.timeout && fields.defaultTimeout) throw new InvalidInput('give timeout or defaultTimeout, not both.');
  return { type: 'up', ...fields };
}

export function parseLifecycleInput(input: unknown): { name: string; adopt: boolean } {
  if (isObject(input) && input.adopt === true && Object.keys(input).length <= 2) {
    return readFields(input, { name, adopt: flag });
  }
  return { name: parseUp(input).name, adopt: false };
}

export function parseObjectInput(input: unknown): { resource: string; namespace?: string; name: string } {
  return readFields(input, { resource: text(parseResource), namespace: optional(name), name: text(parseObjectName) });
}

const selector = text((value) => parseSelector(parseFreeText(value)));
const REAP_FIELDS = {
  name,
  namespace: name,
  selector,
  lifetime: text(parsePositiveDuration),
  lifetimeRequest: freeText,
};

export type Reap = Omit<FieldValues<typeof REAP_FIELDS>, 'lifetimeRequest'> & { lifetimeRequest?: string };

export function parseReap(input: unknown): Reap {
  return readFields(input, REAP_FIELDS);
}

export function parseFinalize(input: unknown): Finalize & Envelope & { name: string } {
  return readFields(input, { name, ignoreGroups: listOf(text(parseGroup)), workloadsOnly: flag, ...envelope });
}

export function parseCollect(input: unknown): { namespace: string } {
  return readFields(input, { namespace: name, ...envelope });
}

/** Throws InvalidInput unless the request is well formed. Returns the name that it is addressed to, if it has one. */
export function checkRequest(type: RequestType, input: unknown): string | undefined {
  if (type === 'up') return parseUp(input).name;
  if (type === 'finalize') return parseFinalize(input).name;
  if (type === 'collect') return parseCollect(input).namespace;
  parseDeadlineRequest(type, input);
  return undefined;
}
