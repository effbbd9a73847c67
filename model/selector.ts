import { InvalidValue, tryParse } from './invalid.js';
import { parseLabelKey, parseLabelValue } from './names.js';
import { quote } from './text.js';

const EXAMPLE = 'Use one like app=web or "tier in (api,db),!keep".';

/** Checks a Kubernetes label selector. One with no positive term would match pods that nobody thought of. */
export function parseSelector(text: string): string {
  const terms = text.trim() === '' ? [] : text.split(/,(?![^()]*\))/);
  const positives = terms.map((term) => {
    const { value, problem } = tryParse(() => isPositive(term.trim()));
    if (problem !== undefined) throw new InvalidValue(text, `is not a label selector: ${problem}`);
    return value;
  });
  if (!positives.includes(true)) {
    throw new InvalidValue(text, `has no positive term, so it would match every unlabelled pod. ${EXAMPLE}`);
  }
  return text.trim();
}

function isPositive(term: string): boolean {
  const set = /^(\S+)\s+(in|notin)\s*\(([^()]*)\)$/.exec(term);
  const comparison = /^([^\s=!<>]+)\s*(==?|!=|[<>](?=\s*\d+$))\s*(\S*)$/.exec(term);
  const presence = /^!?\s*([^\s=!<>()]+)$/.exec(term);
  const [, key, operator = term.startsWith('!') ? '!' : 'exists', values = ''] = set ?? comparison ?? presence ?? [];
  if (key === undefined) throw new InvalidValue(term, `is not a term. ${EXAMPLE}`);
  parseLabelKey(key);
  if (set && values.trim() === '') throw new InvalidValue(term, `has no values for ${quote(key)}.`);
  for (const value of values.split(',')) parseLabelValue(value.trim());
  return !['!', '!=', 'notin'].includes(operator);
}
