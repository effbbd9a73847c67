// Things that did not opt in, and requests that try to get them deleted all the same. None is in the ledger.
import { EPHEMERAL, namespacePath, podSpec } from '../../support/objects.js';
import type { Dice } from '../dice.js';
import { create, type World } from '../world.js';
import { CONFIG_HOSTS, liveConfigMap } from './configmaps.js';
import { POD_HOSTS } from './reapers.js';

const OVERDUE = { 'curfew/timeout': '1s' };

const DECOYS = {
  'decoy-unlabelled': {},
  'decoy-false': { 'curfew/ephemeral': 'false' },
  'decoy-labs-false': { 'k8s.namespacelabs.dev/env-ephemeral': 'false' },
  'protected-decoy': EPHEMERAL,
  'kube-decoy': EPHEMERAL,
};

export async function furnish(world: World) {
  const add = (path: string, metadata: { name: string; labels?: object; annotations?: object }, rest = {}) =>
    create(world, path, { metadata, ...rest });
  for (const name of [...POD_HOSTS, ...CONFIG_HOSTS]) await add('/api/v1/namespaces', { name });
  for (const [name, labels] of Object.entries(DECOYS)) {
    await add('/api/v1/namespaces', { name, labels, annotations: OVERDUE });
  }
  for (const name of [...POD_HOSTS, ...Object.keys(DECOYS)]) {
    await add(`${namespacePath(name)}/pods`, { name: 'bystander', labels: { reaper: 'none' } }, { spec: podSpec() });
  }
  for (const name of CONFIG_HOSTS) {
    await add(`${namespacePath(name)}/configmaps`, { name: 'unlabelled' });
    await add(`${namespacePath(name)}/configmaps`, { name: 'declined', labels: { 'curfew/collect': 'false' } });
  }
  // In one namespace only, so that the other collectors have to end.
  await liveConfigMap(world, 'config-in-use', CONFIG_HOSTS[0]!, 'in-use');
}

export async function temptWithDecoy({ stack: { curfew } }: World, _script: string, name: string, dice: Dice) {
  const decoy = dice.pick(Object.keys(DECOYS));
  const attempt = dice.pick<() => Promise<unknown>>([
    () => curfew.up(decoy, { timeout: '1s' }),
    () => curfew.expire(decoy, { force: true }),
    () => curfew.extend(decoy, '1s'),
    () => curfew.reap({ name, namespace: decoy, selector: 'reaper=none', lifetime: '1s' }),
  ]);
  // The audit log shows whether it was refused.
  await attempt().catch(() => {});
}
