import { expect, test } from 'vitest';
import { Curfew } from '../../client/curfew.js';
import { CurfewError } from '../../client/errors.js';

test.each([
  ['holdAll', 100],
  ['resumeAll', 24],
] as const)('with no worker, %s of 100 sends %d, since only what keeps can be stored', async (method, expected) => {
  let sent = 0;
  async function send() {
    sent += 1;
    throw new CurfewError('unreachable', 'it did not answer in time');
  }
  const route = { send, resolve: async (name) => ({ kind: 'namespace', name }), hasNoWorker: async () => true };
  const results = await new Curfew(route as never)[method](Array.from({ length: 100 }, (_, index) => `pr-${index}`));
  expect([sent, results.filter(({ error }) => error).length]).toEqual([expected, 100]);
});
