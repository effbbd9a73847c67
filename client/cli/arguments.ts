// What the commands share: their common flags, and how a name or a time on the command line is read.
import { type Command, Option } from 'commander';
import { InvalidInput, named } from '../../model/invalid.js';
import { parseName, slug } from '../../model/names.js';
import { checkRequest, type RequestType } from '../../model/requests.js';
import { KINDS, type Status } from '../../model/status.js';
import { printable, quote } from '../../model/text.js';
import { formatTime, parseLocalTime } from '../../model/time.js';
import type { Subject } from '../../workflows/contract.js';
import type { Curfew, Waiting } from '../index.js';
import { report, showStatus } from './output.js';

export interface CommonFlags {
  cluster?: string;
  json?: boolean;
  slug?: boolean;
  namespace?: string;
}

export function clusterOption(): Option {
  const help = 'the cluster, as its worker names it (default: "default", or CURFEW_CLUSTER)';
  return new Option('--cluster <name>', help).argParser((text) => named('--cluster', () => parseName(text)));
}

/** A command that reports something. */
export function reporting(program: Command, usage: string, description: string): Command {
  return program.command(usage).description(description).addOption(clusterOption()).option('--json', 'print JSON');
}

/** A command about one namespace. */
export function naming(program: Command, usage: string, description: string): Command {
  return reporting(program, usage, description).option(
    '--slug',
    'turn any text, such as a branch name, into a valid name',
  );
}

/** A command about a namespace or, as `reaper/NAME -n NAMESPACE` and the like, another workflow. */
export function targeting(program: Command, usage: string, description: string): Command {
  return naming(program, usage, description).option(
    '-n, --namespace <name>',
    'with reaper/NAME: where the reaper works',
  );
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function nameFrom(text: string, flags: CommonFlags): string {
  try {
    return named('the name', () => (flags.slug ? slug(text) : parseName(text)));
  } catch (error) {
    if (flags.slug || text.trim() === '' || !(error instanceof InvalidInput)) throw error;
    throw new InvalidInput(`${error.message.slice(0, -1)}, which --slug makes of it.`);
  }
}

export function subjectFrom(text: string, flags: CommonFlags): Subject {
  const prefixed = KINDS.find((kind) => text.startsWith(`${kind}/`));
  // With --slug the text may be a branch called config/x, which `up` would have slugged whole.
  const kind = (flags.slug ? undefined : prefixed) ?? 'namespace';
  const name = nameFrom(prefixed && !flags.slug ? text.slice(prefixed.length + 1) : text, flags);
  const { namespace } = flags;
  if (kind === 'reaper' && namespace === undefined) throw new InvalidInput(`${text} needs -n NAMESPACE.`);
  if (kind !== 'reaper' && namespace !== undefined)
    throw new InvalidInput(`-n goes with a reaper. Did you mean reaper/${name}?`);
  return namespace === undefined ? { kind, name } : { kind, name, namespace: named('-n', () => parseName(namespace)) };
}

export function timeFrom(text: string | undefined): string | undefined {
  if (text === undefined) return undefined;
  const at = named('--until', () => parseLocalTime(text, new Date()));
  if (at <= Date.now()) throw new InvalidInput(`--until is ${quote(text)}, which is in the past (${formatTime(at)}).`);
  return formatTime(at);
}

/** Checks a request before connecting, and names a bad field by its flag. */
export function checkedFlags<T>(type: RequestType, fields: T): T {
  withFlagNames(() => checkRequest(type, fields));
  return fields;
}

export function withFlagNames(check: () => unknown): void {
  try {
    check();
  } catch (error) {
    if (!(error instanceof InvalidInput)) throw error;
    const special: Record<string, string> = { by: 'the duration', name: 'the name', ignoreGroups: '--ignore-group' };
    const flag = (field: string): string =>
      special[field] ?? `--${field.replace(/[A-Z]/g, (c) => `-${c.toLowerCase()}`)}`;
    const message = error.message.replace(/^\w+(?= is )/, flag);
    throw new InvalidInput(message.replace(/^(?=(a|the) label )/, '--label: ').replace(/^--labels/, '--label'));
  }
}

/** Loads the Temporal client only now, so that --help and a mistyped flag answer at once. */
export async function connected<T>({ cluster }: CommonFlags, work: (curfew: Curfew) => Promise<T>): Promise<T> {
  const { connect } = await import('../index.js');
  const curfew = await connect({ cluster });
  try {
    return await work(curfew);
  } finally {
    await curfew.close();
  }
}

export async function withProgress<T>(wait: (waiting: Waiting) => Promise<T>): Promise<T> {
  const { startProgress } = await import('./progress.js');
  const progress = startProgress();
  try {
    return await wait({
      onProgress: ({ name, state, reason }) => progress.show(printable(`${name}: ${state}: ${reason}`)),
    });
  } finally {
    progress.clear();
  }
}

export function reportStatus(status: Status, flags: CommonFlags, uiLink?: string): void {
  report(status, flags, () => showStatus(status, uiLink));
}
