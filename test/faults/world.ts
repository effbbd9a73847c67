import { setTimeout as sleep } from 'node:timers/promises';
import { KubeError } from '../support/kube.js';
import type { Stack } from '../support/stack.js';
import { until } from '../support/wait.js';
import type { Ledger } from './ledger.js';
import type { Handle } from './workload/handle.js';

/** What the workload and the faults share. */
export interface World {
  stack: Stack;
  ledger: Ledger;
  /** Namespaces and reapers whose scripts are under way. */
  live: Set<Handle>;
  /** What writes in the proxy are waiting for. */
  delayed: Set<Promise<unknown>>;
  /** How many namespaces are waiting for their first `up`: a measure of the workers' backlog. */
  unanswered: number;
  /** Set when the faults have stopped: scripts skip what they can. */
  windingDown: boolean;
  /** How far the extensions that provoke the mutants reach. */
  provocationSpan: number;
  /** Counts a lifecycle that has begun. */
  began(kind: string): void;
}

export const SETTINGS = { timeout: 6000, grace: 2000, minAge: 4000 };

export const WORKER_SETTINGS = {
  allow: ['host-*'],
  protect: ['protected-*'],
  defaults: { timeout: `${SETTINGS.timeout}ms`, grace: `${SETTINGS.grace}ms` },
  configGc: { minAge: `${SETTINGS.minAge}ms` },
  watch: { timeout: '5s', repair: '3s' },
};

export const sleepUntil = (at: number) => sleep(Math.max(0, at - Date.now()));

/** For a proxy rule: the write goes on once `wait` is over. */
export async function holdBack({ delayed }: World, wait: Promise<unknown>) {
  delayed.add(wait);
  await wait;
  delayed.delete(wait);
}

/** Tries again through any fault. */
export const insist = <T>(what: string, attempt: () => T | Promise<T>) =>
  until(attempt, { timeout: 120_000, interval: 400, what });

/** Creates an object although the API server may die before it answers. `replaces` is the UID of a namesake. */
export function create(
  { stack: { kube } }: World,
  path: string,
  object: { metadata: { name: string } },
  replaces = '',
) {
  const { name } = object.metadata;
  return insist(`${path}/${name} to be created`, async () => {
    const { metadata } = await kube.post(path, object).catch((error: unknown) => {
      if (error instanceof KubeError && error.code === 409) return kube.get(`${path}/${name}`);
      throw error;
    });
    return metadata.uid !== replaces && metadata;
  });
}
