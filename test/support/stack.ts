import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { connect } from '../../client/index.js';
import { spawnChild } from '../../sandbox/child.js';
import { installClusterResources } from '../../sandbox/cluster-resources.js';
import type { TemporalServerOptions } from '../../sandbox/temporal.js';
import { readAudit } from './audit.js';
import { isolatedEnv, launch, launchCli, MAIN } from './cli.js';
import { kubeClient } from './kube.js';
import { startProxy } from './proxy.js';
import { startAuditedPlane, startWipeableTemporal } from './servers.js';
import { until } from './wait.js';

export interface WorkerOptions {
  /** The content of its settings file. */
  settings?: object;
  args?: string[];
  env?: NodeJS.ProcessEnv;
  /** Another build's main.js. */
  main?: string;
  /** Whether to wait until it is ready. */
  wait?: boolean;
}

export interface StackOptions {
  /** Puts the fault-injecting proxy between workers and the API server. */
  proxy?: boolean;
  temporal?: Omit<TemporalServerOptions, 'dataDir'>;
  /** False gives Temporal as `curfew dev` runs it: one task queue partition, and 100 visibility calls a second. */
  productionLimits?: boolean;
  /** Installs the LifetimeRequest resource, its roles and policy, and the sleep policy, as `curfew dev` does. */
  clusterResources?: boolean;
  /** Controllers to run beside the sandbox's own, such as `horizontal-pod-autoscaler-controller`. */
  extraControllers?: string[];
}

/** A production server's defaults, which the development server and the sandbox override. */
const PRODUCTION_LIMITS = {
  'matching.numTaskqueueReadPartitions': 4,
  'matching.numTaskqueueWritePartitions': 4,
  'frontend.namespaceRPS.visibility': 10,
};

export type Stack = Awaited<ReturnType<typeof startStack>>;
export type TestWorker = Awaited<ReturnType<Stack['startWorker']>>;

/** A real control plane and Temporal on loopback, with clients for both. Workers are real processes. */
export async function startStack(options: StackOptions = {}) {
  // The library reads Temporal's variables and profile, which on this machine may point anywhere.
  for (const name of Object.keys(process.env)) if (name.startsWith('TEMPORAL_')) delete process.env[name];
  process.env.TEMPORAL_CONFIG_FILE = isolatedEnv().TEMPORAL_CONFIG_FILE;

  const dir = mkdtempSync(join(tmpdir(), 'curfew-test-'));
  const { productionLimits = true } = options;
  const dynamicConfig = { ...(productionLimits && PRODUCTION_LIMITS), ...options.temporal?.dynamicConfig };
  const [plane, temporal] = await Promise.all([
    startAuditedPlane({ dataDir: join(dir, 'cluster'), extraControllers: options.extraControllers }),
    startWipeableTemporal({ dataDir: join(dir, 'temporal'), ...options.temporal, dynamicConfig }),
  ]);
  if (options.clusterResources) await installClusterResources(plane.kubeconfig);
  const proxy = options.proxy ? await startProxy(plane) : undefined;
  const { address } = temporal;
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 1000 };
  const client = new Client({ connection: await Connection.connect({ address, channelArgs }) });
  const curfew = await connect({ address, cluster: 'default' });
  const env = { TEMPORAL_ADDRESS: address };
  const running = new Set<() => Promise<unknown>>();
  let workers = 0;

  async function startWorker({ settings = {}, args = [], main = MAIN, wait = true, ...rest }: WorkerOptions = {}) {
    const [config, logFile] = [join(dir, `worker-${++workers}.yaml`), join(dir, `worker-${workers}.log`)];
    writeFileSync(config, JSON.stringify(settings));
    const child = spawnChild({
      program: process.execPath,
      args: [main, 'worker', '--config', config, ...args],
      env: isolatedEnv({ ...env, KUBECONFIG: proxy?.kubeconfig ?? plane.workerKubeconfig, ...rest.env }),
      logFile,
    });
    const end = (signal: NodeJS.Signals) => (child.signal(signal), child.ended);
    const output = () => readFileSync(logFile, 'utf8');
    let over = false;
    void child.ended.then(() => (over = true));
    const worker = {
      pid: child.pid!,
      ended: child.ended,
      signal: (name: NodeJS.Signals) => child.signal(name),
      kill: () => end('SIGKILL'),
      stop: () => end('SIGTERM'),
      output,
      /** Its JSON log lines. */
      logs: () => [...output().matchAll(/^\{.*\}$/gm)].map(([line]) => JSON.parse(line)),
      async ready() {
        await until(() => over || output().includes('"msg":"ready'), { timeout: 90_000, what: 'the worker' });
        if (over) throw new Error(`the worker ended. ${child.logTail()}`);
      },
    };
    running.add(worker.kill);
    if (wait) await worker.ready();
    return worker;
  }

  return {
    dir,
    plane,
    temporal,
    /** Only with the `proxy` option. */
    proxy: proxy!,
    /** Kubernetes, as an admin. */
    kube: kubeClient(plane),
    /** Temporal's own client. */
    client,
    /** The library. */
    curfew,
    /** What points a command at this stack's Temporal. It has no cluster credentials. */
    env,
    startWorker,
    cli: (args: string[], extra: NodeJS.ProcessEnv = {}) => launchCli(args, { ...env, ...extra }).done,
    /** The command line with cluster credentials, as the audit log's user `curfew`. */
    operatorCli: (args: string[], extra: NodeJS.ProcessEnv = {}) =>
      launchCli(args, { ...env, KUBECONFIG: plane.workerKubeconfig, ...extra }).done,
    temporalCli: (args: string[]) => launch(temporal.program, args, env).done,
    audit: () => readAudit(plane.auditLog),
    async stop() {
      await Promise.all([...running].map((kill) => kill()));
      await Promise.all([curfew.close(), client.connection.close(), proxy?.stop()]);
      await Promise.all([temporal, plane.controllerManager, plane.apiServer, plane.etcd].map((each) => each.kill()));
      rmSync(dir, { recursive: true, force: true });
    },
  };
}
