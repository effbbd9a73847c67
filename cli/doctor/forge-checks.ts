// What `doctor` checks for pull requests: each forge, and the namespaces that have no clear answer.
import { ForgeClient } from '../../activities/forges/client.js';
import { recordOf } from '../../activities/forges/confirm.js';
import type { KubeClient } from '../../kube/client.js';
import { NAMESPACES } from '../../kube/resources.js';
import type { Namespace } from '../../model/kubernetes/objects.js';
import { pullRequestOf, seenOf } from '../../model/lifecycle/pull-request.js';
import type { Forge } from '../../model/policy/pull-request.js';
import type { Settings } from '../../model/policy/settings.js';
import { plural, sample } from '../../model/values/text.js';
import { type Check, check, ok, type Result, warning } from './check.js';

const FIX = "Check its url and its token. Run doctor in a worker's pod, which has that token and that network.";

/** None without forges. It never throws. */
export function checkForges(kube: KubeClient, settings: Settings): Promise<Check[]> {
  const checks = settings.forges.map((forge) => check(`forge ${forge.url}`, checkForge(forge), FIX));
  return Promise.all(checks.length > 0 ? [...checks, check('pull requests', checkAnswers(kube, settings))] : []);
}

async function checkForge(forge: Forge): Promise<Result> {
  await new ForgeClient(forge, Date).check();
  if (forge.tokenEnv !== null || forge.tokenFile !== null) return ok('it answers, and takes the token');
  return warning('it answers, but with no token it shows only public repositories', 'Set its tokenEnv or tokenFile.');
}

async function checkAnswers(kube: KubeClient, settings: Settings): Promise<Result> {
  const named = (await kube.list<Namespace>(NAMESPACES)).flatMap((namespace) => {
    const record = recordOf({ settings }, namespace);
    const found = record && pullRequestOf(record, settings.forges);
    if (!record || !found) return [];
    return { name: namespace.metadata.name, problem: found.problem ?? seenOf(record, found.value?.url)?.problem };
  });
  const unclear = named.filter(({ problem }) => problem !== undefined);
  const [first] = unclear;
  if (!first) return ok(`${plural(named.length, 'namespace')} with a pull request, and no unclear answer`);
  return warning(
    `no clear answer for ${sample(unclear.map(({ name }) => name))}. For ${first.name}: ${first.problem}`,
    'Until there is one, a pull request ends nothing. Check its URL, and that the token may read that repository.',
  );
}
