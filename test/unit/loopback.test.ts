import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { freePort } from '../../sandbox/loopback.js';

test('no other process is handed a port whose server has yet to listen', async () => {
  // Picked at random, 500 ports each would share a dozen.
  const own = await Promise.all(Array.from({ length: 500 }, freePort));
  const script = `import { freePort } from './sandbox/loopback.ts';
    console.log(JSON.stringify(await Promise.all(Array.from({ length: 500 }, freePort))));`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]);
  expect(new Set([...own, ...JSON.parse(stdout)]).size).toBe(1000);
});
