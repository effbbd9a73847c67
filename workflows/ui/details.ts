// The Markdown that the Web UI shows as a workflow's current details.
import type { EarlierRun } from '../../activities/index.js';
import { isNotFound, type Note, type Status } from '../../model/status/status.js';
import type { Subject } from '../../model/status/subject.js';
import { plural, truncate } from '../../model/values/text.js';
import { showTime } from '../../model/values/time.js';
import { summaryOf } from '../../model/contract.js';
import { commandOf, nameOf } from './labels.js';
import { asText, bullets, linkTo, paragraphs } from './markdown.js';
import { nextStepOf } from './next-step.js';

export interface AnsweredRequest extends Note {
  at: number;
}

interface Page {
  cluster: string;
  /** The path of the workflow in the Web UI, which leads to its latest run. */
  path: string;
  /** The oldest first. */
  requests: readonly AnsweredRequest[];
  /** Temporal gives a run that continues another no summary, so its details have it. */
  isContinued?: boolean;
  earlier?: EarlierRun;
}

const SHOWN_REQUESTS = 8;

/** The requests to show once `notes` have been added, cut short so that a run can hand them on to the next. */
export function latestRequests(known: readonly AnsweredRequest[], notes: Note[], at: number): AnsweredRequest[] {
  const added = notes.slice(-SHOWN_REQUESTS).map(({ event, text: said, requester, verified }) => ({
    at,
    event,
    text: truncate(said, 300),
    requester: requester && truncate(requester, 100),
    verified,
  }));
  return [...known, ...added].slice(-SHOWN_REQUESTS);
}

function lineOf({ at, event, text: said, requester, verified }: AnsweredRequest): string {
  const isApplied = event !== 'refused' && event !== 'ignored';
  const what = isApplied ? `${commandOf(event)}: ${said}` : said.replace(/^\w+(?=:)/, commandOf);
  // A name cannot be bold, so none can pass for a verified one.
  const from = requester ? `, from ${verified ? `${asText(requester)}, **verified**` : asText(nameOf(requester))}` : '';
  return `${isApplied ? '' : `**${event}** `}${asText(what, 320)} (${showTime(at)}${from})`;
}

function titleOf({ resource, name }: Subject): string {
  return `### ${asText(resource ? `${resource}/${name}` : name, 600)}`;
}

function sleepOf({ asleep, wakesAt, sleepsAt, sleepPhase, runningPods }: Status): string {
  const next = asleep ? wakesAt : sleepsAt;
  const until = next === undefined ? (asleep ? ' until someone wakes it' : '') : ` until ${showTime(Date.parse(next))}`;
  const phase =
    sleepPhase && (sleepPhase === 'stopping' ? 'its pods are being stopped' : 'its workloads are being woken');
  const running = asleep && runningPods && `${plural(runningPods, 'pod')} still running`;
  return [`${asleep ? 'asleep' : 'awake'}${until}`, phase, running].filter(Boolean).join('; ');
}

function pullRequestOf({ url, state, title, author }: NonNullable<Status['pullRequest']>): string {
  return `${linkTo(url)}${state ? ` (${state})` : ''}${title ? `: ${asText(title)}` : ''}${author ? `, by ${asText(author)}` : ''}`;
}

export function detailsOf(status: Status, { cluster, path, requests, isContinued, earlier }: Page): string {
  const { state, deadline, reason, owner, team, link, pullRequest, rule, asleep, warnings = [] } = status;
  const query = encodeURIComponent(`WorkflowId="${status.workflowId}" AND ExecutionStatus!="Running"`);
  const closedRuns = `${path.slice(0, path.lastIndexOf('/'))}?query=${query}`;
  return paragraphs([
    `${titleOf(status)}: ${isNotFound(status) ? 'not found' : state}${asleep ? ', asleep' : ''}`,
    isContinued && `${summaryOf(status)}.`,
    bullets([
      `**Deadline:** ${deadline === null ? 'none' : showTime(Date.parse(deadline))}`,
      `**Why:** ${asText(reason, 1200)}`,
      earlier && `**Before:** ${asText(earlier.reason, 1200)}. [Open that run](${path}/${earlier.runId}/timeline)`,
      asleep !== undefined && `**Sleep:** ${sleepOf(status)}`,
      rule && `**Rule:** ${asText(rule)}`,
      owner && `**Owner:** ${asText(owner)}`,
      team && `**Team:** ${asText(team)}`,
      pullRequest && `**Pull request:** ${pullRequestOf(pullRequest)}`,
      link && `**Link:** ${linkTo(link)}`,
      ...warnings.map((warning) => `**Warning:** ${asText(warning)}`),
    ]),
    '#### What you can do',
    nextStepOf(status, cluster),
    requests.length > 0 && '#### Latest requests',
    bullets(requests.map(lineOf).toReversed()),
    `If the workflow was terminated, or the name was used before, older requests are in [its earlier runs](${closedRuns}).`,
  ]);
}

export function continuedDetailsOf(subject: Subject, path: string): string {
  return paragraphs([
    titleOf(subject),
    `This run is closed, and the workflow goes on in a new one. [Open the live run](${path}) to see the state or to send a signal.`,
  ]);
}

export function badStartDetailsOf(problem: string): string {
  return paragraphs([
    '### Not started',
    `**Why:** ${asText(problem, 1200)}`,
    'Nothing was changed. Correct that, and start the workflow again.',
  ]);
}
