import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { CONTROLLERS } from './controllers.js';
import { writeKubeconfig } from './kubeconfig.js';
import { answers, freePort, LOOPBACK } from './loopback.js';
import { findPrograms } from './programs.js';
import { Server, type ServerSpec } from './server.js';

export const CONTROL_PLANE_PROGRAMS = ['etcd', 'kube-apiserver', 'kube-controller-manager'] as const;

const SYSTEM_NAMESPACES = ['default', 'kube-system', 'kube-public', 'kube-node-lease'];

interface ControlPlaneOptions {
  dataDir: string;
  /** More flags for the API server, by name. */
  apiServerFlags?: object;
  extraControllers?: string[];
  onCrash?: ServerSpec['onCrash'];
}

export interface ControlPlane {
  server: string;
  /** The API server's certificate, which serves as the CA. */
  caFile: string;
  keyFile: string;
  /** For the user `admin`. */
  kubeconfig: string;
  token: string;
  /** For the user `curfew`, an admin too, so that the audit log tells the worker's requests from all others. */
  workerKubeconfig: string;
  workerToken: string;

  etcdUrl: string;
  etcd: Server;
  apiServer: Server;
  controllerManager: Server;
  stop(): Promise<void>;
}

/** Starts real Kubernetes, without nodes, on loopback. Objects last in `dataDir`; ports and credentials do not. */
export async function startControlPlane(options: ControlPlaneOptions): Promise<ControlPlane> {
  const programs = await findPrograms(CONTROL_PLANE_PROGRAMS);
  const inData = (path: string) => resolve(options.dataDir, path);
  const { caFile, keyFile, signingKey, tokenFile, tokens } = createCredentials(inData('credentials'));

  const [etcdPort, peerPort, apiPort, controllerPort] = await Promise.all([1, 2, 3, 4].map(freePort));
  const etcdUrl = `http://${LOOPBACK}:${etcdPort}`;
  const peerUrl = `http://${LOOPBACK}:${peerPort}`;
  const server = `https://${LOOPBACK}:${apiPort}`;
  const kubeconfigFor = (token: string, path: string) => writeKubeconfig(inData(path), { server, caFile, token });
  const asAdmin = () => ({ ca: readFileSync(caFile), headers: { authorization: `Bearer ${tokens.admin}` } });

  const define = (name: keyof typeof programs, flags: object, isReady: ServerSpec['isReady'], env = {}) =>
    new Server({
      name,
      program: programs[name],
      args: Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`),
      env,
      logFile: inData(`${name}.log`),
      isReady,
      onCrash: options.onCrash,
    });

  const etcd = define(
    'etcd',
    {
      'data-dir': inData('etcd'),
      'listen-client-urls': etcdUrl,
      'advertise-client-urls': etcdUrl,
      'listen-peer-urls': peerUrl,
      'initial-advertise-peer-urls': peerUrl,
      'initial-cluster': `default=${peerUrl}`,
    },
    () => answers(`${etcdUrl}/health`),
    // etcd 3.4 refuses to start on Arm without this.
    process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {},
  );

  const apiServer = define(
    'kube-apiserver',
    {
      'etcd-servers': etcdUrl,
      'cert-dir': inData('credentials'),
      'bind-address': LOOPBACK,
      'advertise-address': LOOPBACK,
      'secure-port': apiPort,
      'endpoint-reconciler-type': 'none',
      'token-auth-file': tokenFile,
      'authorization-mode': 'RBAC',
      'service-account-key-file': signingKey,
      'service-account-signing-key-file': signingKey,
      'service-account-issuer': 'https://kubernetes.default.svc',
      // So that no Service points off this machine.
      'service-cluster-ip-range': '127.77.0.0/16',
      'disable-admission-plugins': 'ServiceAccount',
      // Streamed lists need a newer etcd. Later versions let a container have its own restart policy by default.
      'feature-gates': 'WatchList=false,ContainerRestartRules=true',
      'shutdown-watch-termination-grace-period': '1s',
      ...options.apiServerFlags,
    },
    async () => {
      for (const path of ['readyz', ...SYSTEM_NAMESPACES.map((name) => `api/v1/namespaces/${name}`)]) {
        if (!(await answers(`${server}/${path}`, '', asAdmin()))) return false;
      }
      return true;
    },
  );

  const controllerManager = define(
    'kube-controller-manager',
    {
      kubeconfig: kubeconfigFor(tokens.controllers, 'credentials/controllers.kubeconfig'),
      controllers: [...CONTROLLERS, ...(options.extraControllers ?? [])].join(','),
      'leader-elect': false,
      'kube-api-qps': 200,
      'kube-api-burst': 400,
      'bind-address': LOOPBACK,
      'secure-port': controllerPort,
      'tls-cert-file': caFile,
      'tls-private-key-file': keyFile,
    },
    // A controller joins this list once it has been started.
    () => answers(`https://${LOOPBACK}:${controllerPort}/healthz?verbose`, 'namespace', { ca: readFileSync(caFile) }),
  );

  const stop = async () => {
    for (const each of [controllerManager, apiServer, etcd]) await each.stop();
  };
  const access = {
    kubeconfig: kubeconfigFor(tokens.admin, 'kubeconfig'),
    token: tokens.admin,
    workerKubeconfig: kubeconfigFor(tokens.worker, 'credentials/worker.kubeconfig'),
    workerToken: tokens.worker,
  };
  try {
    for (const each of [etcd, apiServer, controllerManager]) await each.start();
  } catch (error) {
    await stop();
    throw error;
  }
  return { server, caFile, keyFile, ...access, etcdUrl, etcd, apiServer, controllerManager, stop };
}

/** Made anew for each control plane, since the certificate that the API server adds here lasts only a year. */
function createCredentials(folder: string) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const writeSecret = (name: string, content: string | Buffer) => {
    writeFileSync(join(folder, name), content, { mode: 0o600 });
    return join(folder, name);
  };
  const newToken = () => randomBytes(24).toString('hex');
  const tokens = { admin: newToken(), worker: newToken(), controllers: newToken() };
  const users = { admin: tokens.admin, curfew: tokens.worker, 'system:kube-controller-manager': tokens.controllers };
  const rows = Object.entries(users).map(([user, token]) => `${token},${user},${user},system:masters\n`);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return {
    tokens,
    tokenFile: writeSecret('tokens.csv', rows.join('')),
    signingKey: writeSecret('service-accounts.key', privateKey.export({ type: 'sec1', format: 'pem' })),
    caFile: join(folder, 'apiserver.crt'),
    keyFile: join(folder, 'apiserver.key'),
  };
}
