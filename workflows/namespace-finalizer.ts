import type { FinalizerMemory } from '../activities/finalizer.js';
import { parseFinalize } from '../model/requests.js';
import type { Status } from '../model/status.js';
import { lengthy } from './calls.js';
import type { FinalizerInput } from './contract.js';
import { atDesk, type Carried } from './desk.js';
import { orFail } from './start.js';

/** Removes the `kubernetes` finalizer from a Terminating namespace once that is safe. */
export async function namespaceFinalizer(input: FinalizerInput, carried?: Carried<FinalizerMemory>): Promise<Status> {
  const { name, ignoreGroups, workloadsOnly } = orFail(() => parseFinalize(input));
  const memory: FinalizerMemory = { ignoreGroups, workloadsOnly };

  return atDesk({ subject: { kind: 'finalizer', name }, requests: ['finalize'], memory, carried }, async (desk) => {
    do {
      const finding = await desk.pass((letters) => ({
        running: lengthy('Finalize it if its rule holds').tendFinalizer({ name, memory: desk.memory, letters }),
      }));
      if (finding?.refused && desk.memory.uid === undefined && desk.inbox.isEmpty)
        return desk.fail(finding.report.reason);
      await desk.sleep(input);
    } while (!desk.isFinished);
    return desk.finish();
  });
}
