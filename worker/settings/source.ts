// Checks what one source gives against a schema, and says what is wrong and where.
import { z } from 'zod';
import { nearest } from '../../model/values/names.js';
import { quote } from '../../model/values/text.js';
import { fieldsOf, sectionsOf, shapeOf, unwrap } from './fields.js';

export type Path = readonly PropertyKey[];

/** The file, a variable or a flag. */
export interface Source {
  /** Text, in lists and objects. A key with an empty value holds undefined. */
  values: Record<string, unknown>;
  /** The file and its line, the variable or the flag. */
  name: (line: number) => string;
  lineOf: (path: Path, part: 'key' | 'value') => number;
}

type Issue = z.core.$ZodIssue;

/** The first unknown key of a source, or else its first bad value, in the order of its lines. */
export function problemOf(source: Source, schema: z.ZodType): string | undefined {
  const issues = schema.safeParse(source.values, { reportInput: true }).error?.issues;
  if (!issues) return undefined;
  // A key that is missing is often one that is misspelled, which is the better thing to report.
  const unknown = issues.filter(({ code }) => code === 'unrecognized_keys');
  const lineOf = (issue: Issue): number => source.lineOf(pathOf(issue), needsKeys(issue) ? 'value' : 'key');
  const first = (unknown.length > 0 ? unknown : issues).reduce((a, b) => (lineOf(b) < lineOf(a) ? b : a));
  return `${source.name(lineOf(first))}: ${withoutUrls(explain(first, schema))}`;
}

function pathOf(issue: Issue): Path {
  return issue.code === 'unrecognized_keys' ? [...issue.path, issue.keys[0] ?? ''] : issue.path;
}

function needsKeys(issue: Issue): boolean {
  return issue.code === 'invalid_type' && issue.expected === 'object' && issue.input !== undefined;
}

function explain(issue: Issue, schema: z.ZodType): string {
  const path = pathOf(issue);
  const key = dottedKey(path);
  if (issue.code === 'unrecognized_keys')
    return `${quote(withoutUrls(key))} is not a setting. Did you mean ${likeliest(path, schema)}?`;
  if (needsKeys(issue))
    return `${key} must hold keys with values, such as "${fieldsOf(schemaAt(path, schema))[0]?.[0]}: ...".`;
  if (issue.code === 'invalid_type' && issue.input === undefined) return `${key} is required.`;
  return `${key} ${issue.code === 'invalid_type' && issue.expected === 'array' ? 'must be a list.' : issue.message}`;
}

/** `defaults.timeout`, or `a[0].b` in a list. */
export function dottedKey(path: Path): string {
  return path
    .map((step, i) => (typeof step === 'number' ? `[${step}]` : `${i > 0 ? '.' : ''}${String(step)}`))
    .join('');
}

function schemaAt(path: Path, root: z.core.$ZodType): z.core.$ZodType {
  return path.reduce((schema: z.core.$ZodType, step) => {
    const inner = unwrap(schema);
    return inner instanceof z.ZodArray ? inner.element : (shapeOf(inner)[String(step)] ?? inner);
  }, root);
}

/** The key that was probably meant, in the same list item or else in the whole file. It may be in another section. */
function likeliest(path: Path, schema: z.ZodType): string {
  const item = path.slice(0, path.findLastIndex((step) => typeof step === 'number') + 1);
  const scope = schemaAt(item, schema);
  const keys = [...fieldsOf(scope).map(([key]) => key), ...sectionsOf(scope)];
  const key = dottedKey(path.slice(item.length));
  const last = (each: string): string | undefined => each.split('.').at(-1);
  const found =
    nearest(key.slice(0, 64), keys, 2) ??
    keys.find((each) => last(each) === last(key)) ??
    nearest(key.slice(0, 64), keys);
  return dottedKey([...item, found ?? '']);
}

/** A webhook's URL is often a secret, and a typing error can put it where an error message would quote it. */
export function withoutUrls(text: string): string {
  return text.replace(/(https?:\/\/)[^\s"]+/gi, '$1…');
}
