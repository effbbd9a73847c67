import { setTimeout as sleep } from 'node:timers/promises';
import { namespacePath, podSpec } from '../../support/objects.js';
import type { Dice } from '../dice.js';
import type { ConfigMapLife } from '../ledger.js';
import { create, insist, type World } from '../world.js';

export const CONFIG_HOSTS = ['config-0', 'config-1', 'config-2', 'config-3', 'config-4', 'config-5'];

export const CONFIG_SCRIPTS = ['config-unused', 'config-released', 'config-regained'];

/** Starts a pod that names the ConfigMap, and returns what ends it. */
async function use(world: World, { namespace, name, uses }: ConfigMapLife) {
  const pods = `${namespacePath(namespace)}/pods`;
  const pod = `${name}-user-${uses.length}`;
  const spec = podSpec({ volumes: [{ name: 'config', configMap: { name } }] });
  await create(world, pods, { metadata: { name: pod }, spec });
  const period: ConfigMapLife['uses'][number] = { from: Date.now() };
  uses.push(period);
  return () => {
    period.to = Date.now();
    return insist(`${pod} to go`, () => world.stack.kube.delete(`${pods}/${pod}`).then(() => true));
  };
}

export async function liveConfigMap(world: World, script: string, name: string, dice: Dice) {
  // Those that stay in use share one namespace, so that the other collectors have to end.
  const namespace = script === 'config-in-use' ? CONFIG_HOSTS[0]! : dice.pick(CONFIG_HOSTS);
  const life: ConfigMapLife = { name, namespace, createdAt: Date.now(), uses: [] };
  const configMaps = `${namespacePath(namespace)}/configmaps`;
  const untilMarked = (obsolete: string) =>
    insist(`${name} to be marked`, async () => {
      const found = await world.stack.kube.get(`${configMaps}/${name}`);
      return !found || found.metadata.labels['curfew/obsolete'] === obsolete;
    });

  const release = script === 'config-released' || script === 'config-in-use' ? await use(world, life) : undefined;
  life.createdAt = Date.now();
  world.ledger.configMaps.push(life);
  await create(world, configMaps, { metadata: { name, labels: { 'curfew/collect': 'true' } } });
  if (script === 'config-in-use') return;
  world.began('ConfigMap');

  if (release) await sleep(dice.between(0, 6000)).then(release);
  if (script !== 'config-regained') return;
  // A reference that comes and goes between two passes cannot be known, so this one stays until it has been seen.
  await untilMarked('true');
  const releaseAgain = await use(world, life);
  await untilMarked('false');
  await sleep(dice.between(0, 3000)).then(releaseAgain);
}
