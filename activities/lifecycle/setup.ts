import { KubeError } from '../../kube/errors.js';
import type { Metadata } from '../../model/kubernetes/objects.js';
import { teamOf } from '../../model/policy/policy.js';
import type { QueuedRequest } from '../../model/requests/requests.js';
import { groupVersionOf, type Manifest, setupOf } from '../../model/policy/setup.js';
import { SECOND } from '../../model/values/duration.js';
import type { Dependencies } from '../shared/dependencies.js';

/** Trouble that may pass is retried until the `up` is this old. Other requests wait behind it meanwhile. */
const PATIENCE = 30 * SECOND;

/** Applies a namespace's manifests in order. Returns why one was refused, if one was. */
export async function applySetup(
  dependencies: Dependencies,
  metadata: Metadata,
  { origin, age = 0 }: QueuedRequest,
): Promise<string | undefined> {
  const [{ settings }, { name: namespace }] = [dependencies, metadata];
  const setup = setupOf(namespace, settings.rules, { team: teamOf(metadata, settings), origin: origin?.namespace });
  for (const manifest of setup.contents) {
    const where = `its setup failed at ${manifest.kind}/${manifest.metadata?.name}`;
    const problem = await apply(dependencies, namespace, manifest).catch((error: unknown) => {
      if (!(error instanceof KubeError)) throw error;
      if (mayPass(error) && age < PATIENCE) throw Object.assign(error, { message: `${where}: ${error.message}` });
      return error.message;
    });
    if (problem !== undefined) return `${where}: ${problem}`;
  }
  return setup.problem;
}

function mayPass({ isPassing, code, isGone, message }: KubeError): boolean {
  // The API server answers 500 to a field that is unknown, or of the wrong type.
  if (message.includes('failed to create typed patch object')) return false;
  // A new quota refuses what it counts until its controller has seen it.
  // An admission policy on an older server can miss a namespace that is a moment old.
  return isPassing || code === 409 || isGone || message.includes('status unknown for quota');
}

async function apply(
  { kube, kinds }: Dependencies,
  namespace: string,
  manifest: Manifest,
): Promise<string | undefined> {
  const { group, version } = groupVersionOf(manifest);
  const kind = await kinds.named(group, manifest.kind);
  if (!kind) return `the cluster has no such kind in ${manifest.apiVersion}`;
  if (!kind.namespaced) return 'that kind is cluster-wide, and a setup stays in its namespace';
  await kube.apply({ group, version, plural: kind.plural, namespace, name: manifest.metadata?.name ?? '' }, manifest);
  return undefined;
}
