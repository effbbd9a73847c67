// What curfew may touch. Activities ask here before each write, whoever started the workflow.
import { readField } from '../kubernetes/annotations.js';
import { KEY, NAMESPACE_LABS } from '../kubernetes/keys.js';
import { createdAt, type Metadata } from '../kubernetes/objects.js';
import { DAY } from '../values/duration.js';
import { matchesAny } from '../values/glob.js';
import { parseHours } from '../values/hours-parser.js';
import { type Expiry, isShielded, readDialects, readPropagation, readStart } from './dialects.js';
import { excludesKind, includesKind, isNamespaceKind, kindName, NAMESPACE_KIND } from './kinds.js';
import { mergeNotify } from './notify.js';
import { hasCopiedAnnotations, ownKeysOf } from './own-keys.js';
import { fillPullRequest } from './pull-request.js';
import {
  type About,
  decidingMatches,
  environmentOf,
  holidaysOf,
  type Identified,
  matchOf,
  mayGiveLifetime,
  namespaceOf,
  settingOf,
} from './rules.js';
import { givesSleep, hasLifetime, letsKeysCount, type Rule, type Settings } from './settings.js';
import { sleepTermsOf } from './sleep-terms.js';
import type { Terms } from './terms.js';

export type { About, Terms };

export const BUILT_IN = ['default', 'kube-*', 'openshift', 'openshift-*'];

/** The longest overdue grace that a rule's lifetime gives by default. */
const RULE_OVERDUE_GRACE = DAY;

export type Ownership = { terms: Terms } & (
  | { type: 'managed' }
  /** A namespace that has not opted in, but the settings let `up`, reapers and finalizers work in it. */
  | { type: 'allowed' }
  /** Protection beats opting in. Only a Namespace's own keys count as opting in here. */
  | { type: 'protected'; optedIn: boolean; reason: string }
  | { type: 'foreign'; reason: string }
);

/**
 * Is this object ours, and on what terms? It is ours by a lifetime, from its own keys or from a rule, or as a
 * Namespace by its label. The annotations that curfew writes do not opt it in.
 */
export function ownershipOf(metadata: Identified, settings: Settings, about: About = {}): Ownership {
  const { name } = metadata;
  const { kind = NAMESPACE_KIND } = about;
  const isNamespace = isNamespaceKind(kind);
  const label = ephemeralLabelOf(metadata);
  const hasOptedOut = label !== undefined && label !== 'true';
  const protection = protectionOf(metadata, settings, about);
  const isExempt = protection !== undefined || hasOptedOut;

  const matches = isExempt ? [] : decidingMatches(settings.rules, metadata, about);
  const rules = matches.flatMap(({ rule, problem }) => (problem === undefined ? rule : []));
  const isListed = isNamespace ? !excludesKind(settings.kinds, kind) : includesKind(settings.kinds, kind);
  const isOpenedByRule = matches.some(({ rule }) => letsKeysCount(rule));
  const keysCount = isListed || isOpenedByRule;
  const terms = termsOf(metadata, keysCount ? settings : { ...settings, dialects: [] }, about, rules);

  // Where no rule matches, a Namespace needs the label beside its timeout.
  const timeoutCounts = isNamespace ? isOpenedByRule : keysCount;
  const byKeys =
    terms.expiry !== undefined ||
    (isNamespace && label === 'true') ||
    (isNamespace && timeoutCounts && metadata.annotations?.[KEY.idle] !== undefined) ||
    (timeoutCounts && ownKeysOf(metadata, kind).annotations?.[KEY.timeout] !== undefined);
  const byRule = mayGiveLifetime(matches) && !isShielded(metadata, settings.dialects);
  const problem = matches.find((match) => match.problem !== undefined)?.problem;
  if (isNamespace) {
    const hasLifetimeForSure = byKeys || (byRule && problem === undefined);
    const sleep = isExempt ? undefined : sleepTermsOf(metadata, settings, rules, hasLifetimeForSure);
    // It stays awake while it is not known which rule gives its sleep.
    const doubt = matches.find((match) => match.problem !== undefined && givesSleep(match.rule))?.problem;
    terms.sleep = doubt ? { problem: doubt } : (sleep ?? (mustBeWoken(metadata, settings) ? {} : undefined));
  }

  if (protection !== undefined) {
    return { type: 'protected', terms, optedIn: isNamespace && byKeys && !hasOptedOut, reason: protection };
  }
  if (hasOptedOut) {
    return { type: 'foreign', terms, reason: `${name} has opted out: its ephemeral label is not "true".` };
  }
  if (byKeys || byRule) return { type: 'managed', terms: problem === undefined ? terms : { ...terms, problem } };
  if (isNamespace && matchesAny(settings.allow, name)) return { type: 'allowed', terms };
  const advice = isNamespace
    ? `Label it ${KEY.ephemeral}=true, or add it to the worker's allow list.`
    : `No rule gives it a lifetime, and ${keysCount ? `it has no ${KEY.timeout} of its own` : `kinds does not list ${kindName(kind)}`}.`;
  return { type: 'foreign', terms, reason: `${name} has not opted in. ${advice}` };
}

/** One that this release put to sleep keeps its workflow until it is awake. Another release's is left to that one. */
function mustBeWoken(metadata: Identified, settings: Settings): boolean {
  const state = readField(metadata, 'sleepState');
  return state !== undefined && (state.cluster ?? settings.cluster) === settings.cluster;
}

function termsOf(metadata: Identified, settings: Settings, about: About, rules: readonly Rule[]): Terms {
  const { kind = NAMESPACE_KIND } = about;
  const { defaults } = settings;
  const own = ownKeysOf(metadata, kind);
  // A copy of the start counts too: it can only make the deadline later.
  const start = readStart(metadata, settings.startAnnotation);
  const lifetime = rules.find(hasLifetime);
  const maxLifetime = settingOf(rules, 'maxLifetime') ?? settings.maxLifetime;
  const timeoutWithIdle = lifetime?.timeout ?? maxLifetime ?? Infinity;
  const timeout = lifetime ? timeoutWithIdle : defaults.timeout;
  const standIn =
    lifetime && !isShielded(metadata, settings.dialects) ? ruleExpiry(metadata, timeout, start.startedAt) : undefined;
  const dialects = readDialects(own, settings.dialects, { startedAt: start.startedAt, standIn });
  const expiry = dialects.expiry === standIn ? undefined : dialects.expiry;
  const hasOwnLifetime = expiry ?? own.annotations?.[KEY.timeout] ?? own.annotations?.[NAMESPACE_LABS.timeout];
  const rule = hasOwnLifetime === undefined ? lifetime?.name : undefined;
  const { propagation, warnings } = readPropagation(own, settings.dialects);
  const idle = (rule !== undefined && lifetime?.idle) || undefined;
  const ruleLifetime = rule === undefined ? Infinity : Math.min(timeout, idle ?? Infinity);
  const isCopied = hasCopiedAnnotations(metadata, kind);
  const notifying = rules.filter(({ notify }) => notify !== null);
  const timing = rules.find(({ deleteDuring }) => deleteDuring !== null);
  const stepsOf = (name: string): string[] => environmentOf(name, settings.rules, 'teardown').map((step) => step.name);
  return {
    timeout,
    environment: isNamespaceKind(kind) ? { idle, timeoutWithIdle, steps: stepsOf(metadata.name) } : undefined,
    rule,
    expiry,
    grace: settingOf(rules, 'grace') ?? defaults.grace,
    failureGrace: settingOf(rules, 'failureGrace'),
    overdueGrace: settingOf(rules, 'overdueGrace') ?? defaults.overdueGrace ?? undefined,
    ruleGrace: ruleLifetime === Infinity ? undefined : Math.min(ruleLifetime, RULE_OVERDUE_GRACE),
    countsFromMatch: (ruleLifetime < Infinity && lifetime?.when !== null) || undefined,
    maxLifetime,
    warnBefore: mergeNotify(notifying.map(({ notify }) => notify)).before ?? settings.notify.before ?? undefined,
    notifyRules: notifying.length > 0 ? notifying.map(({ name }) => name) : undefined,
    deleteDuring: timing?.deleteDuring
      ? parseHours(timing.deleteDuring, holidaysOf(timing, rules, settings))
      : undefined,
    ...(isNamespaceKind(kind) && namespaceTermsOf(metadata, settings, rules)),
    startedAt: start.startedAt,
    startProblem: start.startProblem,
    hasCopiedTimeout: isCopied || metadata.annotations?.[KEY.timeout] !== own.annotations?.[KEY.timeout] || undefined,
    hasCopiedAnnotations: isCopied || undefined,
    propagation,
    warnings: [...dialects.warnings, ...warnings],
  };
}

function namespaceTermsOf(metadata: Identified, settings: Settings, rules: readonly Rule[]): Partial<Terms> {
  const { name } = metadata;
  const linking = rules.find(({ pullRequest }) => pullRequest !== null);
  return {
    pullRequest: linking?.pullRequest ? fillPullRequest(linking.pullRequest, linking.names, name) : undefined,
    team: teamOf(metadata, settings),
  };
}

/** The team of a namespace, and so of the objects in it. */
export function teamOf({ labels = {} }: Pick<Metadata, 'labels'>, { teamLabel }: Settings): string | undefined {
  return (Object.hasOwn(labels, teamLabel) && labels[teamLabel]) || undefined;
}

function ruleExpiry(metadata: Identified, timeout: number, startedAt = -Infinity): Expiry {
  const runStart = readField(metadata, 'startedAt');
  return { at: Math.max(createdAt(metadata), startedAt, runStart ?? -Infinity) + timeout, source: 'a rule' };
}

export function isProtectedByOperator(namespace: string, { protect, only }: Settings): boolean {
  return matchesAny(protect, namespace) || (only.length > 0 && !matchesAny(only, namespace));
}

/** `allow` must name `default` exactly: `allow: ["*"]` does not open it. */
function isOpenDefault(namespace: string, settings: Settings): boolean {
  return namespace === 'default' && settings.allow.includes('default') && !isProtectedByOperator(namespace, settings);
}

/** Why keys and rules do nothing on this object, if its namespace is protected. */
function protectionOf(metadata: Identified, settings: Settings, { kind = NAMESPACE_KIND }: About): string | undefined {
  const namespace = namespaceOf(metadata, kind);
  if (!namespace || !(matchesAny(BUILT_IN, namespace) || isProtectedByOperator(namespace, settings))) return undefined;
  if (isNamespaceKind(kind)) return `${namespace} is protected, so curfew never deletes it or reaps in it.`;
  if (isOpenDefault(namespace, settings)) return undefined;
  return `${metadata.name} is in the protected namespace ${namespace}, so curfew never deletes it.`;
}

/** Every rule whose conditions hold, in order, also those that an earlier one beats. None where it is protected. */
export function matchingRules(metadata: Identified, settings: Settings, about: About = {}): Rule[] {
  if (protectionOf(metadata, settings, about) !== undefined) return [];
  return settings.rules.filter((rule) => {
    const match = matchOf(rule, metadata, about);
    return match !== undefined && match.problem === undefined;
  });
}

/** Whether it has a lifecycle workflow. A protected one does too, to say that it stays, and so does one that sleeps. */
export function hasOptedIn(ownership: Ownership): boolean {
  return ownership.type === 'managed' || (ownership.type === 'protected' && ownership.optedIn) || onlySleeps(ownership);
}

/** Whether a namespace has a workflow only to sleep and wake. It has no lifetime, so nothing may delete it. */
export function onlySleeps({ type, terms }: Ownership): boolean {
  return type !== 'managed' && terms.sleep !== undefined;
}

/** Why curfew may not adopt, reap in or finalize it; undefined if it may. */
export function whyOffLimits(ownership: Ownership): string | undefined {
  return 'reason' in ownership ? ownership.reason : ownership.terms.problem;
}

export function whyNoReaping(metadata: Metadata, settings: Settings, about?: About): string | undefined {
  return isOpenDefault(metadata.name, settings) ? undefined : whyOffLimits(ownershipOf(metadata, settings, about));
}

/** Any value but `true` opts out. */
export function ephemeralLabelOf({ labels }: Pick<Metadata, 'labels'>): string | undefined {
  return labels?.[KEY.ephemeral] ?? labels?.[NAMESPACE_LABS.ephemeral];
}
