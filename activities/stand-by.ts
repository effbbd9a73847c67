// The pass at a deadline, started ahead of it so that little is left to do when the moment comes.
import { Context } from '@temporalio/activity';
import { isManaged } from '../model/lifecycle.js';
import type { Namespace } from '../model/objects.js';
import type { Dependencies } from './context.js';
import { NAMESPACES } from './kube/resources.js';
import { type NamespaceFinding, type NamespaceTask, tendNamespace } from './namespace.js';
import type { Rush } from './rush.js';

export type TimedTask = Pick<NamespaceTask, 'name' | 'memory'> & { at: number };

/** Undefined if the pass was not made. */
export async function tendNamespaceAt(
  dependencies: Dependencies,
  { name, memory, at }: TimedTask,
  rush: Rush,
  signal: AbortSignal,
): Promise<NamespaceFinding | undefined> {
  const { cluster, settings, drivers: reader, awaitDeadline } = dependencies;
  const leave = rush.join(at);
  const read = (): Promise<Namespace | undefined> => cluster.get<Namespace>({ ...NAMESPACES, name });
  try {
    // A crowd reads ahead: the delete's preconditions catch any later edit. They do not cover the drivers.
    const [ahead, checkInbox] = await Promise.all([
      rush.isCrowded(at) ? read() : undefined,
      awaitDeadline(Context.current().info, at, signal),
    ]);
    if (!checkInbox) return undefined;
    const attempt = async (slowAttempts: number): Promise<NamespaceFinding | undefined> => {
      const [emptiedAt, namespace, drivers] = await Promise.all([
        checkInbox(),
        ahead ?? read(),
        reader.read(cluster, name),
      ]);
      if (emptiedAt === undefined || !isManaged(namespace?.metadata, settings)) return undefined;
      const permit = { emptiedAt, slowAttempts };
      const finding = await tendNamespace(dependencies, { name, memory, permit }, { namespace, drivers });
      // Handed back, it would wait behind the results of the whole rush.
      return finding.slow && slowAttempts === 0 && rush.isCrowded(at) ? attempt(1) : finding;
    };
    return await rush.run(at, () => attempt(0));
  } finally {
    leave();
  }
}
