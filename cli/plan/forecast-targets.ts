// What a worker with these settings would do with each namespace and object, by the same rules. It only reads.
import pLimit from 'p-limit';
import { ForgeClient } from '../../activities/forges/client.js';
import { probeActivity } from '../../activities/probes/idle.js';
import { readClaimContexts } from '../../activities/probes/claims.js';
import { findCopies } from '../../activities/probes/copies.js';
import { downscalerProblem } from '../../activities/shared/downscaler.js';
import { listDrivers } from '../../activities/shared/drivers.js';
import type { KubeClient } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { NAMESPACES } from '../../kube/resources.js';
import { finalizePolicyFor, getsFinalizer } from '../../model/cleaners/finalization.js';
import { decide } from '../../model/decide.js';
import { type KubeObject, type Metadata, type Namespace, withChanges } from '../../model/kubernetes/objects.js';
import { encode, readField } from '../../model/kubernetes/annotations.js';
import { withAnswer } from '../../model/kubernetes/pull-request.js';
import { byLongest, type Cover, coverOf } from '../../model/lifecycle/cover.js';
import { disclosed, pullRequestOf, seenOf } from '../../model/lifecycle/pull-request.js';
import {
  type BreakerState,
  type LifecycleState,
  type Situation,
  STATE_VERSION,
} from '../../model/lifecycle/situation.js';
import { mergeDrivers } from '../../model/kubernetes/drivers.js';
import { coversOthers, summarise } from '../../model/lifecycle/fingerprint.js';
import { PAUSE_NAMESPACE, pausedUntil } from '../../model/kubernetes/pause.js';
import { LifecycleRecord } from '../../model/lifecycle/record.js';
import { stuckTime, terminationOf } from '../../model/kubernetes/terminating.js';
import { type IgnoredKey, ignoredTtlKeys } from '../../model/policy/ignored-keys.js';
import { type ApiKind, kindName, needsContext, needsWholeObject } from '../../model/policy/kinds.js';
import {
  type About,
  hasOptedIn,
  matchingRules,
  onlySleeps,
  type Ownership,
  ownershipOf,
} from '../../model/policy/policy.js';
import { conditionsHold, passesOver } from '../../model/policy/rules.js';
import type { Rule, Settings } from '../../model/policy/settings.js';
import { deadlineText } from '../../model/status/status.js';
import type { Subject } from '../../model/status/subject.js';
import { SECOND } from '../../model/values/duration.js';
import { whyNameIsTooLong } from '../../model/values/names.js';
import { type Forecast, leaveOut } from './forecast.js';
import { forecastTeardown } from './forecast-teardown.js';

type TargetSubject = Subject & { kind: 'namespace' | 'object' };

/** What is read of a namespace beside its metadata. */
type Contents = Pick<Situation, 'drivers' | 'probe'> & Pick<Forecast, 'teardown'>;

/** Makes the row of a target that has opted in, once the breaker's state is known. */
type RowWith = (breaker: BreakerState | undefined) => Forecast;

const TRIPPED: BreakerState = { limit: 0, count: 1, isSettled: true };

export class TargetForecast {
  /** The rules that nothing has matched so far. */
  unmatched: Rule[];
  /** What the annotation on the namespace `default` says. */
  pausedUntil = -Infinity;
  readonly warnings: string[] = [];
  /** Why rows may be missing. */
  readonly errors = new Set<string>();
  readonly kinds: Discovery;
  private readonly forges: ForgeClient[];
  /** By namespace. */
  private readonly teams = new Map<string, string | undefined>();
  private readonly settled: Forecast[] = [];
  /** Rows that depend on what is read later: whether the breaker trips, and what is held in a namespace. */
  private readonly open: RowWith[] = [];
  /** By namespace: its own hold or extension, and the longest of those of the targets in it. */
  private readonly covers = { of: new Map<string, Cover | undefined>(), inside: new Map<string, Cover | undefined>() };

  constructor(
    readonly kube: KubeClient,
    readonly settings: Settings,
  ) {
    this.unmatched = settings.rules;
    this.kinds = new Discovery(kube);
    this.forges = settings.forges.map((forge) => new ForgeClient(forge, kube.clock));
  }

  /** How many were found overdue and are not approved. */
  get overdueCount(): number {
    return this.open.filter((rowWith) => rowWith(TRIPPED).awaitingApproval).length;
  }

  get rows(): Forecast[] {
    const { breaker: limit } = this.settings;
    const breaker = limit === null ? undefined : { limit, count: this.overdueCount, isSettled: true };
    return [...this.settled, ...this.open.map((rowWith) => rowWith(breaker))];
  }

  /** Comes before any other kind, since a namespace's hold covers what is in it. */
  async readNamespaces(): Promise<void> {
    for await (const { items } of this.kube.pages<Namespace>(NAMESPACES))
      await pLimit(8).map(items, (namespace) => this.addNamespace(namespace));
  }

  /** Keeps the metadata of overdue objects and the rows of others, so that a large kind takes a page of memory. */
  async readKind(kind: ApiKind): Promise<void> {
    const { kube, settings } = this;
    const contexts = needsContext(kind, settings)
      ? await readClaimContexts(kube).catch((error: Error) => error)
      : undefined;
    for await (const { items } of kube.pages<KubeObject>(kind, { metadataOnly: !needsWholeObject(kind, settings) })) {
      await pLimit(8).map(items, (object) => {
        const { name, namespace = '' } = object.metadata;
        const context = contexts instanceof Error ? contexts : contexts?.(namespace, name);
        return this.addObject(object.metadata, { kind, object, context });
      });
    }
  }

  private async addObject(listed: Metadata, about: About & { kind: ApiKind }): Promise<void> {
    const { name, namespace } = listed;
    const subject = { kind: 'object', resource: kindName(about.kind), namespace, name } as const;
    let [metadata, ownership] = [listed, this.match(listed, about)];
    if (ownership.type === 'managed') {
      const tooLong = whyNameIsTooLong(name);
      if (tooLong) return void this.settled.push({ ...subject, state: 'blocked', deadline: null, reason: tooLong });
      const { changes, problem } = await findCopies(this, listed, about.kind);
      if (changes) metadata = { ...listed, annotations: withChanges(listed.annotations, changes) };
      if (changes) ownership = this.match(metadata, about);
      if (problem !== undefined) ownership = { ...ownership, terms: { ...ownership.terms, problem } };
    }
    const cover = coverOf(subject, metadata);
    if (cover && namespace !== undefined && coversOthers(summarise(metadata, ownership))) {
      const [longest] = [cover, this.covers.inside.get(namespace) ?? cover].toSorted(byLongest);
      this.covers.inside.set(namespace, longest);
    }
    this.add(subject, metadata, about, ownership);
  }

  async addNamespace(namespace: Namespace): Promise<void> {
    const { kube, settings } = this;
    const { metadata } = namespace;
    const subject = { kind: 'namespace', name: metadata.name } as const;
    this.covers.of.set(metadata.name, coverOf(subject, metadata));
    if (metadata.name === PAUSE_NAMESPACE) this.pausedUntil = pausedUntil(metadata);

    const about = { object: namespace };
    const ownership = this.match(metadata, about);
    this.teams.set(metadata.name, ownership.terms.team);
    const termination = getsFinalizer(namespace, settings, ownership) ? terminationOf(namespace) : undefined;
    const finalizeAt = termination && stuckTime(termination, settings.finalize.after);
    const policy = finalizePolicyFor(namespace, { ignoreGroups: [], workloadsOnly: false }, settings);
    if (finalizeAt !== undefined && typeof policy !== 'string') {
      return void this.settled.push({
        ...subject,
        state: finalizeAt <= kube.clock.now() ? 'stuck' : 'terminating',
        deadline: deadlineText(finalizeAt),
        reason: `${policy.sweep ? 'swept, and ' : ''}finalized once the "${policy.rule}" rule holds`,
        rule: ownership.terms.rule,
      });
    }
    const isManaged = ownership.type === 'managed';
    if (!(isManaged || onlySleeps(ownership)) || metadata.deletionTimestamp)
      return this.add(subject, metadata, about, ownership);
    // A worker probes only near the deadline. A plan always does, or it would show a deadline that is too early.
    const { terms } = ownership;
    const record = LifecycleRecord.of(metadata, terms);
    const idle = record.spec.idle ?? terms.sleep?.after;
    const [drivers, probe, teardown, answered, problem] = await Promise.all([
      listDrivers(kube, metadata.name).then(mergeDrivers),
      idle === undefined ? undefined : probeActivity({ kube, settings }, metadata, idle),
      isManaged ? forecastTeardown(this, metadata) : undefined,
      isManaged ? this.withForgeAnswer(metadata, record) : metadata,
      terms.sleep &&
        downscalerProblem(kube, metadata, settings).catch(leaveOut("downscaler's keys on workloads", this)),
    ]);
    const found = problem === undefined ? ownership : { ...ownership, terms: { ...terms, sleep: { problem } } };
    this.add(subject, answered, about, found, { drivers, probe, teardown });
  }

  /** Asks about a pull request that no worker has asked about, so that a first plan shows what it would end. */
  private async withForgeAnswer(metadata: Metadata, record: LifecycleRecord): Promise<Metadata> {
    const pullRequest = pullRequestOf(record, this.settings.forges)?.value;
    const client = pullRequest && this.forges.find(({ forge }) => forge === pullRequest.forge);
    if (!client || seenOf(record, pullRequest.url)) return metadata;
    const answer = disclosed(await client.confirm(pullRequest), pullRequest, record.terms.pullRequest);
    const changes = encode({ seenPullRequest: withAnswer(undefined, answer) }, metadata);
    return { ...metadata, annotations: withChanges(metadata.annotations, changes) };
  }

  private match(metadata: Metadata, about: About): Ownership {
    const matched = matchingRules(metadata, { ...this.settings, rules: this.unmatched }, about);
    if (matched.length > 0) this.unmatched = this.unmatched.filter((rule) => !matched.includes(rule));
    return ownershipOf(metadata, this.settings, about);
  }

  private add(
    subject: TargetSubject,
    metadata: Metadata,
    about: About,
    ownership: Ownership,
    { drivers, probe, teardown }: Contents = { drivers: [] },
  ): void {
    const { kube, settings, covers } = this;
    const ignoredKeys = ignoredTtlKeys(metadata, settings, about);
    if (!hasOptedIn(ownership)) {
      const isPassedOver = (rule: Rule): boolean =>
        passesOver(rule, metadata, about) && !!conditionsHold(rule, metadata, about);
      const rule = ownership.type === 'protected' ? undefined : settings.rules.find(isPassedOver);
      return void this.settled.push(...ignoredRows(subject, ignoredKeys, ownership, rule));
    }

    const now = kube.clock.now();
    const isObject = subject.kind === 'object';
    const isStuck = isObject && Date.parse(metadata.deletionTimestamp ?? '') + settings.finalize.after <= now;
    const rowWith: RowWith = (breaker) => {
      const cover = isObject ? covers.of.get(subject.namespace ?? '') : covers.inside.get(subject.name);
      const state = likelyState(LifecycleRecord.of(metadata, ownership.terms, cover), metadata, now);
      const situation = { subject, found: { metadata, ownership }, requests: [], drivers, probe, cover, isStuck, now };
      const { report } = decide({
        ...situation,
        state,
        breaker,
        forges: settings.forges,
        team: this.teams.get(subject.namespace ?? ''),
      });
      const { deadline, rule, awaitingApproval, team, asleep, wakesAt, sleepsAt, pullRequest, warnings = [] } = report;
      const unchecked =
        probe?.problem !== undefined && report.state !== 'due' && `its activity could not be checked: ${probe.problem}`;
      const reason = [report.reason, ...warnings, unchecked].filter(Boolean).join('; ');
      const keys = ignoredKeys.length > 0 && {
        ignoredKeys: ignoredKeys.map(({ key, reason: why }) => ({ key, reason: why })),
      };
      const row = { ...subject, state: report.state, deadline, reason, rule, awaitingApproval, teardown, ...keys };
      return { ...row, team, asleep, wakesAt, sleepsAt, pullRequest };
    };
    const held = isObject ? rowWith(TRIPPED) : undefined;
    if (held && !held.awaitingApproval) this.settled.push(held);
    else this.open.push(rowWith);
  }
}

/**
 * Guesses a running workflow's state from the object. A namespace carries the deadline that people were told. For other
 * objects the computed deadline counts as told, so that a plan never promises a notice that may not be given.
 */
export function likelyState(
  { uid, terms, deadline, fields }: LifecycleRecord,
  metadata: Metadata,
  now: number,
): LifecycleState {
  const written = readField(metadata, 'deadline');
  const told = terms.environment ? written : deadline.at;
  const about = { outcome: fields.outcome };
  const state: LifecycleState = {
    version: STATE_VERSION,
    uid,
    startedAt: fields.startedAt,
    matchedRule: terms.rule,
    about,
  };
  // The deadline that a worker wrote still stands and has passed, as in a pause. People knew it and were warned.
  if (written !== undefined && deadline.at <= now && Math.abs(written - deadline.at) < SECOND)
    return { ...state, deadline: deadline.at, warning: { deadline: deadline.at, at: deadline.at, key: '' } };
  if (told !== undefined && told > now) return { ...state, deadline: told };
  return fields.matchedAt === undefined ? {} : { ...state, deadline: null };
}

/** For one that has not opted in: a row for each key on it that looks as if it had, and for a rule that passes it over. */
function ignoredRows(subject: TargetSubject, keys: IgnoredKey[], { terms }: Ownership, rule?: Rule): Forecast[] {
  const row = { ...subject, state: 'ignored', deadline: null } as const;
  const platform = subject.namespace ?? subject.name;
  const reasons = [
    ...(keys.some(({ isInvalid }) => isInvalid) ? [] : terms.warnings),
    ...(rule
      ? [`${platform} is a platform's own namespace, so the rule ${rule.name} matches there only if it names it`]
      : []),
  ];
  return [
    ...keys.map(({ key, reason, isInvalid }) => ({
      ...row,
      reason: isInvalid ? reason : `${key} is ignored. ${reason}`,
      ignoredKeys: [{ key, reason }],
    })),
    ...reasons.map((reason) => ({ ...row, reason })),
  ];
}
