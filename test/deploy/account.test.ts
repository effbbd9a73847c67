// A real worker with the chart's settings, variables and service account, so that a missing verb fails here.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { writeKubeconfig } from '../../worker/sandbox/kubeconfig.js';
import { freePort } from '../../worker/sandbox/loopback.js';
import { DRIVER, EPHEMERAL, namespacePath, objectsOf } from '../support/objects.js';
import { startStack } from '../support/stack.js';
import { until } from '../support/wait.js';
import { grantsOf, install, ROOT, upgrade } from './chart.js';

const ACCOUNT = 'system:serviceaccount:curfew:curfew';
const API_SERVICES = '/apis/apiregistration.k8s.io/v1/apiservices';
let stack, objects, access, worker, pod, env, listen;

/** Does a kubelet's job, with a process for the container. */
async function runPod() {
  await worker?.stop();
  const deployment = await stack.kube.get('/apis/apps/v1/namespaces/curfew/deployments/curfew');
  const { data } = await stack.kube.get(`${namespacePath('curfew')}/configmaps/curfew`);
  [pod] = deployment.spec.template.spec.containers;
  env = Object.fromEntries(pod.env.map(({ name, value }) => [name, value ?? deployment.metadata.namespace]));
  const config = join(stack.dir, 'settings.yaml');
  writeFileSync(config, data[env.CURFEW_CONFIG.replace(`${pod.volumeMounts[0].mountPath}/`, '')]);
  env = { ...env, CURFEW_CONFIG: config, KUBECONFIG: writeKubeconfig(join(stack.dir, 'account'), access) };
  listen = `127.0.0.1:${await freePort()}`;
  const args = pod.args.slice(1).map((arg) => arg.replace(`0.0.0.0:${pod.ports[0].containerPort}`, listen));
  worker = await stack.startWorker({ args: ['--config', config, ...args], env });
}

async function upgradeTo(values) {
  await upgrade(stack.plane, access, { 'temporal.address': stack.temporal.address, ...values });
  await runPod();
}

const requests = () => stack.audit().filter(({ user }) => user === ACCOUNT);
const permissionCheck = async () => {
  const { code, json } = await stack.cli(['doctor', '--json'], env);
  return { code, ...json.find(({ check }) => check === 'permissions') };
};

beforeAll(async () => {
  stack = await startStack();
  objects = objectsOf(stack);
  access = await install(stack.plane, stack.temporal.address);
  await runPod();
});
afterAll(() => stack?.stop());

describe.concurrent('as installed', () => {
  test('the probes pass, and every metric that an alert reads is served', async () => {
    for (const probe of [pod.startupProbe, pod.livenessProbe, pod.readinessProbe]) {
      expect((await fetch(`http://${listen}${probe.httpGet.path}`)).status).toBe(200);
    }
    const served = await (await fetch(`http://${listen}/metrics`)).text();
    const read = readFileSync(join(ROOT, 'deploy/chart/alerts.yaml'), 'utf8').match(/curfew_(?!cluster)\w+/g);
    for (const name of read) expect(served).toMatch(new RegExp(`^${name}\\{.*curfew_cluster="default"`, 'm'));
  });

  test('curfew doctor passes, and names the optional permission', async () => {
    expect(await permissionCheck()).toMatchObject({ code: 0, detail: expect.stringMatching(/^optional.*list/) });
  });

  test('a namespace is created, held, resumed, and deleted after its driver', async () => {
    await stack.curfew.up('run', { grace: '1s' });
    await objects.createPod('run', 'tests', DRIVER);
    await stack.curfew.cancel('run');
    await stack.curfew.resume('run');
    await objects.finishPod('run', 'tests');
    await objects.untilState('run', 'deleted');
    expect(await objects.namespace('run')).toBeUndefined();
  });

  test('a reaper deletes its pods and no others', async () => {
    await objects.createNamespace('load', EPHEMERAL);
    await objects.createPod('load', 'generator', { app: 'load' });
    await objects.createPod('load', 'server');
    const reaper = await stack.curfew.reap({ name: 'r', namespace: 'load', selector: 'app=load', lifetime: '3s' });
    await objects.untilState(reaper, 'reaped');
    expect(await stack.kube.list(`${namespacePath('load')}/pods`)).toMatchObject([{ metadata: { name: 'server' } }]);
  });

  test("the worker's own namespace is protected", async () => {
    await expect(stack.curfew.up('curfew')).rejects.toThrow('curfew is protected');
  });
});

describe('with settings, and a dead metrics API that keeps namespaces Terminating', () => {
  const settings = {
    allow: ['pr-*'],
    dialects: ['janitor'],
    defaults: { grace: '1s' },
    finalize: { after: '1s', namespaces: ['openshift-api'] },
    configGc: { minAge: '1s' },
  };

  beforeAll(async () => {
    const service = { namespace: 'default', name: 'missing' };
    const spec = { group: 'metrics.k8s.io', version: 'v1beta1', groupPriorityMinimum: 1, versionPriority: 1, service };
    await stack.kube.post(API_SERVICES, { metadata: { name: 'v1beta1.metrics.k8s.io' }, spec });
    await upgradeTo({ settings });
  });

  describe.concurrent('and the default role', () => {
    test('an allowed namespace is labelled; once deleted it is stuck, and curfew says what it may not list', async () => {
      await objects.createNamespace('pr-1');
      await stack.curfew.up('pr-1', { timeout: '1s', existing: true });
      await until(async () => /lacks the permission to list/.test((await stack.curfew.status('pr-1')).reason));
      expect((await objects.namespace('pr-1')).spec.finalizers).toEqual(['kubernetes']);
      expect((await stack.cli(['why', 'pr-1'], env)).stdout).toContain('the Service default/missing');
    });

    test("a namespace is deleted by a dialect's key", async () => {
      await objects.createNamespace('legacy', {}, { 'janitor/ttl': '1s' });
      await until(async () => (await objects.namespace('legacy')).status.phase === 'Terminating');
    });

    test('a protected namespace that the settings name is finalized', async () => {
      await objects.createNamespace('openshift-api');
      await stack.kube.delete(namespacePath('openshift-api'));
      await objects.untilGone('openshift-api');
      await objects.untilEvent('openshift-api', 'NamespaceFinalization');
    });

    test('an unused ConfigMap is collected, and one in use is kept', async () => {
      const path = `${namespacePath('apps')}/configmaps`;
      await objects.createNamespace('apps');
      await objects.createPod('apps', 'web', {}, { volumes: [{ name: 'config', configMap: { name: 'used' } }] });
      for (const name of ['used', 'unused']) {
        await stack.kube.post(path, { metadata: { name, labels: { 'curfew/collect': 'true' } } });
      }
      await until(async () => !(await stack.kube.get(`${path}/unused`)));
      expect((await stack.kube.get(`${path}/used`)).metadata.labels['curfew/obsolete']).toBe('false');
    });
  });

  test('so far the worker was refused nothing but lists, and has used every verb of the default role', async () => {
    expect(requests().filter(({ code, verb, uri }) => code === 403 && verb !== 'list' && !/dryRun/.test(uri))).toEqual(
      [],
    );
    // A watch is logged as complete only when it ends.
    await worker.stop();
    const { rules } = await stack.kube.get('/apis/rbac.authorization.k8s.io/v1/clusterroles/curfew');
    const unused = () => {
      const used = requests().map(
        (each) => `${each.verb} ${[each.resource, each.subresource].filter(Boolean).join('/')}`,
      );
      return [...grantsOf(rules)].filter((grant) => !used.includes(grant.replace(/ [^/]*\//, ' ')));
    };
    await expect.poll(unused, { timeout: 10_000 }).toEqual([]);
  });

  test('with rbac.listEverything, the empty rule frees the stuck namespace', async () => {
    await upgradeTo({ settings, 'rbac.listEverything': true });
    await stack.curfew.finalize('pr-1');
    await objects.untilGone('pr-1');
    await objects.untilEvent('pr-1', 'NamespaceFinalization');
  });

  test('with rbac.deleteEverything, the sweep does the job of a stopped namespace controller', async () => {
    await stack.plane.controllerManager.kill();
    await upgradeTo({ settings: { finalize: { after: '1s', sweep: 'all' } }, 'rbac.deleteEverything': true });
    for (const name of ['swept', 'living']) {
      await objects.createNamespace(name);
      await objects.createPod(name, 'web');
      await stack.kube.post(`${namespacePath(name)}/secrets`, { metadata: { name: 'password' } });
    }
    await stack.kube.delete(namespacePath('swept'));
    await objects.untilGone('swept');

    const contents = (name) =>
      Promise.all(['pods', 'secrets'].map((type) => stack.kube.list(`${namespacePath(name)}/${type}`)));
    expect((await contents('swept')).flat()).toEqual([]);
    expect((await contents('living')).flat()).toHaveLength(2);
    expect(await permissionCheck()).toMatchObject({ code: 0, result: 'ok' });
  });
});
