// The requests that move a deadline: extend, hold, resume, touch, expire and done.
import type { Command } from 'commander';
import type { ExtendOptions, Status } from '../../client/index.js';
import { hasEnded } from '../../model/status/status.js';
import { parsePositiveDuration } from '../../model/values/duration.js';
import { InvalidInput, named } from '../../model/values/invalid.js';
import { formatTime } from '../../model/values/time.js';
import { checkedFlags, nameFrom, naming, parseSubject, targeting, timeFrom } from '../support/arguments.js';
import { actOn, type BulkFlags, hasSelector, ifBeingDeleted, selecting, SELECTOR_USAGE } from '../support/bulk.js';
import { connectTo, withProgress } from '../support/connection.js';
import { withdrawOnExit } from '../terminal/interrupt.js';
import { reportReceipt } from '../terminal/output.js';

type KeepFlags = BulkFlags & { for?: string; until?: string; reason?: string };
type EndFlags = BulkFlags & { run?: string; failed?: boolean; force?: boolean; wait?: boolean };

const EXAMPLES = `
Examples:
  curfew extend pr-42 30m
  curfew extend pr-42 --until 18:00
  curfew extend --team payments --for 3d
  curfew extend deployment/web -n shop 2h
  curfew extend reaper/load -n pr-42 10m`;

export function addExtend(program: Command): void {
  selecting(targeting(program, 'extend [name] [duration...]', 'move the deadline later'))
    .usage(`${SELECTOR_USAGE} (<duration> | --for <duration> | --until <time>) [options]`)
    .option('--for <duration>', 'keep it until at least this long from now')
    .option('--until <time>', 'keep it until at least this time; local unless it has a zone')
    .option('--reason <text>', 'why, for the history')
    .addHelpText('after', EXAMPLES)
    .action(async (first: string | undefined, rest: string[], flags: KeepFlags) => {
      // With a selector there is no name, so the duration begins with the first word.
      const isDuration = hasSelector(flags) && first !== undefined && /^[+.\d]/.test(first);
      const options = checkedFlags('extend', extensionFrom(isDuration ? [first, ...rest] : rest, flags));
      await actOn(isDuration ? undefined : first, flags, {
        done: 'Extended',
        leavesOut: ifBeingDeleted,
        one: (curfew, subject) => curfew.extend(subject, options),
        many: (curfew, statuses) => curfew.extendAll(statuses, options),
      });
    });
}

function extensionFrom(words: string[], { for: span, until, reason }: KeepFlags): ExtendOptions {
  if ([words[0], span, until].filter((each) => each !== undefined).length !== 1)
    throw new InvalidInput('give either a duration, such as 30m, or --for or --until.');
  const time =
    span === undefined ? timeFrom(until) : formatTime(Date.now() + named('--for', () => parsePositiveDuration(span)));
  return time === undefined ? { by: words.join(' '), reason } : { until: time, reason };
}

export function addHold(program: Command): void {
  selecting(targeting(program, 'hold [name]', 'keep it until `resume`, or until a time'))
    .alias('cancel')
    .option('--until <time>', 'end the hold at this time; local unless it has a zone')
    .option('--reason <text>', 'why, for the history')
    .action(async (text: string | undefined, flags: KeepFlags) => {
      const options = checkedFlags('cancel', { until: timeFrom(flags.until), reason: flags.reason });
      await actOn(text, flags, {
        done: 'Held',
        leavesOut: whyNotHold,
        one: (curfew, subject) => curfew.hold(subject, options),
        many: (curfew, statuses) => curfew.holdAll(statuses, { ...options, keepLonger: true }),
      });
    });
}

/** A hold abandons a teardown that is stuck, and keeps what is left. */
export function whyNotHold(status: Status): string | undefined {
  return status.state === 'stuck' && status.teardown ? undefined : ifBeingDeleted(status);
}

export function addResume(program: Command): void {
  selecting(targeting(program, 'resume [name]', 'end a hold; at least one grace remains')).action(
    (text: string | undefined, flags: BulkFlags) =>
      actOn(text, flags, {
        done: 'Resumed',
        leavesOut: ({ state }) => (state === 'held' ? undefined : 'not held'),
        one: (curfew, subject) => withdrawOnExit((waiting) => curfew.resume(subject, {}, waiting)),
        many: (curfew, statuses) => withdrawOnExit((waiting) => curfew.resumeAll(statuses, waiting)),
      }),
  );
}

export function addTouch(program: Command): void {
  const command = naming(program, 'touch <name>', 'say that it is in use, which starts its idle time again');
  command.action(async (text: string, flags: BulkFlags) => {
    const name = nameFrom(text, flags);
    reportReceipt(await (await connectTo(flags)).touch(name), flags);
  });
}

export function addExpire(program: Command): void {
  // These only suggest `expire`. As aliases they would give a deletion three names in scripts and histories.
  for (const word of ['delete', 'down']) {
    program
      .command(`${word} [words...]`, { hidden: true })
      .allowUnknownOption()
      .helpOption(false)
      .action(() => program.error(`error: unknown command '${word}'\n(Did you mean expire?)`));
  }
  targeting(program, 'expire <name>', 'delete it now')
    .option('--run <token>', 'do nothing unless this is still the current run')
    .option('--force', 'even if it is held or blocked, or a step of its teardown is stuck')
    .option('--wait', 'wait until it is gone')
    .action(async (text: string, flags: EndFlags) => {
      const subject = parseSubject(text, flags);
      const options = checkedFlags('expire', { run: flags.run, force: flags.force });
      const curfew = await connectTo(flags);
      const receipt = await withdrawOnExit((waiting) => curfew.expire(subject, options, waiting));
      const going =
        ['due', 'terminating', 'stuck'].includes(receipt.state) ||
        ((receipt.applied || receipt.stored) && !hasEnded(receipt.state));
      const last = flags.wait && going ? await withProgress((waiting) => curfew.wait(receipt, waiting)) : undefined;
      // It stopped opting in, or its workflow was terminated, so it may still be there.
      if (last?.state === 'released' || last?.state === 'finished') process.exitCode = 1;
      reportReceipt({ ...receipt, ...last }, flags);
    });
}

export function addDone(program: Command): void {
  targeting(program, 'done <name>', "report the run's outcome, which starts the grace")
    .option('--failed', 'the run failed, so the failure grace applies')
    .option('--run <token>', 'do nothing unless this is still the current run')
    .action(async (text: string, flags: EndFlags) => {
      const subject = parseSubject(text, flags);
      const options = checkedFlags('done', { failed: flags.failed, run: flags.run });
      const curfew = await connectTo(flags);
      reportReceipt(await withdrawOnExit((waiting) => curfew.done(subject, options, waiting)), flags);
    });
}
