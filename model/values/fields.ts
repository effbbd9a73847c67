// Checks the JSON that arrives through Temporal. A schema library would grow the workflow bundle by half.
import { InvalidInput, InvalidValue, named } from './invalid.js';
import { nearest } from './names.js';
import { quote } from './text.js';

export type Parser<T> = (value: unknown) => T;
type Shape = Record<string, Parser<unknown>>;
export type FieldValues<S extends Shape> = { [K in keyof S]: ReturnType<S[K]> };

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Undefined unless the text is a JSON object. Its fields are not checked. */
export function objectIn<T = Record<string, unknown>>(json: string): T | undefined {
  try {
    const value: unknown = JSON.parse(json);
    return isObject(value) ? (value as T) : undefined;
  } catch {
    return undefined;
  }
}

/** Each field of a value, however deep it lies. It does not look inside those that are named `skipped`. */
export function visitFields(node: unknown, skipped: string, visit: (field: string, value: unknown) => void): void {
  if (typeof node !== 'object' || node === null) return;
  for (const [field, value] of Object.entries(node)) {
    visit(field, value);
    if (field !== skipped) visitFields(value, skipped, visit);
  }
}

export function text<T>(parse: (text: string) => T): Parser<T> {
  return (value) => {
    if (value === undefined) throw new InvalidValue(value, 'is required.');
    if (typeof value !== 'string') throw new InvalidValue(value, 'is not a string.');
    return parse(value);
  };
}

export function optional<T>(parse: Parser<T>): Parser<T | undefined> {
  return (value) => (value === undefined || value === null ? undefined : parse(value));
}

export const flag: Parser<boolean> = (value) => {
  if (value === undefined || value === null || typeof value === 'boolean') return value === true;
  throw new InvalidValue(value, 'is not true or false.');
};

export function listOf<T>(parse: Parser<T>): Parser<T[]> {
  return (value) => (Array.isArray(value) ? value : value === undefined || value === null ? [] : [value]).map(parse);
}

/** Reads an object's fields. An unknown one is refused: a misspelled `until` must not be dropped in silence. */
export function readFields<S extends Shape>(input: unknown, shape: S): FieldValues<S> {
  const given = input === undefined || input === null || input === '' ? {} : input;
  if (!isObject(given)) throw new InvalidInput(`the input is ${quote(given)}, which is not a JSON object.`);
  const known = Object.keys(shape);
  const unknown = Object.keys(given).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new InvalidInput(`${quote(unknown)} is not a field. Did you mean ${nearest(unknown.slice(0, 64), known)}?`);
  }
  const entries = Object.entries(shape).map(([key, parse]) => [key, named(key, () => parse(given[key]))]);
  return Object.fromEntries(entries) as FieldValues<S>;
}
