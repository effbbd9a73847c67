// What curfew may touch. Activities ask here before each write, whoever started the workflow.
import { type Marked, readDialects } from './dialects.js';
import { KEY, NAMESPACE_LABS } from './keys.js';
import type { Metadata } from './objects.js';
import type { Settings } from './settings.js';

const BUILT_IN = ['default', 'kube-*', 'openshift-*'];

/** Globs hold only a name's characters, `*` and `?`, which is what the admission policy can match too. */
function matches(globs: readonly string[], name: string): boolean {
  return globs.some((glob) => new RegExp(`^${glob.replace(/\*+/g, '.*').replaceAll('?', '.')}$`).test(name));
}

export function isProtected(name: string, settings: Settings): boolean {
  return matches(BUILT_IN, name) || matches(settings.protect, name);
}

function optInLabel(metadata: Marked): string | undefined {
  return metadata.labels?.[KEY.ephemeral] ?? metadata.labels?.[NAMESPACE_LABS.ephemeral];
}

/** Whether the label says no. That beats a dialect's key and the allow list. */
export function isOptedOut(metadata: Marked): boolean {
  return (optInLabel(metadata) ?? 'true') !== 'true';
}

export function isEphemeral(metadata: Marked, settings: Settings): boolean {
  const label = optInLabel(metadata);
  return label === undefined ? readDialects(metadata, settings.dialects).expiry !== undefined : label === 'true';
}

export function protectedMessage(name: string): string {
  return `${name} is protected, so curfew never deletes it or reaps in it.`;
}

/** Why curfew may not adopt, reap in or finalize this namespace; undefined if it may. */
export function whyOffLimits(metadata: Metadata, settings: Settings): string | undefined {
  const { name } = metadata;
  if (isProtected(name, settings)) return protectedMessage(name);
  if (isOptedOut(metadata)) return `${name} has opted out: its ephemeral label is not "true".`;
  if (isEphemeral(metadata, settings) || matches(settings.allow, name)) return undefined;
  return `${name} has not opted in. Label it ${KEY.ephemeral}=true, or add it to the worker's allow list.`;
}

export function whyNoReaping(metadata: Metadata, settings: Settings): string | undefined {
  // It takes the name itself: `allow: ["*"]` must not open up default.
  const allowed = metadata.name === 'default' && settings.allow.includes('default');
  return allowed && !matches(settings.protect, 'default') ? undefined : whyOffLimits(metadata, settings);
}
