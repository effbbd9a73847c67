// What people are told about a namespace, by Kubernetes Event and by webhook.
import { formatDuration, formatSpan } from './duration.js';
import type { Reading } from './record.js';
import type { Settings } from './settings.js';
import type { Standing } from './standing.js';
import type { Report } from './status.js';
import { digest, printable } from './text.js';
import { showTime } from './time.js';

export type Occasion = 'warning' | 'blocked' | 'stuck' | 'deleted' | 'reprieved' | 'ignored' | 'over-limit';

export interface Notice {
  occasion: Occasion;
  /** The same for as long as the notice holds, so that it is given once. */
  key: string;
  text: string;
}

/** The JSON body of a webhook. */
export interface Announcement {
  text: string;
  event: Occasion;
  cluster: string;
  name: string;
  state: Report['state'];
  deadline: string | null;
  reason: string;
  owner: string | null;
  link: string | null;
  command: string | null;
}

export function notice(occasion: Occasion, text: string, identity: string | number = text): Notice {
  return { occasion, text, key: `${occasion}:${digest(String(identity))}` };
}

/** A command line that reaches the given cluster's workflows. */
export function commandFor(words: string, cluster: string): string {
  return `curfew ${words}${cluster === 'default' ? '' : ` --cluster ${cluster}`}`;
}

export function warningTime({ state, at }: Standing, { notify }: Settings): number | undefined {
  return state === 'due' || at === null || notify.before === 0 ? undefined : at - notify.before;
}

/** The notices that hold now for a live namespace. */
export function noticesFor(
  name: string,
  reading: Reading,
  standing: Standing,
  settings: Settings,
  now: number,
): Notice[] {
  const notices = reading.warnings.slice(0, 5).map((warning) => notice('ignored', warning));
  if (standing.state === 'blocked') return [...notices, notice('blocked', `${name} is blocked: ${standing.reason}`)];

  if (standing.at !== null && (warningTime(standing, settings) ?? Infinity) <= now) {
    const when = `${showTime(standing.at)}, in ${formatSpan(standing.at - now + 999)}`;
    notices.push(notice('warning', `${name} will be deleted at ${when}: ${standing.reason}.`, standing.at));
  }
  const { start, expiry, keepUntil = -Infinity, hold = -Infinity } = reading.terms;
  const { maxLifetime } = settings;
  if (maxLifetime !== null && Math.max(expiry, keepUntil, hold) > start + maxLifetime) {
    const text = `${name} is annotated to live past maxLifetime (${formatDuration(maxLifetime)}), and that is obeyed.`;
    notices.push(notice('over-limit', text));
  }
  return notices;
}

function nextStep({ occasion }: Notice, name: string, cluster: string): { label: string; command: string } | undefined {
  if (occasion === 'stuck') return { label: 'See what holds it', command: `curfew why ${name}` };
  if (occasion !== 'warning' && occasion !== 'reprieved') return undefined;
  return { label: 'Keep it longer', command: commandFor(`extend ${name} 1h`, cluster) };
}

/** The notice with its owner, link and next step, on one line. */
export function fullText(given: Notice, name: string, { owner, link }: Report, cluster: string): string {
  const step = nextStep(given, name, cluster);
  const parts = [
    given.text,
    owner && `Owner: ${owner}.`,
    link && `Link: ${link}`,
    step && `${step.label}: ${step.command}`,
  ];
  return printable(parts.filter(Boolean).join(' '));
}

/** Chat tools read `<!channel>`, `@all` and `[text](url)` as markup; a zero-width space makes them text. */
function forChat(text: string): string {
  return text.replace(/<|(?<!\w)@|\](?=\()/g, '$&\u200B');
}

export function announcementOf(given: Notice, name: string, report: Report, cluster: string): Announcement | undefined {
  if (!['warning', 'blocked', 'stuck', 'deleted'].includes(given.occasion)) return undefined;
  return {
    text: forChat(fullText(given, name, report, cluster)),
    event: given.occasion,
    cluster,
    name,
    state: report.state,
    deadline: report.deadline,
    reason: report.reason,
    owner: report.owner ?? null,
    link: report.link ?? null,
    command: nextStep(given, name, cluster)?.command ?? null,
  };
}
