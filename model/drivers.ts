import { deadlineOf, limitOf, type Outcome } from './deadline.js';
import { BOOKKEEPING, KEY, NAMESPACE_LABS } from './keys.js';
import { type Changes, controllerOf, createdAt, type Job, type Metadata, type Pod, type StringMap } from './objects.js';
import type { Reading } from './record.js';
import { digest } from './text.js';
import { floorSecond, formatTime } from './time.js';

export interface Driver {
  id: string;
  name: string;
  createdAt: number;
  state: 'active' | Outcome;
  /** Absent where the object does not show it. */
  finishedAt?: number;
}

function driver(metadata: Metadata, state: Driver['state'], finished?: string | null): Driver | undefined {
  if ((metadata.labels?.[KEY.driver] ?? metadata.labels?.[NAMESPACE_LABS.driver]) !== 'true') return undefined;
  const id = digest(metadata.uid).slice(-8);
  const finishedAt = finished ? Date.parse(finished) : undefined;
  return { id, name: metadata.name, createdAt: createdAt(metadata), state, finishedAt };
}

export function podDriver({ metadata, spec, status }: Pod): Driver | undefined {
  // A Job retries its failed pods, so only the Job knows when the run is over.
  if (controllerOf(metadata)?.startsWith('Job/')) return undefined;
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const named = metadata.annotations?.[KEY.driverContainer]?.trim();
  const exit = containers.find(({ name }) => name === named)?.state?.terminated;
  if (exit && !exit.exitCode) return driver(metadata, 'succeeded', exit.finishedAt);
  if (exit && spec?.restartPolicy !== 'OnFailure') return driver(metadata, 'failed', exit.finishedAt);

  if (status?.phase !== 'Succeeded' && status?.phase !== 'Failed') return driver(metadata, 'active');
  const exits = containers.flatMap(({ state }) => state?.terminated?.finishedAt ?? []);
  return driver(metadata, status.phase === 'Failed' ? 'failed' : 'succeeded', exits.toSorted().at(-1));
}

export function jobDriver({ metadata, status }: Job): Driver | undefined {
  const end = status?.conditions?.find((each) => each.status === 'True' && ['Complete', 'Failed'].includes(each.type));
  if (!end) return driver(metadata, 'active');
  return driver(metadata, end.type === 'Failed' ? 'failed' : 'succeeded', end.lastTransitionTime);
}

/** The drivers of the current run. */
export function countingDrivers(drivers: readonly Driver[], start: number): Driver[] {
  return drivers.filter((each) => each.createdAt >= floorSecond(start));
}

/**
 * Records that the run is done. Creation times are whole seconds, so the drivers that were already there in the
 * second of done-at are listed: only that tells them from one created a moment later.
 */
export function markDone(at: number, outcome: Outcome, drivers: readonly Driver[]): Changes {
  const covered = drivers.filter((each) => each.createdAt >= floorSecond(at)).map(({ id }) => id);
  return {
    [KEY.doneAt]: formatTime(at),
    [KEY.outcome]: outcome,
    [BOOKKEEPING.covered]: [formatTime(at), ...covered].join(' '),
  };
}

/** The drivers created since the run was last recorded as done. */
function uncovered(drivers: readonly Driver[], annotations: StringMap, doneAt: number | undefined): Driver[] {
  const [time = '', ...ids] = (annotations[BOOKKEEPING.covered] ?? '').split(' ');
  const since = doneAt ?? Date.parse(time);
  if (Number.isNaN(since)) return [...drivers];
  return drivers.filter((each) => each.createdAt >= floorSecond(since) && !ids.includes(each.id));
}

/** Reopens a run that was done, if a driver has been created since. */
export function reopen({ terms }: Reading, annotations: StringMap, drivers: readonly Driver[]): Changes {
  if (terms.doneAt === undefined || uncovered(drivers, annotations, terms.doneAt).length === 0) return {};
  // The deadline that people were told stands, even if the timeout is long past.
  const promised = deadlineOf({ ...terms, hold: undefined, expiredAt: undefined }).at;
  const raised = promised > (terms.keepUntil ?? -Infinity) && Number.isFinite(promised);
  return { [KEY.doneAt]: null, [KEY.outcome]: null, ...(raised && { [KEY.keepUntil]: formatTime(promised) }) };
}

/** Records failures, and the finish once the drivers are done. */
export function recordFinish(
  reading: Reading,
  annotations: StringMap,
  drivers: readonly Driver[],
  now: number,
): Changes {
  const { terms, driverMode } = reading;
  const failing = drivers.find(({ state }) => state === 'failed')?.name;
  const failed = annotations[BOOKKEEPING.failedDriver] ?? failing;
  const failure: Changes = failed === undefined ? {} : { [BOOKKEEPING.failedDriver]: failed };
  if (terms.doneAt !== undefined) return failing === undefined ? {} : { ...failure, [KEY.outcome]: 'failed' };

  // With `any`, the drivers from before a reopening would end the run again at once.
  const deciding = driverMode === 'any' ? uncovered(drivers, annotations, undefined) : drivers;
  const finished = deciding.filter(({ state }) => state !== 'active');
  if (finished.length === 0 || (driverMode === 'all' && finished.length < deciding.length)) return failure;

  const limit = limitOf(terms).at;
  const inTime = ({ finishedAt = now }: Driver): boolean => finishedAt <= limit;
  const capped = driverMode === 'any' ? finished.some(inTime) : finished.every(inTime);
  const at = Math.max(terms.start, capped ? Math.min(now, limit) : now);
  return { ...failure, ...markDone(at, failed === undefined ? 'succeeded' : 'failed', drivers) };
}
