// Turns kube-janitor's options into the chart's values. Where they cannot do the same they delete less, and a comment says so.
import { formatDuration, parseDuration, SECOND } from '../../model/values/duration.js';
import { InvalidInput, tryParse } from '../../model/values/invalid.js';
import { isName, slug } from '../../model/values/names.js';
import { quote } from '../../model/values/text.js';
import { BUILT_IN_KINDS } from '../../model/policy/built-in-kinds.js';
import { ONLY_BY_NAME, parseKind } from '../../model/policy/kinds.js';
import type { JanitorFlags } from './janitor-flags.js';
import type { JanitorRule } from './janitor-rules.js';

export interface Imported {
  /** As the chart's values file has them. */
  values: { settings: object; rbac?: object };
  /** `about` is the path of a value, or empty for the whole file. */
  comments: { about: (string | number)[]; text: string }[];
}

type Comment = (text: string, ...about: (string | number)[]) => void;

const CLAIM_FACTS = /_context\s*\.\s*pvc_is_not_(mounted|referenced)\b/g;

const ABOUT_RULES = [
  "kube-janitor's rules also match objects that have a controller, hence owned.",
  'kube-janitor counts a ttl from creation. With when, curfew counts from the start of the current unbroken match.',
  'What is over 30 days old when a rule finds it overdue waits for `curfew approve`, whatever the count.',
];

const ABOUT_EVERYTHING =
  'A rule deletes any kind, so curfew may read and delete everything, Secrets too. Use --include-resources to narrow that.';

const ABOUT_OTHER_KINDS = [
  "curfew gets rights only on namespaces and the rules' kinds. kube-janitor also obeys its annotations on all other kinds.",
  '`curfew plan`, with your own kubeconfig, lists the annotations that would be ignored. Add their kinds here.',
];

export function importJanitor(flags: JanitorFlags, given: JanitorRule[], webhookUrl?: string): Imported {
  const comments: Imported['comments'] = [];
  const comment: Comment = (text, ...about) =>
    comments.push({ about: about.length > 0 ? ['settings', ...about] : [], text });
  const scope = new KindScope(flags, given, comment);
  const rules = importRules(given, scope, comment);

  // Top-level kinds have no condition that would keep out a custom kind which turns out to be cluster-wide.
  const unsure = scope.included.filter((plural) => scope.mayBeOutside(plural));
  if (unsure.length > 0) {
    comment(
      'This gives no lifetime. It lets keys count on these kinds, if they are namespaced.',
      'rules',
      rules.length,
    );
    rules.push({ name: freeName('own-keys', rules), kinds: unsure, namespaces: ['*'], owned: true });
  }
  const kinds = scope.listOf(scope.included.filter((plural) => !unsure.includes(plural)));
  const rbac = kinds.includes('*') ? { deleteEverything: true } : undefined;
  if (rbac) comments.push({ about: ['rbac'], text: ABOUT_EVERYTHING });
  comment('A plural with ".*" is that plural in any API group, as in kube-janitor.', 'kinds');
  comment('Keys that Kubernetes copied from an owner, as to a ReplicaSet, delete nothing.', 'dialects');
  comment('kube-janitor has no breaker. If more objects are found overdue, they wait for `curfew approve`.', 'breaker');

  const settings = {
    dialects: ['janitor'],
    kinds: scope.has('namespaces') ? kinds.filter((kind) => kind !== 'namespaces') : [...kinds, '!namespaces'],
    ...importNamespaces(flags, comment),
    startAnnotation: flags.deploymentTimeAnnotation || undefined,
    breaker: 10,
    ...importPace(flags, webhookUrl, comment),
    rules: rules.length > 0 ? rules : undefined,
  };
  return { values: { settings, rbac }, comments };
}

/** Which kinds kube-janitor looks at. It knows a kind by its plural alone, and `*` stands for all. */
class KindScope {
  readonly included: string[];
  private readonly excluded: string[];
  private readonly isClusterWide: boolean;
  /** What curfew's `*` leaves out, and kube-janitor's may not. */
  private readonly beyondStar: string[];

  constructor(
    { includeClusterResources = false, ...flags }: JanitorFlags,
    rules: JanitorRule[],
    private readonly comment: Comment,
  ) {
    const includeResources = flags.includeResources.split(',');
    const named = includeResources.filter((name) => name !== 'all');
    this.isClusterWide = includeClusterResources;
    const isAll = includeResources.includes('all');
    this.included = isAll ? reachOf(rules) : this.plurals(named, '--include-resources');
    if (isAll && !this.included.includes('*')) for (const text of ABOUT_OTHER_KINDS) comment(text, 'kinds');
    this.excluded = this.plurals(exclusions(flags.excludeResources), '--exclude-resources');
    const builtIn = [...BUILT_IN_KINDS].flatMap(([plural, { namespaced }]) => (namespaced ? [] : plural));
    const custom = rules
      .flatMap(({ resources }) => resources)
      .filter((name) => isPlural(name) && !BUILT_IN_KINDS.has(name));
    this.beyondStar = [...ONLY_BY_NAME, ...builtIn, ...(includeClusterResources ? custom : [])];
    this.included = this.included.filter((plural) => plural === '*' || this.has(plural));
    if (includeClusterResources && this.included.includes('*')) {
      comment(
        'A cluster-wide kind counts only where it is named. Add any custom ones here, and to each rule with "*".',
        'kinds',
      );
    }
  }

  /** Leaves out what can be no kind's plural, such as `Pod` or `deployments.apps`. */
  plurals(names: readonly string[], place: string): string[] {
    for (const name of names.filter((each) => !isPlural(each))) {
      this.comment(`${place}: ${quote(name)} is left out. kube-janitor knows only plurals, so it matched nothing.`);
    }
    return names.filter(isPlural);
  }

  has(plural: string): boolean {
    const isOutside =
      BUILT_IN_KINDS.get(plural)?.namespaced === false && plural !== 'namespaces' && !this.isClusterWide;
    return (
      !isOutside && !this.excluded.includes(plural) && (this.included.includes('*') || this.included.includes(plural))
    );
  }

  /** Only the cluster knows whether a custom kind is cluster-wide. */
  mayBeOutside(plural: string): boolean {
    return !this.isClusterWide && plural !== '*' && !BUILT_IN_KINDS.has(plural);
  }

  /** The part of `plurals` that is in scope, as curfew writes it. */
  listOf(plurals: readonly string[]): string[] {
    const inScope = (list: readonly string[]): string[] =>
      [...new Set(list)].filter((each) => this.has(each)).map(inAnyGroup);
    if (!plurals.includes('*')) return inScope(plurals);
    if (!this.included.includes('*')) return inScope(this.included);
    const left = this.excluded.filter((plural) => !ONLY_BY_NAME.includes(plural) && plural !== 'namespaces');
    return ['*', ...left.map((plural) => `!${inAnyGroup(plural)}`), ...inScope(this.beyondStar)];
  }
}

/** The kinds that the rules name, or `*` if one deletes any kind. */
function reachOf(rules: readonly JanitorRule[]): string[] {
  const deletes = ({ jmespath, ttl }: JanitorRule): boolean => !needsHook(jmespath) && timeoutOf(ttl) !== 'forever';
  if (rules.some((rule) => rule.resources.includes('*') && deletes(rule))) return ['*'];
  const named = rules.flatMap(({ resources }) => (typeof resources === 'string' ? [] : resources));
  return [...new Set(['namespaces', ...named.filter(isPlural)])];
}

/** Only exclusions are trimmed. That can only keep more, while trimming an inclusion could delete more. */
function exclusions(text: string): string[] {
  return text.split(',').flatMap((name) => name.trim() || []);
}

function needsHook(jmespath: string): boolean {
  return jmespath.replace(CLAIM_FACTS, '').includes('_context');
}

function isPlural(name: string): boolean {
  return isName(name) && tryParse(() => parseKind(name)).problem === undefined;
}

/** To curfew, a built-in kind's bare plural means that kind alone. */
function inAnyGroup(plural: string): string {
  return BUILT_IN_KINDS.has(plural) && plural !== 'namespaces' ? `${plural}.*` : plural;
}

type ImportedRule = { name: string } & Record<string, unknown>;

function importRules(given: readonly JanitorRule[], scope: KindScope, comment: Comment): ImportedRule[] {
  const rules: ImportedRule[] = [];
  for (const { id, resources: written, jmespath, ttl } of given) {
    // kube-janitor takes a string for a list of its characters, of which only `*` means anything.
    if (typeof written === 'string' && !written.includes('*')) {
      comment(`rule ${quote(id)} is left out. Its resources, ${quote(written)}, is no list, so it matched nothing.`);
      continue;
    }
    const resources = typeof written === 'string' ? ['*'] : written;
    const named = scope.plurals(
      resources.filter((name) => name !== '*'),
      `rule ${quote(id)}`,
    );
    const kinds = scope.listOf(resources.includes('*') ? ['*'] : named);
    if (kinds.length === 0) {
      comment(`rule ${quote(id)} is left out. With these flags, kube-janitor looks at none of its kinds.`);
      continue;
    }
    const explain = (text: string): void => comment(text, 'rules', rules.length);
    const name = freeName(slug(id), rules);
    if (name !== id) explain(`Its id was ${quote(id)}.`);
    const namespaces = kinds.some((kind) => isName(kind) && scope.mayBeOutside(kind)) ? ['*'] : undefined;
    if (namespaces) explain('namespaces keeps it from any of these kinds that is cluster-wide.');

    const lacksFacts = needsHook(jmespath);
    if (lacksFacts) {
      explain(`It gave ${ttl} by facts of a context hook, which curfew lacks: ${jmespath}`);
      explain(
        'Until you rewrite it, it exempts all objects of its kinds from later rules, since it might have kept any.',
      );
    }
    if (!lacksFacts && jmespath.includes('pvc_is_not_referenced'))
      explain('Claims are kept until curfew may list every custom kind. `curfew doctor` prints the values for that.');
    const condition = lacksFacts ? { names: ['*'] } : { when: jmespath };
    const timeout = lacksFacts ? 'forever' : timeoutOf(ttl, explain);
    rules.push({ name, kinds, namespaces, ...condition, owned: true, timeout });
  }
  if (rules.length > 0) for (const text of ABOUT_RULES) comment(text, 'rules');
  return rules;
}

function timeoutOf(ttl: string, explain?: (text: string) => void): string {
  if (ttl.toLowerCase() === 'forever') return 'forever';
  const { value } = tryParse(() => parseDuration(ttl));
  if (value) return ttl;
  explain?.(`Its ttl was ${ttl}, which ${value === 0 ? 'never deletes' : 'is over 10 years'}.`);
  return 'forever';
}

function freeName(wanted: string, rules: readonly ImportedRule[]): string {
  const taken = new Set(rules.map(({ name }) => name));
  let name = wanted;
  for (let count = 2; taken.has(name); count++) name = slug(`${wanted}-${count}`);
  return name;
}

function importNamespaces(flags: JanitorFlags, comment: Comment): object {
  const includeNamespaces = flags.includeNamespaces.split(',');
  const names = (given: string[], flag: string): string[] => {
    for (const name of given.filter((each) => !isName(each))) {
      comment(`${flag}: ${quote(name)} is left out. kube-janitor takes only exact names, so it matched nothing.`);
    }
    return given.filter(isName);
  };
  const only = includeNamespaces.includes('all') ? undefined : names(includeNamespaces, '--include-namespaces');
  // An empty `only` would mean every namespace.
  if (only?.length === 0) throw new InvalidInput('--include-namespaces names no namespace. Give exact names, or all.');
  const protect = names(exclusions(flags.excludeNamespaces), '--exclude-namespaces');
  const reachesDefault = (only?.includes('default') ?? true) && !protect.includes('default');
  comment('curfew also protects kube-*, openshift, openshift-* and the namespace that it runs in.', 'protect');
  if (only) comment('Every other namespace is protected, also from `curfew up`.', 'only');
  if (reachesDefault) comment('kube-janitor deletes objects in default too. Remove this to spare them.', 'allow');
  return { only, protect, allow: reachesDefault ? ['default'] : undefined };
}

function importPace(flags: JanitorFlags, url: string | undefined, comment: Comment): object {
  const { deleteNotification, waitAfterDelete, dryRun } = flags;
  const before = deleteNotification === undefined ? undefined : formatDuration(Math.round(deleteNotification * SECOND));
  if (url) comment("curfew posts a body of its own. If the URL is secret, move it to the chart's notifyUrl.", 'notify');
  if (waitAfterDelete) comment('This limits each worker.', 'deletesPerSecond');
  if (dryRun)
    comment('Nothing is deleted, but curfew does write annotations and Events. `curfew plan` only reads.', 'paused');
  return {
    paused: dryRun || undefined,
    deletesPerSecond: waitAfterDelete ? Number((1 / waitAfterDelete).toPrecision(4)) : undefined,
    notify: (url ?? before) === undefined ? undefined : { url, before },
  };
}
