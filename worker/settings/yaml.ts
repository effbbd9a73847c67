// Turns YAML into text in lists and objects, and remembers the line of each.
import {
  isAlias,
  isCollection,
  isMap,
  isScalar,
  isSeq,
  LineCounter,
  Pair,
  parse,
  parseAllDocuments,
  type ParsedNode,
} from 'yaml';
import { printable, truncate } from '../../model/values/text.js';
import { dottedKey, type Path, type Source, withoutUrls } from './source.js';

const MAX_DEPTH = 64;
/** The library's own limit of 100 would not let 1,000 rules share a teardown. */
const MAX_ALIASES = 10_000;

interface Tree {
  /** Undefined for an empty value. */
  content: string | Tree[] | Map<string, Tree> | undefined;
  /** Whether it is a scalar with no quotes. */
  isPlain?: boolean;
  /** The lines of its key and of its value. */
  key: number;
  value: number;
}

interface YamlOptions {
  /** A key of one of these sections may also be written at the top, as `section.key`. */
  sections?: readonly string[];
  /** `null` is an empty value, except that it stays text for these top-level keys. */
  nullable?: readonly string[];
  /** At these paths, numbers and booleans are read as kubectl reads them. */
  isTyped?: (path: Path) => boolean;
  /** If the file has this key, only what is under it is read into `values`. */
  under?: string;
}

export interface YamlFile extends Source {
  /** Whether nothing at all is written, not even `{}`. */
  isEmpty: boolean;
  /** The rest of a file that has the key `under`. */
  around: Record<string, unknown>;
}

/** Reads a file's one document. */
export function parseYaml(text: string, file: string, options: YamlOptions = {}): YamlFile {
  const { sections = [], nullable = [], under } = options;
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => lineCounter.linePos(offset).line;
  const anchors = new Map<string, Tree>();

  function refuse(line: number, problem: string): never {
    throw new Error(`${file}:${line}: ${printable(withoutUrls(problem))}`);
  }

  function convert(node: ParsedNode | null, path: Path, keyLine: number): Tree {
    const line = node ? lineAt(node.range[0]) : keyLine;
    if (path.length > MAX_DEPTH) refuse(line, `${dottedKey(path.slice(0, 1))} is nested over ${MAX_DEPTH} deep.`);
    // YAML reads a leading ! as a tag, and would silently drop it from `!secrets` or `! (spec.replicas)`.
    if (node?.tag?.startsWith('!')) refuse(line, needsQuotes(path, '!'));
    if (isAlias(node)) return { ...(anchors.get(node.source) ?? refuse(line, needsQuotes(path, '*'))), key: keyLine };
    const isPlain = isScalar(node) && node.type === 'PLAIN' && node.tag === undefined;
    const tree = { content: contentOf(node, path), isPlain, key: keyLine, value: line };
    // The library's limit counts nothing for an empty collection, so aliases of one could double for ever.
    if (isCollection(node) && node.items.length === 0) (node.items as unknown[]).push(new Pair(null));
    if (node?.anchor) anchors.set(node.anchor, tree);
    return tree;
  }

  function contentOf(node: ParsedNode | null, path: Path): Tree['content'] {
    const depth = path.length - (under !== undefined && path[0] === under ? 1 : 0);
    if (isSeq<ParsedNode>(node)) {
      const items: Tree[] = [];
      for (const each of node.items) {
        const item = convert(each, [...path, items.length], lineAt(each.range[0]));
        if (item.content !== undefined) items.push(item);
      }
      return items;
    }
    if (isScalar(node) && depth === 1 && nullable.includes(String(path.at(-1)))) return node.source || undefined;
    if (!isMap<ParsedNode, ParsedNode | null>(node))
      return isScalar(node) && !isBlank(node) ? String(node.value) : undefined;
    const entries = new Map<string, Tree>();
    for (const pair of node.items) {
      const line = lineAt(pair.key.range[0]);
      const { content } = convert(pair.key, path, line);
      if (typeof content === 'object') refuse(line, 'a key must be one plain value.');
      const key = isScalar(pair.key) ? String(pair.key.value) : (content ?? '');
      const tree = convert(pair.value, [...path, key], line);
      const section = depth === 0 ? sections.find((each) => key.startsWith(`${each}.`)) : undefined;
      const part = section && { ...tree, content: new Map([[key.slice(section.length + 1), tree]]) };
      put(entries, [...path, section ?? key], part || tree, depth === 0);
    }
    return withMerges(entries);
  }

  /** A section at the top may be written in several parts, and an empty value sets nothing. Any other repeat is refused. */
  function put(entries: Map<string, Tree>, path: Path, tree: Tree, isTop: boolean): void {
    const key = String(path.at(-1));
    const earlier = entries.get(key)?.content;
    const { content } = tree;
    if (earlier === undefined) {
      // A copy, since later parts are added to it and an alias may share it.
      entries.set(key, content instanceof Map ? { ...tree, content: new Map(content) } : tree);
    } else if (isTop && earlier instanceof Map && content instanceof Map) {
      for (const [name, each] of content) put(earlier, [...path, name], each, false);
    } else if (content !== undefined) {
      refuse(tree.key, `${truncate(dottedKey(path), 80)} is set twice.`);
    }
  }

  // Every scalar stays text, so that `cluster: 007` is not 7. Errors quote no source line, which may hold the URL.
  const parsing = { schema: 'failsafe', lineCounter, prettyErrors: false, uniqueKeys: false };
  const [first, second] = parseAllDocuments(text, parsing).filter(({ errors: [error], contents }) => {
    if (error?.code === 'RESOURCE_EXHAUSTION') refuse(lineAt(error.pos[0]), 'this is nested too deep.');
    if (error?.code === 'BAD_ALIAS') refuse(lineAt(error.pos[0]), 'a * needs quotes in YAML: write "*".');
    if (error) refuse(lineAt(error.pos[0]), `this is not valid YAML: ${truncate(error.message, 200)}.`);
    return !isBlank(contents);
  });
  if (second) refuse(lineAt(second.range[0]), 'a second YAML document begins here. Keep all settings in one.');
  const whole = convert(first?.contents ?? null, [], 1);
  try {
    first?.toJS({ maxAliasCount: MAX_ALIASES, mapAsMap: true });
  } catch {
    refuse(1, `with its aliases written out, the file repeats a value over ${MAX_ALIASES} times.`);
  }
  const root = under === undefined ? whole : childOf(whole, under);
  if (root.content !== undefined && !(root.content instanceof Map))
    refuse(root.value, 'the file must hold keys with values, as in "key: value".');
  return {
    values: (valueOf(root, [], options) ?? {}) as Source['values'],
    isEmpty: root.content === undefined,
    around: root === whole ? {} : (valueOf(whole, [], {}) as YamlFile['around']),
    name: (line) => `${file}:${line}`,
    lineOf: (path, part) => path.reduce(childOf, root)[part],
  };
}

/** YAML's `<<` adds the keys of one or more other maps. A map's own key wins, and then the first map's. */
function withMerges(entries: Map<string, Tree>): Map<string, Tree> {
  const merged = entries.get('<<')?.content;
  const bases = Array.isArray(merged) ? merged.map(({ content }) => content) : [merged];
  if (!bases.every((base) => base instanceof Map)) return entries;
  entries.delete('<<');
  return new Map([...bases.toReversed(), entries].flatMap((map) => [...map]));
}

function needsQuotes(path: Path, character: string): string {
  const key = dottedKey(typeof path.at(-1) === 'number' ? path.slice(0, -1) : path) || 'the file';
  return `${key} has a value that begins with ${character}, which YAML needs in quotes.`;
}

function isBlank(node: unknown): boolean {
  return node === null || (isScalar(node) && node.type === 'PLAIN' && /^(|~|null)$/i.test(String(node.value)));
}

function valueOf({ content, isPlain }: Tree, path: Path, options: YamlOptions): unknown {
  const child = (tree: Tree, step: PropertyKey): unknown => valueOf(tree, [...path, step], options);
  if (content instanceof Map) return Object.fromEntries([...content].map(([key, tree]) => [key, child(tree, key)]));
  if (Array.isArray(content)) return content.map(child);
  const mayBeTyped = isPlain && /^[+-]?\.?\w[\w.+-]*$/.test(content ?? '') && options.isTyped?.(path);
  const typed: unknown = mayBeTyped ? parse(content ?? '', { version: '1.1' }) : content;
  return typeof typed === 'boolean' || Number.isFinite(typed) ? typed : content;
}

/** A key that is missing is placed at the object that lacks it. */
function childOf(tree: Tree, step: PropertyKey): Tree {
  const { content } = tree;
  if (content instanceof Map) return content.get(String(step)) ?? tree;
  return (Array.isArray(content) ? content[Number(step)] : undefined) ?? tree;
}
