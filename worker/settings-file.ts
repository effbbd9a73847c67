import { closeSync, openSync, readSync } from 'node:fs';
import { type Document, isAlias, isMap, isScalar, isSeq, LineCounter, parseAllDocuments } from 'yaml';
import { nearest } from '../model/names.js';
import { messageOf, quote } from '../model/text.js';
import { FIELDS } from './settings-schema.js';

/** One setting as it was written. */
export interface Given {
  key: string;
  values: string[];
  /** The file and line, the variable or the flag. */
  origin: string;
}

const MAX_BYTES = 1024 * 1024;
const SECTIONS = [
  ...new Set([...FIELDS.keys()].filter((key) => key.includes('.')).map((key) => key.split('.')[0] ?? '')),
];

/** Reads at most one byte too many, so a pipe or a huge file costs nothing. */
function readText(file: string): string {
  const buffer = Buffer.alloc(MAX_BYTES + 1);
  let length = 0;
  try {
    const descriptor = openSync(file, 'r');
    try {
      for (let read = 1; read > 0 && length < buffer.length; length += read) {
        read = readSync(descriptor, buffer, length, buffer.length - length, null);
      }
    } finally {
      closeSync(descriptor);
    }
  } catch (error) {
    throw new Error(`cannot read the settings file ${file}: ${messageOf(error)}`);
  }
  if (length > MAX_BYTES) throw new Error(`${file} is larger than 1 MiB. Is it the right file?`);
  const bytes = buffer.subarray(0, length);
  // Windows PowerShell saves UTF-16. Every key is ASCII, so a zero byte gives it away even with no BOM.
  const little = (bytes[0] === 0xff && bytes[1] === 0xfe) || bytes[1] === 0;
  const big = (bytes[0] === 0xfe && bytes[1] === 0xff) || bytes[0] === 0;
  if (big && length % 2 === 0) bytes.swap16();
  // Text pasted from a web page brings no-break spaces, which YAML would take for part of a key.
  return new TextDecoder(little || big ? 'utf-16le' : 'utf-8')
    .decode(bytes)
    .replace(/\r\n?/g, '\n')
    .replaceAll('\u00a0', ' ');
}

export function readSettingsFile(file: string): Given[] {
  const lineCounter = new LineCounter();
  // Every scalar stays text, so that `cluster: 007` is not 7. Errors quote no source line, which may hold the URL.
  const options = { schema: 'failsafe', lineCounter, prettyErrors: false, uniqueKeys: false };
  const documents = parseAllDocuments(readText(file), options);
  const at = (offset: number | undefined): string => `${file}:${lineCounter.linePos(offset ?? 0).line}`;
  const filled = documents.filter((document) => {
    const [error] = document.errors;
    if (error) throw new Error(`${at(error.pos[0])}: this is not valid YAML: ${withoutUrls(error.message)}.`);
    return !isBlank(document.contents);
  });
  if (filled[1])
    throw new Error(`${at(filled[1].range[0])}: a second YAML document begins here. Keep all settings in one.`);
  const given = filled[0] ? readSection(filled[0].contents, '', filled[0], at) : [];
  const twice = given.find(({ key }, index) => given.findIndex((each) => each.key === key) < index);
  if (twice) throw new Error(`${twice.origin}: ${twice.key} is set twice.`);
  return given;
}

/** A slip of the hand can put the webhook's URL, which is often a secret, where an error would quote it. */
export function withoutUrls(text: string): string {
  return text.replace(/(https?:\/\/)[^\s"]+/gi, '$1…');
}

function isBlank(node: unknown): boolean {
  return node === null || (isScalar(node) && node.type === 'PLAIN' && /^(|~|null)$/i.test(String(node.value)));
}

function readSection(node: unknown, prefix: string, document: Document, at: (offset?: number) => string): Given[] {
  if (isBlank(node)) return [];
  const where = (each: unknown): string => at((each as { range?: number[] } | null)?.range?.[0]);
  if (!isMap(node)) {
    const example = [...FIELDS.keys()].find((key) => key.startsWith(prefix))?.slice(prefix.length);
    throw new Error(
      `${where(node)}: ${prefix.slice(0, -1) || 'the file'} must hold keys with values, such as "${example}: ...".`,
    );
  }
  return node.items.flatMap((pair) => {
    const key = prefix + String(isScalar(pair.key) ? pair.key.value : pair.key);
    const origin = where(pair.key);
    const resolve = (each: unknown): unknown => {
      if (!isAlias(each)) return each;
      const target = each.resolve(document);
      if (!target)
        throw new Error(`${where(each)}: ${key} has a value that begins with *, which YAML needs in quotes.`);
      return target;
    };
    const value = resolve(pair.value);
    if (SECTIONS.includes(key)) return readSection(value, `${key}.`, document, at);
    const field = FIELDS.get(key);
    if (!field)
      throw new Error(`${origin}: ${quote(withoutUrls(key))} is not a setting. Did you mean ${likeliest(key)}?`);
    if (isBlank(value)) return [];
    const items = field.list && isSeq(value) ? value.items.map(resolve).filter((item) => !isBlank(item)) : [value];
    if (!items.every(isScalar))
      throw new Error(`${origin}: ${key} must be ${field.list ? 'a list of plain values' : 'one plain value'}.`);
    return { key, values: items.map((item) => String(item.value)), origin };
  });
}

/** The right key in the wrong section is a likelier slip than a misspelling. */
function likeliest(key: string): string | undefined {
  const keys = [...FIELDS.keys(), ...SECTIONS];
  const last = (each: string): string | undefined => each.split('.').at(-1);
  return (
    nearest(key.slice(0, 64), keys, 2) ??
    keys.find((each) => last(each) === last(key)) ??
    nearest(key.slice(0, 64), keys)
  );
}
