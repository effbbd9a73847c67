export const MAX_TEXT_BYTES = 1024;

export function byteLength(text: string): number {
  return encodeURIComponent(text.replace(/\p{Surrogate}/gu, '\uFFFD')).replace(/%../g, '.').length;
}

export function truncate(text: string, length: number): string {
  return text.length <= length ? text : `${text.slice(0, length - 1).replace(/\p{Surrogate}$/u, '')}…`;
}

/** One line that cannot move a terminal's cursor, change its colours or reorder its text. */
export function printable(text: string): string {
  return text
    .replace(/[\t\n\r\u2028\u2029]+/g, ' ')
    .replace(/[\p{Cc}\u202A-\u202E\u2066-\u2069]/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A value as it appears in an error message. */
export function quote(value: unknown): string {
  const shown = typeof value === 'string' ? truncate(value, 80) : value;
  return printable(truncate(JSON.stringify(shown) ?? 'missing', 120));
}

/** Text that Markdown shows literally. Entities, unlike backslashes, also survive the Web UI's `{namespace}` template. */
export function escapeMarkdown(text: string): string {
  return printable(text).replace(
    /[\\`*_{}[\]()<>#!|~&$@]|:(?=\/\/|[a-z_]+:)|(?<=www)\./gi,
    (c) => `&#${c.charCodeAt(0)};`,
  );
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** How many names a status or a message carries, so that neither grows with the cluster. */
export const SAMPLE_SIZE = 5;

/** `a, b and 7 more`, from the first few names of `total`. */
export function sample(names: readonly string[], total: number = names.length): string {
  const shown = names.slice(0, SAMPLE_SIZE);
  return shown.join(', ') + (total > shown.length ? ` and ${total - shown.length} more` : '');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A short, stable digest (64-bit FNV-1a). It tells values apart; it keeps no secrets. */
export function digest(text: string): string {
  let hash = 0xcbf29ce484222325n;
  for (let i = 0; i < text.length; i++) hash = BigInt.asUintN(64, (hash ^ BigInt(text.charCodeAt(i))) * 0x100000001b3n);
  return hash.toString(36).padStart(13, '0');
}
