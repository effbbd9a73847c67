import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { get } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { type ControlPlane, startControlPlane } from '../../worker/sandbox/control-plane.js';
import { startTemporal } from '../../worker/sandbox/temporal.js';
import { readAudit } from '../support/audit.js';
import { type KubeClient, kubeClient } from '../support/kube.js';
import { isRunning } from '../support/processes.js';
import { type Proxy, startProxy } from '../support/proxy.js';
import { until } from '../support/wait.js';

const NAMESPACES = '/api/v1/namespaces';
const root = mkdtempSync(join(tmpdir(), 'curfew-sandbox-'));
afterAll(() => rmSync(root, { recursive: true }));

describe('the control plane', () => {
  let plane: ControlPlane;
  let kube: KubeClient;
  let proxy: Proxy;

  beforeAll(async () => {
    plane = await startControlPlane({ dataDir: join(root, 'kubernetes'), auditLog: true });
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
    const temporal = await startTemporal({ dataDir: join(root, 'temporal') });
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
    import { spawnChild } from './worker/sandbox/child.ts';
    console.log(spawnChild({ program: 'sleep', args: ['60'], env: process.env, logFile: process.argv[1] }).pid);
    process.stdin.once('data', () => { ${ending} });`;
  const args = ['--import=tsx', '--input-type=module', '--eval', script, join(root, 'child.log')];
  const parent = spawn(process.execPath, args, { env: { PATH: process.env.PATH } });
  const pid = Number(await once(parent.stdout, 'data'));
  expect(isRunning(pid)).toBe(true);
  parent.stdin.write('\n');
  await until(() => !isRunning(pid));
});
