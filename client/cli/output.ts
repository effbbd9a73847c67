// Results go to stdout; progress, notes and errors to stderr. All text that users wrote passes through `printable`.
import picocolors from 'picocolors';
import { formatSpan } from '../../model/duration.js';
import { hasEnded, type State, type Status } from '../../model/status.js';
import { printable, truncate } from '../../model/text.js';
import { showTime } from '../../model/time.js';

const { NO_COLOR, TERM } = process.env;
export const colors = picocolors.createColors(process.stdout.isTTY === true && !NO_COLOR && TERM !== 'dumb');

export function print(text: string): void {
  process.stdout.write(`${text}\n`);
}

/** JSON.stringify leaves the C1 controls and the bidirectional overrides raw, and terminals obey them. */
export function asJson(value: unknown, indent = 2): string {
  return JSON.stringify(value, undefined, indent).replace(/[\u007f-\u009f\u202a-\u202e\u2066-\u2069]/g, printable);
}

/** Prints the value as JSON, or as the text that `show` makes of it. */
export function report<T>(value: T, { json }: { json?: boolean }, show: (value: T) => string): void {
  const text = json ? asJson(value) : show(value);
  if (text !== '') print(text);
}

export function note(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

const STATE_COLORS: Partial<Record<string, (text: string) => string>> = {
  waiting: colors.green,
  grace: colors.yellow,
  due: colors.yellow,
  held: colors.cyan,
  blocked: colors.red,
  stuck: colors.red,
} satisfies Partial<Record<State, unknown>>;

/** Columns as kubectl lays them out. Free text goes last, where its width cannot shift the others. */
export function table(header: string[], rows: string[][]): string {
  const cells = [header, ...rows].map((row) => row.map(printable));
  const widths = header.map((_, column) => cells.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0));
  const paint = (cell: string, column: number): string =>
    (header[column] === 'STATE' && STATE_COLORS[cell]?.(cell)) || cell;
  const pad = (cell: string, column: number): string => ' '.repeat((widths[column] ?? 0) - cell.length + 3);
  return cells
    .map((row) =>
      row
        .map((cell, column) => paint(cell, column) + pad(cell, column))
        .join('')
        .trimEnd(),
    )
    .join('\n');
}

export function showDeadline(deadline: string | null): string {
  return deadline === null ? '-' : showTime(Date.parse(deadline));
}

export function timeLeft({ state, deadline }: Pick<Status, 'state' | 'deadline'>, now = Date.now()): string {
  if (deadline === null || hasEnded(state) || state === 'terminating' || state === 'stuck') return '-';
  const left = Date.parse(deadline) - now;
  return left > 0 ? formatSpan(left + 999) : `${formatSpan(-left)} over`;
}

export function titleOf({ kind, name, namespace }: Pick<Status, 'kind' | 'name' | 'namespace'>): string {
  return kind === 'namespace' ? name : `${kind}/${name}${namespace === undefined ? '' : ` -n ${namespace}`}`;
}

export function showStatus(status: Status, uiLink?: string): string {
  const { state, deadline, reason, run, owner, link, warnings = [] } = status;
  const left = timeLeft(status);
  const facts = [
    [
      'deadline',
      deadline && `${showDeadline(deadline)}${left === '-' ? '' : ` (${left.endsWith('over') ? left : `in ${left}`})`}`,
    ],
    ['why', reason],
    ['run', run],
    ['owner', owner],
    ['link', link],
    ['web ui', uiLink],
    ...warnings.map((warning) => ['warning', warning]),
  ];
  const lines = facts.flatMap(([label, value]) =>
    value ? `  ${colors.dim(`${label}:`.padEnd(9))} ${printable(value)}` : [],
  );
  return [`${colors.bold(titleOf(status))}: ${STATE_COLORS[state]?.(state) ?? state}`, ...lines].join('\n');
}

function needsAttention({ state, error }: Status): boolean {
  return error !== undefined || ['blocked', 'due', 'stuck'].includes(state);
}

/** The reasons are long, so the column for them appears only while something needs a person. */
export function showList(statuses: Status[]): string {
  const withReasons = statuses.some(needsAttention);
  const now = Date.now();
  return table(
    ['NAME', 'STATE', 'LEFT', 'DEADLINE', 'OWNER', ...(withReasons ? ['WHY'] : [])],
    statuses.map((each) => [
      titleOf(each),
      each.state,
      timeLeft(each, now),
      showDeadline(each.deadline),
      truncate(each.owner || '-', 40),
      ...(withReasons && needsAttention(each) ? [each.reason] : []),
    ]),
  );
}
