// What the commands share: their common flags, and how a name or a time on the command line is read.
import { type Command, Option } from 'commander';
import { InvalidField, InvalidInput, InvalidValue, named } from '../../model/values/invalid.js';
import { isName, NOT_A_NAME, parseName, parseObjectName, slug } from '../../model/values/names.js';
import { checkRequest, type RequestType } from '../../model/requests/requests.js';
import { KINDS } from '../../model/status/status.js';
import { quote } from '../../model/values/text.js';
import { formatTime, parseLocalTime } from '../../model/values/time.js';
import type { Via } from '../../client/index.js';
import type { Subject } from '../../model/contract.js';
import type { SettingsFlags } from '../../worker/settings/load.js';

export interface CommonFlags {
  cluster?: string;
  via?: Via;
  from?: string;
  context?: string;
  json?: boolean;
  slug?: boolean;
  namespace?: string;
}

/** The flags of a command that reads the cluster itself. */
export type OperatorFlags = CommonFlags & SettingsFlags;

const CONTEXT_HELP = 'the kubeconfig context (default: the current one)';

export function hasSettingsFile({ config }: SettingsFlags): boolean {
  return Boolean(config ?? process.env.CURFEW_CONFIG);
}

export function clusterOption(): Option {
  const help = 'the cluster, as its worker names it (default: "default", or CURFEW_CLUSTER)';
  return new Option('--cluster <name>', help).argParser((text) => named('--cluster', () => parseName(text)));
}

/** A command that reports something. */
export function reporting(program: Command, usage: string, description: string): Command {
  return program.command(usage).description(description).addOption(clusterOption()).option('--json', 'print JSON');
}

/** A command that asks the workers. */
export function asking(program: Command, usage: string, description: string): Command {
  const via = 'how to reach the workers (default: CURFEW_VIA, or temporal)';
  const from = 'ask through Kubernetes, from this namespace (default: CURFEW_FROM)';
  return reporting(program, usage, description)
    .addOption(new Option('--via <way>', via).choices(['temporal', 'kubernetes']))
    .option('--from <namespace>', from, (text) => named('--from', () => parseName(text)))
    .option('--context <name>', CONTEXT_HELP);
}

export function withSlug(command: Command): Command {
  return command.option('--slug', 'turn any text, such as a branch name, into a valid name');
}

/** A command that asks the workers about one namespace. */
export function naming(program: Command, usage: string, description: string): Command {
  return withSlug(asking(program, usage, description));
}

/** A command about a namespace, an object as `deployment/NAME -n NAMESPACE`, or a reaper and the like. */
export function targeting(program: Command, usage: string, description: string): Command {
  const help = 'with KIND/NAME or reaper/NAME: where the object is, or the reaper works';
  return naming(program, usage, description).option('-n, --namespace <name>', help);
}

/** A command that reads the settings and the cluster itself. */
export function withSettings(command: Command, context = CONTEXT_HELP): Command {
  command
    .option('--config <file>', 'the settings file (default: CURFEW_CONFIG)')
    .option('--allow <glob>', 'unlabelled namespaces that curfew may work in; may be repeated', repeated);
  return command.options.some(({ long }) => long === '--context')
    ? command
    : command.option('--context <name>', context);
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function nameFrom(text: string, flags: CommonFlags): string {
  return named('the name', () => {
    const name = slug(text);
    if (flags.slug || isName(text)) return name;
    throw new InvalidValue(text, `${NOT_A_NAME} Try ${name}, which --slug makes of it.`);
  });
}

/** These prefixes are curfew's own. Any other names a kind of object. */
const PREFIXES = KINDS.filter((kind) => kind !== 'object');

/** An object's kind stays as it was typed, for the library to resolve. */
export function parseSubject(text: string, flags: CommonFlags): Subject {
  const { namespace } = flags;
  const where = namespace === undefined ? {} : { namespace: named('-n', () => parseName(namespace)) };
  // With --slug the text may be a branch called config/x, which `up` would have slugged whole.
  const [, prefix, rest = text] = (flags.slug ? null : /^([a-z][a-z0-9.-]*)\/([^/]*)$/i.exec(text)) ?? [];
  const kind = prefix === undefined ? 'namespace' : PREFIXES.find((each) => each === prefix);
  if (kind === undefined)
    return { kind: 'object', resource: prefix, ...where, name: named('the name', () => parseObjectName(rest)) };
  const name = nameFrom(rest, flags);
  if (kind === 'reaper' && namespace === undefined) throw new InvalidInput(`${text} needs -n NAMESPACE.`);
  if (kind !== 'reaper' && namespace !== undefined)
    throw new InvalidInput(`-n goes with a reaper or an object. Did you mean reaper/${name}, or KIND/${name}?`);
  return { kind, name, ...where };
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

const FLAG_NAMES: Record<string, string> = { by: 'the duration', name: 'the name', ignoreGroups: '--ignore-group' };

export function withFlagNames(check: () => unknown): void {
  try {
    check();
  } catch (error) {
    if (!(error instanceof InvalidField)) throw error;
    const { field, invalid } = error;
    throw new InvalidField(FLAG_NAMES[field] ?? `--${field.replace(/[A-Z]/g, (c) => `-${c.toLowerCase()}`)}`, invalid);
  }
}
