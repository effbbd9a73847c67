// The one place that publishes: the query, the memo, the search attributes, the details and the audit log.
import { defineSearchAttributeKey } from '@temporalio/common';
import {
  defineQuery,
  log,
  setCurrentDetails,
  setHandler,
  upsertMemo,
  upsertSearchAttributes,
} from '@temporalio/workflow';
import type { Note, Report, Status } from '../model/status.js';
import {
  DEADLINE_ATTRIBUTE,
  type Memo,
  startingStatus,
  STATE_ATTRIBUTE,
  STATUS_QUERY,
  type Subject,
} from './contract.js';
import { detailsOf } from './details.js';
import { thisCluster } from './start.js';

const STATE = defineSearchAttributeKey(STATE_ATTRIBUTE, 'KEYWORD');
const DEADLINE = defineSearchAttributeKey(DEADLINE_ATTRIBUTE, 'DATETIME');

/** A flood of signals is in the audit log in full; the timeline keeps the end of each batch. */
const MAX_NOTES = 20;

export interface Edition {
  notes?: Note[];
  fingerprint?: string;
  indexed?: boolean;
}

export class Board {
  status: Status;
  private seen?: string;
  private indexedAs?: string;
  private warning?: string;

  constructor(
    private readonly subject: Subject,
    carried?: Status,
  ) {
    this.status = carried ?? startingStatus(thisCluster(), subject);
    setHandler(defineQuery<Status>(STATUS_QUERY), () => this.status);
    setCurrentDetails(detailsOf(this.status, thisCluster()));
  }

  publish(report: Report, edition: Edition): void {
    const { state, deadline, reason, run = null, ...rest } = report;
    if (this.warning !== undefined) rest.warnings = [this.warning];
    this.show({ ...this.subject, state, deadline, reason, run, workflowId: this.status.workflowId, ...rest }, edition);
  }

  /** A standing warning from work beside the loop, shown from the next pass on. Undefined clears it. */
  warn(warning: string | undefined): void {
    this.warning = warning;
  }

  /** The pass failed, so what was known stands, with the failure as its reason. */
  publishFailure(error: string, edition: Edition): void {
    const { kind, state, deadline } = this.status;
    const overdue = ['waiting', 'grace', 'held'].includes(state) && Date.parse(deadline ?? '') <= Date.now();
    const next = kind === 'namespace' ? (overdue ? 'due' : state) : 'blocked';
    this.show({ ...this.status, state: next, reason: error, error }, edition);
  }

  private show(status: Status, { notes: given = [], fingerprint = this.seen, indexed }: Edition): void {
    const before = this.status;
    const { kind, name, namespace, uid, state, deadline, reason } = status;
    const moved = state !== before.state || deadline !== before.deadline || status.error !== before.error;
    const notes =
      moved || (state !== 'terminating' && reason !== before.reason)
        ? [...given, { event: eventOf(status), text: reason }]
        : given;
    for (const { event, text, requester } of notes) {
      const level = ['refused', 'blocked', 'stuck', 'no-pods'].includes(event) || status.error ? 'warn' : 'info';
      log[level](`${name}: ${text}`, { audit: true, event, kind, name, namespace, uid, deadline, requester });
    }

    if (notes.length > 0 || fingerprint !== this.seen || JSON.stringify(status) !== JSON.stringify(before)) {
      const skipped = notes.length - MAX_NOTES;
      const gap =
        skipped > 0 ? [{ event: 'skipped', text: `${skipped} more answers are in the worker's audit log` }] : [];
      upsertMemo({ status, seen: fingerprint ?? '', notes: [...gap, ...notes.slice(-MAX_NOTES)] } satisfies Memo);
      setCurrentDetails(detailsOf(status, thisCluster()));
    }
    if (indexed && this.indexedAs !== `${state} ${deadline}`) {
      this.indexedAs = `${state} ${deadline}`;
      // The store cannot index every year that an annotation can name.
      const value = deadline !== null && deadline > '1970' && deadline < '2200' ? new Date(deadline) : null;
      upsertSearchAttributes([
        { key: STATE, value: state },
        { key: DEADLINE, value },
      ]);
    }
    this.status = status;
    this.seen = fingerprint;
  }
}

/** The audit log must not say `deleted` of a name that never had a namespace. */
function eventOf({ state, uid }: Status): string {
  return state === 'deleted' && uid === undefined ? 'not-found' : state;
}
