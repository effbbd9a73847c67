// Temporal's native runtime: one for the process, with its logs and metrics led into ours.
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { type LogLevel, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import type { Activities } from '../activities/index.js';
import type { TemporalTarget } from '../client/temporal.js';
import { messageOf } from '../model/text.js';
import { taskQueueOf } from '../workflows/contract.js';
import type { Logger } from './logger.js';

/** `metricsAddress` is where the SDK serves its own metrics, for /metrics to pass on. */
export function installRuntime(logger: Logger, metricsAddress: string | undefined): void {
  // Left alone, V8 lets a busy heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=40');
  const log = (level: LogLevel, message: string, meta: Record<string, unknown> = {}): void => {
    const { sdkComponent, workflowId, audit, error, event, kind, name, namespace, uid, deadline, requester } = meta;
    // The SDK's own progress is noise at the level at which the audit log is read.
    const method = level === 'ERROR' ? 'error' : level === 'WARN' ? 'warn' : audit ? 'info' : 'debug';
    // The SDK fills in its own namespace, which is Temporal's.
    const where = kind === 'reaper' ? { namespace } : {};
    if (audit) logger[method]({ audit, event, kind, name, ...where, uid, deadline, requester, workflowId }, message);
    else logger[method]({ component: sdkComponent, workflowId }, error ? `${message}: ${messageOf(error)}` : message);
  };
  const at = (level: LogLevel) => (message: string, meta?: Record<string, unknown>) => log(level, message, meta);
  Runtime.install({
    logger: { log, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') },
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: metricsAddress === undefined ? undefined : { prometheus: { bindAddress: metricsAddress } },
    },
  });
}

export interface RunningWorker {
  /** Settles when the worker has stopped, and rejects if it broke. */
  stopped: Promise<void>;
  stop(): void;
}

/**
 * The SDK ends workflow code that runs for 5 s. A worker that is frozen that long trips it too, and Node 20 then
 * aborts on a corrupt async stack. The option is not in the SDK's types, but is passed through.
 */
const PATIENT_WATCHDOG: object = { isolateExecutionTimeout: '60s' };

export async function startWorker(
  target: TemporalTarget,
  cluster: string,
  activities: Activities,
): Promise<RunningWorker> {
  const connection = await NativeConnection.connect(target.connection);
  const worker = await Worker.create({
    connection,
    namespace: target.namespace,
    taskQueue: taskQueueOf(cluster),
    activities,
    workflowBundle: { codePath: fileURLToPath(new URL('../workflow-bundle.js', import.meta.url)) },
    // A dead worker's workflows move to another after this long. With less, a rush of deadlines moves them too.
    stickyQueueScheduleToStartTimeout: '2s',
    // Memory then stays flat however many wait; the others are replayed from their short histories.
    maxCachedWorkflows: 400,
    // Few enough that each task ends well inside its timeout when many deadlines fall together.
    maxConcurrentWorkflowTaskExecutions: 40,
    // Each waiting reaper holds a slot, and must not keep a request from being written.
    maxConcurrentActivityTaskExecutions: 10_000,
    // A heartbeat is how a long pass hears that a request has arrived.
    maxHeartbeatThrottleInterval: '500ms',
    ...PATIENT_WATCHDOG,
    shutdownGraceTime: '2s',
    shutdownForceTime: '8s',
  }).catch(async (error: unknown) => {
    await connection.close();
    throw error;
  });
  return {
    stopped: worker.run().finally(() => connection.close().catch(() => {})),
    stop() {
      if (worker.getState() === 'RUNNING') worker.shutdown();
    },
  };
}
