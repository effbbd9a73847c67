// How each kind of value is read, and how it is written in the chart's values.
import { BUILT_IN_KINDS } from '../../model/policy/built-in-kinds.js';
import { KIND_PATTERN, parseKind } from '../../model/policy/kinds.js';
import { parseForgeUrl } from '../../model/policy/pull-request.js';
import { compileWhen } from '../../model/policy/when.js';
import { HOUR, parseDuration, parsePositiveDuration, SECOND } from '../../model/values/duration.js';
import { parseHolidays, parseHours } from '../../model/values/hours-parser.js';
import { InvalidInput, InvalidValue } from '../../model/values/invalid.js';
import { nearest, parseGroup, parseLabelKey, parseName } from '../../model/values/names.js';
import { compileSelector } from '../../model/values/selector.js';
import type { Format } from './fields.js';

export const NAME: Format<string> = { parse: parseName, chart: { pattern: '^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$' } };

/** Text that is kept as it is if it matches. `secret` keeps the refusal from quoting it. */
function matching(pattern: RegExp, problem: string, { secret = false } = {}): Format<string> {
  return {
    parse(text) {
      if (pattern.test(text)) return text;
      throw secret ? new InvalidInput(problem) : new InvalidValue(text, problem);
    },
    chart: { pattern: pattern.source },
  };
}

/** The chart puts globs into the admission policy as they are, so in its values one string holds only one. */
function glob(pattern: RegExp, characters: string): Format<string> {
  return matching(pattern, `is not a glob: use ${characters}, "*" and "?".`);
}

export const GLOB = glob(/^[a-z0-9*?-]{1,100}$/, 'lower-case letters, digits, "-"');

/** Other kinds allow more in a name than a Namespace does. */
export const NAME_GLOB = glob(/^[A-Za-z0-9*?._:@-]{1,253}$/, 'letters, digits, "-", ".", "_", ":", "@"');

export const LABEL_GLOB = glob(/^[A-Za-z0-9*?._/-]{1,317}$/, 'letters, digits, "-", ".", "_", "/"');

const SINGULARS = [...BUILT_IN_KINDS.keys()].map((plural) => plural.replace(/ies$/, 'y').replace(/(?<=ss)es$|s$/, ''));

export const KIND: Format<string> = {
  parse: parseKind,
  chart: { pattern: KIND_PATTERN.source, not: { type: 'string', pattern: `^!?(${SINGULARS.join('|')})$` } },
};

/** Checks that the text compiles, and returns the text, since settings are plain data. */
function compiling(compile: (text: string) => unknown): Format<string>['parse'] {
  return (text) => {
    compile(text);
    return text;
  };
}

const LABEL = '[a-z0-9]([a-z0-9-]*[a-z0-9])?';
const WORD = '[A-Za-z0-9]([\\w.-]{0,61}[A-Za-z0-9])?';
const KEY = `(${LABEL}(\\.${LABEL})*/)?${WORD}`;
const SET = `\\(\\s*(${WORD}\\s*|(${WORD}\\s*)?(,\\s*(${WORD}\\s*)?)+)\\)`;
const TERM = `\\s*(!\\s*${KEY}|${KEY}(\\s*(==?|!=)\\s*(${WORD})?|\\s*[<>]\\s*\\d{1,63}|\\s+(in|notin)\\s*${SET})?)\\s*`;

export const SELECTOR: Format<string> = {
  parse: compiling(compileSelector),
  chart: { pattern: `^${TERM}(,${TERM})*$` },
};

export const JMESPATH: Format<string> = { parse: compiling(compileWhen), chart: { minLength: 1 } };

export const HOURS: Format<string> = { parse: (text) => String(parseHours(text)), chart: { minLength: 1 } };

export const DATES: Format<string[]> = { parse: parseHolidays, chart: { pattern: '^\\s*\\d{4}-' } };

export const ANNOTATION_KEY: Format<string> = {
  parse: parseLabelKey,
  chart: { pattern: '^([a-z0-9.-]{1,253}/)?[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?$' },
};

export const GROUP: Format<string> = {
  parse: parseGroup,
  chart: { minLength: 1, pattern: `^[\\s,]*(${LABEL}(\\.${LABEL})*([\\s,]+|$))*$` },
};

// A pattern cannot add up a duration, so only the worker checks its range.
const UNIT = '(m|(?i:[nuµμm]?s|m?secs?|(milli)?seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?))';
const DURATION_PATTERN = `^\\s*\\+?(0|((,|,?\\s+and)?\\s*(\\d+\\.?\\d*|\\.\\d+)\\s*${UNIT})+)\\s*$`;
const POSITIVE = { pattern: DURATION_PATTERN, allOf: [{ pattern: '[1-9]' }] };

export const DURATION: Format<number> = {
  parse: parseDuration,
  // Zero needs no unit, and YAML makes a number of it.
  chart: { type: ['string', 'integer'], pattern: DURATION_PATTERN, minimum: 0, maximum: 0 },
};

export const POSITIVE_DURATION: Format<number> = { parse: parsePositiveDuration, chart: POSITIVE };

export const LIFETIME: Format<number> = {
  parse: (text) => (text.toLowerCase() === 'forever' ? Infinity : parsePositiveDuration(text)),
  chart: { anyOf: [{ const: 'forever' }, POSITIVE] },
};

export const INTERVAL: Format<number> = {
  parse(text) {
    const ms = parseDuration(text);
    if (ms < SECOND || ms > HOUR) throw new InvalidValue(text, 'is not between 1s and 1h.');
    return ms;
  },
  chart: POSITIVE,
};

export const BOOLEAN: Format<boolean> = {
  parse(text) {
    if (/^(true|yes|on|1|false|no|off|0)$/i.test(text)) return /^(true|yes|on|1)$/i.test(text);
    throw new InvalidValue(text, 'is not true or false.');
  },
  chart: { type: 'boolean' },
};

export const RATE: Format<number> = {
  parse(text) {
    // Helm writes a very small or very large number with an exponent.
    if (/^(\d+(\.\d*)?|\.\d+)(e[+-]?\d\d?)?$/.test(text) && Number(text) > 0) return Number(text);
    throw new InvalidValue(text, 'is not a number above zero. To stop all deletion, set paused.');
  },
  chart: { type: 'number', exclusiveMinimum: 0 },
};

export const BREAKER: Format<number | 'off'> = {
  parse(text) {
    if (/^(off|false|null|~)$/i.test(text)) return 'off';
    // Helm writes a very large number with an exponent.
    if (/^\d+((\.\d+)?e\+?\d\d?)?$/.test(text) && Number.isInteger(Number(text))) return Number(text);
    throw new InvalidValue(text, 'is not a whole number, or off.');
  },
  // To Helm, an unquoted off is false.
  chart: { type: ['integer', 'string', 'boolean'], minimum: 0, pattern: '^off$', not: { const: true } },
};

export const WEBHOOK_URL: Format<string> = {
  parse(text) {
    if (URL.canParse(text) && /^https?:\/\//i.test(text)) return text;
    // Not quoted: it may hold a secret.
    throw new InvalidInput('is not an http or https URL.');
  },
  chart: { pattern: '^https?://([^/?#]*@)?(\\[[0-9A-Fa-f:.]+\\]|[^ /?#:@]+)(:\\d*)?([/?#]|\\s*$)' },
};

export const FORGE_URL: Format<string> = { parse: parseForgeUrl, chart: WEBHOOK_URL.chart };

/** A wrong value may be the URL itself. */
export const VARIABLE = matching(/^[A-Za-z_]\w*$/, 'is not the name of an environment variable.', { secret: true });

/** A wrong value may be the token or the certificate itself. */
export const PATH: Format<string> = {
  ...matching(/^[^\n]{1,255}$/, 'is not the path of a file.', { secret: true }),
  chart: { minLength: 1, maxLength: 255 },
};

/** A wrong value may be a webhook's URL. */
export const FOLDER: Format<string> = {
  ...matching(/^(?!https?:)[^\n]{1,255}$/i, 'is not the path of a folder.', { secret: true }),
  chart: PATH.chart,
};

export const PROMQL = matching(/\$namespace/, 'has no $namespace, so it would give the same answer for all.');

export function oneOf<const T extends string>(choices: readonly T[]): Format<T> {
  return {
    parse(text) {
      const choice = choices.find((each) => each === text.toLowerCase());
      if (choice) return choice;
      const hint = nearest(text, choices, 3);
      throw new InvalidValue(text, `is not one of ${choices.join(', ')}.${hint ? ` Did you mean ${hint}?` : ''}`);
    },
    chart: { pattern: `^(${choices.join('|')})$` },
  };
}
