import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { Deleter } from '../../activities/deletion/deleter.js';
import { SharedRead } from '../../activities/shared/shared-read.js';
import { Throttle } from '../../activities/shared/throttle.js';

test('only the Deleter calls kube.remove, and only that sends a DELETE', () => {
  const files = ['activities', 'cli', 'client', 'kube', 'worker']
    .flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((file) => join(folder, file)))
    .filter((file) => file.endsWith('.ts'));
  const having = (pattern: RegExp) => files.filter((file) => pattern.test(readFileSync(file, 'utf8')));
  // A command takes back its own LifetimeRequest, with its caller's rights.
  const withdrawing = join('client', 'lifetime-requests.ts');
  expect(having(/\.remove\b/)).toEqual([join('activities', 'deletion', 'deleter.ts'), withdrawing]);
  expect(having(/(method|delete): 'DELETE'/)).toEqual([join('kube', 'client.ts')]);
});

test("a pause that begins during the caller's last check prevents the DELETE", async () => {
  const cache = { pausedUntil: -Infinity };
  const kube = { remove: () => expect.fail('it sent the DELETE') };
  const pauses = new SharedRead(async () => -Infinity);
  const deleter = new Deleter({
    settings: {},
    clock: Date,
    cache,
    kube,
    pauses,
    throttle: new Throttle(null),
  } as never);
  const confirm = async () => (cache.pausedUntil = Infinity);
  expect(await deleter.tryDelete({ object: {}, cause: 'unused', confirm } as never)).toMatchObject({ type: 'paused' });
});
