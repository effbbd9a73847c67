import { diceFor } from '../dice.js';
import type { World } from '../world.js';
import { CONFIG_SCRIPTS, liveConfigMap } from './configmaps.js';
import { temptWithDecoy } from './decoys.js';
import { liveNamespace, NAMESPACE_SCRIPTS } from './namespaces.js';
import { liveReaper, REAPER_SCRIPTS } from './reapers.js';

// A deleted namespace costs the namespace controller about 100 requests, so the cheaper kinds come round more often.
const ROUND = [
  ...NAMESPACE_SCRIPTS.map((script) => ({ script, live: liveNamespace })),
  { script: 'extended', live: liveNamespace },
  ...[...REAPER_SCRIPTS, 'reaper-extended', 'reaper-extended', 'reaper-held'].map((script) => ({
    script,
    live: liveReaper,
  })),
  ...[...CONFIG_SCRIPTS, ...CONFIG_SCRIPTS, ...CONFIG_SCRIPTS].map((script) => ({ script, live: liveConfigMap })),
  { script: 'decoy', live: temptWithDecoy },
];

export const SCRIPT_NAMES = [...new Set(ROUND.map(({ script }) => script))];

/** Every script in each round, in the seed's order. Each item starts one, and settles when it has no more to send. */
export function* workload(seed: number, isWanted: (script: string) => boolean) {
  const wanted = ROUND.filter(({ script }) => isWanted(script));
  for (let count = 0; wanted.length > 0;) {
    for (const { script, live } of diceFor(seed, `round ${count}`).shuffle(wanted)) {
      const name = `${script}-${count++}`;
      yield { script, start: (world: World) => live(world, script, name, diceFor(seed, name)) };
    }
  }
}
