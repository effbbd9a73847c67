// The commands of a CI job: up, run and done.
import { spawn } from 'node:child_process';
import { constants } from 'node:os';
import type { Command } from 'commander';
import { InvalidInput } from '../../model/invalid.js';
import { commandFor } from '../../model/notices.js';
import { messageOf, quote } from '../../model/text.js';
import type { Curfew, Receipt, UpOptions } from '../index.js';
import {
  checkedFlags,
  type CommonFlags,
  connected,
  nameFrom,
  naming,
  repeated,
  reportStatus,
  withProgress,
} from './arguments.js';
import { tellGitHub } from './github.js';
import { asJson, note, showStatus } from './output.js';
import { reportReceipt } from './steer.js';

type UpFlags = CommonFlags & Omit<UpOptions, 'labels'> & { label?: string[] };

function upOptions(command: Command): Command {
  return command
    .option('--timeout <duration>', 'delete it this long after the start, such as 30m or 2d (worker default: 1h)')
    .option('--grace <duration>', 'keep it this long after the run is done (worker default: 5m)')
    .option('--failure-grace <duration>', 'the grace after a failure (default: the grace)')
    .option('--existing', 'refuse, instead of creating a namespace that is missing')
    .option('--label <key=value>', 'a label for the namespace; may be repeated', repeated)
    .option('--owner <text>', 'who it belongs to')
    .option('--link <url>', 'the job or pull request that it is for')
    .option(
      '--terminating-timeout <duration>',
      'how long to wait for an old namespace of this name to go (default: 5m)',
    );
}

function labelsFrom(pairs: string[] | undefined): Record<string, string> | undefined {
  const entries = pairs?.map((pair): [string, string] => {
    const equals = pair.indexOf('=');
    if (equals < 0) throw new InvalidInput(`--label is ${quote(pair)}, which is not KEY=VALUE.`);
    return [pair.slice(0, equals), pair.slice(equals + 1)];
  });
  return entries && Object.fromEntries(entries);
}

/** Checks the flags, and returns what brings the namespace up. */
function prepareUp(text: string, flags: UpFlags): (curfew: Curfew) => Promise<Receipt & { run: string }> {
  const { timeout, grace, failureGrace, existing, owner, link, terminatingTimeout } = flags;
  const options = {
    timeout,
    grace,
    failureGrace,
    existing,
    labels: labelsFrom(flags.label),
    owner,
    link,
    terminatingTimeout,
  };
  const { name } = checkedFlags('up', { ...options, name: nameFrom(text, flags) });
  return async (curfew) => {
    const receipt = await withProgress((waiting) => curfew.up(name, options, waiting));
    tellGitHub(receipt, curfew.linkTo(name), commandFor(`extend ${name} 1h`, curfew.cluster));
    return receipt;
  };
}

/** Without the `--`, the command's own `--timeout` would become the namespace's, and an empty name its first word. */
function requireSeparator(command: string[]): void {
  if (process.argv.indexOf('--') === process.argv.length - command.length - 1) return;
  throw new InvalidInput('give one name, then --, then the command, as in: curfew run pr-42 -- npm test');
}

export function addUpCommands(program: Command): void {
  upOptions(naming(program, 'up <name>', 'create an ephemeral namespace, or begin a new run in it'))
    .addHelpText('after', '\nExample:\n  curfew up pr-42 --timeout 2h --failure-grace 4h --owner payments')
    .action(async (text: string, flags: UpFlags) => {
      const up = prepareUp(text, flags);
      await connected(flags, async (curfew) => {
        const receipt = await up(curfew);
        reportStatus(receipt, flags, curfew.linkTo(receipt.name));
      });
    });

  upOptions(naming(program, 'run <name> <command...>', 'up, then the command, then done with its outcome'))
    .usage('<name> [options] -- <command...>')
    .addHelpText(
      'after',
      '\nThe command gets CURFEW_NAMESPACE and CURFEW_RUN. curfew exits as it did.\n\nExample:\n  curfew run pr-42 --timeout 1h -- npm run e2e',
    )
    .action(async (text: string, command: string[], flags: UpFlags) => {
      requireSeparator(command);
      const up = prepareUp(text, flags);
      await connected(flags, async (curfew) => {
        const receipt = await up(curfew);
        const { name, run } = receipt;
        // Standard output is the command's.
        process.stderr.write(`${flags.json ? asJson(receipt) : showStatus(receipt, curfew.linkTo(name))}\n`);
        const code = await execute(command, { CURFEW_NAMESPACE: name, CURFEW_RUN: run });
        process.exitCode = code;
        await curfew.done(name, { run, failed: code !== 0 }).then(
          (done) => note(`${name}: ${done.applied ? done.reason : done.note}`),
          (error: unknown) =>
            note(`warning: the outcome was not reported, so the timeout applies: ${messageOf(error)}`),
        );
      });
    });

  naming(program, 'done <name>', "report the run's outcome, which starts the grace")
    .option('--failed', 'the run failed, so the failure grace applies')
    .option('--run <token>', 'do nothing unless this is still the current run')
    .action(async (text: string, flags: CommonFlags & { failed?: boolean; run?: string }) => {
      const [name, options] = [nameFrom(text, flags), checkedFlags('done', { failed: flags.failed, run: flags.run })];
      reportReceipt(await connected(flags, (curfew) => curfew.done(name, options)), flags);
    });
}

const PASSED_ON = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;

/** Runs the command, and returns its exit code as a shell would report it. */
function execute([program = '', ...args]: string[], variables: Record<string, string>): Promise<number> {
  return new Promise((resolve) => {
    const child = spawn(program, args, { stdio: 'inherit', env: { ...process.env, ...variables } });
    // The handlers stay after the command ends, so that a second signal cannot cut off the report.
    for (const signal of PASSED_ON) {
      // A terminal has already sent Ctrl-C to the command, and many programs take a second one as "quit now".
      process.on(signal, () => (signal === 'SIGINT' && process.stdin.isTTY) || child.kill(signal));
    }
    child.on('exit', (code, signal) => resolve(code ?? 128 + (signal ? constants.signals[signal] : 0)));
    child.on('error', (error: NodeJS.ErrnoException) => {
      note(`error: cannot run ${quote(program)}: ${error.code === 'ENOENT' ? 'no such command' : error.message}`);
      resolve(error.code === 'ENOENT' ? 127 : 126);
    });
  });
}
