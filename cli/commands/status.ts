import type { Command } from 'commander';
import { hasEnded } from '../../model/status/status.js';
import { type CommonFlags, parseSubject, targeting } from '../support/arguments.js';
import { connectTo, warnIfNoWorker } from '../support/connection.js';
import { localTime, report, reportStatus, showRequester, table } from '../terminal/output.js';

export function addStatus(program: Command): void {
  targeting(program, 'status <name>', 'show the state, the deadline and why')
    .addHelpText(
      'after',
      '\nThe name may also be KIND/NAME or reaper/NAME (with -n), finalizer/NAME or config/NAMESPACE.',
    )
    .action(async (text: string, flags: CommonFlags) => {
      const subject = parseSubject(text, flags);
      const curfew = await connectTo(flags);
      const status = await curfew.status(subject);
      reportStatus(status, flags, curfew.linkTo(status));
      if (!hasEnded(status.state)) await warnIfNoWorker(curfew);
    });
}

export function addHistory(program: Command): void {
  const command = targeting(program, 'history <name>', 'show who asked for what, and why it was deleted');
  command.action(async (text: string, flags: CommonFlags) => {
    const subject = parseSubject(text, flags);
    const entries = await (await connectTo(flags)).history(subject);
    const rows = entries.map(({ time, event, by, verified, text }) => [
      localTime(time),
      event,
      by ? showRequester(by, verified) : '-',
      text,
    ]);
    report(entries, flags, () => table(['TIME', 'EVENT', 'BY', 'WHAT'], rows));
  });
}
