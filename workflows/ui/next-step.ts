// What a person can do about each state, in Markdown.
import { KEY } from '../../model/kubernetes/keys.js';
import { commandFor } from '../../model/messages/message.js';
import { hasEnded, type Status } from '../../model/status/status.js';
import { argumentsFor, kubectlOn } from '../../model/status/subject.js';
import { asText, bullets, code, paragraphs } from './markdown.js';

export function nextStepOf(status: Status, cluster: string): string {
  const { kind, name, state, teardown } = status;
  const target = argumentsFor(status);
  const curfew = (words: string): string => code(commandFor(words, cluster));
  const send = (words: string, signal: string, data?: string): string =>
    `${curfew(words)}, or send the signal \`${signal}\`${data ? ` with the data \`${data}\`` : ''}.`;
  const history = curfew(`history ${target}`);
  const why = code(`curfew why ${name}`);
  const extend = send(`extend ${target} 30m`, 'extend', '"30m"');
  const hold = send(`hold ${target}`, 'cancel');

  if (hasEnded(state)) return paragraphs([startAgain(status, curfew), `See all that happened: ${history}`]);
  if (status.error !== undefined) return `curfew keeps trying. Find the cause: ${curfew('doctor')}`;
  if (state === 'starting') return `If this lasts, check the worker: ${curfew('doctor')}`;
  if (kind === 'config') return `See who uses each ConfigMap: ${code(`curfew gc ${name} --dry-run`)}`;
  if (kind === 'finalizer') return `See what holds it: ${why}`;
  const unpause = status.paused && `Let deletion go on: ${code('curfew unpause')}, or end \`paused\` in the settings.`;
  if (teardown && state === 'stuck') {
    return paragraphs([
      `The step ${asText(teardown.step)} is tried again. Mend it, or choose:`,
      bullets([
        unpause,
        `Skip the step: ${send(`expire ${target} --force`, 'expire', '{"force": true}')}`,
        `Abandon the teardown, and keep what is left: ${hold}`,
      ]),
    ]);
  }
  if (teardown)
    return paragraphs([unpause, `Its teardown has begun, and cannot be stopped. Follow the steps: ${history}`]);

  const sleep =
    status.asleep !== undefined &&
    (status.asleep
      ? `Wake it: ${send(`wake ${target}`, 'wake')}`
      : `Put it to sleep: ${send(`sleep ${target}`, 'sleep')}`);
  const wake = status.asleep && sleep;
  switch (state) {
    case 'terminating':
      return `The deletion cannot be undone. ${kind === 'namespace' ? `If it takes long: ${why}` : `Follow it: ${history}`}`;
    case 'stuck':
      if (kind === 'namespace') return `See what holds it: ${why}`;
      return `See which finalizers are left: ${code(`kubectl get ${kind === 'reaper' ? `pods -n ${status.namespace}` : target} -o yaml`)}`;
    case 'blocked':
      if (status.awaitingApproval)
        return bullets([wake, `Let it go: ${send(`approve ${target}`, 'approve')}`, `Keep it: ${hold}`]);
      return paragraphs([correction(status, curfew), wake]);
    case 'held':
      return paragraphs([wake, `End the hold: ${send(`resume ${target}`, 'resume')}`]);
    case 'due':
      return bullets([unpause, `It goes as soon as it can. Until then, you can still keep it: ${extend}`]);
    case 'grace':
      return bullets([wake, `Keep it longer: ${extend}`, `Delete it now: ${send(`expire ${target}`, 'expire')}`]);
    default:
      if (sleep && status.deadline === null) return sleep;
      return bullets([
        wake,
        status.idle !== undefined && `Say that it is in use: ${send(`touch ${target}`, 'touch')}`,
        `Keep it longer: ${extend}`,
        `Keep it until further notice: ${hold}`,
        !wake && sleep,
      ]);
  }
}

function correction({ corrections }: Status, curfew: (words: string) => string): string {
  if (!corrections)
    return `Nothing is deleted until the cause above is corrected. Check the settings: ${curfew('doctor')}`;
  const placeholder = /=(DURATION|TIME|VALUE) /.exec(corrections.join(' '))?.[1];
  return paragraphs([
    `Nothing is deleted until it is corrected. Run this${placeholder ? `, with what you meant for ${placeholder}` : ''}:`,
    bullets(corrections.map(code)),
  ]);
}

function startAgain(status: Status, curfew: (words: string) => string): string | undefined {
  const { kind, name, state, uid } = status;
  if (state === 'released') {
    const optIn = kind === 'namespace' ? `${KEY.ephemeral}=true` : `${KEY.timeout}=DURATION`;
    const command = kubectlOn(status, kind === 'namespace' ? 'label' : 'annotate', `${optIn} --overwrite`);
    return `curfew does not delete it. To opt it in: ${code(command)}`;
  }
  if (kind !== 'namespace' || state !== 'deleted') return undefined;
  if (uid !== undefined) return `Create it again: ${curfew(`up ${name}`)}`;
  return `This run only looked for the namespace, and created nothing. To create it: ${curfew(`up ${name}`)}, or start the workflow with the input ${code(`{"name": "${name}"}`)}.`;
}
