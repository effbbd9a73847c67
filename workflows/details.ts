import { commandFor } from '../model/notices.js';
import { hasEnded, type Status } from '../model/status.js';
import { escapeMarkdown, truncate } from '../model/text.js';
import { showTime } from '../model/time.js';

/** A link only for a plain web address; anything else is shown as text. */
function linkTo(address: string): string {
  const plain = /^https?:\/\/[\w\-.~:/?#@!$&*+,;=%]+$/.test(address);
  return plain ? `[${escapeMarkdown(address)}](${address})` : escapeMarkdown(address);
}

function nextStep({ kind, name, namespace, state }: Status, cluster: string): string | undefined {
  if (hasEnded(state) || state === 'terminating') return undefined;
  if (kind === 'config') return `See who uses each ConfigMap: \`curfew gc ${name} --dry-run\``;
  if (kind === 'finalizer' || state === 'stuck') return `See what holds it: \`curfew why ${name}\``;
  const target = kind === 'reaper' ? `reaper/${name} -n ${namespace}` : name;
  if (state === 'held')
    return `End the hold: \`${commandFor(`resume ${target}`, cluster)}\`, or send the signal \`resume\`.`;
  return `Keep it longer: \`${commandFor(`extend ${target} 30m`, cluster)}\`, or send the signal \`extend\` with the data \`"30m"\`.`;
}

/** The Markdown that the Web UI shows as the workflow's current details. */
export function detailsOf(status: Status, cluster: string): string {
  const { name, state, deadline, reason, owner, link, warnings = [] } = status;
  const facts = [
    `**Deadline:** ${deadline === null ? 'none' : showTime(Date.parse(deadline))}`,
    `**Why:** ${escapeMarkdown(truncate(reason, 1200))}`,
    owner && `**Owner:** ${escapeMarkdown(truncate(owner, 200))}`,
    link && `**Link:** ${linkTo(link)}`,
    ...warnings.map((warning) => `**Warning:** ${escapeMarkdown(truncate(warning, 200))}`),
  ];
  const list = facts.flatMap((fact) => (fact ? `- ${fact}` : [])).join('\n');
  return [`### ${name}: ${state}`, list, nextStep(status, cluster)].filter(Boolean).join('\n\n');
}
