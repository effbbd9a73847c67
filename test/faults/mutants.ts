// Builds that break one safeguard each, to show that the run can fail. They are patched copies of dist/.
import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const MUTANTS = {
  'no-preconditions': {
    file: 'activities/kube/cluster.js',
    original: "kind: 'DeleteOptions', preconditions,",
    mutated: "kind: 'DeleteOptions',",
  },
  'ignore-inbox': {
    file: 'workflow-bundle.js',
    original: 'const letters = this.inbox.take();',
    mutated: `const isDue = (this.memory.deadline ?? Infinity) <= Date.now() && this.memory.farewell === undefined;
      const letters = isDue ? [] : this.inbox.take();`,
  },
};

export type Mutant = keyof typeof MUTANTS;

const inProject = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** Makes the mutant in `folder`, and returns its main.js. */
export function buildMutant(name: Mutant, folder: string) {
  const { file, original, mutated } = MUTANTS[name];
  for (const path of ['dist', 'package.json']) cpSync(inProject(path), join(folder, path), { recursive: true });
  symlinkSync(inProject('node_modules'), join(folder, 'node_modules'));
  const path = join(folder, 'dist', file);
  const parts = readFileSync(path, 'utf8').split(original);
  if (parts.length !== 2) {
    const found = `dist/${file} has \`${original}\` ${parts.length - 1} times, not once`;
    throw new Error(`cannot make the mutant ${name}: ${found}. Update test/faults/mutants.ts.`);
  }
  writeFileSync(path, parts.join(mutated));
  return join(folder, 'dist/worker/main.js');
}
