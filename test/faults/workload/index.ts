import { diceFor } from '../dice.js';
import type { World } from '../world.js';
import { BATCH, CONFIG_SCRIPTS, liveConfigMaps } from './configmaps.js';
import { temptWithDecoy } from './decoys.js';
import { liveNamespace, NAMESPACE_SCRIPTS } from './namespaces.js';
import { liveReaper, REAPER_SCRIPTS } from './reapers.js';

// A deleted namespace costs the namespace controller about 100 requests, so the cheaper kinds come round more often.
const ROUND = [
  ...[...NAMESPACE_SCRIPTS, 'extended'].map((script) => ({ script, live: liveNamespace, lifecycles: 1 })),
  ...[...REAPER_SCRIPTS, ...REAPER_SCRIPTS].map((script) => ({ script, live: liveReaper, lifecycles: 1 })),
  ...[...CONFIG_SCRIPTS, ...CONFIG_SCRIPTS].map((script) => ({
    script,
    live: liveConfigMaps,
    lifecycles: BATCH.length,
  })),
  { script: 'decoy', live: temptWithDecoy, lifecycles: 0 },
];

export const SCRIPT_NAMES = [...new Set(ROUND.map(({ script }) => script))];

/** Every script in each round, in the seed's order. Each item starts one, and settles when it has no more to send. */
export function* workload(seed: number, isWanted: (script: string) => boolean) {
  const wanted = ROUND.filter(({ script }) => isWanted(script));
  for (let count = 0; wanted.some(({ lifecycles }) => lifecycles > 0);) {
    for (const { script, live, lifecycles } of diceFor(seed, `round ${count}`).shuffle(wanted)) {
      const name = `${script}-${count++}`;
      yield { lifecycles, start: (world: World) => live(world, script, name, diceFor(seed, name)) };
    }
  }
}
