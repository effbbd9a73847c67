// Follows the pull requests of all namespaces, and writes each changed answer on its namespace. The watcher then wakes
// that workflow, so an answer that has not changed costs no write and no workflow task.
import { quietDelay } from '../../concurrency/abort.js';
import { NAMESPACES } from '../../kube/resources.js';
import { encode } from '../../model/kubernetes/annotations.js';
import { withAnswer } from '../../model/kubernetes/pull-request.js';
import { disclosed, pullRequestOf } from '../../model/lifecycle/pull-request.js';
import { parsePullRequest, type PullRequest } from '../../model/policy/pull-request.js';
import { tryParse } from '../../model/values/invalid.js';
import { messageOf } from '../../model/values/text.js';
import type { Dependencies } from '../shared/dependencies.js';
import type { FullForgeAnswer } from './apis.js';
import type { ForgeClient } from './client.js';
import { clientOf, recordOf } from './confirm.js';
import { poll } from './poller.js';

/** After this many conflicts, the write waits for the next round. */
const TRIES = 5;

/** Runs until the signal fires, and then throws, so that another worker takes over. With no forges, it returns. */
export async function followPullRequests(dependencies: Dependencies, signal: AbortSignal): Promise<void> {
  await Promise.all(
    dependencies.settings.forges.map((forge) => follow(dependencies, clientOf(dependencies, forge), signal)),
  );
  signal.throwIfAborted();
}

function follow(dependencies: Dependencies, client: ForgeClient, signal: AbortSignal): Promise<void> {
  const { cache, clock, settings, observer } = dependencies;
  /** By namespace. A URL is parsed once, and not for each list. */
  let named = new Map<string, { text: string; pullRequest?: PullRequest }>();
  function list(): PullRequest[] {
    const before = named;
    named = new Map();
    for (const [name, text] of cache.pullRequests()) {
      const known = before.get(name)?.text === text ? before.get(name) : undefined;
      named.set(name, known ?? { text, pullRequest: tryParse(() => parsePullRequest(text, settings.forges)).value });
    }
    return [...named.values()].flatMap(({ pullRequest }) => (pullRequest?.forge === client.forge ? pullRequest : []));
  }
  async function record({ url }: PullRequest, answer: FullForgeAnswer): Promise<void> {
    for (const [name, { pullRequest }] of named) {
      if (pullRequest?.url !== url) continue;
      await write(dependencies, name, answer).catch((error: unknown) => {
        if (!signal.aborted) observer.warn(`cannot note the state of ${url} on ${name}: ${messageOf(error)}`);
      });
    }
  }
  const sleep = (span: number): Promise<void> => quietDelay(span, signal);
  return poll(client, { list, record, sleep, now: () => clock.now() }, signal);
}

async function write(dependencies: Dependencies, name: string, answer: FullForgeAnswer): Promise<void> {
  const { cache, kube, settings } = dependencies;
  for (let tries = 0; tries < TRIES; tries++) {
    const namespace = (tries === 0 && cache.namespace(name)) || (await kube.namespace(name));
    const record = namespace && recordOf(dependencies, namespace);
    const pullRequest = record && pullRequestOf(record, settings.forges)?.value;
    if (!namespace || !record || pullRequest?.url !== answer.url) return;
    const seenPullRequest = withAnswer(
      record.fields.seenPullRequest,
      disclosed(answer, pullRequest, record.terms.pullRequest),
    );
    const annotations = encode({ seenPullRequest }, namespace.metadata);
    if (Object.keys(annotations).length === 0) return;
    if ((await kube.patch(NAMESPACES, namespace.metadata, { annotations })) !== 'conflict') return;
  }
}
