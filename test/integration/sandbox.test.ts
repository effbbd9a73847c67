import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startTemporal } from '../../sandbox/temporal.js';
import { readAudit } from '../support/audit.js';
import { type KubeClient, kubeClient } from '../support/kube.js';
import { isRunning } from '../support/processes.js';
import { type Proxy, startProxy } from '../support/proxy.js';
import { startAuditedPlane, startWipeableTemporal } from '../support/servers.js';
import { eventually, until } from '../support/wait.js';

const NAMESPACES = '/api/v1/namespaces';
const root = mkdtempSync(join(tmpdir(), 'curfew-sandbox-'));
afterAll(() => rmSync(root, { recursive: true }));

describe('the control plane', () => {
  let plane: Awaited<ReturnType<typeof startAuditedPlane>>;
  let kube: KubeClient;
  let proxy: Proxy;

  beforeAll(async () => {
    plane = await startAuditedPlane({ dataDir: join(root, 'kubernetes') });
    kube = kubeClient(plane);
    proxy = await startProxy(plane);
  });
  afterAll(async () => {
    await proxy?.stop();
    await plane?.stop();
  });

  async function watchThroughProxy() {
    const options = { ca: readFileSync(proxy.caFile), headers: { authorization: `Bearer ${proxy.token}` } };
    const request = get(`${proxy.server}${NAMESPACES}?watch=true`, options);
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    const watch = { text: '', closed: false };
    response.on('data', (chunk) => (watch.text += chunk)).on('close', () => (watch.closed = true));
    return watch;
  }

  test('keeps its credentials from other users, and refuses a request without them', async () => {
    for (const file of [plane.kubeconfig, plane.workerKubeconfig, plane.keyFile]) {
      expect(statSync(file).mode & 0o777).toBe(0o600);
    }
    await expect(kubeClient({ ...plane, token: 'wrong' }).list(NAMESPACES)).rejects.toMatchObject({ code: 401 });
  });

  test('issues service-account tokens, which RBAC holds to their roles', async () => {
    const accounts = `${NAMESPACES}/default/serviceaccounts`;
    await kube.post(accounts, { metadata: { name: 'robot' } });
    const { token } = (await kube.post(`${accounts}/robot/token`, { spec: {} })).status;
    await expect(kubeClient({ ...plane, token }).list(NAMESPACES)).rejects.toThrow(/403.*default:robot/);
  });

  test('records who deleted what, with the preconditions', async () => {
    const { uid } = (await kube.post(NAMESPACES, { metadata: { name: 'audited' } })).metadata;
    await kubeClient(proxy).delete(`${NAMESPACES}/audited`, { preconditions: { uid } });
    expect(await until(() => readAudit(plane.auditLog).find(({ verb }) => verb === 'delete'))).toMatchObject({
      user: 'curfew',
      name: 'audited',
      code: 200,
      request: { preconditions: { uid } },
      response: { status: { phase: 'Terminating' } },
    });
  });

  test('never sees a request that the proxy answers, and applies one whose reply the proxy loses', async () => {
    const create = (name: string) => kubeClient(proxy).post(NAMESPACES, { metadata: { name } });
    onTestFinished(proxy.intercept(({ body }) => (body.metadata.name === 'lost' ? 'lose-reply' : { status: 503 })));
    await expect(create('refused')).rejects.toMatchObject({ code: 503 });
    await expect(create('lost')).rejects.toMatchObject({ code: 'ECONNRESET' });
    expect(await kube.get(`${NAMESPACES}/refused`)).toBeUndefined();
    expect(await kube.get(`${NAMESPACES}/lost`)).toBeDefined();
  });

  test('streams watches through the proxy until they are silenced or expired', async () => {
    const silenced = await watchThroughProxy();
    proxy.silenceWatches();
    const live = await watchThroughProxy();
    await kube.post(NAMESPACES, { metadata: { name: 'watched' } });
    await until(() => live.text.includes('"watched"'));
    proxy.expireWatches();
    await until(() => live.closed && silenced.closed);
    expect(silenced.text).not.toContain('"watched"');
    expect(live.text).toMatch(/"type":"ERROR".*"code":410}}\n$/);
  });

  describe("runs the controllers for a chart's objects", () => {
    const labels = { app: 'web' };
    const template = { metadata: { labels }, spec: { containers: [{ name: 'app', image: 'app' }] } };
    const pathOf = (group: string, plural: string) => `/${group}/v1/namespaces/chart/${plural}`;
    beforeAll(() => kube.post(NAMESPACES, { metadata: { name: 'chart' } }));

    test('a claim is bound, its namespace goes, and then its volume can', async () => {
      const volume = '/api/v1/persistentvolumes/disk';
      const [accessModes, size] = [['ReadWriteOnce'], { storage: '1Gi' }];
      await kube.post('/api/v1/persistentvolumes', {
        metadata: { name: 'disk' },
        spec: { accessModes, capacity: size, csi: { driver: 'example.com', volumeHandle: 'disk' } },
      });
      await kube.post(NAMESPACES, { metadata: { name: 'stateful' } });
      await kube.post(`${NAMESPACES}/stateful/persistentvolumeclaims`, {
        metadata: { name: 'data' },
        spec: { accessModes, resources: { requests: size } },
      });
      await eventually(async () => expect((await kube.get(volume)).status.phase).toBe('Bound'));
      for (const path of [`${NAMESPACES}/stateful`, volume]) {
        await kube.delete(path);
        await eventually(async () => expect(await kube.get(path)).toBeUndefined());
      }
    });

    // `helm install --wait` waits for statuses like these.
    test.each([
      ['apis/apps', 'daemonsets', { selector: { matchLabels: labels }, template }, { observedGeneration: 1 }],
      ['api', 'replicationcontrollers', { replicas: 1, template }, { replicas: 1 }],
      ['apis/policy', 'poddisruptionbudgets', { minAvailable: 1, selector: {} }, { observedGeneration: 1 }],
      ['api', 'resourcequotas', { hard: { secrets: '5' } }, { used: { secrets: '0' } }],
    ])('%s %s get a status', async (group, plural, spec, status) => {
      await kube.post(pathOf(group, plural), { metadata: { name: 'web' }, spec });
      await eventually(async () => expect(await kube.get(`${pathOf(group, plural)}/web`)).toMatchObject({ status }));
    });

    test('a Service gets endpoints, and a namespace its service account', async () => {
      const spec = { selector: labels, ports: [{ port: 80 }] };
      await kube.post(pathOf('api', 'services'), { metadata: { name: 'web' }, spec });
      const slices = pathOf('apis/discovery.k8s.io', 'endpointslices');
      for (const path of [pathOf('api', 'endpoints'), slices, pathOf('api', 'serviceaccounts')]) {
        await eventually(async () => expect(await kube.list(path)).toHaveLength(1));
      }
    });

    test('a finished Job goes after its TTL', async () => {
      const jobs = pathOf('apis/batch', 'jobs');
      const once = { spec: { ...template.spec, restartPolicy: 'Never' } };
      const spec = { completions: 0, ttlSecondsAfterFinished: 0, template: once };
      await kube.post(jobs, { metadata: { name: 'hook' }, spec });
      await eventually(async () => expect(await kube.list(jobs)).toEqual([]));
    });
  });

  test('comes back from a crash of every server with its objects, and finishes a deletion', async () => {
    const watch = await watchThroughProxy();
    const servers = [plane.etcd, plane.apiServer, plane.controllerManager];
    for (const server of servers.toReversed()) await server.kill();
    await until(() => watch.closed);
    await expect(kubeClient(proxy).list(NAMESPACES)).rejects.toMatchObject({ code: 'ECONNRESET' });
    for (const server of servers) await server.start();
    expect(await kubeClient(proxy).get(`${NAMESPACES}/watched`)).toBeDefined();
    await until(async () => !(await kube.get(`${NAMESPACES}/audited`)));
  });
});

describe('Temporal', () => {
  test('keeps its workflows through a crash, and loses them in a wipe', async () => {
    const temporal = await startWipeableTemporal({ dataDir: join(root, 'temporal') });
    onTestFinished(() => temporal.stop());
    const workflow = (...args: string[]) =>
      promisify(execFile)(temporal.program, ['workflow', ...args, '-w', 'kept', '--address', temporal.address], {
        env: { HOME: root },
      });
    await workflow('start', '--type', 'any', '--task-queue', 'any');
    await temporal.kill();
    await temporal.start();
    expect((await workflow('describe')).stdout).toContain('kept');
    await temporal.wipe();
    await expect(workflow('describe')).rejects.toThrow('not found');
  });

  test('fails to start with the end of its log', async () => {
    const dataDir = join(root, 'damaged');
    mkdirSync(dataDir);
    writeFileSync(join(dataDir, 'temporal.db'), 'This is not SQLite. '.repeat(100));
    await expect(startTemporal({ dataDir })).rejects.toThrow(/Temporal did not start.*temporal\.log.*not a database/s);
  });
});

test.each([
  ['exits', 'process.exit(0)'],
  ['throws', 'throw new Error()'],
  ...['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'].map((name) => [`gets ${name}`, `process.kill(process.pid, '${name}')`]),
])('a child does not outlive a parent that %s', async (_, ending) => {
  const script = `
    import { spawnChild } from './sandbox/child.ts';
    console.log(spawnChild({ program: 'sleep', args: ['60'], env: process.env, logFile: process.argv[1] }).pid);
    process.stdin.once('data', () => { ${ending} });`;
  const args = ['--import=tsx', '--input-type=module', '--eval', script, join(root, 'child.log')];
  const parent = spawn(process.execPath, args, { env: { PATH: process.env.PATH } });
  const pid = Number(await once(parent.stdout, 'data'));
  expect(isRunning(pid)).toBe(true);
  parent.stdin.write('\n');
  await until(() => !isRunning(pid));
});
