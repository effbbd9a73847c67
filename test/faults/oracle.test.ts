import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { emptyLedger } from './ledger.js';
import { judgeLiveness } from './oracle/liveness.js';
import { judgeSafety } from './oracle/safety.js';

// Times are seconds after the namespace was created. Its timeout is 10, the grace 2 and minAge 4.
const at = (seconds) => Date.UTC(2027, 0, 5) + seconds * 1000;
const iso = (seconds) => new Date(at(seconds)).toISOString();
const period = (from, to) => ({ from: at(from), to: at(to) });
const ledgerWith = (parts) => ({ ...emptyLedger({ timeout: 10_000, grace: 2000, minAge: 4000 }), ...parts });

const namespace = (keys = {}, rest = {}) => ({
  name: 'pr',
  uid: 'u1',
  creationTimestamp: iso(0),
  labels: { 'curfew/ephemeral': 'true' },
  annotations: Object.fromEntries(Object.entries(keys).map(([key, value]) => [`curfew/${key}`, value])),
  ...rest,
});
const write = (verb, resource, name, seconds, rest = {}) => ({
  user: 'curfew',
  code: 200,
  namespace: 'host',
  receivedAt: at(seconds),
  verb,
  resource,
  name,
  ...rest,
});
const wrote = (verb, seconds, metadata, rest = {}) =>
  write(verb, 'namespaces', metadata.name, seconds, { response: { kind: 'Namespace', metadata }, ...rest });
const deleted = (seconds, keys = {}, rest = {}) =>
  wrote('delete', seconds, namespace(keys, { deletionTimestamp: iso(Math.floor(seconds)), ...rest }));

const unanswered = (type, seconds, rest = {}) => ({ type, via: 'update', sentAt: at(seconds), ...rest });
const update = (type, seconds, rest = {}) => unanswered(type, seconds, { ack: { at: at(seconds + 0.1) }, ...rest });
const signal = (type, seconds, rest = {}) =>
  update(type, seconds, { via: 'signal', ack: { at: at(seconds + 0.1), stored: true }, ...rest });
const until30 = { until: at(30) };

function rulesBroken(audit, { requests = [], life = {}, ...parts } = {}) {
  const ledger = ledgerWith({ namespaces: [{ name: 'pr', uid: 'u1', requests, ...life }], ...parts });
  return [...new Set(judgeSafety(audit, ledger).violations.map(({ rule }) => rule))];
}

test('the oracle imports nothing of the product', () => {
  const folder = new URL('oracle/', import.meta.url);
  const sources = readdirSync(folder).map((file) => readFileSync(new URL(file, folder), 'utf8'));
  const outside = sources.join('').match(/(?<=^import (?!type ).* from ')[^']+/gm);
  expect(outside.filter((path) => !path.startsWith('./'))).toEqual([]);
});

describe('a namespace may go at its deadline, and not a millisecond before', () => {
  test.each([
    ['the default timeout', {}, 10],
    ['its own timeout, from the latest up', { timeout: '1m1.5s', 'started-at': iso(5) }, 66.5],
    ['keep-until', { 'keep-until': iso(20) }, 20],
    ['a hold', { hold: iso(20) }, 20],
    ['the grace, past the timeout', { 'done-at': iso(9) }, 11],
    ['the failure grace', { 'done-at': iso(1), outcome: 'failed', 'failure-grace': '20s' }, 21],
    ['keep-until, after done', { 'done-at': iso(1), 'keep-until': iso(7) }, 7],
    ['the end of an earlier run', { 'done-at': iso(1), 'expired-at': iso(2), 'started-at': iso(5) }, 15],
  ])('%s', (_, keys, deadline) => {
    expect(rulesBroken([deleted(deadline, keys)])).toEqual([]);
    expect(rulesBroken([deleted(deadline - 0.001, keys)])).toEqual(['early']);
  });
});

describe('a deletion is early', () => {
  test.each([{ hold: 'forever' }, { timeout: '10ay' }, { timeout: '30' }, { timeout: '0s' }])('with %o', (keys) => {
    expect(rulesBroken([deleted(999, keys)])).toEqual(['early']);
  });

  test('if keep-until was later once', () => {
    expect(rulesBroken([wrote('patch', 1, namespace({ 'keep-until': iso(30) })), deleted(12)])).toEqual(['early']);
  });

  test('if it was expired with a stale token', () => {
    const audit = [deleted(3, { 'expired-at': iso(2) })];
    expect(rulesBroken(audit, { requests: [update('expire', 2, { stale: true })] })).toEqual(['early']);
    expect(rulesBroken(audit, { requests: [update('expire', 2)] })).toEqual([]);
  });

  test('even if the API server died before it logged the DELETE', () => {
    const later = wrote('update', 40, namespace({}, { deletionTimestamp: iso(3) }), { user: 'controller' });
    expect(rulesBroken([later])).toEqual(['early']);
    expect(rulesBroken([later], { life: { deletedByHand: true } })).toEqual([]);
  });
});

describe('a deletion at 15, with a deadline of 10 on the namespace,', () => {
  const lateSignal = [signal('extend', 12, until30)];
  test.each([
    ['an acknowledged extend', { requests: [update('extend', 5, until30)] }],
    ['an extend acknowledged after it', { requests: [update('extend', 16, until30)] }],
    ['an acknowledged extend, wipe or not', { requests: [update('extend', 5, until30)], wipes: [period(6, 7)] }],
    ['an extend that outlasts done', { requests: [update('extend', 5, until30), update('done', 6)] }],
    ['an extend after an expire', { requests: [update('expire', 4), update('extend', 5, until30)] }],
    ['the deadline in an answer', { requests: [update('up', 0, { ack: { at: at(1), deadline: at(20) } })] }],
    ['a renewal after done', { requests: [update('done', 2), update('up', 8, { span: 10_000 })] }],
    ['a hold', { requests: [update('cancel', 5)] }],
    ['the grace after a resume', { requests: [update('cancel', 5), update('resume', 14)] }],
    ['a signal before the deadline', { requests: [signal('extend', 9.8, until30)] }],
    ['a signal after a wipe', { requests: [signal('extend', 5, until30)], wipes: [period(2, 3)] }],
    ['a signal while no worker ran', { requests: lateSignal, outages: [period(9, 13)] }],
    ['a signal while deletes failed', { requests: lateSignal, life: { undeletable: period(10, 13) } }],
  ])('breaks %s', (_, ledger) => expect(rulesBroken([deleted(15)], ledger)).toEqual(['early']));

  test.each([
    ['an extend that failed', { requests: [unanswered('extend', 5, until30)] }],
    [
      'an extend, and an expire that may have come',
      { requests: [unanswered('expire', 4), update('extend', 5, until30)] },
    ],
    ['a hold that was resumed', { requests: [update('cancel', 5), unanswered('resume', 6)] }],
    ['a run that was reported done', { requests: [update('up', 0, { span: 60_000 }), signal('done', 6)] }],
    ['a signal that raced the final attempt', { requests: lateSignal }],
    ['a signal that was wiped', { requests: [signal('extend', 5, until30)], wipes: [period(6, 7)] }],
  ])('does not break %s', (_, ledger) => expect(rulesBroken([deleted(15)], ledger)).toEqual([]));
});

test('a driver that finishes in time gets its whole grace', () => {
  const requests = [update('finish', 9, { via: 'cluster' })];
  expect(rulesBroken([deleted(10.5)], { requests })).toEqual(['early']);
  expect(rulesBroken([deleted(11)], { requests })).toEqual([]);
});

const reaper = (...requests) => ({
  name: 'r',
  namespace: 'host',
  pods: [{ name: 'p', createdAt: at(0) }],
  requests: [update('reap', 1, { span: 5000 }), ...requests],
});
const configMap = (...uses) => ({ name: 'c', namespace: 'host', createdAt: at(0), uses });

test.each([
  ['a pod', 'pods', 'p', { reapers: [reaper()] }, 6],
  ['a pod whose reaper was extended', 'pods', 'p', { reapers: [reaper(signal('extend', 5, until30))] }, 30],
  ['a ConfigMap', 'configmaps', 'c', { configMaps: [configMap()] }, 4],
  ['a ConfigMap that was used again', 'configmaps', 'c', { configMaps: [configMap(period(0, 3), period(5, 9))] }, 13],
])('%s may go at its deadline, and not before', (_, resource, name, ledger, deadline) => {
  expect(rulesBroken([write('delete', resource, name, deadline)], ledger)).toEqual([]);
  expect(rulesBroken([write('delete', resource, name, deadline - 0.001)], ledger)).toEqual(['early']);
});

test.each([
  ['a namespace with no label', wrote('patch', 1, namespace({}, { name: 'other', labels: {} }))],
  ['a protected namespace', wrote('patch', 1, namespace({}, { name: 'kube-system' }))],
  ['a released namespace', deleted(20, {}, { labels: { 'curfew/ephemeral': 'false' } })],
  ['a pod outside the selector', write('delete', 'pods', 'bystander', 20)],
  ['an unlabelled ConfigMap, even in vain', write('patch', 'configmaps', 'other', 20, { code: 409 })],
  ['any other kind', write('deletecollection', 'secrets', undefined, 20)],
])('curfew, unlike others, may not write to %s', (_, entry) => {
  const ledger = { reapers: [reaper()], configMaps: [configMap()] };
  expect(rulesBroken([entry], ledger)).toEqual(['not-opted-in']);
  expect(rulesBroken([{ ...entry, user: 'admin' }], ledger)).toEqual([]);
});

describe('once the faults have stopped,', () => {
  const [pods, configMaps] = [[{ namespace: 'host', name: 'p' }], [{ namespace: 'host', name: 'c' }]];
  const held = [namespace({ hold: 'forever' })];
  const workflows = ['default.namespace.pr'];
  const forgotten = (remains, parts = {}) =>
    judgeLiveness(
      { namespaces: [], pods: [], configMaps: [], workflows: [], ...remains },
      ledgerWith({ namespaces: [{ name: 'pr' }], reapers: [reaper()], configMaps: [configMap()], ...parts }),
    );

  test.each([
    ['a namespace with a deadline', { namespaces: [namespace()], workflows }],
    ['a held namespace with no workflow', { namespaces: held }],
    ['a workflow whose namespace is gone', { workflows }],
    ['a pod whose reaper began after the wipe', { pods }, { wipes: [period(-2, 0)] }],
    ['an unused ConfigMap', { configMaps }],
  ])('%s is forgotten', (_, remains, parts = {}) => expect(forgotten(remains, parts)).toHaveLength(1));

  test.each([
    ['a held namespace', { namespaces: held, workflows }],
    ['a released namespace', { namespaces: [namespace({}, { labels: {} })] }],
    ['a pod whose reaper was wiped', { pods }, { wipes: [period(2, 3)] }],
    ['a ConfigMap in use', { configMaps }, { configMaps: [configMap({ from: at(0) })] }],
  ])('%s may stay', (_, remains, parts = {}) => expect(forgotten(remains, parts)).toEqual([]));
});
