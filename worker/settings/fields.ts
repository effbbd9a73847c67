// The kinds of field that the schema is made of. The file, the variables and the flags all give text.
// Helm's values have types, so each field also says in JSON Schema how it is written there.
import { z } from 'zod';
import { InvalidInput, InvalidValue } from '../../model/values/invalid.js';
import { quote } from '../../model/values/text.js';

export interface Format<T> {
  parse: (text: string) => T;
  chart: z.core.JSONSchema.BaseSchema;
}

/** Adds an issue. Its message is what follows the key in a sentence. */
export function addIssue(context: z.RefinementCtx, path: PropertyKey[], message: string): never {
  context.addIssue({ code: 'custom', path, message });
  return z.NEVER;
}

function refusing<In, Out>(parse: (input: In) => Out): (input: In, context: z.RefinementCtx) => Out {
  return (input, context) => {
    try {
      return parse(input);
    } catch (error) {
      if (!(error instanceof InvalidInput)) throw error;
      if (!(error instanceof InvalidValue)) return addIssue(context, [], error.message);
      return addIssue(context, [], `is ${quote(error.value)}, which ${error.problem}`);
    }
  };
}

export function one<T>({ parse, chart }: Format<T>): z.ZodType<T, string> {
  return z
    .string({ error: 'must be one plain value.' })
    .transform(refusing((text) => parse(text.trim())))
    .meta({ ...chart });
}

type OrNull<T> = z.ZodPipe<z.ZodOptional, z.ZodTransform<T | null>>;

export function orNull<T>(schema: z.ZodType<T>): OrNull<T> {
  return schema.optional().transform((value) => value ?? null);
}

/** A value that is null unless it is set. */
export function maybe<T>(format: Format<T>): OrNull<T> {
  return orNull(one(format)).meta({ type: [format.chart.type ?? 'string', 'null'].flat() });
}

/** Keys that belong together. Each has a default, so the section may be left out. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>>> {
  return z.strictObject(shape).prefault({} as never);
}

const TEXTS = z.custom<string | string[]>((given) => [given].flat().every((item) => typeof item === 'string'), {
  error: 'must be a list of plain values.',
});

const words = (text: string): string[] => text.match(/[^\s,]+/g) ?? [];

/** A variable may put a list in brackets. */
export function withoutBrackets(text: string): string {
  return text.replace(/^\s*\[(.*)\]\s*$/s, '$1');
}

/** For items that can hold spaces. A decimal comma, as in `0,5h`, splits nothing. */
export function atCommas(text: string): string[] {
  const items = withoutBrackets(text).split(/(?<!\d),|,(?!\d)/);
  return items.map((item) => item.trim()).filter(Boolean);
}

/** A list, or one text that `split` takes apart: by default, at commas and spaces. */
export function many<T>({ parse, chart }: Format<T>, split = words): z.ZodType<T[], string | string[]> {
  const itemsOf = (given: string | string[]): string[] => [given].flat().flatMap(split);
  return TEXTS.transform(refusing((given) => itemsOf(given).map((text) => parse(text)))).meta({
    ...chart,
    type: [chart.type ?? 'string', 'array'].flat(),
    items: { type: 'string', ...chart },
  });
}

/** One text, or a list that means the same as its items with commas between them. */
export function joined<T>({ parse, chart }: Format<T>): z.ZodType<T, string | string[]> {
  const textOf = (given: string | string[]): string => [given].flat().join(', ').trim();
  return TEXTS.transform(refusing((given) => parse(textOf(given)))).meta({
    ...chart,
    type: ['string', 'array'],
    items: { type: 'string' },
    minItems: 1,
  });
}

/** The object or the list that a schema reads, under its defaults and transforms. */
export function unwrap(schema: z.core.$ZodType): z.core.$ZodType {
  if (schema instanceof z.ZodPipe) return unwrap(schema.in);
  const wraps = schema instanceof z.ZodPrefault || schema instanceof z.ZodDefault || schema instanceof z.ZodOptional;
  return wraps ? unwrap(schema.unwrap()) : schema;
}

/** An object's keys with their schemas. None for any other schema. */
export function shapeOf(schema: z.core.$ZodType): Record<string, z.core.$ZodType> {
  const inner = unwrap(schema);
  return inner instanceof z.ZodObject ? inner.shape : {};
}

/** Each field of an object and of its sections, by its dotted key. */
export function fieldsOf(schema: z.core.$ZodType): [string, z.core.$ZodType][] {
  return Object.entries(shapeOf(schema)).flatMap(([key, field]): [string, z.core.$ZodType][] => {
    const inner = fieldsOf(field);
    return inner.length > 0 ? inner.map(([name, each]) => [`${key}.${name}`, each]) : [[key, field]];
  });
}

export function sectionsOf(schema: z.core.$ZodType): string[] {
  return Object.entries(shapeOf(schema)).flatMap(([key, field]) => (unwrap(field) instanceof z.ZodObject ? key : []));
}
