// Reads kube-janitor's rules file.
import { z } from 'zod';
import { InvalidValue } from '../../model/values/invalid.js';
import { quote } from '../../model/values/text.js';
import { one } from '../../worker/settings/fields.js';
import { readSettingsText } from '../../worker/settings/file.js';
import { JMESPATH } from '../../worker/settings/formats.js';
import { problemOf } from '../../worker/settings/source.js';
import { parseYaml } from '../../worker/settings/yaml.js';

function parseTtl(text: string): string {
  if (/^\d+[smhdw]$/.test(text) || text.toLowerCase() === 'forever') return text;
  throw new InvalidValue(text, 'is not forever, or a whole number and one of s, m, h, d and w.');
}

const RULE = z.looseObject({
  id: z.string({ error: 'must be one plain value.' }).trim().min(1, 'is empty.'),
  resources: z.union([z.array(z.string()), z.string()], { error: 'must be a list of plurals.' }),
  jmespath: one(JMESPATH),
  ttl: one({ parse: parseTtl, chart: {} }),
});

export type JanitorRule = z.infer<typeof RULE>;

const FILE = z.object({ rules: z.array(RULE) });

/** The rules, and a sentence for each key of theirs that means nothing. */
export function readJanitorRules(file: string): { rules: JanitorRule[]; remarks: string[] } {
  const source = parseYaml(readSettingsText(file, 'rules file'), file);
  if (!('rules' in source.values)) {
    const advice = 'data' in source.values ? 'Give the file inside the ConfigMap.' : "Is it kube-janitor's rules file?";
    throw new Error(`${file} has no key "rules". ${advice}`);
  }
  const problem = problemOf(source, FILE);
  if (problem !== undefined) throw new Error(problem);
  const { rules } = FILE.parse(source.values);
  const remarks = rules.flatMap((rule) =>
    Object.keys(rule)
      .filter((key) => !Object.hasOwn(RULE.shape, key))
      .map((key) => `rule ${quote(rule.id)}: the key ${quote(key)} is left out. kube-janitor ignores it too.`),
  );
  return { rules, remarks };
}
