import { rmSync } from 'node:fs';
import { expect, test } from 'vitest';
import { FAULT_NAMES } from './faults.js';
import { runFaults } from './run.js';

// A run waits for what it needs, so on a busy machine it takes several times as long.
const options = { timeout: 420_000 };

test('keeps its word through every kind of fault', options, async () => {
  const result = await runFaults({ seed: 1, lifecycles: 48, faults: FAULT_NAMES.length, seconds: 25 });

  expect([...result.violations, ...result.problems], `the logs are in ${result.logs}`).toEqual([]);
  expect(Object.keys(result.faults).sort()).toEqual(FAULT_NAMES.toSorted());
  for (const count of [...Object.values(result.deletions), result.acknowledgements]) expect(count).toBeGreaterThan(0);
});

test.each([
  { mutant: 'no-preconditions', only: ['raced'], faults: 0, subject: /^namespace raced-/ },
  { mutant: 'ignore-inbox', only: ['untouched', 'kill-all-workers'], faults: 1, subject: /^namespace outage-/ },
])('catches the mutant $mutant deleting early', options, async ({ subject, ...run }) => {
  const { violations, logs } = await runFaults({ seed: 1, lifecycles: 1, seconds: 4, ...run });

  expect(violations).toContainEqual(
    expect.objectContaining({ rule: 'early', subject: expect.stringMatching(subject) }),
  );
  rmSync(logs, { recursive: true });
});
