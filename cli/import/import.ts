// `import janitor` prints the chart's values that do what a kube-janitor does. It reads no cluster.
import { Document, isMap, isNode, isScalar, visit } from 'yaml';
import { InvalidInput, named, tryParse } from '../../model/values/invalid.js';
import { parseLabelKey } from '../../model/values/names.js';
import { printable } from '../../model/values/text.js';
import { WEBHOOK_URL } from '../../worker/settings/formats.js';
import { type JanitorFlags, NO_COUNTERPART } from './janitor-flags.js';
import { readJanitorRules } from './janitor-rules.js';
import { type Imported, importJanitor } from './janitor-values.js';

export function janitorSettings(flags: JanitorFlags, env: NodeJS.ProcessEnv = process.env): string {
  const { rules, remarks } = flags.rulesFile ? readJanitorRules(flags.rulesFile) : { rules: [], remarks: [] };
  const annotation = flags.deploymentTimeAnnotation;
  if (annotation) named('--deployment-time-annotation', () => parseLabelKey(annotation));
  const imported = importJanitor(flags, rules, env.WEBHOOK_URL ? parseWebhookUrl(env.WEBHOOK_URL) : undefined);
  const ignored = NO_COUNTERPART.filter(({ option }) => option.attributeName() in flags);
  const unmatched = ignored.map(({ option, why }) => `${option.long} has no counterpart: ${why}`);
  return toYaml(imported, [...unmatched, ...remarks]);
}

function parseWebhookUrl(text: string): string {
  const { value, problem } = tryParse(() => WEBHOOK_URL.parse(text));
  if (problem !== undefined) throw new InvalidInput(`WEBHOOK_URL ${problem}`);
  return value;
}

function toYaml({ values, comments }: Imported, remarks: string[]): string {
  // Helm reads YAML 1.1, where a rule named `no` needs quotes.
  const document = new Document(values, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, { Seq: (_, list) => void (list.flow = list.items.length <= 8 && list.items.every(isScalar)) });
  const general = [
    "Values for curfew's chart, imported from kube-janitor. Check them with `curfew plan --config FILE`.",
    ...remarks,
  ];
  for (const { about, text } of [...general.map((text) => ({ about: [], text })), ...comments]) {
    const place = placeOf(document, about);
    place.commentBefore = `${place.commentBefore ? `${place.commentBefore}\n` : ''} ${printable(text)}`;
  }
  return document.toString({ lineWidth: 0, flowCollectionPadding: false }).trimEnd();
}

/** A comment stands above a key, above an item of a list, or else at the top. */
function placeOf(document: Document, path: (string | number)[]): { commentBefore?: string | null } {
  const parent = document.getIn(path.slice(0, -1));
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && key.value === path.at(-1))?.key
    : document.getIn(path);
  return isNode(node) ? node : document;
}
