import type { Command } from 'commander';
import type { Curfew, Status, Subject } from '../../client/index.js';
import { argumentsFor } from '../../model/status/subject.js';
import { InvalidInput } from '../../model/values/invalid.js';
import { quote, sample } from '../../model/values/text.js';
import { type CommonFlags, parseSubject, targeting } from '../support/arguments.js';
import { checkSelector, reportDryRun, reportResults, warnOfUnread } from '../support/bulk.js';
import { connectTo } from '../support/connection.js';
import { withdrawOnExit } from '../terminal/interrupt.js';
import { note } from '../terminal/output.js';

type ApproveFlags = CommonFlags & { rule?: string; all?: boolean; dryRun?: boolean };

export function addApprove(program: Command): void {
  targeting(program, 'approve [name...]', 'let what waits for approval be deleted, after its notice')
    .usage('(<name...> | --rule <name> | --all) [options]')
    .option('--rule <name>', 'all that wait for approval and have their lifetime from this rule')
    .option('--all', 'all that wait for approval')
    .option('--dry-run', 'list them, and approve nothing')
    .action(async (texts: string[], flags: ApproveFlags) => {
      if ([texts.length > 0, flags.rule !== undefined, flags.all].filter(Boolean).length !== 1)
        throw new InvalidInput('give either names, --rule NAME or --all.');
      if (texts.length === 0) checkSelector(flags);
      const given = texts.map((text) => parseSubject(text, flags));
      const curfew = await connectTo(flags, 'approve');
      const subjects = await Promise.all(given.map((subject) => curfew.resolve(subject)));
      if (flags.dryRun) return reportDryRun(curfew, await select(curfew, subjects, flags), flags);
      const targets = subjects.length > 0 ? subjects : await select(curfew, [], flags);
      const results = await withdrawOnExit((waiting) => curfew.approveAll(targets, waiting));
      reportResults(results, targets, flags, 'Approved');
    });
}

/** Those that wait for approval, of the ones that were asked for. */
async function select(curfew: Curfew, subjects: Subject[], { rule }: ApproveFlags): Promise<Status[]> {
  const open = await curfew.list();
  const waiting = open.filter(({ awaitingApproval }) => awaitingApproval);
  if (subjects.length > 0) {
    const byName = new Map(waiting.map((status) => [argumentsFor(status), status]));
    const names = [...new Set(subjects.map(argumentsFor))];
    for (const name of names) if (!byName.has(name)) note(`${name}: it is not waiting for approval`);
    return names.flatMap((name) => byName.get(name) ?? []);
  }
  const chosen = waiting.filter((status) => rule === undefined || status.rule === rule);
  const rules = [...new Set(waiting.flatMap((status) => status.rule ?? []))];
  if (waiting.length === 0) note('Nothing is waiting for approval.');
  else if (chosen.length === 0) {
    const others = rules.length > 0 ? ` Those that are have the rule ${sample(rules)}.` : '';
    note(`Nothing with the rule ${quote(rule)} is waiting for approval.${others}`);
  }
  warnOfUnread(open);
  return chosen;
}
