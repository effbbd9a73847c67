import { fileURLToPath } from 'node:url';
import { launch, MAIN } from '../support/cli.js';
import type { Stack } from '../support/stack.js';
import { percentile } from './load.js';

const MINIMAL = fileURLToPath(new URL('minimal-client.js', import.meta.url));
const ROUNDS = 15;

/** Median wall times in milliseconds. The two take turns, so that a slow moment hits both. */
export async function measureCommand(stack: Stack) {
  await stack.startWorker();
  await stack.curfew.up('timed');
  const time = async (args: string[]) => {
    const started = performance.now();
    const { code, stderr } = await launch(process.execPath, args, stack.env).done;
    if (code !== 0) throw new Error(stderr);
    return Math.round(performance.now() - started);
  };
  const [curfew, minimal]: [number[], number[]] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    curfew.push(await time([MAIN, 'extend', 'timed', '1m']));
    minimal.push(await time([MINIMAL, 'timed']));
  }
  return { curfew: percentile(curfew, 0.5), minimal: percentile(minimal, 0.5) };
}
