// Every setting: its default, and how its text is read. The file, the variables and the flags all give text.
import { HOUR, MINUTE, parseDuration, parsePositiveDuration, SECOND } from '../model/duration.js';
import { InvalidInput, InvalidValue } from '../model/invalid.js';
import { nearest, parseGroup, parseName } from '../model/names.js';
import { DIALECTS, type Settings } from '../model/settings.js';

export function defaultSettings(): Settings {
  return {
    cluster: 'default',
    allow: [],
    protect: [],
    defaults: { timeout: HOUR, grace: 5 * MINUTE },
    maxLifetime: null,
    deletesPerSecond: null,
    paused: false,
    dialects: [],
    finalize: {
      after: MINUTE,
      ignoreGroups: ['metrics.k8s.io', 'custom.metrics.k8s.io', 'external.metrics.k8s.io'],
      namespaces: [],
      sweep: 'none',
    },
    configGc: { minAge: 15 * MINUTE },
    notify: { url: null, before: 10 * MINUTE },
    watch: { timeout: 3 * MINUTE, repair: MINUTE },
  };
}

function oneOf<T extends string>(choices: readonly T[]): (text: string) => T {
  return (text) => {
    const choice = choices.find((each) => each === text.toLowerCase());
    if (choice) return choice;
    const hint = nearest(text, choices, 3);
    throw new InvalidValue(text, `is not one of ${choices.join(', ')}.${hint ? ` Did you mean ${hint}?` : ''}`);
  };
}

function parseGlob(text: string): string {
  if (/^[a-z0-9*?-]{1,100}$/.test(text)) return text;
  throw new InvalidValue(text, 'is not a glob: use lower-case letters, digits, "-", "*" and "?".');
}

function parseBoolean(text: string): boolean {
  if (/^(true|yes|on|1|false|no|off|0)$/i.test(text)) return /^(true|yes|on|1)$/i.test(text);
  throw new InvalidValue(text, 'is not true or false.');
}

function parseRate(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text) && Number(text) > 0) return Number(text);
  throw new InvalidValue(text, 'is not a number above zero. To stop all deletion, set paused.');
}

function parseUrl(text: string): string {
  if (URL.canParse(text) && /^https?:\/\//i.test(text)) return text;
  // Not quoted: it may hold a secret.
  throw new InvalidInput('notify.url is not an http or https URL.');
}

function parseInterval(text: string): number {
  const ms = parseDuration(text);
  if (ms < SECOND || ms > HOUR) throw new InvalidValue(text, 'is not between 1s and 1h.');
  return ms;
}

export interface Field {
  parse: (text: string) => unknown;
  list?: boolean;
}

const one = (parse: Field['parse']): Field => ({ parse });
const many = (parse: Field['parse']): Field => ({ parse, list: true });

export const FIELDS = new Map<string, Field>([
  ['cluster', one(parseName)],
  ['allow', many(parseGlob)],
  ['protect', many(parseGlob)],
  ['defaults.timeout', one(parsePositiveDuration)],
  ['defaults.grace', one(parseDuration)],
  ['maxLifetime', one(parsePositiveDuration)],
  ['deletesPerSecond', one(parseRate)],
  ['paused', one(parseBoolean)],
  ['dialects', many(oneOf(DIALECTS))],
  ['finalize.after', one(parseDuration)],
  ['finalize.ignoreGroups', many(parseGroup)],
  ['finalize.namespaces', many(parseName)],
  ['finalize.sweep', one(oneOf(['none', 'managed', 'all']))],
  ['configGc.minAge', one(parsePositiveDuration)],
  ['notify.url', one(parseUrl)],
  ['notify.before', one(parseDuration)],
  ['watch.timeout', one(parseInterval)],
  ['watch.repair', one(parseInterval)],
]);

/** `configGc.minAge` is CURFEW_CONFIG_GC_MIN_AGE. */
export function variableOf(key: string): string {
  return `CURFEW_${key.replace(/[A-Z]/g, '_$&').replaceAll('.', '_').toUpperCase()}`;
}
