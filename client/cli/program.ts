import { Command, CommanderError } from 'commander';
import { InvalidInput } from '../../model/invalid.js';
import { messageOf } from '../../model/text.js';
import { CurfewError } from '../errors.js';
import { addCleanerCommands } from './cleaners.js';
import { addInspectingCommands } from './inspect.js';
import { note } from './output.js';
import { addSteeringCommands } from './steer.js';
import { addUpCommands } from './up.js';

const EXIT = { failed: 1, usage: 2 };

/** The commands that need Temporal only. */
export function createProgram(version: string): Command {
  const program = new Command('curfew')
    .description('Deletes Kubernetes test namespaces, leftover pods and unused ConfigMaps on time, and never early.')
    .version(version)
    .exitOverride()
    .configureHelp({ subcommandTerm: (command) => [command.name(), ...command.aliases()].join(', ') })
    .addHelpText(
      'after',
      '\nTemporal is found through TEMPORAL_ADDRESS and its other standard variables (default: localhost:7233).',
    );
  addUpCommands(program.commandsGroup('In CI:'));
  addSteeringCommands(program.commandsGroup('Move a deadline:'));
  addInspectingCommands(program.commandsGroup('Look:'));
  addCleanerCommands(program.commandsGroup('Other cleaners:'));
  return program;
}

/** Runs the command line, and returns its exit code. */
export async function runProgram(program: Command): Promise<number> {
  // As in `curfew list | head`, which must neither fail nor hide a failure.
  process.stdout.on('error', ({ code }: NodeJS.ErrnoException) =>
    process.exit(code === 'EPIPE' ? process.exitCode : EXIT.failed),
  );
  try {
    await program.parseAsync();
    return Number(process.exitCode ?? 0);
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT.usage;
    for (const line of `error: ${messageOf(error)}`.split('\n')) note(line);
    return error instanceof InvalidInput || (error instanceof CurfewError && error.code === 'invalid')
      ? EXIT.usage
      : EXIT.failed;
  }
}
