// Temporal's native runtime: one for the process, with its logs and metrics led into ours.
import { fileURLToPath } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { defaultSinks, type LogLevel, Runtime, Worker, type WorkerOptions } from '@temporalio/worker';
import { globalHandlers } from '@temporalio/worker/lib/workflow/vm-shared';
import type { Released } from '../../model/environment/sleep.js';
import { messageOf } from '../../model/values/text.js';
import { taskQueueOf } from '../../model/contract.js';
import { fromStored } from '../../workflows/stored/payloads.js';
import type { WorkerConnection } from './connection.js';
import type { Logger } from '../logging/logger.js';

/**
 * Takes workflows' log lines past the runtime, which holds each for up to 200 ms to sort it. An audit line is then
 * written before its workflow task completes, so a crash can repeat a line but cannot lose one.
 */
let sinks: WorkerOptions['sinks'];

/** `metricsAddress` is where the SDK serves its own metrics, for /metrics to pass on. */
export function installRuntime(logger: Logger, metricsAddress: string | undefined): void {
  // Left alone, V8 lets a busy heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=40');
  // A burst is over in seconds, so inlining costs the compiler's threads more than it saves the worker.
  setFlagsFromString('--no-turbo-inlining');
  const log = (level: LogLevel, message: string, meta: Record<string, unknown> = {}): void => {
    const { sdkComponent, workflowId, audit, error, event, kind, name, namespace, resource } = meta;
    const { uid, team, deadline, requester, verified } = meta;
    // The SDK's own progress is noise at the level at which the audit log is read.
    const method = level === 'ERROR' ? 'error' : level === 'WARN' ? 'warn' : audit ? 'info' : 'debug';
    // The SDK fills in its own namespace, which is Temporal's.
    const where = kind === 'reaper' ? { namespace } : kind === 'object' ? { resource, namespace } : {};
    const line = { audit, event, kind, name, ...where, uid, team, deadline, requester, verified, workflowId };
    if (audit) logger[method](line, message);
    else logger[method]({ component: sdkComponent, workflowId }, error ? `${message}: ${messageOf(error)}` : message);
  };
  const at = (level: LogLevel) => (message: string, meta?: Record<string, unknown>) => log(level, message, meta);
  const ours = { log, trace: at('TRACE'), debug: at('DEBUG'), info: at('INFO'), warn: at('WARN'), error: at('ERROR') };
  sinks = defaultSinks(ours);
  Runtime.install({
    logger: ours,
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: metricsAddress === undefined ? undefined : { prometheus: { bindAddress: metricsAddress } },
    },
  });
}

/** Turns off two debugging aids that are most of a workflow task's cost. The SDK has no option for either. */
function dropDebuggingAids(worker: Worker): void {
  // A stack trace for every promise, which serves only the Web UI's Call Stack tab.
  globalHandlers.uninstall();
  // A new thread for every call into a workflow, to end code that never yields. It also trips when the process was
  // only frozen, and Node 20 then aborts. Such code would stop /healthz from answering, which gets the pod restarted.
  Object.assign(worker['workflowCreator']!, { isolateExecutionTimeoutMs: undefined });
}

export async function createWorker(
  connection: WorkerConnection,
  cluster: string,
  activities: object,
  onReleased: (released: Released) => void,
): Promise<Worker> {
  const worker = await Worker.create({
    connection: connection.native,
    namespace: connection.namespace,
    taskQueue: taskQueueOf(cluster),
    activities,
    sinks: { ...sinks, sleep: { released: { fn: (_: unknown, released: Released) => onReleased(released) } } },
    // An activity that was pending at an upgrade has its input in the older shape.
    interceptors: {
      activity: [
        () => ({ inbound: { execute: (input, next) => next({ ...input, args: input.args.map(fromStored) }) } }),
      ],
    },
    workflowBundle: { codePath: fileURLToPath(new URL('../../workflow-bundle.js', import.meta.url)) },
    // Runs workflows on this thread. One of their own loads the SDK a second time, and copies every task both ways.
    debugMode: true,
    // A dead worker's workflows move to another after this long. Queries wait as long, and a client's give up after 4 s.
    stickyQueueScheduleToStartTimeout: '2s',
    // Each takes about 140 KB, and most only wait. The others are replayed from their short histories when they wake.
    maxCachedWorkflows: 150,
    // Few enough that each task ends well inside its timeout when many deadlines fall together.
    maxConcurrentWorkflowTaskExecutions: 40,
    // By default one poller serves the shared queue, which has four partitions on a production server.
    maxConcurrentWorkflowTaskPolls: 20,
    nonStickyToStickyPollRatio: 0.5,
    // Each waiting reaper holds a slot, and must not keep a request from being written.
    maxConcurrentActivityTaskExecutions: 10_000,
    // A heartbeat is how a long activity hears that a request has arrived.
    maxHeartbeatThrottleInterval: '500ms',
    shutdownGraceTime: '2s',
    shutdownForceTime: '8s',
  });
  dropDebuggingAids(worker);
  return worker;
}
