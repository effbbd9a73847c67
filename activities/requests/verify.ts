// Checks each queued request against the cluster. Whoever reaches Temporal can send any payload, so a payload only
// points at a LifetimeRequest, and the action, the input and the requester are taken from that.
import { createdAt } from '../../model/kubernetes/objects.js';
import { isGoing } from '../../model/lifecycle/up.js';
import { teamOf } from '../../model/policy/policy.js';
import { fromRuleOf } from '../../model/policy/rules.js';
import {
  type Asked,
  asStored,
  canShorten,
  pointerIn,
  readRequest,
  whyNotByTemporal,
} from '../../model/requests/lifetime-request-check.js';
import {
  type Action,
  actionOf,
  homeOf,
  isAnswered,
  LIFETIME_REQUESTS,
  type LifetimeRequest,
} from '../../model/requests/lifetime-request.js';
import { LAPSES_AFTER, parseReap, type QueuedRequest, type Reap } from '../../model/requests/requests.js';
import { argumentsFor, type Subject } from '../../model/status/subject.js';
import { isNotInstalled } from '../shared/admission-policy.js';
import type { Dependencies } from '../shared/dependencies.js';

/** The same words for every mismatch, so that they reveal nothing of other people's requests. */
const NO_SUCH_REQUEST =
  'it stands for no open LifetimeRequest. That was withdrawn, is answered, or asks for something else.';

/** The requests with their `origin`, or with a `refusal`. It reads the cluster only for those that point at it. */
export async function verifyRequests(
  dependencies: Dependencies,
  subject: Subject,
  requests: readonly QueuedRequest[] = [],
  keptAt?: string,
): Promise<QueuedRequest[]> {
  const { settings } = dependencies;
  const isGuarded = fromRuleOf(homeOf(subject) ?? '', settings.rules) !== undefined;
  return Promise.all(
    requests.map(async ({ origin: _origin, refusal: _refusal, onlyKeeps: _onlyKeeps, ...queued }) => {
      if (pointerIn(queued.input)) return verify(dependencies, subject, queued, keptAt);
      return isGuarded
        ? { ...queued, refusal: whyNotByTemporal(subject, queued.type, settings), onlyKeeps: true }
        : queued;
    }),
  );
}

async function verify(
  dependencies: Dependencies,
  subject: Subject,
  queued: QueuedRequest,
  keptAt?: string,
): Promise<QueuedRequest> {
  const { kube, clock, settings } = dependencies;
  const stored = await readStored(dependencies, subject, actionOf(queued.type), queued.input);
  // Under any other key it could count twice.
  if (!stored || queued.key !== `id:${String(stored.input.requestId)}`) return { ...queued, refusal: NO_SUCH_REQUEST };
  const { request } = stored;
  const names = queued.type === 'up' ? [request.metadata.namespace, subject.name] : [];
  const [from, target] = await Promise.all(names.map((name) => kube.namespace(name)));
  const isNew = queued.type === 'up' && (!target || isGoing(target.metadata));
  return asStored(queued, request, stored, {
    now: clock.now(),
    team: from && teamOf(from.metadata, settings),
    isNew,
    keptAt,
  });
}

/** Why a reaper may not begin. Undefined if it may. */
export async function whyNoReaper(dependencies: Dependencies, reap: Reap): Promise<string | undefined> {
  const subject = { kind: 'reaper', name: reap.name, namespace: reap.namespace } as const;
  if (!pointerIn(reap)) return whyNotByTemporal(subject, 'reap', dependencies.settings);
  const stored = await readStored(dependencies, subject, 'reap', reap);
  const asked = stored && parseReap(stored.input);
  if (!stored || asked?.selector !== reap.selector || asked.lifetime !== reap.lifetime) return NO_SUCH_REQUEST;
  const age = dependencies.clock.now() - createdAt(stored.request.metadata);
  return age > LAPSES_AFTER ? 'it lapsed before a worker came to it. Send it again.' : undefined;
}

/** The LifetimeRequest that an input points at, if it is open, counts, and asks this of this subject. */
async function readStored(
  { kube, settings, requests }: Dependencies,
  subject: Subject,
  action: Action | undefined,
  input: unknown,
): Promise<(Asked & { request: LifetimeRequest }) | undefined> {
  const pointer = pointerIn(input);
  const request =
    pointer &&
    (await kube.get<LifetimeRequest>({ ...LIFETIME_REQUESTS, ...pointer }).catch((error: unknown) => {
      if (isNotInstalled(error) && !requests.areTaken) return undefined;
      throw error;
    }));
  if (!request || isAnswered(request) || request.spec.action !== action) return undefined;
  // The watch's word will do for a request that can only keep.
  const known = requests.areTaken && !canShorten(request) ? requests.trustedSince : undefined;
  const asked = readRequest(request, settings, known ?? (await requests.readTrustedSince()));
  if ('code' in asked) return undefined;
  const meant = (await requests.resolve(asked.subject)) ?? asked.subject;
  const isSame = meant.kind === subject.kind && argumentsFor(meant) === argumentsFor(subject);
  return isSame ? { ...asked, request } : undefined;
}
