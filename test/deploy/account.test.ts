// A real worker with the chart's settings, variables and service account, so that a missing verb fails here.
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { writeKubeconfig } from '../../sandbox/kubeconfig.js';
import { freePort } from '../../sandbox/loopback.js';
import { kubeClient } from '../support/kube.js';
import { DRIVER, EPHEMERAL, namespacePath, objectsOf, podSpec } from '../support/objects.js';
import { findCondaProgram } from '../support/servers.js';
import { startStack } from '../support/stack.js';
import { until } from '../support/wait.js';
import { CLAIM_UID, deploymentNamed, grantsOf, install, ROOT, upgrade, volumeSpec } from './chart.js';

const ACCOUNT = 'system:serviceaccount:curfew:curfew';
const API_SERVICES = '/apis/apiregistration.k8s.io/v1/apiservices';
let stack, objects, access, worker, pod, env, listen;

async function valueOf({ value, valueFrom }) {
  if (!valueFrom?.secretKeyRef) return value ?? 'curfew';
  const { name, key } = valueFrom.secretKeyRef;
  return atob((await stack.kube.get(`${namespacePath('curfew')}/secrets/${name}`)).data[key]);
}

/** Does a kubelet's job before a container starts: its variables and its files. */
async function preparePod() {
  const deployment = await stack.kube.get('/apis/apps/v1/namespaces/curfew/deployments/curfew');
  const { data } = await stack.kube.get(`${namespacePath('curfew')}/configmaps/curfew`);
  [pod] = deployment.spec.template.spec.containers;
  env = Object.fromEntries(await Promise.all(pod.env.map(async (each) => [each.name, await valueOf(each)])));
  const config = join(stack.dir, 'settings.yaml');
  writeFileSync(config, data[env.CURFEW_CONFIG.replace(`${pod.volumeMounts[0].mountPath}/`, '')]);
  env = { ...env, CURFEW_CONFIG: config, KUBECONFIG: writeKubeconfig(join(stack.dir, 'account'), access) };
}

/** A process stands in for the container. */
async function runPod() {
  await worker?.stop();
  await preparePod();
  listen = `127.0.0.1:${await freePort()}`;
  const args = pod.args.slice(1).map((arg) => (arg === `:${pod.ports[0].containerPort}` ? listen : arg));
  worker = await stack.startWorker({ args: ['--config', env.CURFEW_CONFIG, ...args], env });
}

async function upgradeTo(values, then = runPod) {
  await upgrade(stack.plane, access, { 'temporal.address': stack.temporal.address, ...values });
  await then();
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
    const read = readFileSync(join(ROOT, 'deploy/chart/alerts.yaml'), 'utf8').match(
      /curfew_(?!cluster|namespace_asleep|forge_answers)\w+/g,
    );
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

describe('with kinds and rules', () => {
  const DEPLOYMENTS = '/apis/apps/v1/namespaces/shop/deployments';
  const CLAIMS = `${namespacePath('shop')}/persistentvolumeclaims`;
  const WIDGETS = '/apis/example.com/v1/widgets';
  const unused = '_context.pvc_is_not_mounted && _context.pvc_is_not_referenced';
  const settings = {
    kinds: ['deployments'],
    defaults: { grace: '1s' },
    rules: [
      { name: 'previews', names: 'preview-*', timeout: '1s' },
      { name: 'claims', kinds: 'persistentvolumeclaims', namespaces: 'shop', when: unused, timeout: '1s' },
      { name: 'widgets', kinds: 'widgets', selector: 'temporary', timeout: '1s' },
    ],
  };

  const writesTo = (name) =>
    new Set(
      requests().flatMap((each) =>
        each.name === name && /patch|delete/.test(each.verb) ? `${each.verb} ${each.code}` : [],
      ),
    );

  // They are all overdue by the time that the worker starts, so it marks each before it deletes it.
  beforeAll(async () => {
    const schema = { openAPIV3Schema: { type: 'object' } };
    const versions = [{ name: 'v1', served: true, storage: true, schema }];
    await stack.kube.post('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: 'widgets.example.com' },
      spec: { group: 'example.com', scope: 'Cluster', names: { plural: 'widgets', kind: 'Widget' }, versions },
    });
    for (const name of ['shop', 'preview-1']) await objects.createNamespace(name);
    await objects.createNamespace('preview-declined', { 'curfew/ephemeral': 'false' });

    const labels = { app: 'web' };
    const volumes = [{ name: 'data', persistentVolumeClaim: { claimName: 'used-claim' } }];
    const template = { metadata: { labels }, spec: podSpec({ restartPolicy: 'Always', volumes }) };
    const spec = { replicas: 0, selector: { matchLabels: labels }, template };
    await stack.kube.post(DEPLOYMENTS, { metadata: { name: 'demo', annotations: { 'curfew/timeout': '1s' } }, spec });
    await stack.kube.post(DEPLOYMENTS, { metadata: { name: 'storefront' }, spec });
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    for (const name of ['used-claim', 'unused-claim'])
      await stack.kube.post(CLAIMS, { metadata: { name }, spec: claim });
    await until(() => stack.kube.get(WIDGETS));
    for (const metadata of [{ name: 'trial', labels: { temporary: '' } }, { name: 'lasting' }]) {
      await stack.kube.post(WIDGETS, { apiVersion: 'example.com/v1', kind: 'Widget', metadata });
    }
    // The chart does not read this variable, so the role lacks Secrets.
    await upgradeTo({ settings, extraEnv: [{ name: 'CURFEW_KINDS', value: 'deployments,secrets' }] });
  });

  test.concurrent.each([
    ['a Deployment by its own key', DEPLOYMENTS, 'demo'],
    ['an unused claim by a rule', CLAIMS, 'unused-claim'],
    ['a cluster-wide custom resource by a rule', WIDGETS, 'trial'],
    ['an unlabelled namespace by a rule', '/api/v1/namespaces', 'preview-1'],
  ])('the worker marks and deletes %s', async (_, collection, name) => {
    await until(async () => !(await stack.kube.get(`${collection}/${name}`)), {
      timeout: 60_000,
      what: `${name} to go`,
    });
    await until(() => writesTo(name).has('delete 200'));
    expect([...writesTo(name)]).toContain('patch 200');
  });

  test('it writes to nothing else', () => {
    expect(
      ['storefront', 'used-claim', 'lasting', 'preview-declined', 'shop'].flatMap((name) => [...writesTo(name)]),
    ).toEqual([]);
  });

  test('a kind that its role lacks leaves it ready', async () => {
    expect(worker.output()).toMatch(/the watch on secrets\S* failed/);
    expect((await fetch(`http://${listen}/readyz`)).status).toBe(200);
  });
});

describe('with a setup, an idle period and a teardown', () => {
  const RBAC = 'rbac.authorization.k8s.io';
  const VOLUME = `/api/v1/persistentvolumes/pvc-${CLAIM_UID}`;
  const roleRef = { apiGroup: RBAC, kind: 'ClusterRole', name: 'edit' };
  const subjects = [{ kind: 'ServiceAccount', name: 'runner', namespace: 'ci' }];
  const setup = [
    {
      apiVersion: 'v1',
      kind: 'Namespace',
      metadata: { labels: { team: 'shop' }, annotations: { host: '$namespace.example' } },
    },
    { apiVersion: `${RBAC}/v1`, kind: 'RoleBinding', metadata: { name: 'ci' }, roleRef, subjects },
    { apiVersion: 'v1', kind: 'ResourceQuota', metadata: { name: 'small' }, spec: { hard: { services: 1 } } },
    {
      apiVersion: 'networking.k8s.io/v1',
      kind: 'NetworkPolicy',
      metadata: { name: 'own-pods' },
      spec: { podSelector: {}, ingress: [{ from: [{ podSelector: {} }], ports: [{ port: 8080 }] }] },
    },
  ];
  const spec = { template: { spec: podSpec() } };
  const teardown = [
    { name: 'logs', job: { spec } },
    { name: 'report', job: { namespace: 'ci', spec } },
    { name: 'database', webhook: { urlEnv: 'DATABASE_HOOK' } },
    { name: 'leftovers', delete: ['deployments', 'clusterroles'] },
    { name: 'disks', reclaimVolumes: true },
  ];
  const rules = [
    { name: 'tests', names: 'e2e-*', grace: '1h', setup, teardown },
    { name: 'demos', names: 'demo-*', idle: '4s', grace: '1s', overdueGrace: '1s' },
  ];
  const extraEnv = [{ name: 'DATABASE_HOOK', valueFrom: { secretKeyRef: { name: 'hooks', key: 'database' } } }];
  const calls = [];
  const webhook = createServer((request, response) => response.end(void calls.push(request.url)));
  let advice, runner;

  beforeAll(async () => {
    const port = await freePort();
    await once(webhook.listen(port, '127.0.0.1'), 'listening');
    const stringData = { database: `http://127.0.0.1:${port}/drop` };
    await stack.kube.post(`${namespacePath('curfew')}/secrets`, { metadata: { name: 'hooks' }, stringData });
    await objects.createNamespace('ci');
    const accounts = `${namespacePath('ci')}/serviceaccounts`;
    await stack.kube.post(accounts, { metadata: { name: 'runner' } });
    runner = { ...access, token: (await stack.kube.post(`${accounts}/runner/token`, { spec: {} })).status.token };

    // The last worker wants Secrets, which a delete step would let it list and not watch.
    await worker.stop();
    await upgradeTo({ settings: { rules }, extraEnv }, preparePod);
    const { code, stdout } = await stack.cli(['doctor'], env);
    advice = { code, stdout, values: parse(/^rbac:\n( .*\n)+/m.exec(stdout)[0]) };
    await upgradeTo({ settings: { rules }, extraEnv, ...advice.values });
  });
  afterAll(() => void webhook.close());

  test.concurrent('curfew doctor prints the rules that the setup lacks, and passes once they are pasted', async () => {
    const verbs = ['create', 'patch'];
    expect(advice).toMatchObject({ code: 1, stdout: expect.stringContaining('(for the setup of tests)') });
    expect(advice.values.rbac).toEqual({
      extraRules: [
        { apiGroups: [RBAC], resources: ['rolebindings'], verbs },
        { apiGroups: [RBAC], resources: ['clusterroles'], resourceNames: ['edit'], verbs: ['bind'] },
        { apiGroups: [''], resources: ['resourcequotas'], verbs },
        { apiGroups: ['networking.k8s.io'], resources: ['networkpolicies'], verbs },
      ],
    });
    expect(await permissionCheck()).toMatchObject({ code: 0, detail: expect.stringMatching(/^optional/) });
  });

  test.concurrent(
    'curfew run gives a CI account with no other rights a namespace to deploy to, and no other',
    async () => {
      const chart = join(stack.dir, 'app');
      mkdirSync(join(chart, 'templates'), { recursive: true });
      writeFileSync(join(chart, 'Chart.yaml'), JSON.stringify({ apiVersion: 'v2', name: 'app', version: '1.0.0' }));
      writeFileSync(join(chart, 'templates/web.yaml'), JSON.stringify(deploymentNamed('web')));
      const helm = await findCondaProgram('helm', 'kubernetes-helm');
      const KUBECONFIG = writeKubeconfig(join(stack.dir, 'runner'), runner);
      const command = ['run', 'e2e-1', '--', helm, 'install', 'app', chart, '-n', 'e2e-1'];
      expect(await stack.cli(command, { KUBECONFIG, HOME: stack.dir })).toMatchObject({ code: 0 });

      const [ci, own] = [kubeClient(runner), namespacePath('e2e-1')];
      expect(await ci.get('/apis/apps/v1/namespaces/e2e-1/deployments/web')).toBeDefined();
      expect(await ci.list('/apis/networking.k8s.io/v1/namespaces/e2e-1/networkpolicies')).toMatchObject([
        { spec: setup[3].spec },
      ]);
      expect((await objects.namespace('e2e-1')).metadata).toMatchObject({
        labels: { team: 'shop' },
        annotations: { host: 'e2e-1.example' },
      });
      const addService = (name) => ci.post(`${own}/services`, { metadata: { name }, spec: { ports: [{ port: 80 }] } });
      await until(() => addService('first'));
      await expect(addService('second')).rejects.toThrow('exceeded quota');
      await expect(ci.delete(`${own}/resourcequotas/small`)).rejects.toThrow('cannot delete');
      await expect(ci.patch(own, { metadata: { labels: { team: 'other' } } })).rejects.toThrow('cannot patch');
      for (const other of ['shop', 'ci']) {
        const deployments = `/apis/apps/v1/namespaces/${other}/deployments`;
        await expect(ci.post(deployments, deploymentNamed('mine'))).rejects.toThrow('cannot create');
        await expect(ci.list(deployments)).rejects.toThrow('cannot list');
        await expect(ci.list(`${namespacePath(other)}/secrets`)).rejects.toThrow('cannot list');
      }
    },
  );

  test.concurrent('a later up puts back what was changed of the setup', async () => {
    const quota = `${namespacePath('e2e-2')}/resourcequotas/small`;
    await stack.curfew.up('e2e-2');
    await stack.kube.patch(quota, { spec: { hard: { services: 9 } } });
    await objects.annotate('e2e-2', { host: null });
    await stack.curfew.up('e2e-2');
    expect((await stack.kube.get(quota)).spec.hard).toEqual({ services: '1' });
    expect(await objects.annotations('e2e-2')).toMatchObject({ host: 'e2e-2.example' });
  });

  test.concurrent('an unlabelled namespace stays while a pod runs in it, and goes once it is idle', async () => {
    await objects.createNamespace('demo-1', { 'curfew/ephemeral': 'false' });
    await objects.createPod('demo-1', 'shell');
    await objects.label('demo-1', { 'curfew/ephemeral': null });
    await until(async () => (await objects.annotations('demo-1'))['curfew/active-at']);
    expect(await objects.isLive('demo-1')).toBe(true);
    await stack.kube.delete(`${namespacePath('demo-1')}/pods/shell`);
    await until(async () => !(await objects.isLive('demo-1')), { timeout: 60_000 });
  });

  test.concurrent("a step's Job is stopped when its namespace opts out", async () => {
    const jobs = () => stack.kube.list('/apis/batch/v1/namespaces/e2e-4/jobs');
    await stack.curfew.up('e2e-4');
    await stack.curfew.expire('e2e-4');
    await until(async () => (await jobs()).length === 1);
    await objects.label('e2e-4', { 'curfew/ephemeral': 'false' });
    await until(async () => (await jobs()).length === 0, { timeout: 60_000 });
    expect(await objects.isLive('e2e-4')).toBe(true);
  });

  test.concurrent('each kind of step runs, and then the namespace is deleted', async () => {
    const roles = `/apis/${RBAC}/v1/clusterroles`;
    await stack.curfew.up('e2e-3');
    await stack.kube.post('/apis/apps/v1/namespaces/e2e-3/deployments', deploymentNamed('inner'));
    for (const name of ['e2e-3', 'e2e-2']) {
      await stack.kube.post(roles, { metadata: { name: `of-${name}`, labels: { 'curfew/belongs-to': name } } });
    }
    await stack.kube.post('/api/v1/persistentvolumes', {
      metadata: { name: `pvc-${CLAIM_UID}`, annotations: { 'pv.kubernetes.io/provisioned-by': 'disk.example.com' } },
      spec: volumeSpec('e2e-3'),
    });
    await stack.curfew.expire('e2e-3');
    for (const namespace of ['e2e-3', 'ci']) {
      const { metadata } = await until(async () => (await stack.kube.list(`${namespacePath(namespace)}/pods`))[0]);
      await objects.finishPod(namespace, metadata.name);
    }
    await until(async () => !(await objects.isLive('e2e-3')), { timeout: 60_000 });

    expect(calls).toEqual(['/drop']);
    await until(() => requests().some(({ verb, name, code }) => verb === 'delete' && name === 'inner' && code === 200));
    expect(await stack.kube.get(`${roles}/of-e2e-3`)).toBeUndefined();
    expect(await stack.kube.get(`${roles}/of-e2e-2`)).toBeDefined();
    expect((await stack.kube.get(VOLUME)).spec.persistentVolumeReclaimPolicy).toBe('Delete');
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
      const saysSo = async () => /lacks the permission to list/.test((await stack.curfew.status('pr-1')).reason);
      await until(saysSo, { timeout: 90_000 });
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
