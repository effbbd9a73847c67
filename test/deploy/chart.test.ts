import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { DEFAULT_PERMISSIONS, INSPECT_PERMISSIONS, SWEEP_PERMISSIONS } from '../../model/permissions.js';
import { FIELDS } from '../../worker/settings-schema.js';
import { grantsOf, helm, RELEASE, render, ROOT } from './chart.js';

const ofKind = (objects, kind) => objects.filter((object) => object.kind === kind);
const podOf = async (values = {}) => ofKind(await render(values), 'Deployment')[0].spec.template;
const variablesOf = (pod) =>
  Object.fromEntries(pod.spec.containers[0].env.map(({ name, value, valueFrom }) => [name, value ?? valueFrom]));

/** The Secret and key that a path in the container shows. */
function secretAt(pod, path) {
  const mount = pod.spec.containers[0].volumeMounts.find(({ mountPath }) => path.startsWith(`${mountPath}/`));
  const volume = pod.spec.volumes.find(({ name }) => name === mount.name);
  return volume.secret.secretName + path.slice(mount.mountPath.length);
}

test('passes helm lint, and has the version of the package', async () => {
  await helm(['lint', '--strict', 'deploy/chart', '--set', 'temporal.address=temporal:7233']);
  const { version } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  expect(parse(await helm(['show', 'chart', 'deploy/chart']))).toMatchObject({ version, appVersion: version });
});

test('runs two read-only workers with probes, resources and a disruption budget', async () => {
  const objects = await render();
  const [{ spec }] = ofKind(objects, 'Deployment');
  expect(spec.replicas).toBe(2);
  expect(spec.template.spec.containers[0]).toMatchObject({
    livenessProbe: { httpGet: { path: '/healthz' } },
    readinessProbe: { httpGet: { path: '/readyz' } },
    resources: { requests: { memory: expect.any(String) }, limits: { memory: expect.any(String) } },
    securityContext: { readOnlyRootFilesystem: true, runAsNonRoot: true },
  });
  expect(ofKind(objects, 'PodDisruptionBudget')[0].spec).toMatchObject({ maxUnavailable: 1, selector: spec.selector });
});

test('names the account after the release, and confines that account', async () => {
  const text = await helm(['template', 'sweeper', 'deploy/chart', '-n', 'ops', '--set', 'temporal.address=t:1']);
  expect(text).toContain('serviceAccountName: "sweeper"');
  expect(text.match(/system:serviceaccount:[^']*/g)).toEqual(Array(2).fill('system:serviceaccount:ops:sweeper'));
});

test.each([
  [{}, []],
  [{ listEverything: true }, INSPECT_PERMISSIONS],
  [{ deleteEverything: true }, SWEEP_PERMISSIONS],
])('with rbac %j, grants exactly what curfew doctor asks for', async (rbac, extra) => {
  const rules = ofKind(await render({ rbac }), 'ClusterRole').flatMap((role) => role.rules);
  expect(grantsOf(rules)).toEqual(grantsOf([...DEFAULT_PERMISSIONS, ...extra]));
});

test('replaces the pods when the settings change', async () => {
  const [before, after] = await Promise.all([podOf(), podOf({ 'settings.paused': true })]);
  expect(after.metadata.annotations).not.toEqual(before.metadata.annotations);
});

test('speaks plain text to Temporal unless told otherwise', async () => {
  expect(Object.keys(variablesOf(await podOf())).filter((name) => name.startsWith('TEMPORAL_'))).toEqual([
    'TEMPORAL_ADDRESS',
    'TEMPORAL_NAMESPACE',
  ]);
});

test('takes the API key and the webhook from Secrets', async () => {
  const pod = await podOf({ 'temporal.apiKey.secret': 'cloud', notifyUrl: { secret: 'chat', key: 'hook' } });
  expect(variablesOf(pod)).toMatchObject({
    TEMPORAL_TLS: 'true',
    TEMPORAL_API_KEY: { secretKeyRef: { name: 'cloud', key: 'api-key' } },
    CURFEW_NOTIFY_URL: { secretKeyRef: { name: 'chat', key: 'hook' } },
  });
});

test('mounts the certificates for mTLS where the variables point', async () => {
  const pod = await podOf({ 'temporal.tls': { clientSecret: 'client', caSecret: 'ca', serverName: 'frontend' } });
  const variables = variablesOf(pod);
  expect(variables).toMatchObject({ TEMPORAL_TLS: 'true', TEMPORAL_TLS_SERVER_NAME: 'frontend' });
  expect(secretAt(pod, variables.TEMPORAL_TLS_CLIENT_CERT_PATH)).toBe('client/tls.crt');
  expect(secretAt(pod, variables.TEMPORAL_TLS_CLIENT_KEY_PATH)).toBe('client/tls.key');
  expect(secretAt(pod, variables.TEMPORAL_TLS_SERVER_CA_CERT_PATH)).toBe('ca/ca.crt');
});

test('passes scheduling values, labels and variables on to the pods', async () => {
  const scheduling = { nodeSelector: { pool: 'ops' }, tolerations: [{ operator: 'Exists' }], priorityClassName: 'top' };
  const pod = await podOf({
    ...scheduling,
    image: { repository: 'registry.example.com/curfew', tag: 'v1', pullSecrets: ['pull'] },
    podLabels: { team: 'platform' },
    extraEnv: [{ name: 'TZ', value: 'UTC' }],
  });
  expect(pod).toMatchObject({
    metadata: { labels: { team: 'platform' } },
    spec: { ...scheduling, imagePullSecrets: [{ name: 'pull' }] },
  });
  expect(pod.spec.containers[0].image).toBe('registry.example.com/curfew:v1');
  expect(variablesOf(pod).TZ).toBe('UTC');
});

test('gives the Prometheus Operator the same alert rules as the file', async () => {
  const objects = await render({ monitoring: { podMonitor: true, prometheusRule: true, labels: { release: 'prom' } } });
  const spec = parse(readFileSync(join(ROOT, 'deploy/chart/alerts.yaml'), 'utf8'));
  const metadata = { labels: { release: 'prom' } };
  expect(ofKind(objects, 'PrometheusRule')).toMatchObject([{ metadata, spec }]);
  expect(ofKind(objects, 'PodMonitor')).toMatchObject([{ metadata }]);
});

test.each([
  ['admissionPolicy.enabled', []],
  ['admissionPolicy.contents', ['curfew-namespaces']],
])('with %s off, the policies are %j', async (key, names) => {
  const objects = await render({ [key]: false });
  expect(ofKind(objects, 'ValidatingAdmissionPolicy').map(({ metadata }) => metadata.name)).toEqual(names);
});

test('its schema knows the same settings as the worker', () => {
  const schema = JSON.parse(readFileSync(join(ROOT, 'deploy/chart/values.schema.json'), 'utf8'));
  const keysOf = ({ properties }) =>
    Object.entries(properties).flatMap(([key, rule]) =>
      rule.properties ? keysOf(rule).map((inner) => `${key}.${inner}`) : key,
    );
  expect(keysOf(schema.properties.settings)).toEqual([...FIELDS.keys()]);
});

test('asks for the address of Temporal', async () => {
  await expect(helm(['template', ...RELEASE])).rejects.toThrow('--set temporal.address=HOST:PORT');
});

test.each([
  ['temporal.address', 'https://temporal:7233'],
  ['temporal.address', 'temporal'],
  ['replicas', 'two'],
  ['replicaCount', 3],
  ['admissionPolicy.enabled', 'false'],
  ['settings.pasued', true],
  ['settings.cluster', 'Prod_1'],
  ['settings.allow', ['pr-.*']],
  ['settings.protect', 'prod,staging'],
  ['settings.dialects', ['kube-janitor']],
  ['settings.maxLifetime', '30'],
  ['settings.deletesPerSecond', 0],
  ['settings.finalize.namespaces', ['openshift-*']],
  ['settings.finalize.sweep', true],
])('refuses %s: %j, and names the key', async (key, value) => {
  const stderr = await render({ [key]: value }).catch((error) => error.stderr);
  expect(stderr).toContain("values don't meet the specifications");
  expect(stderr).toContain(key.split('.').at(-1));
});
