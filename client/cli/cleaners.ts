// The commands that start a pod reaper or a finalizer.
import type { Command } from 'commander';
import { parseReap } from '../../model/requests.js';
import { hasEnded, type Status } from '../../model/status.js';
import type { Curfew } from '../index.js';
import {
  checkedFlags,
  type CommonFlags,
  connected,
  nameFrom,
  naming,
  repeated,
  reporting,
  reportStatus,
  withFlagNames,
  withProgress,
} from './arguments.js';
import { note } from './output.js';

type WaitFlags = CommonFlags & { wait?: boolean };

async function startAndReport(flags: WaitFlags, start: (curfew: Curfew) => Promise<Status>): Promise<void> {
  await connected(flags, async (curfew) => {
    const first = await start(curfew);
    const last =
      flags.wait && !hasEnded(first.state) ? await withProgress((waiting) => curfew.wait(first, waiting)) : first;
    if (last.state === 'no-pods') note(`warning: ${last.reason}`);
    reportStatus(last, flags, curfew.linkTo(last));
  });
}

export function addCleanerCommands(program: Command): void {
  reporting(program, 'reap <name>', 'delete the pods that match a selector at the end of a lifetime')
    .requiredOption('-n, --namespace <name>', 'an ephemeral or allowed namespace')
    .requiredOption('-l, --selector <selector>', 'a label selector with at least one positive term')
    .requiredOption('--lifetime <duration>', 'how long the pods may live from now')
    .option('--wait', 'wait until the reaper ends')
    .addHelpText('after', '\nExample:\n  curfew reap load -n pr-42 -l app=load-test --lifetime 20m')
    .action(async (name: string, flags: WaitFlags & { namespace: string; selector: string; lifetime: string }) => {
      const { namespace, selector, lifetime } = flags;
      const input = { name: name.replace(/^reaper\//, ''), namespace, selector, lifetime };
      withFlagNames(() => parseReap(input));
      await startAndReport(flags, (curfew) => curfew.reap(input));
    });

  naming(program, 'finalize <name>', 'free a namespace that is stuck in Terminating, once that is safe')
    .option(
      '--ignore-group <group>',
      'count this API group as empty while it does not answer; may be repeated',
      repeated,
    )
    .option('--workloads-only', 'free it once no Pods or Deployments remain, whatever else does')
    .option('--wait', 'wait until it is freed')
    .action(async (text: string, flags: WaitFlags & { ignoreGroup?: string[]; workloadsOnly?: boolean }) => {
      const options = { ignoreGroups: flags.ignoreGroup, workloadsOnly: flags.workloadsOnly };
      const { name } = checkedFlags('finalize', { ...options, name: nameFrom(text, flags) });
      await startAndReport(flags, (curfew) => withProgress((waiting) => curfew.finalize(name, options, waiting)));
    });
}
