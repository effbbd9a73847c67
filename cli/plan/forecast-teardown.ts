// What each namespace's teardown would do. It only reads.
import { Belongings, listRetainedVolumes } from '../../activities/steps/belongings.js';
import type { Discovery } from '../../kube/discovery.js';
import type { KubeClient } from '../../kube/client.js';
import { VOLUMES } from '../../kube/resources.js';
import { kindsToDelete } from '../../model/environment/belongings.js';
import { describeAction, type StepAction } from '../../model/policy/steps.js';
import { readField } from '../../model/kubernetes/annotations.js';
import type { Metadata } from '../../model/kubernetes/objects.js';
import { type ApiKind, kindName } from '../../model/policy/kinds.js';
import { environmentOf } from '../../model/policy/rules.js';
import type { Settings } from '../../model/policy/settings.js';
import { leaveOut, type StepForecast } from './forecast.js';

type Reader = { kube: KubeClient; kinds: Discovery; settings: Settings; errors: Set<string> };

/** Undefined if it has no teardown. A step whose objects cannot be listed adds to the reader's errors. */
export async function forecastTeardown(reader: Reader, owner: Metadata): Promise<StepForecast[] | undefined> {
  const steps = environmentOf(owner.name, reader.settings.rules, 'teardown');
  const ended = readField(owner, 'teardown')?.ended ?? [];
  const forecasts: StepForecast[] = [];
  for (const { name, action } of steps.filter((step) => !ended.includes(step.name))) {
    const objects = await objectsOf(reader, owner, action).catch(leaveOut(`what the step ${name} takes`, reader));
    forecasts.push({ name, action: describeAction(action), objects });
  }
  return steps.length > 0 ? forecasts : undefined;
}

async function objectsOf(reader: Reader, owner: Metadata, action: StepAction): Promise<StepForecast['objects']> {
  if (action.type === 'reclaimVolumes')
    return (await listRetainedVolumes(reader.kube, owner)).map(({ name }) => ({ resource: VOLUMES.plural, name }));
  if (action.type !== 'delete') return undefined;
  const objects = [];
  for (const kind of kindsToDelete(action.kinds, await reader.kinds.discover(Infinity)).kinds) {
    for (const { namespace, name } of await new Belongings(reader, owner).list(kind))
      objects.push({ resource: kindName(kind), namespace, name });
  }
  return objects;
}

export function missingKindWarnings({ rules }: Settings, installed: readonly ApiKind[]): string[] {
  return rules.flatMap((rule) =>
    (rule.teardown ?? []).flatMap(({ name, action }) =>
      (action.type === 'delete' ? kindsToDelete(action.kinds, installed).missing : []).map(
        (kind) => `the kind ${kind}, in the step ${name} of the rule ${rule.name}, is not installed.`,
      ),
    ),
  );
}
