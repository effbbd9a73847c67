import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { parseAllDocuments } from 'yaml';
import type { ControlPlane } from '../../sandbox/control-plane.js';
import { kubeClient } from '../support/kube.js';
import { podSpec } from '../support/objects.js';
import { findCondaProgram } from '../support/servers.js';
import { until } from '../support/wait.js';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const run = promisify(execFile);

/** Real Helm, which sees no cluster but the one given. */
export async function helm(args: string[], kubeconfig = join(tmpdir(), 'curfew-no-kubeconfig')) {
  const program = await findCondaProgram('helm', 'kubernetes-helm');
  const env = { KUBECONFIG: kubeconfig, HOME: join(kubeconfig, '..') };
  return (await run(program, args, { cwd: ROOT, env })).stdout;
}

export const RELEASE = ['curfew', 'deploy/chart', '-n', 'curfew'];

export const setValues = (values: object) =>
  Object.entries(values).flatMap(([key, value]) => ['--set-json', `${key}=${JSON.stringify(value)}`]);

/** The chart's objects, without a cluster. Keys of `values` may be dotted. */
export async function render(values = {}, ...flags: string[]) {
  const text = await helm([
    'template',
    ...RELEASE,
    ...flags,
    ...setValues({ 'temporal.address': 'temporal:7233', ...values }),
  ]);
  return parseAllDocuments(text).map((document) => document.toJS());
}

/** Each verb and resource that a role's rules, or curfew's table of permissions, name. */
export const grantsOf = (rules) =>
  new Set(
    rules.flatMap(({ group, apiGroups = [group], resources, verbs }) =>
      apiGroups.flatMap((each) => resources.flatMap((resource) => verbs.map((verb) => `${verb} ${each}/${resource}`))),
    ),
  );

/** Runs the install command of the docs, and returns the access of the chart's service account. */
export async function install(plane: ControlPlane, temporalAddress: string) {
  const admin = kubeClient(plane);
  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await admin.post('/api/v1/namespaces', { metadata: { name: 'curfew', labels } });
  await helm(['install', ...RELEASE, '--set', `temporal.address=${temporalAddress}`], plane.kubeconfig);
  const { status } = await admin.post('/api/v1/namespaces/curfew/serviceaccounts/curfew/token', { spec: {} });
  const access = { server: plane.server, caFile: plane.caFile, token: status.token as string };

  // The API server takes up to a second to load a policy.
  await until(() => mayCreate(access, 'unlabelled', {}).then((answer) => answer === false));
  return access;
}

let upgrades = 0;

/** Replaces the release's values, and waits until the API server enforces the new policies. */
export async function upgrade(plane: ControlPlane, access: Access, values: Record<string, unknown>) {
  const witness = `upgrade-${++upgrades}`;
  const { settings = {}, ...others } = values as { settings?: { protect?: string[] } };
  const protect = [...(settings.protect ?? []), witness];
  // A command line is too short for many rules.
  const file = join(plane.kubeconfig, '../values.json');
  writeFileSync(file, JSON.stringify({ settings: { ...settings, protect } }));
  await helm(['upgrade', ...RELEASE, '-f', file, ...setValues(others)], plane.kubeconfig);
  await until(() => mayCreate(access, witness, { 'curfew/ephemeral': 'true' }).then((answer) => answer === false));
}

type Access = Parameters<typeof kubeClient>[0];

function mayCreate(access: Access, name: string, labels: object) {
  return admitted(kubeClient(access).post('/api/v1/namespaces?dryRun=All', { metadata: { name, labels } }));
}

/** False when one of the chart's policies refuses the request. Any other failure, RBAC's too, is thrown. */
export function admitted(request: Promise<unknown>) {
  return request.then(
    () => true,
    (error) => {
      if (error.code === 403 && /denied request: curfew may/.test(error.message)) return false;
      throw error;
    },
  );
}

export function deploymentNamed(name: string) {
  const labels = { app: name };
  const template = { metadata: { labels }, spec: podSpec({ restartPolicy: 'Always' }) };
  const spec = { replicas: 0, selector: { matchLabels: labels }, template };
  return { apiVersion: 'apps/v1', kind: 'Deployment', metadata: { name }, spec };
}

/** A provisioner ends a volume's name with this. */
export const CLAIM_UID = '5d1b7c9e-3f0a-4c62-9b18-7e2a4d6f8c01';

/** Of a retained volume that is claimed from this namespace. */
export const volumeSpec = (namespace?: string) => ({
  capacity: { storage: '1Gi' },
  accessModes: ['ReadWriteOnce'],
  csi: { driver: 'disk.example.com', volumeHandle: 'disk' },
  persistentVolumeReclaimPolicy: 'Retain',
  claimRef: namespace && { namespace, name: 'data', uid: CLAIM_UID },
});
