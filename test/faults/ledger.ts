// What the fault run asked for, what it was answered, and when. Times are milliseconds on the machine's one clock.

export interface Request {
  /** `finish` is a driver's end; `reap` starts a reaper. */
  type: 'up' | 'reap' | 'extend' | 'cancel' | 'resume' | 'expire' | 'done' | 'finish';
  /** `cluster` is a write to the API server, as with kubectl. */
  via: 'update' | 'signal' | 'cluster';
  sentAt: number;
  /** Absent if it failed or was refused, which does not prove that it had no effect. */
  ack?: {
    at: number;
    /** Temporal holds it, and no worker has said that it is applied. */
    stored?: boolean;
    /** The deadline in curfew's answer. */
    deadline?: number;
  };
  /** How long it asks for: the timeout, the lifetime or the extension. */
  span?: number;
  /** The time that it asks for. A `cancel` with none is for ever. */
  until?: number;
  /** It carries the token of a run that is over. */
  stale?: boolean;
  /** For `finish`: the driver's creationTimestamp. */
  driverCreatedAt?: number;
}

export interface Period {
  from: number;
  to: number;
}

/** One use of a namespace's name. */
export interface NamespaceLife {
  name: string;
  uid?: string;
  requests: Request[];
  /** While this lasted, every attempt to delete it failed, and so did the next. */
  undeletable?: Period;
  deletedByHand?: boolean;
}

export interface ReaperLife {
  name: string;
  namespace: string;
  /** The pods that its selector matches. */
  pods: { name: string; createdAt: number }[];
  requests: Request[];
}

export interface ConfigMapLife {
  name: string;
  namespace: string;
  createdAt: number;
  /** When a pod certainly named it, oldest first. No `to`: it still does. */
  uses: { from: number; to?: number }[];
}

/** It lists all that opted in: whatever else is in the cluster did not. */
export interface Ledger {
  settings: { timeout: number; grace: number; minAge: number };
  namespaces: NamespaceLife[];
  reapers: ReaperLife[];
  configMaps: ConfigMapLife[];
  /** When no worker process existed. */
  outages: Period[];
  /** From killing Temporal until it was back with an empty database. */
  wipes: Period[];
}

export function emptyLedger(settings: Ledger['settings']): Ledger {
  return { settings, namespaces: [], reapers: [], configMaps: [], outages: [], wipes: [] };
}
