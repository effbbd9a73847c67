// `list --watch`. On a terminal it redraws the table; anywhere else it prints what changed, as kubectl does.
import { setTimeout as delay } from 'node:timers/promises';
import { stripVTControlCharacters } from 'node:util';
import { SECOND } from '../../model/duration.js';
import type { Status } from '../../model/status.js';
import { printable, truncate } from '../../model/text.js';
import type { Curfew, ListFilter } from '../index.js';
import { asJson, note, print, showList } from './output.js';

type View = (statuses: Status[], warning: string | undefined) => void | Promise<void>;

const WORKER_CHECK_INTERVAL = 10 * SECOND;

export async function watch(
  curfew: Curfew,
  filter: ListFilter,
  { json }: { json?: boolean },
  staleWarning: () => Promise<string | undefined>,
): Promise<never> {
  const show = process.stdout.isTTY && process.env.TERM !== 'dumb' && !json ? screen() : changes(curfew, json);
  let warning: string | undefined;
  // Beside the loop: with no worker each check takes seconds, and the table must not stand still.
  const check = (): void => void staleWarning().then((found) => (warning = found));
  check();
  setInterval(check, WORKER_CHECK_INTERVAL).unref();
  while (true) {
    const started = Date.now();
    await show(await curfew.list(filter), warning);
    // With thousands listed, this must not keep Temporal busy.
    await delay(Math.max(SECOND, 3 * (Date.now() - started)));
  }
}

const ANSI = {
  clear: '\x1b[2J',
  home: '\x1b[H',
  eraseLine: '\x1b[2K',
  eraseBelow: '\x1b[J',
  noWrap: '\x1b[?7l',
  wrap: '\x1b[?7h',
};

/** Overwrites in place with wrapping off, so that nothing flickers and a long line cannot scroll the top away. */
function screen(): View {
  process.stdout.write(ANSI.clear);
  return (statuses, warning) => {
    const fitting = statuses.slice(0, Math.max(1, (process.stdout.rows || 24) - 6));
    const lines = [
      ...showList(fitting).split('\n'),
      ...(statuses.length > fitting.length ? [`… and ${statuses.length - fitting.length} more`] : []),
    ];
    const page = lines.map((line) => `${ANSI.eraseLine}${fitted(line, process.stdout.columns || 80)}\n`).join('');
    process.stdout.write(ANSI.home + ANSI.noWrap + page + ANSI.wrap + ANSI.eraseBelow);
    if (warning) print(printable(warning));
  };
}

function fitted(line: string, width: number): string {
  const plain = stripVTControlCharacters(line);
  // A cut must not fall inside a colour.
  const colored = line.lastIndexOf('\x1b') < width;
  return colored ? truncate(line, width + line.length - plain.length) : truncate(plain, width);
}

function changes(curfew: Curfew, json: boolean | undefined): View {
  const keyOf = (status?: Status): string => JSON.stringify([status?.state, status?.deadline, status?.owner]);
  let shown: Map<string, Status> | undefined;
  let warned: string | undefined;
  return async (statuses, warning) => {
    const current = new Map(statuses.map((each) => [each.workflowId, each]));
    const changed = statuses.filter((each) => keyOf(each) !== keyOf(shown?.get(each.workflowId)));
    for (const left of shown?.values() ?? []) {
      const last = current.has(left.workflowId) ? undefined : await curfew.status(left).catch(() => undefined);
      if (last) changed.push(last);
    }
    const [header = '', ...rows] = showList(changed).split('\n');
    const lines = json ? changed.map((each) => asJson(each, 0)) : shown ? rows : [header, ...rows];
    if (lines.length > 0) print(lines.join('\n'));
    if (warning && warning !== warned) note(warning);
    [shown, warned] = [current, warning];
  };
}
