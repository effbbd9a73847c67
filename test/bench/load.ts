// Namespaces with exact deadlines, and how late their DELETEs reached the API server.
import pLimit from 'p-limit';
import { EPHEMERAL } from '../support/objects.js';
import type { Stack } from '../support/stack.js';
import { until } from '../support/wait.js';

export interface Due {
  name: string;
  deadline: number;
}

/** The annotation that the rivals read. curfew does not see their namespaces. */
export const RIVAL_KEY = 'bench/deadline';

export function schedule(prefix: string, count: number, first: number, spread: number): Due[] {
  return Array.from({ length: count }, (_, index) => ({
    name: `${prefix}-${index}`,
    deadline: first + Math.round((index * spread) / count),
  }));
}

export async function createNamespaces({ kube }: Stack, load: Due[], forCurfew: boolean) {
  await pLimit(16).map(load, ({ name, deadline }) => {
    const at = new Date(deadline).toISOString();
    const metadata = forCurfew
      ? { labels: EPHEMERAL, annotations: { 'curfew/timeout': '1s', 'curfew/keep-until': at } }
      : { annotations: { [RIVAL_KEY]: at } };
    return kube.post('/api/v1/namespaces', { metadata: { name, ...metadata } });
  });
}

export async function countWorkflows({ client }: Stack, condition = "CurfewState = 'waiting'") {
  const query = `WorkflowType = 'namespaceLifecycle' AND ExecutionStatus = 'Running' AND ${condition}`;
  return (await client.workflow.count(query)).count;
}

export const untilWaiting = (stack: Stack, count: number, timeout = 900_000) =>
  until(async () => (await countWorkflows(stack)) >= count, { timeout, interval: 500, what: `${count} adoptions` });

/** Milliseconds from each deadline to its accepted DELETE, in the order of the load. */
export function latenessOf(stack: Stack, load: Due[]) {
  const measure = () => {
    const deletes = stack
      .audit()
      .filter((each) => each.verb === 'delete' && each.resource === 'namespaces' && each.code < 300);
    const received = new Map(deletes.toReversed().map((each) => [each.name, each.receivedAt]));
    const lateness = load.map(({ name, deadline }) => received.get(name)! - deadline);
    return !lateness.some(Number.isNaN) && lateness;
  };
  return until(measure, { timeout: 300_000, interval: 500, what: 'every DELETE' });
}

/** The namespace controller works on for a while after a load, and the next one must not pay for that. */
export async function untilQuiet(stack: Stack) {
  const isEmpty = async () => (await stack.kube.list('/api/v1/namespaces')).length <= 4;
  await until(isEmpty, { timeout: 900_000, interval: 2000 });
  await until(async () => (await countWorkflows(stack, "WorkflowId != ''")) === 0, { timeout: 300_000, interval: 500 });
}

export function percentile(values: number[], fraction: number) {
  return values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(fraction * values.length) - 1)]!;
}

export const summarise = (values: number[]) => ({
  min: percentile(values, 0),
  p50: percentile(values, 0.5),
  p99: percentile(values, 0.99),
  max: percentile(values, 1),
});
