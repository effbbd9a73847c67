import { existsSync, readFileSync } from 'node:fs';
import { SERVICE_ACCOUNT } from '../activities/kube/service-account.js';
import { formatDuration } from '../model/duration.js';
import { InvalidInput, named, tryParse } from '../model/invalid.js';
import type { Settings } from '../model/settings.js';
import { type Given, readSettingsFile, withoutUrls } from './settings-file.js';
import { defaultSettings, FIELDS, variableOf } from './settings-schema.js';

export interface SettingsFlags {
  config?: string;
  cluster?: string;
  allow?: string[];
}

/** Flags win over variables, which win over the file. */
export function loadSettings(flags: SettingsFlags = {}, env: NodeJS.ProcessEnv = process.env): Settings {
  const file = flags.config ?? env.CURFEW_CONFIG;
  const variables = [...FIELDS.keys()].flatMap((key): Given[] => {
    const value = env[variableOf(key)];
    return value ? [{ key, values: [value], origin: variableOf(key) }] : [];
  });
  const flagged = (['cluster', 'allow'] as const).flatMap((key): Given[] => {
    const value = flags[key];
    return value?.length ? [{ key, values: [value].flat(), origin: `--${key}` }] : [];
  });

  const settings = defaultSettings();
  for (const given of [...(file ? readSettingsFile(file) : []), ...variables, ...flagged]) assign(settings, given);
  const { maxLifetime, defaults } = settings;
  if (maxLifetime !== null && defaults.timeout > maxLifetime) {
    throw new Error(
      `defaults.timeout (${formatDuration(defaults.timeout)}) is longer than maxLifetime (${formatDuration(maxLifetime)}). Set it to that or less.`,
    );
  }
  return { ...settings, protect: [...settings.protect, ...ownNamespace(env)] };
}

function assign(settings: Settings, { key, values, origin }: Given): void {
  const field = FIELDS.get(key);
  if (!field) return;
  const texts = field.list ? values.flatMap((value) => value.split(/[\s,]+/)).filter(Boolean) : values;
  const { value: parsed, problem } = tryParse(() => texts.map((text) => named(key, () => field.parse(text.trim()))));
  if (problem !== undefined)
    throw new (origin.startsWith('--') ? InvalidInput : Error)(`${origin}: ${withoutUrls(problem)}`);
  const [first = '', second] = key.split('.');
  const section = (second === undefined ? settings : settings[first as keyof Settings]) as Record<string, unknown>;
  section[second ?? first] = field.list ? parsed : parsed[0];
}

/** In a pod, the namespace that the worker itself runs in. */
function ownNamespace(env: NodeJS.ProcessEnv): string[] {
  const file = `${SERVICE_ACCOUNT}/namespace`;
  return [env.POD_NAMESPACE, existsSync(file) && readFileSync(file, 'utf8').trim()].flatMap((name) => name || []);
}
