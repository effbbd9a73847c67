// What the commands that act on many at once share: choosing them, the dry run, and the report.
import type { Command } from 'commander';
import type { BulkResult, Curfew, Receipt, Status, Subject } from '../../client/index.js';
import { argumentsFor } from '../../model/status/subject.js';
import { InvalidInput } from '../../model/values/invalid.js';
import { quote, sample } from '../../model/values/text.js';
import { type CommonFlags, parseSubject } from './arguments.js';
import { connectTo, warnIfNoWorker } from './connection.js';
import { note, report, reportReceipt, localTime, table } from '../terminal/output.js';

export type BulkFlags = CommonFlags & { team?: string; owner?: string; rule?: string; dryRun?: boolean };

/** How a command acts on one that is named, and on those that --team, --owner or --rule selects. */
interface Action {
  /** As in "Extended 3 of 4." */
  done: string;
  /** Why one that is selected is left out, as in "not held". */
  leavesOut: (status: Status) => string | undefined;
  one: (curfew: Curfew, subject: Subject) => Promise<Receipt>;
  many: (curfew: Curfew, statuses: Status[]) => Promise<BulkResult[]>;
}

const SELECTORS = ['team', 'owner', 'rule'] as const;

export const SELECTOR_USAGE = '(<name> | --team <name> | --owner <text> | --rule <name>)';

export function selecting(command: Command): Command {
  return command
    .usage(`${SELECTOR_USAGE} [options]`)
    .option('--team <name>', "in place of a name: all of this team's")
    .option('--owner <text>', "in place of a name: all of this owner's")
    .option('--rule <name>', 'in place of a name: all that have this rule')
    .option('--dry-run', 'list them, and change nothing');
}

export function hasSelector(flags: BulkFlags): boolean {
  return SELECTORS.some((flag) => flags[flag] !== undefined);
}

export function ifBeingDeleted({ state }: Status): string | undefined {
  return state === 'terminating' || state === 'stuck' ? 'already being deleted' : undefined;
}

export function checkSelector(flags: BulkFlags): void {
  for (const flag of SELECTORS)
    if (flags[flag]?.trim() === '') throw new InvalidInput(`--${flag} is empty. Is the variable that holds it set?`);
  if (flags.namespace !== undefined) throw new InvalidInput('-n goes with names. It does not narrow a selection.');
}

export async function actOn(text: string | undefined, flags: BulkFlags, action: Action): Promise<void> {
  if (hasSelector(flags) === (text !== undefined))
    throw new InvalidInput('give either a name, or --team, --owner or --rule.');
  if (text === undefined) checkSelector(flags);
  const subject = text === undefined ? undefined : parseSubject(text, flags);
  const lists = subject ? flags.dryRun && '--dry-run' : 'selecting by --team, --owner or --rule';
  const curfew = await connectTo(flags, lists || undefined);
  if (subject && !flags.dryRun) return reportReceipt(await action.one(curfew, subject), flags);
  const open = await curfew.list();
  const statuses = subject ? [find(open, await curfew.resolve(subject))] : select(open, flags, action);
  if (flags.dryRun) return reportDryRun(curfew, statuses, flags);
  reportResults(await action.many(curfew, statuses), statuses, flags, action.done);
}

function find(open: Status[], subject: Subject): Status {
  const found = open.find((each) => argumentsFor(each) === argumentsFor(subject));
  if (!found) throw new Error(`curfew is not looking after ${argumentsFor(subject)}.`);
  return found;
}

function select(open: Status[], flags: BulkFlags, { leavesOut }: Action): Status[] {
  warnOfUnread(open);
  const given = SELECTORS.filter((field) => flags[field] !== undefined);
  const matching = open.filter((status) => given.every((field) => status[field] === flags[field]));
  // Otherwise a misspelt owner would look like success.
  if (matching.length === 0) {
    const known = given.map((field) => {
      const values = [...new Set(open.flatMap((status) => status[field] || []))];
      return values.length > 0 ? ` The ${field}s are ${sample(values)}.` : '';
    });
    const wanted = given.map((field) => `the ${field} ${quote(flags[field])}`).join(' and ');
    throw new Error(`nothing has ${wanted}.${known.join('')}`);
  }
  for (const why of new Set(matching.flatMap((status) => leavesOut(status) ?? [])))
    note(`Left out as ${why}: ${sample(matching.filter((status) => leavesOut(status) === why).map(argumentsFor))}.`);
  return matching.filter((status) => leavesOut(status) === undefined);
}

export function warnOfUnread(open: Status[]): void {
  const unread = open.filter(({ state }) => state === 'starting').length;
  if (unread > 0) note(`warning: workers have yet to look at ${unread} more, which this leaves out.`);
}

export async function reportDryRun(curfew: Curfew, statuses: Status[], flags: CommonFlags): Promise<void> {
  const rows = statuses.map((each) => [argumentsFor(each), each.state, each.rule ?? '-', each.reason]);
  report(statuses, flags, () => table(['NAME', 'STATE', 'RULE', 'WHY'], rows));
  await warnIfNoWorker(curfew);
}

export function reportResults(results: BulkResult[], targets: Subject[], flags: CommonFlags, done: string): void {
  const entries = results.map(({ receipt, error }, index) => {
    const { kind, resource, namespace, name } = targets[index]!;
    return receipt ?? { kind, resource, namespace, name, applied: false, error: error.message };
  });
  const rows = results.flatMap(({ receipt }) =>
    receipt ? [[argumentsFor(receipt), receipt.state, localTime(receipt.deadline), receipt.note]] : [],
  );
  report(entries, flags, () => table(['NAME', 'STATE', 'DEADLINE', 'RESULT'], rows));
  const errors = results.flatMap(({ error }) => error?.message ?? []);
  for (const message of new Set(errors)) note(`error: ${message}`);
  if (errors.length > 0) process.exitCode = 1;
  const count = results.filter(({ receipt }) => receipt?.applied || receipt?.stored).length;
  if (results.length > 0)
    note(`${done} ${count} of ${results.length}${errors.length > 0 ? `; ${errors.length} failed` : ''}.`);
}
