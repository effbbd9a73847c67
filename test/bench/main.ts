// npm run bench [-- SCENARIO...]. Each scenario has servers of its own, and its figures are ratios within one run.
import { writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { type Stack, startStack } from '../support/stack.js';
import { drawChart } from './chart.js';
import { measureCommand } from './command.js';
import { measureFailover } from './failover.js';
import { measureLateness } from './lateness.js';
import { measureScale } from './scale.js';

const CHART = new URL('../../docs/lateness.svg', import.meta.url);
const curves: Parameters<typeof drawChart>[0] = {};

/** A figure, and whether it reaches its target. */
function row(what: string, value: number, target: { atLeast?: number; atMost?: number }) {
  const { atLeast = -Infinity, atMost = Infinity } = target;
  const goal = target.atLeast === undefined ? `at most ${atMost}` : `at least ${atLeast}`;
  return `  ${value >= atLeast && value <= atMost ? 'met   ' : 'MISSED'}  ${what}: ${Number(value.toFixed(2))} (${goal})`;
}

const SCENARIOS: Record<string, (stack: Stack) => Promise<[details: object, ...rows: string[]]>> = {
  async spread(stack) {
    const result = (curves['200 deadlines over 60 s'] = await measureLateness(stack, 'spread', 200, 60_000));
    const { curfew, poller } = result;
    return [
      result,
      row("the poller's p99 over curfew's", poller.p99 / curfew.p99, { atLeast: 50 }),
      row("the poller's p50 over curfew's", poller.p50 / curfew.p50, { atLeast: 100 }),
      row('least lateness in ms', curfew.min, { atLeast: 0 }),
    ];
  },
  async burst(stack) {
    const result = (curves['300 deadlines at one instant'] = await measureLateness(stack, 'burst', 300, 0));
    return [result, row("curfew's p99 over the floor's", result.curfew.p99 / result.floor.p99, { atMost: 6 })];
  },
  async scale(stack) {
    const result = await measureScale(stack);
    const { requestsPerMinute, rssMegabytes, adoption, wokenByRestart } = result;
    const [small, large] = adoption.map(({ count, seconds }) => seconds / count);
    const growth = (when: 'peak' | 'now') => rssMegabytes[10_000][when] / rssMegabytes[1000][when];
    return [
      result,
      row('API requests a minute with 1,000 waiting', requestsPerMinute[1000], { atMost: 5 }),
      row('peak RSS with 10,000 over that with 1,000', growth('peak'), { atMost: 1.5 }),
      row('RSS at rest with 10,000 over that with 1,000', growth('now'), { atMost: 1.5 }),
      row('time to adopt one, among 10,000 over among 1,000', large! / small!, { atMost: 1.25 }),
      row('workflows woken by a restart', wokenByRestart, { atMost: 100 }),
    ];
  },
  async failover(stack) {
    const result = await measureFailover(stack);
    return [result, row('worst lateness in s after kill -9 of one of two workers', result.max / 1000, { atMost: 3 })];
  },
  async command(stack) {
    const result = await measureCommand(stack);
    return [
      result,
      row("`curfew extend` over a minimal client's wall time", result.curfew / result.minimal, { atMost: 1.3 }),
    ];
  },
};

const chosen = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SCENARIOS);
const unknown = chosen.find((name) => !Object.hasOwn(SCENARIOS, name));
if (unknown !== undefined) {
  console.error(`error: there is no scenario ${unknown}. There are: ${Object.keys(SCENARIOS).join(', ')}.`);
  process.exit(2);
}

console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Node ${process.version}`);
for (const name of chosen) {
  console.log(`\n${name}`);
  const stack = await startStack();
  const [details, ...rows] = await SCENARIOS[name]!(stack).finally(() => stack.stop());
  console.log(
    `  ${JSON.stringify(details, (key, value) => (key === 'samples' ? undefined : value))}\n${rows.join('\n')}`,
  );
}
if (Object.keys(curves).length === 2) {
  writeFileSync(CHART, drawChart(curves));
  console.log('\ndrew docs/lateness.svg');
}
