// Compares what the worker watches with Temporal's open workflows. That repairs a Terminate, a lost database, and
// any event that was missed while no worker ran.
import pLimit from 'p-limit';
import type { Execution } from '../../client/statuses.js';
import { PAUSED_MARK } from '../../model/fingerprint.js';
import type { Settings } from '../../model/settings.js';
import type { Kind, Subject } from '../../workflows/contract.js';
import type { ConfigWatcher } from './configmaps.js';
import type { NamespaceWatcher } from './namespaces.js';
import type { Nudger } from './nudger.js';

export interface Watched {
  namespaces: NamespaceWatcher;
  configs: ConfigWatcher;
  nudger: Nudger;
  settings: Settings;
}

/** Returns how many workflows it started, and how many it woke. */
export async function repair(
  { namespaces, configs, nudger, settings }: Watched,
  open: Execution[],
  isFirst: boolean,
): Promise<{ started: number; woken: number }> {
  const missing = (kind: Kind, names: string[], isWanted: (name: string) => boolean): (() => Subject | undefined)[] => {
    const running = new Set(open.filter(({ subject }) => subject.kind === kind).map(({ subject }) => subject.name));
    // Asked again when its turn comes, which with thousands to adopt can be minutes later.
    return names
      .filter((name) => !running.has(name) && isWanted(name))
      .map((name) => () => (isWanted(name) ? { kind, name } : undefined));
  };
  const toStart = [
    ...missing('namespace', namespaces.names(), (name) => namespaces.fingerprint(name) !== undefined),
    ...missing('finalizer', namespaces.names(), (name) => (namespaces.finalizeAt(name) ?? Infinity) <= Date.now()),
    ...missing('config', configs.names(), (name) => configs.has(name)),
  ];
  for (const name of namespaces.names()) {
    if ((namespaces.finalizeAt(name) ?? 0) > Date.now()) namespaces.scheduleFinalizer(name);
  }

  const isBehind = ({ subject: { kind, name }, seen, status }: Execution): boolean => {
    // These publish no fingerprint, and the settings that held them up may be what the restart changed.
    if (kind === 'finalizer' || kind === 'reaper') return isFirst && ['stuck', 'due', 'blocked'].includes(status.state);
    if (kind === 'config') return configs.synced && !configs.has(name);
    // One that has yet to see anything is about to look anyway.
    if (kind !== 'namespace' || !seen || !namespaces.synced) return false;
    return (settings.paused ? seen.replace(PAUSED_MARK, '') : seen) !== namespaces.fingerprint(name);
  };
  const toWake = open.filter(isBehind);
  namespaces.forgetSeen();

  // A few at a time, so that deadlines are not kept waiting behind a large adoption.
  const limit = pLimit(4);
  await Promise.all([
    ...toWake.map(({ subject }) => limit(() => nudger.send(subject, 'signal'))),
    ...toStart.map((wanted) =>
      limit(async () => {
        const subject = wanted();
        if (subject) await nudger.adopt(subject);
      }),
    ),
  ]).finally(() => limit.clearQueue());
  return { started: toStart.length, woken: toWake.length };
}
