// The commands that only read workflows. They work with no worker running.
import { type Command, Option } from 'commander';
import { SECOND } from '../../model/duration.js';
import { InvalidInput } from '../../model/invalid.js';
import { hasEnded, KINDS, OPEN_STATES, type Kind, type State } from '../../model/status.js';
import { quote, truncate } from '../../model/text.js';
import type { Curfew, HistoryEntry } from '../index.js';
import { type CommonFlags, connected, repeated, reporting, reportStatus, subjectFrom, targeting } from './arguments.js';
import { note, report, showDeadline, showList, table } from './output.js';

type ListFlags = CommonFlags & { state?: string[]; owner?: string; kind?: Kind; watch?: boolean };

async function staleWarning(curfew: Curfew): Promise<string | undefined> {
  const problem = await curfew.workerProblem(3 * SECOND);
  return problem && `warning: this may be out of date: ${problem}`;
}

async function warnIfNoWorker(curfew: Curfew): Promise<void> {
  const warning = await staleWarning(curfew);
  if (warning) note(warning);
}

function statesFrom(values: string[] = []): State[] {
  return values
    .flatMap((value) => value.split(','))
    .map((text) => {
      const state = OPEN_STATES.find((each) => each === text.trim().toLowerCase());
      if (!state) throw new InvalidInput(`--state is ${quote(text)}, which is not one of ${OPEN_STATES.join(', ')}.`);
      return state;
    });
}

function showHistory(entries: HistoryEntry[]): string {
  const rows = entries.map(({ time, event, by, text }) => [showDeadline(time), event, truncate(by ?? '-', 60), text]);
  return table(['TIME', 'EVENT', 'BY', 'WHAT'], rows);
}

export function addInspectingCommands(program: Command): void {
  targeting(program, 'status <name>', 'show the state, the deadline and why')
    .addHelpText('after', '\nThe name may also be reaper/NAME (with -n), finalizer/NAME or config/NAMESPACE.')
    .action(async (text: string, flags: CommonFlags) => {
      const subject = subjectFrom(text, flags);
      await connected(flags, async (curfew) => {
        const status = await curfew.status(subject);
        reportStatus(status, flags, curfew.linkTo(subject));
        if (!hasEnded(status.state)) await warnIfNoWorker(curfew);
      });
    });

  reporting(program, 'list', 'list all that curfew is looking after, soonest first')
    .alias('ls')
    .option('--state <states>', 'only these states, separated by commas', repeated)
    .option('--owner <text>', "only this owner's")
    .addOption(new Option('--kind <kind>', 'only this kind').choices(KINDS))
    .option('-w, --watch', 'keep it up to date until interrupted')
    .action(async (flags: ListFlags) => {
      const filter = { states: statesFrom(flags.state), owner: flags.owner, kind: flags.kind };
      await connected(flags, async (curfew) => {
        if (flags.watch) return (await import('./watch.js')).watch(curfew, filter, flags, () => staleWarning(curfew));
        const statuses = await curfew.list(filter);
        report(statuses, flags, () => (statuses.length > 0 ? showList(statuses) : ''));
        if (statuses.length === 0 && !flags.json) note('Nothing found.');
        await warnIfNoWorker(curfew);
      });
    });

  targeting(program, 'history <name>', 'show who asked for what, and why it was deleted').action(
    async (text: string, flags: CommonFlags) => {
      const subject = subjectFrom(text, flags);
      report(await connected(flags, (curfew) => curfew.history(subject)), flags, showHistory);
    },
  );
}
