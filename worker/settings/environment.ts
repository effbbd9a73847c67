// The schema of a rule's `setup` and `teardown`.
import { z } from 'zod';
import { groupVersionOf, isNamespaceManifest, type Manifest } from '../../model/policy/setup.js';
import type { JobSpec, Step, StepAction } from '../../model/policy/steps.js';
import { NAMESPACE_LABS } from '../../model/kubernetes/keys.js';
import { BUILT_IN_KINDS, pluralsOf } from '../../model/policy/built-in-kinds.js';
import { DAY } from '../../model/values/duration.js';
import { addIssue, many, maybe, one, orNull } from './fields.js';
import { BOOLEAN, KIND, NAME, oneOf, POSITIVE_DURATION, VARIABLE, WEBHOOK_URL } from './formats.js';
import type { Path } from './source.js';

/** Manifests go to Kubernetes, so they keep YAML's numbers and booleans. All other settings are read as text. */
export function isInManifest([rules, , key, , action, field]: Path): boolean {
  return rules === 'rules' && (key === 'setup' || (key === 'teardown' && action === 'job' && field === 'spec'));
}

const TEXT = z.string({ error: 'must be text. Put it in quotes.' });
const TEXT_MAP = z.record(z.string(), TEXT, { error: 'must hold keys with values.' }).optional();

const MANIFEST = z
  .looseObject({
    apiVersion: TEXT.regex(/^([a-z0-9.-]+\/)?[a-z0-9]+$/, { error: 'is not an API version, such as v1 or apps/v1.' }),
    kind: TEXT.regex(/^[A-Z][A-Za-z0-9]*$/, { error: 'is not a kind, such as RoleBinding.' }),
    metadata: z.looseObject({
      // Anything but . and .., with no lookahead: Helm reads this pattern too, and Go has none.
      name: TEXT.regex(/^(\.{0,2}[^/%.]|\.{3})[^/%]*$/, { error: 'is not a name.' }).optional(),
      namespace: z.literal('$namespace', { error: 'must be left out: a setup stays in its own namespace.' }).optional(),
      labels: TEXT_MAP,
      annotations: TEXT_MAP,
    }),
  })
  .superRefine((manifest, context) => {
    const { name, labels, annotations } = manifest.metadata;
    if (isNamespaceManifest(manifest)) {
      const own = Object.keys({ ...labels, ...annotations }).find(
        (key) => key.startsWith('curfew/') || key === NAMESPACE_LABS.ephemeral,
      );
      if (own) addIssue(context, ['metadata'], `has ${own}, which is curfew's own. Use the rule's settings instead.`);
      if ((name ?? '$namespace') !== '$namespace')
        addIssue(context, ['metadata', 'name'], 'must be $namespace, or left out.');
      return;
    }
    if (name === undefined) addIssue(context, ['metadata', 'name'], 'is required.');
    const builtIn = pluralsOf(manifest.kind.toLowerCase()).map((plural) => BUILT_IN_KINDS.get(plural));
    if (builtIn.some((kind) => kind?.group === groupVersionOf(manifest).group && !kind.namespaced))
      addIssue(context, ['kind'], `is ${manifest.kind}, which is cluster-wide. A setup stays in its own namespace.`);
  });

export const SETUP: z.ZodType<Manifest[] | null> = orNull(z.array(MANIFEST));

const CONTAINERS = z.array(
  z.looseObject({
    name: TEXT,
    image: TEXT,
    command: z.array(TEXT).optional(),
    args: z.array(TEXT).optional(),
    env: z.array(z.looseObject({ name: TEXT, value: TEXT.optional() })).optional(),
  }),
);

const JOB_SPEC: z.ZodType<JobSpec> = z.looseObject({
  ttlSecondsAfterFinished: z.int({ error: 'must be a whole number.' }).optional(),
  template: z.looseObject({
    spec: z.looseObject({
      containers: CONTAINERS.min(1, { error: 'must have a container.' }),
      initContainers: CONTAINERS.optional(),
      restartPolicy: z.enum(['Never', 'OnFailure'], { error: 'must be Never or OnFailure.' }).optional(),
    }),
  }),
});

const STEP = z
  .strictObject({
    name: one(NAME),
    job: z.strictObject({ namespace: maybe(NAME), spec: JOB_SPEC }).optional(),
    webhook: z.strictObject({ url: maybe(WEBHOOK_URL), urlEnv: maybe(VARIABLE) }).optional(),
    delete: many(KIND).optional(),
    reclaimVolumes: one(BOOLEAN).optional(),
    timeout: one(POSITIVE_DURATION).prefault('10m'),
    onFailure: one(oneOf(['stop', 'continue'])).prefault('stop'),
  })
  .transform(({ name, timeout, onFailure, job, webhook, delete: kinds, reclaimVolumes }, context): Step => {
    const [action, second] = [
      job && { type: 'job', ...job },
      webhook && { type: 'webhook', ...webhook },
      kinds && { type: 'delete', kinds },
      reclaimVolumes && { type: 'reclaimVolumes' },
    ].filter(Boolean) as StepAction[];
    if (!action || second)
      return addIssue(context, [], 'needs exactly one of job, webhook, delete and reclaimVolumes.');
    if (timeout > DAY) return addIssue(context, ['timeout'], 'is longer than 1d.');
    if (webhook?.url === null && webhook.urlEnv === null) return addIssue(context, ['webhook'], 'needs url or urlEnv.');
    if (kinds?.every((kind) => kind.startsWith('!'))) return addIssue(context, ['delete'], 'names no kind.');
    if (kinds?.some((kind) => /^namespaces(\.\*)?$/.test(kind)))
      return addIssue(
        context,
        ['delete'],
        'names namespaces. The namespace goes after the last step, and no other ever does.',
      );
    return { name, timeout, onFailure, action };
  });

export const TEARDOWN: z.ZodType<Step[] | null> = orNull(z.array(STEP)).transform((steps, context) => {
  const twin = steps?.findIndex(({ name }, index) => steps.findIndex((each) => each.name === name) < index) ?? -1;
  return twin < 0 ? steps : addIssue(context, [twin, 'name'], "is the same as an earlier step's. Give each its own.");
});
