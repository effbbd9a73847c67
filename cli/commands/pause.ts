// `pause` and `unpause` write to the cluster themselves, so that they work when Temporal does not.
import { KubeClient } from '../../kube/client.js';
import { hasCode } from '../../kube/errors.js';
import { NAMESPACES } from '../../kube/resources.js';
import { KEY } from '../../model/kubernetes/keys.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import { PAUSE_NAMESPACE, pausedUntil } from '../../model/kubernetes/pause.js';
import { deadlineText } from '../../model/status/status.js';
import { SECOND } from '../../model/values/duration.js';
import { floorSecond, formatTime } from '../../model/values/time.js';
import { note, report } from '../terminal/output.js';
import { showPause } from '../terminal/pause.js';

/** `for` is in milliseconds. */
export type PauseFlags = { context?: string; json?: boolean; for?: number; force?: boolean };

const MAX_CONFLICTS = 10;

/** When the pause would have ended, and when it ends now, as `pausedUntil` gives them. */
type Change = { before: number; after: number };

export async function runPause(flags: PauseFlags): Promise<void> {
  const kube = KubeClient.connect(flags);
  let asked = Infinity;
  const change = await writePause(kube, (before) => {
    if (flags.for !== undefined) asked = floorSecond(kube.clock.now() + flags.for + SECOND - 1);
    return flags.force ? asked : Math.max(before, asked);
  });
  if (change.after > asked) note('It was already paused for longer, and that stands. --force shortens it.');
  if (change.after < change.before)
    note(`It was ${showPause(change.before, process.stderr)}, and that is now cut short.`);
  reportPause(kube, change, flags);
}

export async function runUnpause(flags: PauseFlags): Promise<void> {
  const kube = KubeClient.connect(flags);
  const change = await writePause(kube, () => -Infinity);
  note(
    change.before > kube.clock.now()
      ? `It was ${showPause(change.before, process.stderr)}. What fell due meanwhile first gets its notice: a tenth of its age, at most 3 days. What was expired or done is deleted now.`
      : 'It was not paused by `curfew pause`. A pause in the settings is ended there.',
  );
  reportPause(kube, change, flags);
}

/** The write has the read as its precondition, so of two people who pause at once, the longer pause wins. */
async function writePause(kube: KubeClient, choose: (before: number) => number): Promise<Change> {
  for (let conflicts = 0; conflicts < MAX_CONFLICTS; conflicts++) {
    const namespace = await kube.namespace(PAUSE_NAMESPACE).catch(explain);
    if (!namespace) throw new Error(`there is no namespace ${PAUSE_NAMESPACE} in ${kube.server}.`);
    const before = pausedUntil(namespace.metadata);
    const after = choose(before);
    if (after === before) return { before, after };
    const value = after === -Infinity ? null : after === Infinity ? 'forever' : formatTime(after);
    const written = await kube
      .patch<Namespace>(NAMESPACES, namespace.metadata, { annotations: { [KEY.paused]: value } })
      .catch(explain);
    if (typeof written === 'string') continue;
    if (pausedUntil(written.metadata) === after) return { before, after };
    throw new Error(`the cluster accepted the write, but changed ${KEY.paused}. Check its admission webhooks.`);
  }
  throw new Error(`the namespace ${PAUSE_NAMESPACE} keeps changing, so ${KEY.paused} was not written. Try again.`);
}

/** KubeError's message for a 403 blames curfew's role, but this command uses the caller's credentials. */
function explain(error: unknown): never {
  if (!hasCode(error, 403)) throw error;
  throw new Error(
    `nothing was changed: this takes get and patch on the namespace ${PAUSE_NAMESPACE}. The cluster says: ${error.status?.message ?? error.message}`,
  );
}

function reportPause({ server }: KubeClient, { before, after }: Change, flags: PauseFlags): void {
  const paused = after > -Infinity;
  const result = { server, paused, until: deadlineText(after), applied: after !== before };
  report(result, flags, () => `${server}: deletion is ${paused ? showPause(after) : 'not paused'}`);
}
