import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { ROOT, run } from './chart.js';
import { findPromtool } from './promtool.js';

let program;
beforeAll(async () => {
  program = await findPromtool();
});
const promtool = async (...args) => (await run(program, args, { cwd: ROOT })).stdout;

test('the alert rules are valid', async () => {
  expect(await promtool('check', 'rules', 'deploy/chart/alerts.yaml')).toContain('SUCCESS');
});

test('each alert fires when it should, and not before', async () => {
  expect(await promtool('test', 'rules', 'test/deploy/alert-cases.yaml')).toContain('SUCCESS');
});

test('the operations page says what to do for each alert', () => {
  const read = (path) => readFileSync(join(ROOT, path), 'utf8');
  const alerts = read('deploy/chart/alerts.yaml').match(/(?<=alert: )\w+/g);
  expect(read('docs/operations.md').match(/(?<=^### )Curfew\w+/gm)).toEqual(alerts);
});
