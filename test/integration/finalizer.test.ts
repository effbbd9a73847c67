import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { DEFAULT_PERMISSIONS, INSPECT_PERMISSIONS } from '../../model/environment/permissions.js';
import { type Cleaners, cleanersOf, createMany, nextSecond, PATIENTLY } from '../support/cleaners.js';
import { EPHEMERAL, namespacePath, type Objects, objectsOf } from '../support/objects.js';
import { type Stack, startStack } from '../support/stack.js';
import { finalizerOf, type StuckStates, stuckStatesOf, WIDGET_FINALIZER, widgetsIn } from '../support/stuck.js';
import { isListOf } from '../support/traffic.js';
import { until } from '../support/wait.js';
import { describeSweep } from './sweep.js';

const settings = { allow: ['team-*'], finalize: { after: '2s', namespaces: ['openshift-api'] } };
let stack: Stack, objects: Objects, cleaners: Cleaners, stuck: StuckStates;

beforeAll(async () => {
  stack = await startStack({ proxy: true });
  [objects, cleaners, stuck] = [objectsOf(stack), cleanersOf(stack), stuckStatesOf(stack)];
  await Promise.all([cleaners.replaceWorker({ settings }), stuck.defineWidgets(), stuck.breakApi('metrics.k8s.io')]);
});
afterAll(() => stack?.stop());

const untilFinalized = (name: string) => objects.untilState(finalizerOf(name), 'finalized', 90_000);
const why = (name: string, ...flags: string[]) => stack.operatorCli(['why', name, ...flags]);

/** Waits until the finalizer has found this holder, and checks that it has left the namespace alone. */
async function expectHeld(name: string, holder: RegExp) {
  expect((await cleaners.untilReason(finalizerOf(name), holder)).state).toBe('stuck');
  expect((await objects.namespace(name)).spec.finalizers).toContain('kubernetes');
}

describe.concurrent('with the metrics API down', () => {
  test('an empty ephemeral namespace is finalized after finalize.after, with an event', async () => {
    await objects.createNamespace('empty', EPHEMERAL);
    await objects.untilState('empty', 'waiting');
    const since = await stuck.terminate('empty');
    expect((await untilFinalized('empty')).reason).toContain('it was empty');
    expect(stuck.finalizations('empty')[0]!.receivedAt).toBeGreaterThanOrEqual(since + 2000);
    await objects.untilEvent('empty', 'NamespaceFinalization');
    await objects.untilState('empty', 'deleted');
  });

  test('a custom resource that keeps its finalizer holds the namespace until its operator lets go', async () => {
    await objects.createNamespace('orphaned', EPHEMERAL);
    await stuck.createWidget('orphaned', 'db', [WIDGET_FINALIZER]);
    await stuck.terminate('orphaned');
    const holder = /widgets\.example\.com\/db \(finalizer example\.com\/cleanup\)/;
    await expectHeld('orphaned', holder);
    expect((await cleaners.untilReason('orphaned', holder)).state).toBe('stuck');
    await until(
      async () => (await stack.kube.get(`${widgetsIn('orphaned')}/db`)).metadata.deletionTimestamp,
      PATIENTLY,
    );
    const { stdout } = await why('orphaned');
    expect(stdout).toContain(`widgets.example.com/db  (being deleted; finalizers: ${WIDGET_FINALIZER})`);
    expect(stdout).toMatch(/v1beta1\.metrics\.k8s\.io: .*missing/);
    expect(stdout).toContain(`Bring back the controller that handles ${WIDGET_FINALIZER}`);
    expect(stdout).not.toContain('curfew finalize');
    expect(cleaners.writes('orphaned', 'widgets')).toEqual([]);

    await stack.kube.patch(`${widgetsIn('orphaned')}/db`, { metadata: { finalizers: null } });
    await untilFinalized('orphaned');
  });

  test("an Ingress with a load balancer's finalizer holds it, whatever is ignored, but for --workloads-only", async () => {
    await objects.createNamespace('balanced', EPHEMERAL);
    await stack.kube.post('/apis/networking.k8s.io/v1/namespaces/balanced/ingresses', {
      metadata: { name: 'web', finalizers: ['ingress.k8s.aws/resources'] },
      spec: { defaultBackend: { service: { name: 'web', port: { number: 80 } } } },
    });
    await stuck.terminate('balanced');
    await stack.curfew.finalize('balanced', { ignoreGroups: ['networking.k8s.io'] });
    await expectHeld('balanced', /ingresses\.networking\.k8s\.io\/web \(finalizer ingress\.k8s\.aws\/resources\)/);
    const { json } = await stack.cli(['finalize', 'balanced', '--workloads-only', '--wait', '--json']);
    expect(json).toMatchObject({ state: 'finalized', reason: expect.stringContaining('no Pods or Deployments') });
  });

  test('a draining pod holds it until the pod is gone', async () => {
    await objects.createNamespace('draining', EPHEMERAL);
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'data' } }];
    await objects.createPod('draining', 'slow', {}, { nodeName: 'node', volumes });
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    const claims = `${namespacePath('draining')}/persistentvolumeclaims`;
    await stack.kube.post(claims, { metadata: { name: 'data' }, spec: claim });
    await stack.kube.delete(`${claims}/data`);
    await stuck.terminate('draining');
    await expectHeld('draining', /pods\/slow/);
    const pod = `${namespacePath('draining')}/pods/slow`;
    await until(async () => (await stack.kube.get(pod)).metadata.deletionTimestamp, PATIENTLY);
    const { stdout } = await why('draining');
    expect(stdout).toMatch(/1\. Pods are draining.*\n +kubectl delete pods .*\n +2\. The other objects can wait/);
    expect(stdout).not.toContain('kubectl patch');

    await stack.kube.delete(pod, { gracePeriodSeconds: 0 });
    await untilFinalized('draining');
  });

  test('only the kubernetes finalizer is removed', async () => {
    await stack.kube.post('/api/v1/namespaces', {
      metadata: { name: 'billed', labels: EPHEMERAL, finalizers: ['example.com/audit'] },
      spec: { finalizers: ['kubernetes', 'example.com/billing'] },
    });
    await stuck.terminate('billed');
    expect((await untilFinalized('billed')).reason).toContain('example.com/billing');
    expect(await objects.namespace('billed')).toMatchObject({
      metadata: { finalizers: ['example.com/audit'] },
      spec: { finalizers: ['example.com/billing'] },
    });
  });

  test('finalize does not touch an Active namespace', async () => {
    await objects.createNamespace('active', EPHEMERAL);
    const refusal = await stack.cli(['finalize', 'active', '--workloads-only']);
    expect(refusal).toMatchObject({ code: 1, stderr: expect.stringContaining('is not being deleted') });
    expect((await objects.namespace('active')).spec.finalizers).toEqual(['kubernetes']);
  });

  test('an allowed namespace is finalized only on request, and one that did not opt in never', async () => {
    for (const name of ['team-a', 'strangers', 'witness']) {
      await objects.createNamespace(name, name === 'witness' ? EPHEMERAL : {});
      await stuck.terminate(name);
    }
    await untilFinalized('witness');
    expect(stuck.finalizations('team-a')).toEqual([]);
    expect((await stack.cli(['finalize', 'team-a', '--wait', '--json'])).json.state).toBe('finalized');
    await expect(stack.curfew.finalize('strangers', { workloadsOnly: true })).rejects.toThrow('has not opted in');
    expect((await objects.namespace('strangers')).spec.finalizers).toEqual(['kubernetes']);
  });

  test('a name in finalize.namespaces, though protected, goes once no Pods or Deployments remain', async () => {
    await objects.createNamespace('openshift-api');
    await stuck.createWidget('openshift-api', 'db', [WIDGET_FINALIZER]);
    await objects.createPod('openshift-api', 'server', {}, { nodeName: 'node' });
    await stuck.terminate('openshift-api');
    await expectHeld('openshift-api', /1 object left: pods\/server/);
    await stack.kube.delete(`${namespacePath('openshift-api')}/pods/server`, { gracePeriodSeconds: 0 });
    await untilFinalized('openshift-api');
    expect(await objects.namespace('openshift-api')).toBeUndefined();
  });

  test('a failed list is not read as empty, and a conflict is read again', async () => {
    const heal = stack.proxy.intercept((each) => (isListOf('flaky', 'secrets')(each) ? { status: 503 } : undefined));
    const lift = stack.proxy.intercept(async ({ path }) => {
      if (path !== `${namespacePath('flaky')}/finalize`) return;
      lift();
      await objects.annotate('flaky', { edited: 'just now' });
    });
    await objects.createNamespace('flaky', EPHEMERAL);
    await stuck.terminate('flaky');
    await expectHeld('flaky', /could not list secrets.*503/);
    heal();
    await untilFinalized('flaky');
    expect(stuck.finalizations('flaky')[0]!.code).toBe(409);
  });
});

describe('across workers', () => {
  test('namespaces behind another dead API share a discovery, and go once it is ignored', async () => {
    await cleaners.killWorker();
    onTestFinished(await stuck.breakApi('shop.example.org'));
    await createMany(3, (name) => objects.createNamespace(name, EPHEMERAL).then(() => stuck.terminate(name)));
    await nextSecond();
    const started = Date.now();
    await cleaners.replaceWorker({ settings });
    await createMany(3, (name) => expectHeld(name, /no answer from .*v1beta1\.shop\.example\.org/));
    const discoveries = stack.proxy.requests.filter(({ path, at }) => path === '/apis' && at >= started);
    expect(discoveries.length).toBeLessThanOrEqual(1 + (Date.now() - started) / 15_000);

    // The namespace controller begins to empty it only after 5 s.
    await expectHeld('item-0', /^no answer from/);
    const { json } = await why('item-0', '--json');
    expect(json.deadServices).toContainEqual(expect.objectContaining({ group: 'shop.example.org' }));
    expect(json.nextSteps.at(-1).command).toBe('curfew finalize item-0 --ignore-group shop.example.org');
    const freed = await stack.cli(['finalize', 'item-0', '--ignore-group', 'shop.example.org', '--wait', '--json']);
    expect(freed.json.state).toBe('finalized');
    expect(stuck.finalizations('item-1')).toEqual([]);
  });

  test('after kill -9 a finalizer looks afresh, and without the permission to list, nothing counts as empty', async () => {
    await objects.createNamespace('unseen', EPHEMERAL);
    const isFinalize = ({ path }: { path: string }) => path === `${namespacePath('unseen')}/finalize`;
    await cleaners.killWorkerAfter(0, isFinalize, () => stuck.terminate('unseen'));
    const { env, grant } = await cleaners.account('finalizer', DEFAULT_PERMISSIONS);
    await cleaners.replaceWorker({ settings, env });
    await expectHeld('unseen', /curfew lacks the permission to list/);
    await grant([...DEFAULT_PERMISSIONS, ...INSPECT_PERMISSIONS]);
    await untilFinalized('unseen');
  });
});

describeSweep(() => ({ stack, cleaners }));
