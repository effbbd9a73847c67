import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startTemporal } from '../../sandbox/temporal.js';
import { loadSettings } from '../../worker/settings/load.js';
import { findCondaProgram } from '../support/servers.js';
import { ROOT, run } from './chart.js';

const folder = mkdtempSync(join(tmpdir(), 'curfew-compose-'));
const kubeconfig = join(folder, 'kubeconfig');
let services;

async function config(variables) {
  const program = await findCondaProgram('docker-compose', 'docker-compose');
  const env = { HOME: folder, ...variables };
  return JSON.parse((await run(program, ['config', '--format', 'json'], { cwd: ROOT, env })).stdout);
}

beforeAll(async () => ({ services } = await config({ KUBECONFIG: kubeconfig })));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

test('gives the worker the file that KUBECONFIG names, read-only', () => {
  const { volumes, environment } = services.worker;
  expect(volumes.find(({ target }) => target === environment.KUBECONFIG)).toMatchObject({
    source: kubeconfig,
    read_only: true,
  });
});

test('gives the worker a settings file that it accepts', () => {
  const { volumes, environment } = services.worker;
  const config = volumes.find(({ target }) => target === environment.CURFEW_CONFIG).source;
  expect(loadSettings({ config }, {})).toMatchObject({ allow: [], paused: false });
});

test('never picks a cluster by itself', async () => {
  await expect(config({})).rejects.toThrow('KUBECONFIG');
});

test('listens on loopback only', () => {
  const published = Object.values(services).flatMap(({ ports = [] }) => ports);
  expect(published.map((port) => `${port.host_ip}:${port.published}`)).toEqual(['127.0.0.1:7233', '127.0.0.1:8233']);
  expect(services.worker.command).toEqual(['worker', '--listen', '127.0.0.1:9464']);
});

test('checks the health of every lasting service, and keeps the database in a volume', () => {
  const checked = Object.keys(services).filter((name) => services[name].healthcheck);
  expect(checked).toEqual(['postgres', 'temporal', 'ui', 'worker']);
  expect(services.postgres.volumes).toMatchObject([{ type: 'volume', target: '/var/lib/postgresql/data' }]);
});

test("sets Temporal up for production, with the schema of the server's own version", () => {
  const [server, schema] = ['temporal', 'temporal-schema'].map((name) => services[name].image.split(':')[1]);
  expect(schema).toBe(server);
  expect(services.temporal.environment.NUM_HISTORY_SHARDS).toBe('512');
  expect(services.ui.environment.TEMPORAL_CSRF_COOKIE_INSECURE).toBe('true');
  expect(readFileSync(join(ROOT, 'deploy/compose/temporal.yaml'), 'utf8')).not.toContain('CacheRefreshOnRead');
});

test('names only files that the repository has', () => {
  const paths = JSON.stringify(services).match(/(?<="\/curfew\/)[^"]+/g);
  expect(paths.filter((name) => existsSync(join(ROOT, 'deploy/compose', name)))).toHaveLength(3);
});

test('its script creates the Temporal namespace, and can run again', async () => {
  const temporal = await startTemporal({ dataDir: folder });
  onTestFinished(() => temporal.stop());
  const env = {
    PATH: `${dirname(temporal.program)}:${process.env.PATH}`,
    HOME: folder,
    TEMPORAL_ADDRESS: temporal.address,
    TEMPORAL_NAMESPACE: 'compose',
  };
  for (const _start of [1, 2]) await run('sh', ['deploy/compose/namespace.sh'], { cwd: ROOT, env });
  const { stdout } = await run('temporal', ['operator', 'namespace', 'describe', '-n', 'compose'], { env });
  expect(stdout).toContain('168h');
});
