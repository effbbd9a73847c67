import { afterAll, expect, test } from 'vitest';
import { runCli } from '../support/cli.js';
import { startDeadEnd } from '../support/dead-end.js';

const [closed, silent] = await Promise.all([startDeadEnd(), startDeadEnd({ silent: true })]);
afterAll(() => [closed, silent].forEach(({ stop }) => stop()));

const curfew = (command, { address } = closed) => runCli(command.split(' '), { TEMPORAL_ADDRESS: address });

test.concurrent.each([
  ['extnd a 1h', 'Did you mean extend?'],
  ['up', "missing required argument 'name'"],
  ['up Feature/JIRA-12_Fix', 'Try feature-jira-12-fix-myaifnju, which --slug makes of it.'],
  ['up a --timout 1h', 'Did you mean --timeout?'],
  ['up a --timeout 30', '--timeout is "30", which has no unit'],
  ['up a --failure-grace 1M', '--failure-grace is "1M"'],
  ['up a --label team', '--label is "team"'],
  ['up a --label curfew/hold=forever', '--label: the label curfew/hold'],
  ['up a --cluster Prod', '--cluster is "Prod"'],
  ['run a pytest --timeout 30s', 'then --, then the command'],
  ['run -- npm test', 'give one name'],
  ['run a 1h -- npm test', 'give one name'],
  ['done a --run=', '--run is "", which is empty'],
  ['extend a', 'either a duration'],
  ['extend a 1h --until 2099-01-01', 'either a duration'],
  ['extend a soon', 'the duration is "soon"'],
  ['cancel a --until 2020-01-01', '--until is "2020-01-01", which is in the past'],
  ['extend reaper/a 1h', 'needs -n NAMESPACE'],
  ['list --state wating', '--state is "wating"'],
  ['reap a -n b -l app=c --lifetime 0s', '--lifetime is "0s"'],
  ['plan --allow PR', '--allow: allow is "PR"'],
])('`%s` exits 2 before it connects, and says %j', async (command, message) => {
  expect(await curfew(command)).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining(message) });
});

test.concurrent('--help exits 0 on standard output', async () => {
  expect(await curfew('run --help')).toMatchObject({ code: 0, stdout: expect.stringContaining('--failure-grace') });
});

const unreachable = ({ address }) => ({
  code: 1,
  stdout: '',
  stderr: expect.stringContaining(`cannot reach Temporal at ${address}`),
});

test.concurrent.each([
  'up a',
  'run a -- echo ran',
  'done a',
  'extend a 1h',
  'cancel a',
  'resume a',
  'expire a --wait',
  'status a',
  'list --watch',
  'history a',
  'reap a -n b -l app=c --lifetime 1h',
  'finalize a',
  'gc a',
])('`%s` ends, and says so, when Temporal is unreachable', async (command) => {
  expect(await curfew(command)).toMatchObject(unreachable(closed));
});

test.concurrent('a Temporal that accepts the connection and never answers counts as unreachable', async () => {
  expect(await curfew('extend a 1h', silent)).toMatchObject(unreachable(silent));
});
