import { existsSync, readFileSync } from 'node:fs';
import { SERVICE_ACCOUNT } from '../../kube/service-account.js';
import { isObject } from '../../model/values/fields.js';
import { InvalidInput } from '../../model/values/invalid.js';
import type { Settings } from '../../model/policy/settings.js';
import { checkSettings, readUrls } from './checks.js';
import { isInManifest } from './environment.js';
import { sectionsOf } from './fields.js';
import { readSettingsText } from './file.js';
import { FIELDS, SETTINGS, VARIABLE_KEYS, variableOf } from './schema.js';
import { dottedKey, type Path, problemOf, type Source } from './source.js';
import { parseYaml, type YamlFile } from './yaml.js';

export interface SettingsFlags {
  config?: string;
  cluster?: string;
  allow?: string[];
  /** Only a worker must have the variables that `urlEnv` names. */
  isWorker?: boolean;
}

/** Flags win over variables, which win over the file. */
export function loadSettings(flags: SettingsFlags = {}, given: NodeJS.ProcessEnv = process.env): Settings {
  if (flags.config === '') throw new InvalidInput('--config is empty. Name a file, or leave the flag out.');
  const path = flags.config ?? given.CURFEW_CONFIG;
  const file = path ? readSettingsFile(path) : undefined;
  const env = { ...extraEnvOf(file), ...given };
  const variables = VARIABLE_KEYS.flatMap((key) => sourceOf(variableOf(key), key, env[variableOf(key)]));
  const flagged = (['cluster', 'allow'] as const).flatMap((key) => sourceOf(`--${key}`, key, flags[key]));
  const sources = [...(file ? [file] : []), ...variables, ...flagged];
  // Each is checked alone, so that a bad value is found even where another source replaces it.
  for (const source of sources) {
    const problem = problemOf(source, SETTINGS);
    if (problem !== undefined) throw new (flagged.includes(source) ? InvalidInput : Error)(problem);
  }

  const settings = SETTINGS.parse(sources.map(withOneWebhook).reduce(overlay, {}));
  function refuse(key: Path, problem: string): never {
    const where = file ? `${file.name(file.lineOf(key, 'key'))}: ` : '';
    throw new Error(`${where}${dottedKey(key)} ${problem}`);
  }
  checkSettings(settings, refuse);
  readUrls(settings, env, flags.isWorker === true, refuse);
  return { ...settings, protect: [...settings.protect, ...ownNamespace(env)] };
}

/** A settings file, or the chart's values with the settings under `settings`. */
function readSettingsFile(path: string): YamlFile {
  const options = { sections: sectionsOf(SETTINGS), nullable: ['breaker'], isTyped: isInManifest, under: 'settings' };
  const file = parseYaml(readSettingsText(path), path, options);
  // A failed render leaves an empty file, and a worker with the defaults would protect nothing of the operator's.
  if (file.isEmpty) throw new Error(`${path} has no settings. If you mean the defaults, write {}.`);
  if ('temporal' in file.values || 'image' in file.values)
    throw new Error(
      `${path} looks like the chart's values, and has no settings. For the defaults, add "settings: {}".`,
    );
  const stray = Object.keys(file.around).find((key) => FIELDS.has(key) || options.sections.includes(key));
  if (stray) throw new Error(`${path} has ${stray} beside "settings". Indent it, so that it is one of them.`);
  return file;
}

/** The entries of the chart's `extraEnv` that have a `value`. The worker gets them as variables. */
function extraEnvOf(file: YamlFile | undefined): NodeJS.ProcessEnv {
  const entries = [file?.around.extraEnv].flat().filter(isObject);
  return Object.fromEntries(entries.flatMap(({ name, value }) => (typeof value === 'string' ? [[name, value]] : [])));
}

/** `url` and `urlEnv` are one setting, so either replaces both of the source below. */
function withOneWebhook({ values }: Source): Source['values'] {
  const { notify } = values;
  if (!isObject(notify) || (notify.url ?? notify.urlEnv) === undefined) return values;
  return { ...values, notify: { url: undefined, urlEnv: undefined, ...notify } };
}

/** Sections are merged key by key. Any other value, a list too, replaces the one below it. */
function overlay(below: unknown, above: unknown): unknown {
  if (!isObject(below) || !isObject(above)) return above;
  return { ...below, ...Object.fromEntries(Object.keys(above).map((key) => [key, overlay(below[key], above[key])])) };
}

/** A variable or a flag, unless it is empty. */
function sourceOf(name: string, key: string, value: string | string[] | undefined): Source[] {
  if (!value?.length) return [];
  const [first = '', second] = key.split('.');
  return [{ values: { [first]: second ? { [second]: value } : value }, name: () => name, lineOf: () => 0 }];
}

/** In a pod, the namespace that the worker itself runs in. */
function ownNamespace(env: NodeJS.ProcessEnv): string[] {
  const file = `${SERVICE_ACCOUNT}/namespace`;
  return [env.POD_NAMESPACE, existsSync(file) && readFileSync(file, 'utf8').trim()].flatMap((name) => name || []);
}
