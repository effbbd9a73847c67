/** Labels and annotations that users read or write. */
export const KEY = {
  ephemeral: 'curfew/ephemeral',
  timeout: 'curfew/timeout',
  grace: 'curfew/grace',
  failureGrace: 'curfew/failure-grace',
  keepUntil: 'curfew/keep-until',
  hold: 'curfew/hold',
  startedAt: 'curfew/started-at',
  run: 'curfew/run',
  doneAt: 'curfew/done-at',
  outcome: 'curfew/outcome',
  expiredAt: 'curfew/expired-at',
  drivers: 'curfew/drivers',
  owner: 'curfew/owner',
  link: 'curfew/link',
  reason: 'curfew/reason',
  driver: 'curfew/driver',
  driverContainer: 'curfew/driver-container',
  collect: 'curfew/collect',
  obsolete: 'curfew/obsolete',
  unusedSince: 'curfew/unused-since',
} as const;

/** Annotations that curfew keeps on a namespace for itself. */
export const BOOKKEEPING = {
  /** The last batch of requests written, so that a retry after a lost reply counts once. */
  applied: 'curfew/applied-request',
  /** The drivers that done-at covers. */
  covered: 'curfew/covered-drivers',
  /** The first driver of the run that failed, so that deleting it changes nothing. */
  failedDriver: 'curfew/failed-driver',
} as const;

export const NAMESPACE_LABS = {
  ephemeral: 'k8s.namespacelabs.dev/env-ephemeral',
  timeout: 'k8s.namespacelabs.dev/env-timeout',
  driver: 'k8s.namespacelabs.dev/namespace-driver',
  kind: 'k8s.namespacelabs.dev/kind',
  runtimeConfig: 'k8s.namespacelabs.dev/runtime-config',
  obsolete: 'k8s.namespacelabs.dev/object-obsolete',
} as const;

export const NAMESPACE_ANNOTATIONS: readonly string[] = [
  KEY.timeout,
  KEY.grace,
  KEY.failureGrace,
  KEY.keepUntil,
  KEY.hold,
  KEY.startedAt,
  KEY.run,
  KEY.doneAt,
  KEY.outcome,
  KEY.expiredAt,
  KEY.drivers,
  KEY.owner,
  KEY.link,
  KEY.reason,
  NAMESPACE_LABS.timeout,
];

// A label selector has no "or", so each pair takes two lists or watches.
export const DRIVER_SELECTORS: readonly string[] = [
  `${KEY.driver}=true`,
  `${NAMESPACE_LABS.driver}=true,!${KEY.driver}`,
];
export const CONFIG_SELECTORS: readonly string[] = [
  `${KEY.collect}=true`,
  `${NAMESPACE_LABS.kind}=runtime-config,!${KEY.collect}`,
];
