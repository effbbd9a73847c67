import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../client/index.js';
import { messageOf, printable } from '../model/text.js';

const NAME = 'example';
const TIMEOUT = '10s';
const LOOK_EVERY_MS = 500;

const clock = (time: string | number) => new Date(time).toTimeString().slice(0, 8);

/** Starts one short-lived namespace and tells each change in its life, until it ends or `signal` aborts. */
export async function narrateExample(target: Parameters<typeof connect>[0], signal: AbortSignal): Promise<void> {
  const say = (line: string) => signal.aborted || console.log(line);
  say(`An example, as if you had run: curfew up ${NAME} --timeout ${TIMEOUT}`);
  let curfew;
  try {
    curfew = await connect(target);
    await curfew.up(NAME, { timeout: TIMEOUT });
    let told;
    while (!signal.aborted) {
      const { state, deadline, reason } = await curfew.status(NAME);
      const until = deadline && Date.parse(deadline) > Date.now() ? `until ${clock(deadline)}: ` : '';
      const key = `${state} ${deadline}`;
      if (key !== told) say(`  ${clock(Date.now())}  ${state.padEnd(11)}  ${until}${printable(reason)}`);
      told = key;
      if (state === 'deleted' || state === 'released') break;
      await sleep(LOOK_EVERY_MS, undefined, { signal });
    }
  } catch (error) {
    // Settings can refuse the example, which is no reason to stop the servers.
    say(`  The example stopped: ${messageOf(error)}`);
  } finally {
    await curfew?.close();
  }
  say('\nStill running. Ctrl-C stops everything.');
}
