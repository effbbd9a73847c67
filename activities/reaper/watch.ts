import { linkedTo } from '../../concurrency/abort.js';
import { KubeError } from '../../kube/errors.js';
import { listAndWatch } from '../../kube/list-watch.js';
import { PODS } from '../../kube/resources.js';
import { isMatchingPod } from '../../model/cleaners/reaping.js';
import type { KubeObject } from '../../model/kubernetes/objects.js';
import type { Dependencies } from '../shared/dependencies.js';
import type { ReaperTask } from './reconcile.js';

/** Returns once none of the pods is left. It costs one watch, and the workflow's history nothing. */
export async function awaitPodsGone(
  { kube, settings }: Dependencies,
  { reap, state }: ReaperTask,
  signal: AbortSignal,
): Promise<undefined> {
  const done = linkedTo(signal);
  let left = new Set<string>();
  let failure: Error | undefined;
  const check = (): void => {
    if (left.size === 0) done.abort();
  };
  const options = {
    labelSelector: reap.selector,
    metadataOnly: true,
    duration: settings.watch.timeout,
    signal: done.signal,
  };
  await listAndWatch<KubeObject>(kube, { ...PODS, namespace: reap.namespace }, options, {
    async replace(pages) {
      const listed = new Set<string>();
      for await (const pods of pages)
        for (const { metadata } of pods) if (isMatchingPod(metadata, state)) listed.add(metadata.uid);
      left = listed;
      check();
    },
    change({ metadata }, deleted) {
      if (deleted) left.delete(metadata.uid);
      else if (isMatchingPod(metadata, state)) left.add(metadata.uid);
      check();
    },
    failed(error) {
      if (error instanceof KubeError && error.isPassing) return;
      failure = error;
      done.abort();
    },
  });
  signal.throwIfAborted();
  if (failure) throw failure;
}
