// Carries out the plans that cannot be undone: a target's DELETE, and the beginning of its teardown.
import { KubeError } from '../../kube/errors.js';
import { decide } from '../../model/decide.js';
import { readField } from '../../model/kubernetes/annotations.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Plan } from '../../model/lifecycle/plan.js';
import { LifecycleRecord } from '../../model/lifecycle/record.js';
import { afterTeardownText } from '../../model/messages/reasons.js';
import { message } from '../../model/messages/message.js';
import type { Requeue } from '../../model/status/requeue.js';
import { argumentsFor } from '../../model/status/subject.js';
import { isRefusal } from '../deletion/bulk.js';
import { type Deferred, Deleter } from '../deletion/deleter.js';
import { whyNotYet } from '../requests/unanswered.js';
import { CONFLICTS, type Reconciling, type Recorded, situationOf } from './record.js';
import { writeEdit } from './write.js';

/**
 * A `conflict` means that the object or the pause has changed since it was read. After a DELETE it is a function, so
 * that the decision which follows can wait until the other deletes of a burst are made.
 */
type Outcome = Recorded | (() => Recorded) | 'conflict';

export async function act(reconciling: Reconciling, recorded: Recorded): Promise<Outcome> {
  const { object, plan } = recorded;
  if (!object || (plan.type !== 'delete' && plan.type !== 'begin-teardown')) return recorded;
  const { lease, dependencies, keptWith, unanswered, isLastTry } = reconciling;
  // Only the scheduled delete has a lease. At the end of a teardown no request can stop the delete, so that needs none.
  if (plan.at !== undefined && (!lease || plan.at > lease.deadline)) return recorded;
  if (keptWith && readField(object.metadata, 'expiredAt') === undefined)
    return stillDue(recorded, `it is kept with ${argumentsFor(keptWith)}`, { type: 'backoff', slowly: true });
  if (unanswered) {
    const { cap } = LifecycleRecord.of(object.metadata, recorded.ownershipOf(object).terms);
    const notYet = whyNotYet(unanswered, cap, dependencies.clock.now());
    if (notYet !== undefined) return stillDue(recorded, notYet, { type: 'backoff' });
  }
  const deleter = new Deleter(dependencies, lease?.dueSince);
  const outcome = await (plan.type === 'delete'
    ? remove(reconciling, recorded, object, deleter, plan)
    : beginTeardown(reconciling, recorded, object, deleter));
  return outcome === 'conflict' && isLastTry ? refused(reconciling, recorded, CONFLICTS) : outcome;
}

async function remove(
  reconciling: Reconciling,
  recorded: Recorded,
  object: KubeObject,
  deleter: Deleter,
  { at, cause }: Extract<Plan, { type: 'delete' }>,
): Promise<Outcome> {
  const { target, lease } = reconciling;
  const ownership = recorded.ownershipOf(object);
  const teardown = readField(object.metadata, 'teardown');
  const { rule, reason: due } = recorded.report;
  const when = teardown ? afterTeardownText(teardown) : `at its deadline (${due})`;
  const result = await deleter
    .tryDelete({
      resource: target.resource,
      object: object.metadata,
      propagation: ownership.terms.propagation,
      kind: target.subject.kind,
      cause,
      reason: teardown ? when : due,
      deadline: at,
      rule,
      confirm: lease && (() => lease.confirm()),
    })
    .catch((error: unknown) => {
      if (error instanceof KubeError) return error;
      throw error;
    });
  if (result instanceof KubeError) {
    const { message: why, retryAfter: after } = result;
    return isRefusal(result)
      ? refused(reconciling, recorded, why)
      : stillDue(recorded, why, { type: 'backoff', after });
  }
  if ('until' in result) return deferred(recorded, result);
  if (result.type !== 'deleted') return 'conflict';

  return () => {
    const state = { ...recorded.state, deletedBy: 'curfew', deletionReason: `deleted by curfew ${when}` } as const;
    const after = { object: result.remains, drivers: [], ownershipOf: () => ownership };
    const going = decide({ ...situationOf({ ...reconciling, requests: [], state }, after), isStuck: false });
    return { ...going, ...after, answers: recorded.answers, notes: recorded.notes };
  };
}

/** The write has the preconditions that a DELETE would. */
async function beginTeardown(
  reconciling: Reconciling,
  recorded: Recorded,
  object: KubeObject,
  deleter: Deleter,
): Promise<Outcome> {
  const { dependencies, target, lease } = reconciling;
  const wait = await deleter.admit(lease && (() => lease.confirm()));
  if (wait) return deferred(recorded, wait);
  const { reason } = recorded.report;
  const decision = decide({
    ...situationOf({ ...reconciling, state: recorded.state }, recorded),
    beginsTeardown: reason,
  });
  // A namespace that sleeps wakes in the same write, since its steps may need its pods.
  const edit = { labels: decision.labels, annotations: decision.changes };
  const written = await writeEdit(dependencies, target.resource, object, edit);
  if (written === 'conflict') return written;
  if (written.refusal) return refused(reconciling, recorded, written.refusal.message);
  const notes = [...recorded.notes, { event: 'teardown', text: `begun (${reason})` }];
  return { ...recorded, ...decision, object: written.object, notes };
}

function deferred(recorded: Recorded, { type, reason, until }: Deferred): Outcome {
  return type === 'paused' ? 'conflict' : stillDue(recorded, reason, { type: 'time', at: until });
}

function refused({ target }: Reconciling, recorded: Recorded, why: string): Recorded {
  const blocked = message('blocked', `${argumentsFor(target.subject)} is due, but cannot be deleted: ${why}`, 'due');
  return stillDue({ ...recorded, messages: [...recorded.messages, blocked] }, why, { type: 'backoff' });
}

function stillDue(recorded: Recorded, why: string, requeue: Requeue): Recorded {
  const { report } = recorded;
  return { ...recorded, report: { ...report, reason: `${why} (${report.reason})` }, plan: { type: 'wait', requeue } };
}
