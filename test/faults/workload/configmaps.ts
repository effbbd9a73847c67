import { setTimeout as sleep } from 'node:timers/promises';
import { namespacePath, podSpec } from '../../support/objects.js';
import type { Dice } from '../dice.js';
import type { ConfigMapLife } from '../ledger.js';
import { create, insist, type World } from '../world.js';

export const CONFIG_HOSTS = ['config-0', 'config-1', 'config-2', 'config-3', 'config-4', 'config-5'];

export const CONFIG_SCRIPTS = ['config-unused', 'config-released', 'config-regained'];

export const BATCH = ['a', 'b', 'c', 'd'];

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

export async function liveConfigMap(world: World, script: string, namespace: string, name: string, pause = 0) {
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

  if (release) await sleep(pause).then(release);
  if (script !== 'config-regained') return;
  // A reference that comes and goes between two passes cannot be known, so this one stays until it has been seen.
  await untilMarked('true');
  const releaseAgain = await use(world, life);
  await untilMarked('false');
  await sleep(pause).then(releaseAgain);
}

/** A deployment leaves several at once, which then share the collector's passes. */
export function liveConfigMaps(world: World, script: string, name: string, dice: Dice) {
  const namespace = dice.pick(CONFIG_HOSTS);
  const pause = dice.between(0, 4000);
  return Promise.all(BATCH.map((suffix) => liveConfigMap(world, script, namespace, `${name}-${suffix}`, pause)));
}
