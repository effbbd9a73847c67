import type { CollectorMemory } from '../activities/configmaps.js';
import { parseCollect } from '../model/requests.js';
import type { Status } from '../model/status.js';
import { lengthy } from './calls.js';
import type { CollectorInput } from './contract.js';
import { atDesk, type Carried } from './desk.js';
import { orFail } from './start.js';

/** Marks and sweeps the opted-in ConfigMaps of one namespace, and ends when none are left. */
export async function configCollector(input: CollectorInput, carried?: Carried<CollectorMemory>): Promise<Status> {
  const { namespace } = orFail(() => parseCollect(input));
  const subject = { kind: 'config', name: namespace } as const;

  return atDesk({ subject, requests: ['collect'], memory: { deleted: 0 }, carried }, async (desk) => {
    do {
      await desk.pass((letters) => ({
        running: lengthy('Mark and sweep').tendConfigMaps({ namespace, memory: desk.memory, letters }),
      }));
      await desk.sleep(input);
    } while (!desk.isFinished);
    return desk.finish();
  });
}
