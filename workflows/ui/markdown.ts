import { escapeMarkdown, printable, truncate } from '../../model/values/text.js';

export function asText(value: string, length = 200): string {
  return escapeMarkdown(truncate(value, length));
}

/** A backtick would end a code span, and the Web UI fills in a word in braces. */
export function code(command: string): string {
  return /[`]|\{\w+\}/.test(command) ? escapeMarkdown(command) : `\`${printable(command)}\``;
}

/** A link only for a plain web address; anything else is shown as text. */
export function linkTo(address: string): string {
  const plain = /^https?:\/\/[\w\-.~:/?#@!$&*+,;=%]+$/.test(address);
  return plain ? `[${escapeMarkdown(address)}](${address})` : escapeMarkdown(address);
}

export function bullets(items: (string | false | undefined)[]): string {
  return items.flatMap((item) => (item ? `- ${item}` : [])).join('\n');
}

export function paragraphs(parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join('\n\n');
}
