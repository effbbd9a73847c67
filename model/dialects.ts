// Other cleaners' keys. Each reader is as strict as its tool, so that a value which the tool ignores
// does not start deleting after a switch.
import { parseDuration } from './duration.js';
import { tryParse } from './invalid.js';
import { createdAt, type Metadata } from './objects.js';
import type { Dialect } from './settings.js';
import { quote } from './text.js';
import { parseTime } from './time.js';

export type Marked = Pick<Metadata, 'creationTimestamp' | 'labels' | 'annotations'>;

export interface Expiry {
  /** Infinity for never. */
  at: number;
  /** The key and value that it comes from. */
  source: string;
}

type Read = (key: string, map: Marked['labels'], parse: (value: string) => number | undefined) => Expiry | undefined;

const GO_WITH_DAYS = /^\+?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h|d))+)$/;
const GO_WITH_WEEKS = /^\+?(0|((\d+(\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h|d|w))+)$/;
const RFC_3339 = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)$/;

const time = (text: string): number | undefined => tryParse(() => parseTime(text)).value;

function after(start: number, value: string, pattern: RegExp): number | undefined {
  if (!pattern.test(value)) return undefined;
  // Only a value of over ten years fails here. People write 9999d for "never", so no shorter default may replace it.
  return start + (tryParse(() => parseDuration(value)).value ?? Infinity);
}

function janitor(metadata: Marked, read: Read): Expiry | undefined {
  const ttl = read('janitor/ttl', metadata.annotations, (value) =>
    value.toLowerCase() === 'forever' ? Infinity : after(createdAt(metadata), value, /^0*[1-9]\d*[smhdw]$/),
  );
  const expires = read('janitor/expires', metadata.annotations, (value) => {
    if (/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$/.test(value)) return time(value);
    if (/^\d{4}-\d\d-\d\dT\d\d:\d\d$/.test(value)) return time(`${value}Z`);
    return midnight(value);
  });
  return ttl && expires && expires.at < ttl.at ? expires : (ttl ?? expires);
}

function ttlController(metadata: Marked, read: Read): Expiry | undefined {
  const refreshed = read('k8s-ttl-controller.twin.sh/refreshed-at', metadata.annotations, (value) =>
    RFC_3339.test(value) ? time(value) : undefined,
  );
  return read('k8s-ttl-controller.twin.sh/ttl', metadata.annotations, (value) =>
    after(refreshed?.at ?? createdAt(metadata), value, GO_WITH_WEEKS),
  );
}

function kyverno(metadata: Marked, read: Read): Expiry | undefined {
  return read('cleanup.kyverno.io/ttl', metadata.labels, (value) => {
    const compact = /^(\d{4}-\d\d-\d\dT\d\d)(\d\d)(\d\dZ)$/.exec(value);
    if (compact) return time(compact.slice(1).join(':'));
    return midnight(value) ?? after(createdAt(metadata), value, GO_WITH_DAYS);
  });
}

function midnight(value: string): number | undefined {
  return /^\d{4}-\d\d-\d\d$/.test(value) ? time(`${value}T00:00Z`) : undefined;
}

const READERS = { janitor, 'ttl-controller': ttlController, kyverno };

/** When the enabled dialects would delete. Where two disagree the later wins, since early is data loss. */
export function readDialects(metadata: Marked, enabled: readonly Dialect[]): { expiry?: Expiry; warnings: string[] } {
  const warnings: string[] = [];
  let expiry: Expiry | undefined;
  for (const dialect of enabled) {
    const found = READERS[dialect](metadata, (key, map, parse) => {
      const value = map?.[key];
      if (value === undefined) return undefined;
      const at = parse(value);
      if (at !== undefined) return { at, source: `${key}=${value}` };
      warnings.push(`${key} is ${quote(value)}, which is not valid for ${dialect}, so it counts as absent.`);
      return undefined;
    });
    if (found && (!expiry || found.at > expiry.at)) expiry = found;
  }
  return { expiry, warnings };
}
