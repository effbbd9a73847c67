#!/usr/bin/env node
// The command line. Commands that need the native worker or the Kubernetes client load them only when they run.
import { readFileSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import {
  clusterOption,
  connected,
  nameFrom,
  naming,
  repeated,
  reporting,
  reportStatus,
  withProgress,
} from '../client/cli/arguments.js';
import { createProgram, runProgram } from '../client/cli/program.js';
import type { OperatorFlags } from './commands/flags.js';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
};
const program = createProgram(version);

function withSettings(command: Command, context = 'the kubeconfig context (default: the current one)'): Command {
  return command
    .option('--config <file>', 'the settings file (default: CURFEW_CONFIG)')
    .option('--allow <glob>', 'unlabelled namespaces that curfew may work in; may be repeated', repeated)
    .option('--context <name>', context);
}

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('Use a port from 1 to 65535.');
}

withSettings(naming(program, 'why <name>', 'show what holds a Terminating namespace; read-only')).action(
  async (text: string, flags: OperatorFlags) => {
    const name = nameFrom(text, flags);
    await (await import('./commands/why.js')).runWhy(name, flags);
  },
);

withSettings(naming(program, 'gc <namespace>', "mark and sweep a namespace's opted-in ConfigMaps now"))
  .option('--dry-run', 'read the cluster, and list who uses each one or when it will go')
  .action(async (text: string, flags: OperatorFlags & { dryRun?: boolean }) => {
    const namespace = nameFrom(text, flags);
    if (flags.dryRun) return (await import('./commands/plan.js')).runPlan(flags, namespace);
    if (flags.config ?? flags.context ?? flags.allow) {
      program.error("error: --config, --allow and --context go with --dry-run: a real pass is the worker's.");
    }
    const status = await connected(flags, (curfew) => withProgress((waiting) => curfew.gc(namespace, waiting)));
    reportStatus(status, flags);
    if (status.state === 'blocked') process.exitCode = 1;
  });

program.commandsGroup('Operate:');

withSettings(program.command('dev'), 'work on this real cluster instead of a sandbox')
  .description('run Temporal, its Web UI, a worker and a sandbox cluster on this machine')
  .addOption(clusterOption())
  .addOption(new Option('--data-dir <folder>', 'where the servers keep their data').env('CURFEW_DATA_DIR'))
  .option('--port <port>', "Temporal's port (default: 7233)", port)
  .option('--ui-port <port>', "the Web UI's port (default: 8233)", port)
  .option('--no-example', 'do not start the example namespace')
  .action(async (flags: OperatorFlags & { example: boolean }) => (await import('./dev.js')).runDev(flags));

withSettings(program.command('worker'))
  .description('run the service for one cluster')
  .addOption(clusterOption())
  .option('--listen <host:port>', 'serve /healthz, /readyz and /metrics here (default: CURFEW_LISTEN)')
  .option('--rebind', 'move the cluster name to this cluster, if it serves another')
  .action(async (flags: OperatorFlags) => (await import('./commands/worker.js')).runWorker(flags));

withSettings(
  reporting(program, 'plan', 'show what a worker with these settings would delete, and when; read-only'),
).action(async (flags: OperatorFlags) => (await import('./commands/plan.js')).runPlan(flags));

withSettings(
  reporting(program, 'doctor', 'check Temporal, the worker, the cluster, the clocks and each permission'),
).action(async (flags: OperatorFlags) => (await import('./commands/doctor.js')).runDoctor(flags));

const code = await runProgram(program);
// An abandoned call's retry timer must not keep the command alive, but what it printed has to get out first.
await Promise.all(
  [process.stdout, process.stderr].map((stream) => new Promise((flushed) => stream.write('', flushed))),
);
process.exit(code);
