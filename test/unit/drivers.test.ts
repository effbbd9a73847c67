import { describe, expect, test } from 'vitest';
import { jobDriver, podDriver } from '../../model/drivers.js';
import { at, Story } from './story.js';

const running = (options?: object) => new Story().up(options).startDriver('e2e');

describe('drivers and the deadline', () => {
  test('a retried job restarts the clock, and the first run no longer counts', () => {
    const story = running().at('10:54').finish('e2e').at('10:55').up();
    expect(story.standing).toBe('waiting 11:55');
    expect(story.last.report.outcome).toBeUndefined();
  });

  test('a driver created in the second of up counts', () => {
    const story = new Story().at('10:00:00.900').up().startDriver('e2e');
    expect(story.at('10:20').finish('e2e').standing).toBe('grace 10:25');
  });

  test('a driver that finishes in time gets its whole grace, past the timeout', () => {
    expect(running().at('10:58').finish('e2e').standing).toBe('grace 11:03');
  });

  test('a finish in time that is first seen late gets a grace from the timeout', () => {
    const story = running().at('10:58').finishUnseen('e2e').at('11:02').look();
    expect(story.standing).toBe('grace 11:05');
  });

  test('a finish after the timeout earns no grace', () => {
    expect(running().at('11:01').finishUnseen('e2e').at('11:02').look().standing).toBe('due 11:00');
  });

  test('a driver that starts during the grace takes it back to waiting', () => {
    expect(running().at('10:20').finish('e2e').at('10:22').startDriver('again').standing).toBe('waiting 11:00');
  });

  test('so does one that starts in the very second of the finish', () => {
    const story = running().at('10:20:00.100').finish('e2e').at('10:20:00.800').startDriver('again');
    expect(story.standing).toBe('waiting 11:00');
  });

  test('a driver that starts and finishes within one second is not mistaken for a new one', () => {
    const story = new Story().up().at('10:20:00.100').startDriver('e2e').at('10:20:00.500').finish('e2e');
    expect(story.at('10:21').look().standing).toBe('grace 10:25');
  });

  test('a failure gets the failure grace, and a driver started past the timeout does not cut it short', () => {
    const story = running({ failureGrace: '4h' }).at('10:20').finish('e2e', 'failed');
    expect(story.standing).toBe('grace 14:20');
    expect(story.at('12:00').startDriver('debug').standing).toBe('waiting 14:20');
  });

  test('a plain done after a failure leaves the outcome failed, and the time where it was', () => {
    const story = running({ failureGrace: '4h' }).at('10:20').finish('e2e', 'failed').at('10:30').send('done');
    expect([story.standing, story.last.report.outcome]).toEqual(['grace 14:20', 'failed']);
  });

  test('it waits for all drivers, and remembers a failed one that was deleted meanwhile', () => {
    const story = running({ failureGrace: '4h' }).startDriver('lint').at('10:10').finish('lint', 'failed');
    expect(story.standing).toBe('waiting 11:00');
    expect(story.deleteDriver('lint').at('10:20').finish('e2e').standing).toBe('grace 14:20');
    expect(story.at('10:30').deleteDriver('e2e').standing).toBe('grace 14:20');
  });

  test('with drivers=any the first finish starts the grace, and a later driver gets a run of its own', () => {
    const story = running().startDriver('lint').annotate({ 'curfew/drivers': 'any' });
    expect(story.at('10:10').finish('lint').standing).toBe('grace 10:15');
    expect(story.at('10:12').startDriver('again').standing).toBe('waiting 11:00');
    expect(story.at('10:30').finish('again').standing).toBe('grace 10:35');
  });

  test('an extension to before the deadline still outlasts a shorter grace', () => {
    const story = running().at('10:10').ask('extend', { until: '2027-01-05T10:50:00Z' });
    expect(story.standing).toBe('waiting 11:00');
    expect(story.at('10:20').finish('e2e').standing).toBe('grace 10:50');
  });

  test.each([
    ['11:30', 'grace 13:00'],
    ['12:58', 'grace 13:03'],
  ])('after extend 2h, a finish at %s gives %s', (time, standing) => {
    expect(running().at('10:50').send('extend', '2h').at(time).finish('e2e').standing).toBe(standing);
  });
});

describe('what an object says of itself', () => {
  const metadata = {
    name: 'e2e',
    uid: 'u',
    resourceVersion: '1',
    creationTimestamp: '2027-01-05T10:00:00Z',
    labels: { 'curfew/driver': 'true' },
  };
  const meshed = (exitCode: number, restartPolicy = 'Never') => ({
    metadata: { ...metadata, annotations: { 'curfew/driver-container': 'tests' } },
    spec: { restartPolicy },
    status: {
      phase: 'Running',
      containerStatuses: [
        { name: 'mesh' },
        { name: 'tests', state: { terminated: { exitCode, finishedAt: '2027-01-05T10:20:00Z' } } },
      ],
    },
  });

  test("the named container's exit counts while a sidecar runs on", () => {
    expect(podDriver(meshed(0))).toMatchObject({ state: 'succeeded', finishedAt: at('10:20') });
    expect(podDriver(meshed(1))?.state).toBe('failed');
  });

  test('a container that will be restarted has not finished', () => {
    expect(podDriver(meshed(1, 'OnFailure'))?.state).toBe('active');
  });

  test("a Job's pod does not count by itself", () => {
    const ownerReferences = [{ kind: 'Job', name: 'e2e', controller: true }];
    expect(podDriver({ metadata: { ...metadata, ownerReferences }, status: { phase: 'Failed' } })).toBeUndefined();
  });

  test('a Job is over only with a true Complete or Failed condition', () => {
    const stateWith = (type: string, status: string) =>
      jobDriver({ metadata, status: { conditions: [{ type, status }] } })?.state;
    expect([stateWith('Complete', 'True'), stateWith('Failed', 'True')]).toEqual(['succeeded', 'failed']);
    expect([stateWith('Failed', 'False'), stateWith('FailureTarget', 'True')]).toEqual(['active', 'active']);
  });

  test("curfew's own label wins over Namespace Labs'", () => {
    const theirs = { 'k8s.namespacelabs.dev/namespace-driver': 'true' };
    expect(podDriver({ metadata: { ...metadata, labels: theirs } })?.state).toBe('active');
    expect(podDriver({ metadata: { ...metadata, labels: { ...theirs, 'curfew/driver': 'false' } } })).toBeUndefined();
  });
});
