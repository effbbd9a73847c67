import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { spawnChild } from '../../sandbox/child.js';
import { freePort } from '../../sandbox/loopback.js';
import { findCondaProgram } from './servers.js';
import { until } from './wait.js';

export type Prometheus = Awaited<ReturnType<typeof startPrometheus>>;

/** A real Prometheus on loopback, which scrapes whatever the test sets. */
export async function startPrometheus(dir: string) {
  const series = new Map<string, number>();
  const exporter = createServer((_, response) => {
    response.setHeader('content-type', 'text/plain; version=0.0.4');
    response.end([...series].map(([name, value]) => `${name} ${value}\n`).join(''));
  });
  await once(exporter.listen(0, '127.0.0.1'), 'listening');
  const targets = [`127.0.0.1:${(exporter.address() as AddressInfo).port}`];
  const config = join(dir, 'prometheus.yaml');
  const job = { job_name: 'test', scrape_interval: '1s', static_configs: [{ targets }] };
  writeFileSync(config, JSON.stringify({ scrape_configs: [job] }));

  const program = await findCondaProgram('prometheus', 'prometheus');
  const address = `127.0.0.1:${await freePort()}`;
  const child = spawnChild({
    program,
    args: [`--config.file=${config}`, `--storage.tsdb.path=${join(dir, 'tsdb')}`, `--web.listen-address=${address}`],
    env: {},
    logFile: join(dir, 'prometheus.log'),
  });
  const url = `http://${address}`;
  return {
    url,
    /** Returns once Prometheus has scraped it. */
    async set(name: string, value: number) {
      series.set(name, value);
      const query = `${url}/api/v1/query?${new URLSearchParams({ query: `${name} == ${value}` }).toString()}`;
      await until(async () => JSON.parse(await (await fetch(query)).text()).data.result.length, { interval: 250 });
    },
    async stop() {
      exporter.close().closeAllConnections();
      child.signal('SIGKILL');
      await child.ended;
    },
  };
}
