// The last part of finalizer.test.ts. It shares that file's servers, and leaves them without a controller manager.
import { beforeAll, describe, expect, test } from 'vitest';
import { DEFAULT_PERMISSIONS, INSPECT_PERMISSIONS, SWEEP_PERMISSIONS } from '../../model/environment/permissions.js';
import { type Cleaners, createMany, MANY, without, workloadSpec } from '../support/cleaners.js';
import { EPHEMERAL, namespacePath, type Objects, objectsOf } from '../support/objects.js';
import type { Stack } from '../support/stack.js';
import { finalizerOf, type StuckStates, stuckStatesOf, WIDGET_FINALIZER, widgetsIn } from '../support/stuck.js';
import { allowance, isDeleteIn, isListOf } from '../support/traffic.js';

export function describeSweep(servers: () => { stack: Stack; cleaners: Cleaners }) {
  let stack: Stack, objects: Objects, cleaners: Cleaners, stuck: StuckStates;

  const sweeping = (sweep: string, rest = {}) => ({ finalize: { after: '1s', sweep }, ...rest });
  const untilFinalized = (name: string) => objects.untilState(finalizerOf(name), 'finalized', 90_000);
  const configMaps = (name: string) => cleaners.names(name, 'configmaps');

  async function fill(name: string, labels: Record<string, string>, count = 1) {
    await objects.createNamespace(name, labels);
    await createMany(count, (each) =>
      stack.kube.post(`${namespacePath(name)}/configmaps`, { metadata: { name: each } }),
    );
  }

  describe('with the namespace controller stopped', () => {
    beforeAll(async () => {
      ({ stack, cleaners } = servers());
      [objects, stuck] = [objectsOf(stack), stuckStatesOf(stack)];
      await stack.plane.controllerManager.kill();
    });

    test('nothing is swept by default, or while paused', async () => {
      await fill('idle', EPHEMERAL);
      await stuck.terminate('idle');
      await cleaners.untilReason(finalizerOf('idle'), /configmaps\/item-0/);
      await cleaners.replaceWorker({ settings: sweeping('all', { paused: true }) });
      expect(await stack.curfew.finalize('idle')).toMatchObject({
        state: 'due',
        reason: expect.stringMatching('paused'),
      });
      expect(await configMaps('idle')).toEqual(['item-0']);
    });

    test('a sweep survives kill -9, and leaves nothing to reappear when the name is used again', async () => {
      const settings = sweeping('managed');
      await Promise.all([fill('full', EPHEMERAL, MANY), fill('unmanaged', {}), cleaners.replaceWorker({ settings })]);
      const deployments = '/apis/apps/v1/namespaces/full/deployments';
      await stack.kube.post(deployments, { metadata: { name: 'web' }, spec: workloadSpec({ app: 'web' }) });
      await stack.kube.post(`${namespacePath('full')}/secrets`, { metadata: { name: 'token' } });
      await Promise.all([
        stuck.createWidget('full', 'db'),
        objects.createPod('full', 'web'),
        stuck.terminate('unmanaged'),
      ]);
      await cleaners.killWorkerAfter(10, isDeleteIn('full'), () => stuck.terminate('full'));
      await cleaners.replaceWorker({ settings });
      await untilFinalized('full');

      await objects.createNamespace('full');
      const core = ['pods', 'configmaps', 'secrets'].map((plural) => `${namespacePath('full')}/${plural}`);
      for (const path of [...core, deployments, widgetsIn('full')]) expect(await stack.kube.list(path)).toEqual([]);
      const removals = cleaners.removals('full').filter(({ resource }) => resource !== 'namespaces');
      expect(removals.filter(({ request }) => request.preconditions.uid)).toHaveLength(MANY + 4);
    });

    test.concurrent('pods drain before the rest is deleted', async () => {
      await fill('drains', EPHEMERAL);
      await objects.createPod('drains', 'slow', {}, { nodeName: 'node', terminationGracePeriodSeconds: 3600 });
      await stuck.terminate('drains');
      await cleaners.untilReason(finalizerOf('drains'), /pods are draining, for up to 1h/);
      expect(await configMaps('drains')).toEqual(['item-0']);
      await stack.kube.delete(`${namespacePath('drains')}/pods/slow`, { gracePeriodSeconds: 0 });
      await stack.curfew.finalize('drains');
      await untilFinalized('drains');
    });

    test.concurrent("another controller's finalizer is never stripped", async () => {
      await fill('guarded', EPHEMERAL);
      await stuck.createWidget('guarded', 'db', [WIDGET_FINALIZER]);
      await stuck.terminate('guarded');
      await cleaners.untilReason(finalizerOf('guarded'), /^1 object left: widgets\.example\.com\/db/);
      expect((await stack.kube.get(`${widgetsIn('guarded')}/db`)).metadata.finalizers).toEqual([WIDGET_FINALIZER]);
      expect(stuck.finalizations('guarded')).toEqual([]);
    });

    test('`managed` leaves a namespace that did not opt in', async () => {
      await expect(stack.curfew.finalize('unmanaged')).rejects.toThrow('has not opted in');
      expect(await configMaps('unmanaged')).toEqual(['item-0']);
    });

    test('a pause that begins during a sweep keeps the finalizer, also where only workloads count', async () => {
      const pause = (value: string | null) =>
        stack.kube.patch(namespacePath('default'), { metadata: { annotations: { 'curfew/paused': value } } });
      const settings = { finalize: { after: '1s', sweep: 'managed', namespaces: ['halted'] } };
      await Promise.all([fill('halted', EPHEMERAL), cleaners.replaceWorker({ settings })]);
      const lift = stack.proxy.intercept(async (request) => {
        if (!isListOf('halted', 'configmaps')(request)) return;
        lift();
        await pause('forever');
      });
      try {
        await stuck.terminate('halted');
        await cleaners.untilReason(finalizerOf('halted'), /deletion is paused|finalizer is removed/);
        expect(stuck.finalizations('halted')).toEqual([]);
        expect(await configMaps('halted')).toEqual(['item-0']);
      } finally {
        await pause(null);
      }
      await untilFinalized('halted');
      expect(cleaners.removals('halted', 'configmaps')).toHaveLength(1);
    });

    test('a sweep that may not delete pods stops, names the permission, and goes on once it is granted', async () => {
      const { env, grant } = await cleaners.account('sweeper', [
        ...without(DEFAULT_PERMISSIONS, 'delete', 'pods'),
        ...INSPECT_PERMISSIONS,
      ]);
      const settings = sweeping('all', { deletesPerSecond: 5 });
      await Promise.all([fill('denied', EPHEMERAL), cleaners.replaceWorker({ settings, env })]);
      await objects.createPod('denied', 'web');
      await stuck.terminate('denied');
      await cleaners.untilReason(finalizerOf('denied'), /cannot delete pods: curfew's role lacks/);
      expect(await configMaps('denied')).toEqual(['item-0']);
      await grant([...DEFAULT_PERMISSIONS, ...SWEEP_PERMISSIONS]);
      await untilFinalized('denied');
    });

    test('`all` sweeps any Terminating namespace at deletesPerSecond, but never a protected one', async () => {
      await Promise.all([fill('kube-extra', {}), fill('paced', {}, 20), fill('live', {})]);
      await stuck.terminate('kube-extra');
      const since = await stuck.terminate('paced');
      await Promise.all(['unmanaged', 'paced'].map(objects.untilGone));
      expect(allowance(5, since + 1000)).toBeGreaterThanOrEqual(20);
      await expect(stack.curfew.finalize('kube-extra')).rejects.toThrow('is protected');
      expect([await configMaps('kube-extra'), await configMaps('live')]).toEqual([['item-0'], ['item-0']]);
    });
  });
}
