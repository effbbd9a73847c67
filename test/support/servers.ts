// What only tests need of the sandbox's servers and programs.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { installOnce } from '../../sandbox/cache.js';
import { condaSource } from '../../sandbox/conda.js';
import { startControlPlane } from '../../sandbox/control-plane.js';
import { findOnPath } from '../../sandbox/search-path.js';
import { startTemporal, type TemporalServerOptions } from '../../sandbox/temporal.js';

const READS = ['get', 'list', 'watch'];
const WRITES = ['create', 'update', 'patch', 'delete'];

/** What the API server records. The first rule that matches a request decides. */
const AUDIT_POLICY = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived'],
  omitManagedFields: true,
  rules: [
    { level: 'None', users: ['system:apiserver'] },
    { level: 'None', users: ['admin'], verbs: READS },
    // It lists and empties every resource type, twice, for each namespace that is deleted.
    { level: 'None', users: ['system:kube-controller-manager'], verbs: [...READS, 'deletecollection'] },
    {
      level: 'RequestResponse',
      verbs: WRITES,
      resources: [{ group: '', resources: ['namespaces', 'namespaces/status', 'namespaces/finalize'] }],
    },
    { level: 'RequestResponse', verbs: ['delete'], resources: [{ group: '', resources: ['pods', 'configmaps'] }] },
    { level: 'Request', verbs: ['delete', 'deletecollection'] },
    { level: 'Metadata' },
  ],
};

/** A control plane whose API server records requests in the file `auditLog`. */
export async function startAuditedPlane(options: Parameters<typeof startControlPlane>[0]) {
  const [auditLog, policy] = [join(options.dataDir, 'audit.log'), join(options.dataDir, 'audit-policy.json')];
  mkdirSync(options.dataDir, { recursive: true });
  writeFileSync(policy, JSON.stringify(AUDIT_POLICY));
  // The size is in megabytes: a rotation would hide entries from whoever follows the file.
  const apiServerFlags = { 'audit-policy-file': policy, 'audit-log-path': auditLog, 'audit-log-maxsize': 100_000 };
  return { ...(await startControlPlane({ ...options, apiServerFlags })), auditLog };
}

/** A Temporal server whose `wipe` kills it, deletes its database and starts it again. */
export async function startWipeableTemporal(options: TemporalServerOptions) {
  const temporal = await startTemporal(options);
  async function wipe() {
    await temporal.kill();
    for (const suffix of ['', '-wal', '-shm']) rmSync(join(options.dataDir, `temporal.db${suffix}`), { force: true });
    await temporal.start();
  }
  return Object.assign(temporal, { wipe });
}

/** The path of any program that conda-forge has: `findCondaProgram('helm', 'kubernetes-helm')`. */
export async function findCondaProgram(program: string, spec: string, { env = process.env } = {}) {
  return findOnPath(program, env) ?? installOnce(condaSource(program, spec, env, `Put ${program} on PATH.`));
}
