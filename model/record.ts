// Reads the record that a namespace keeps in its labels and annotations.
import type { Outcome, Terms } from './deadline.js';
import { type Marked, readDialects } from './dialects.js';
import { formatDuration, parseDuration, parsePositiveDuration } from './duration.js';
import { InvalidValue, named, tryParse } from './invalid.js';
import { BOOKKEEPING, KEY, NAMESPACE_ANNOTATIONS, NAMESPACE_LABS } from './keys.js';
import { nearest } from './names.js';
import { createdAt } from './objects.js';
import type { Settings } from './settings.js';
import { MAX_TEXT_BYTES, quote, truncate } from './text.js';
import { parseTime, showTime } from './time.js';

export interface Reading {
  /** With problems, these hold defaults that nothing may be deleted on. */
  terms: Terms;
  /** Where the expiry comes from, in words. */
  expirySource: string;
  driverMode: 'all' | 'any';
  run?: string;
  owner?: string;
  link?: string;
  /** The reason that came with the last extension or hold. */
  remark?: string;
  /** What blocks the namespace, by key. */
  problems: Record<string, string>;
  warnings: string[];
}

function oneOf<T extends string>(...choices: T[]): (text: string) => T {
  return (text) => {
    const choice = choices.find((each) => each === text.trim().toLowerCase());
    if (choice === undefined) throw new InvalidValue(text, `is not ${choices.join(' or ')}.`);
    return choice;
  };
}

function parseHold(text: string): number {
  if (text.trim().toLowerCase() === 'forever') return Infinity;
  if (!/^\s*\d{4}-/.test(text)) throw new InvalidValue(text, 'is not forever or a time like 2027-01-05T10:00:00Z.');
  return parseTime(text);
}

export function readRecord(metadata: Marked, settings: Settings): Reading {
  const annotations = metadata.annotations ?? {};
  const { problems, warnings } = checkKeys(metadata);
  const read = <T>(key: string, parse: (text: string) => T): T | undefined => {
    const text = annotations[key];
    if (text === undefined) return undefined;
    const { value, problem } = tryParse(() => named(key, () => parse(text)));
    if (problem !== undefined) problems[key] = problem;
    return value;
  };
  const freeText = (key: string): string | undefined => read(key, (text) => truncate(text, MAX_TEXT_BYTES));

  const start = Math.max(createdAt(metadata), read(KEY.startedAt, parseTime) ?? -Infinity);
  const sinceStart = (key: string): number | undefined => {
    const at = read(key, parseTime);
    return at !== undefined && at >= start ? at : undefined;
  };
  const timeout = read(KEY.timeout in annotations ? KEY.timeout : NAMESPACE_LABS.timeout, parsePositiveDuration);
  const dialects = readDialects(metadata, settings.dialects);
  const span = timeout ?? settings.defaults.timeout;
  const expiry = (timeout === undefined ? dialects.expiry : undefined) ?? {
    at: start + span,
    source: `timeout ${formatDuration(span)} from ${showTime(start)}`,
  };
  const grace = read(KEY.grace, parseDuration) ?? settings.defaults.grace;
  const doneAt = sinceStart(KEY.doneAt);
  const outcome = read(KEY.outcome, oneOf<Outcome>('succeeded', 'failed')) ?? 'succeeded';

  return {
    terms: {
      start,
      expiry: expiry.at,
      grace,
      failureGrace: read(KEY.failureGrace, parseDuration) ?? grace,
      keepUntil: read(KEY.keepUntil, parseTime),
      hold: read(KEY.hold, parseHold),
      doneAt,
      outcome: doneAt === undefined ? undefined : outcome,
      expiredAt: sinceStart(KEY.expiredAt),
    },
    expirySource: expiry.source,
    driverMode: read(KEY.drivers, oneOf('all', 'any')) ?? 'all',
    run: freeText(KEY.run),
    owner: freeText(KEY.owner),
    link: freeText(KEY.link),
    remark: freeText(KEY.reason),
    problems,
    warnings: [...warnings, ...dialects.warnings],
  };
}

/** `expire --force` is the one way past a bad value. */
export function isBlocked({ problems, terms }: Reading): boolean {
  return Object.keys(problems).length > 0 && terms.expiredAt === undefined;
}

const OWN_ANNOTATIONS = new Set([...NAMESPACE_ANNOTATIONS, ...Object.values(BOOKKEEPING)]);
const OWN_LABELS = new Set<string>([KEY.ephemeral, NAMESPACE_LABS.ephemeral]);
const SPELLINGS = [...NAMESPACE_ANNOTATIONS, KEY.ephemeral];

/** A misplaced or misspelled key blocks: its author meant something, and a default could be earlier than that. */
function checkKeys({ labels = {}, annotations = {} }: Marked): Pick<Reading, 'problems' | 'warnings'> {
  const problems: Record<string, string> = {};
  const warnings: string[] = [];
  const unknown = (key: string, value: string): void => {
    const meant = OWN_LABELS.has(key) ? undefined : nearest(key, SPELLINGS, 2);
    if (meant !== undefined) problems[key] = `${key} (set to ${quote(value)}) is not a key. Did you mean ${meant}?`;
    else if (key.startsWith('curfew/')) warnings.push(`${key} has no meaning here, so it is ignored.`);
  };
  for (const [key, value] of Object.entries(labels)) {
    if (NAMESPACE_ANNOTATIONS.includes(key)) {
      problems[`label ${key}`] =
        `${key} is set to ${quote(value)} as a label. Make it an annotation, and remove the label.`;
    } else if (key === KEY.driver) warnings.push(`${key} belongs on a Pod or Job, so it is ignored.`);
    else if (!OWN_LABELS.has(key)) unknown(key, value);
  }
  for (const [key, value] of Object.entries(annotations)) if (!OWN_ANNOTATIONS.has(key)) unknown(key, value);
  return { problems, warnings };
}
