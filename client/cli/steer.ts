// The commands that move a deadline.
import type { Command } from 'commander';
import { InvalidInput } from '../../model/invalid.js';
import { hasEnded } from '../../model/status.js';
import type { Receipt } from '../index.js';
import {
  checkedFlags,
  type CommonFlags,
  connected,
  reportStatus,
  subjectFrom,
  targeting,
  timeFrom,
  withProgress,
} from './arguments.js';
import { note } from './output.js';

type HoldFlags = CommonFlags & { until?: string; reason?: string };

export function reportReceipt(receipt: Receipt, flags: CommonFlags): void {
  note(`${receipt.name}: ${receipt.note}`);
  // The status of a stored request is from before it, and a mistyped name must not be shown as "deleted".
  const misleading = receipt.stored || (receipt.state === 'deleted' && receipt.uid === undefined);
  if (flags.json || !misleading) reportStatus(receipt, flags);
}

export function addSteeringCommands(program: Command): void {
  targeting(program, 'extend <name> [duration...]', 'move the deadline later')
    .usage('<name> (<duration> | --until <time>) [options]')
    .option('--until <time>', 'keep it until at least this time; local unless it has a zone')
    .option('--reason <text>', 'why, for the history')
    .addHelpText(
      'after',
      '\nExamples:\n  curfew extend pr-42 30m\n  curfew extend pr-42 --until 18:00\n  curfew extend reaper/load -n pr-42 10m',
    )
    .action(async (text: string, words: string[], flags: HoldFlags) => {
      const [subject, until, { reason }] = [subjectFrom(text, flags), timeFrom(flags.until), flags];
      if (words.length > 0 === (until !== undefined))
        throw new InvalidInput('give either a duration, such as 30m, or --until.');
      const options = checkedFlags('extend', until === undefined ? { by: words.join(' '), reason } : { until, reason });
      reportReceipt(await connected(flags, (curfew) => curfew.extend(subject, options)), flags);
    });

  targeting(program, 'cancel <name>', 'hold it: cancel the deadline, for ever or until a time')
    .alias('hold')
    .option('--until <time>', 'end the hold at this time; local unless it has a zone')
    .option('--reason <text>', 'why, for the history')
    .action(async (text: string, flags: HoldFlags) => {
      const subject = subjectFrom(text, flags);
      const options = checkedFlags('cancel', { until: timeFrom(flags.until), reason: flags.reason });
      reportReceipt(await connected(flags, (curfew) => curfew.cancel(subject, options)), flags);
    });

  targeting(program, 'resume <name>', 'end a hold; at least one grace remains').action(
    async (text: string, flags: CommonFlags) => {
      const subject = subjectFrom(text, flags);
      reportReceipt(await connected(flags, (curfew) => curfew.resume(subject)), flags);
    },
  );

  targeting(program, 'expire <name>', 'delete it now')
    .option('--run <token>', 'do nothing unless this is still the current run')
    .option('--force', 'even if it is held or blocked')
    .option('--wait', 'wait until it is gone')
    .action(async (text: string, flags: CommonFlags & { run?: string; force?: boolean; wait?: boolean }) => {
      const subject = subjectFrom(text, flags);
      const options = checkedFlags('expire', { run: flags.run, force: flags.force });
      await connected(flags, async (curfew) => {
        const receipt = await curfew.expire(subject, options);
        const going =
          ['due', 'terminating', 'stuck'].includes(receipt.state) || (receipt.applied && !hasEnded(receipt.state));
        const last = flags.wait && going ? await withProgress((waiting) => curfew.wait(subject, waiting)) : undefined;
        reportReceipt({ ...receipt, ...last }, flags);
      });
    });
}
