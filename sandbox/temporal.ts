import { mkdirSync } from 'node:fs';
import { resolve } from 'node:path';
import { answers, freePort, LOOPBACK } from './loopback.js';
import { findPrograms } from './programs.js';
import { Server, type ServerSpec } from './server.js';

export interface TemporalServerOptions {
  dataDir: string;
  /** Default: a free one. */
  port?: number;
  /** Without it, there is no Web UI. */
  uiPort?: number;
  /** Extra `--dynamic-config-value`s, such as `{ 'limit.historyCount.suggestContinueAsNew': 50 }`. */
  dynamicConfig?: Record<string, unknown>;
  onCrash?: ServerSpec['onCrash'];
}

export interface Temporal extends Server {
  address: string;
  /** Undefined without the Web UI. */
  uiUrl: string | undefined;
  /** The path of Temporal's own CLI. */
  program: string;
}

/** Starts a real Temporal server on loopback, with the namespace `default` and a SQLite file in `dataDir`. */
export async function startTemporal(options: TemporalServerOptions): Promise<Temporal> {
  const { temporal: program } = await findPrograms(['temporal']);
  mkdirSync(options.dataDir, { recursive: true, mode: 0o700 });
  const database = resolve(options.dataDir, 'temporal.db');
  const port = options.port ?? (await freePort());
  const httpPort = await freePort();
  const { uiPort } = options;
  const uiUrl = uiPort === undefined ? undefined : `http://${LOOPBACK}:${uiPort}`;
  const dynamicConfig = {
    'frontend.enableServerVersionCheck': false,
    // On one machine, more partitions of a task queue only forward tasks to each other.
    'matching.numTaskqueueReadPartitions': 1,
    'matching.numTaskqueueWritePartitions': 1,
    ...options.dynamicConfig,
  };

  const server = new Server({
    name: 'Temporal',
    program,
    args: [
      'server',
      'start-dev',
      `--ip=${LOOPBACK}`,
      `--port=${port}`,
      `--http-port=${httpPort}`,
      `--metrics-port=${await freePort()}`,
      uiUrl ? `--ui-port=${uiPort}` : '--headless',
      `--db-filename=${database}`,
      '--sqlite-pragma=journal_mode=WAL',
      '--sqlite-pragma=synchronous=NORMAL',
      ...Object.entries(dynamicConfig).map(([key, value]) => `--dynamic-config-value=${key}=${JSON.stringify(value)}`),
    ],
    // Later versions of the Web UI fetch a news feed.
    env: { TEMPORAL_DISABLE_NEWS_FETCH: 'true' },
    logFile: resolve(options.dataDir, 'temporal.log'),
    isReady: async () =>
      (await answers(`http://${LOOPBACK}:${httpPort}/api/v1/namespaces/default/workflow-count`)) &&
      (!uiUrl || (await answers(uiUrl))),
    onCrash: options.onCrash,
  });
  await server.start();

  return Object.assign(server, { address: `${LOOPBACK}:${port}`, uiUrl, program });
}
