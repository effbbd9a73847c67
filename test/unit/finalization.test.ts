import { expect, test } from 'vitest';
import { describeHolders, finalizeTime, type Gap, isEmpty, mandateFor } from '../../model/finalization.js';
import type { Settings } from '../../model/settings.js';
import { defaultSettings } from '../../worker/settings-schema.js';

const DELETED = '2027-01-05T10:00:00Z';
const EPHEMERAL = { 'curfew/ephemeral': 'true' };
const PLAIN = { ignoreGroups: [], workloadsOnly: false };

function terminating(name: string, labels = {}) {
  const metadata = {
    name,
    labels,
    uid: 'u',
    resourceVersion: '1',
    creationTimestamp: DELETED,
    deletionTimestamp: DELETED,
  };
  return { metadata, spec: { finalizers: ['kubernetes'] } };
}

function settingsWith(sweep: Settings['finalize']['sweep'] = 'none'): Settings {
  const defaults = defaultSettings();
  return { ...defaults, allow: ['team-*'], finalize: { ...defaults.finalize, namespaces: ['openshift-api'], sweep } };
}

const gap = (cause: Gap['cause']): Gap => ({ group: 'shop.io', subject: 'v1.shop.io', cause, message: 'no' });

test.for([
  // name, labels, sweep, whether it starts by itself, the rule
  ['pr-1', EPHEMERAL, 'none', true, 'empty'],
  ['team-a', {}, 'managed', false, 'empty'],
  ['openshift-api', {}, 'none', true, 'workloads only'],
  ['other', {}, 'managed', false, undefined],
  ['other', {}, 'all', true, 'empty'],
  ['kube-extra', EPHEMERAL, 'all', false, undefined],
] as const)('%s with %j under sweep %s: automatic %s, by the rule %s', ([name, labels, sweep, automatic, rule]) => {
  const [namespace, settings] = [terminating(name, labels), settingsWith(sweep)];
  expect(finalizeTime(namespace, settings)).toBe(automatic ? Date.parse(DELETED) + 60_000 : undefined);
  const mandate = mandateFor(namespace.metadata, PLAIN, settings);
  expect(typeof mandate === 'string' ? undefined : mandate.rule).toBe(rule);
});

test('no setting gives a mandate for a namespace that is not being deleted', () => {
  const metadata = { ...terminating('openshift-api', EPHEMERAL).metadata, deletionTimestamp: undefined };
  expect(mandateFor(metadata, PLAIN, settingsWith('all'))).toContain('is not being deleted');
  expect(finalizeTime({ metadata, spec: { finalizers: ['kubernetes'] } }, settingsWith('all'))).toBeUndefined();
});

test.for([{ workloadsOnly: true }, { ignoreGroups: ['shop.io'] }])('sweep all is no licence for %j', (looser) => {
  const { metadata } = terminating('other');
  expect(mandateFor(metadata, { ...PLAIN, ...looser }, settingsWith('all'))).toContain('has not opted in');
});

test('only an ignored group that does not answer counts as empty', () => {
  const emptyWith = (cause: Gap['cause'], ignored: string[]) => isEmpty({ leftovers: [], gaps: [gap(cause)] }, ignored);
  expect(emptyWith('unavailable', ['shop.io'])).toBe(true);
  expect(emptyWith('unavailable', ['metrics.k8s.io'])).toBe(false);
  expect(emptyWith('forbidden', ['shop.io'])).toBe(false);
  expect(emptyWith('failed', ['shop.io'])).toBe(false);
});

test('the holders are a count and a few names, those with finalizers first', () => {
  const pods = ['a', 'b', 'c', 'd', 'e'].map((name) => ({ name, finalizers: [], deleting: true }));
  const leftovers = [
    { resource: 'pods', count: 5000, objects: pods },
    { resource: 'services', count: 1, objects: [{ name: 'lb', finalizers: ['cloud.io/lb'], deleting: true }] },
  ];
  expect(describeHolders(terminating('pr-1'), { leftovers, gaps: [gap('unavailable')] }).reason).toBe(
    '5001 objects left: services/lb (finalizer cloud.io/lb), pods/a, pods/b, pods/c, pods/d and 4996 more; ' +
      'no answer from the API service v1.shop.io',
  );
});
