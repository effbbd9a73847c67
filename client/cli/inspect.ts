// The commands that only read workflows. They work with no worker running.
import { setTimeout as delay } from 'node:timers/promises';
import { type Command, Option } from 'commander';
import { SECOND } from '../../model/duration.js';
import { InvalidInput } from '../../model/invalid.js';
import { hasEnded, KINDS, OPEN_STATES, type Kind, type State, type Status } from '../../model/status.js';
import { quote } from '../../model/text.js';
import type { Curfew, HistoryEntry, ListFilter } from '../index.js';
import { type CommonFlags, connected, repeated, reporting, reportStatus, subjectFrom, targeting } from './arguments.js';
import { asJson, note, print, report, showDeadline, showList, table } from './output.js';

type ListFlags = CommonFlags & { state?: string[]; owner?: string; kind?: Kind; watch?: boolean };

async function warnIfNoWorker(curfew: Curfew): Promise<void> {
  const problem = await curfew.workerProblem(3 * SECOND);
  if (problem !== undefined) note(`warning: this may be out of date: ${problem}`);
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
  const rows = entries.map(({ time, event, by, text }) => [showDeadline(time), event, by ?? '-', text]);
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
        if (flags.watch) return watch(curfew, filter, flags);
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

/** On a terminal it redraws the table. Anywhere else it prints what changed, as `kubectl get --watch` does. */
async function watch(curfew: Curfew, filter: ListFilter, { json }: ListFlags): Promise<never> {
  const redraw = process.stdout.isTTY && !json;
  const keyOf = ({ state, deadline, owner }: Status): string => `${state} ${deadline} ${owner}`;
  let shown: Map<string, Status> | undefined;
  while (true) {
    const started = Date.now();
    const statuses = await curfew.list(filter);
    const current = new Map(statuses.map((each) => [each.workflowId, each]));
    if (redraw) {
      const fitting = statuses.slice(0, Math.max(1, process.stdout.rows - 3));
      const more = statuses.length > fitting.length ? `\n… and ${statuses.length - fitting.length} more` : '';
      print(`\x1b[H\x1b[2J${showList(fitting)}${more}`);
    } else {
      const changed = statuses.filter((each) => keyOf(each) !== keyOf(shown?.get(each.workflowId) ?? ({} as Status)));
      for (const left of shown?.values() ?? []) {
        if (!current.has(left.workflowId))
          changed.push(
            ...(await curfew.status(left).then(
              (last) => [last],
              () => [],
            )),
          );
      }
      const lines = json
        ? changed.map((each) => asJson(each, 0))
        : showList(changed)
            .split('\n')
            .slice(shown ? 1 : 0);
      if (lines.length > 0) print(lines.join('\n'));
    }
    if (!shown) await warnIfNoWorker(curfew);
    shown = current;
    // With thousands listed, this must not keep Temporal busy.
    await delay(Math.max(SECOND, 3 * (Date.now() - started)));
  }
}
