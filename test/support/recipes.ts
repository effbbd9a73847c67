// Runs the commands of docs/recipes as a CI runner would. Only the installation is left out: curfew is this build.
import { existsSync, mkdirSync, mkdtempSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';
import { launch, MAIN } from './cli.js';
import type { Stack } from './stack.js';

type StringMap = Record<string, string>;

export const recipePath = (name: string) => fileURLToPath(new URL(`../../docs/recipes/${name}.yml`, import.meta.url));
export const readRecipe = (name: string) => parse(readFileSync(recipePath(name), 'utf8'));

type Step = { id?: string; name?: string; if?: string; run?: string; env?: StringMap };
export const stepsOf = (name: string) =>
  Object.values<{ steps: Step[] }>(readRecipe(name).jobs).flatMap((job) => job.steps);

const mapValues = (map: StringMap, change: (value: string) => string) =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

/** A user's repository, whose scripts note the namespace that they were given. */
export function checkout(stack: Stack) {
  const dir = mkdtempSync(join(stack.dir, 'checkout-'));
  for (const folder of ['ci', 'bin']) mkdirSync(join(dir, folder));
  for (const script of ['e2e', 'deploy']) {
    writeFileSync(join(dir, `ci/${script}.sh`), '#!/bin/sh\nprintf %s "$CURFEW_NAMESPACE" > given\n', { mode: 0o755 });
  }
  symlinkSync(MAIN, join(dir, 'bin/curfew'));
  const read = (file: string) => (existsSync(join(dir, file)) ? readFileSync(join(dir, file), 'utf8') : undefined);

  async function shell(script: string, env: StringMap) {
    const PATH = join(dir, 'bin') + delimiter + process.env.PATH;
    const { code, stderr } = await launch('bash', ['-ec', `cd "$0"\n${script}`, dir], { ...env, PATH }).done;
    if (code !== 0) throw new Error(`${script} exited with ${code}: ${stderr}`);
  }

  /** Returns the expressions' values, with the steps' outputs added. One that is not set is empty, as on GitHub. */
  async function github(name: string, given: StringMap) {
    const values: StringMap = { 'vars.TEMPORAL_ADDRESS': stack.temporal.address, ...given };
    const fill = (text: string) => text.replace(/\$\{\{ (.+?) \}\}/g, (_, key) => values[key] ?? '');
    const { env } = readRecipe(name);
    for (const step of stepsOf(name)) {
      const [, key, operator, value] = /^(\S+) ([=!]=) '(.*)'$/.exec(step.if ?? '') ?? [];
      const skipped = key !== undefined && (values[key] === value) !== (operator === '==');
      if (skipped || !step.run || step.name === 'Install curfew') continue;
      writeFileSync(join(dir, 'output'), '');
      const files = { GITHUB_OUTPUT: join(dir, 'output'), GITHUB_STEP_SUMMARY: join(dir, 'summary') };
      await shell(fill(step.run), { ...mapValues({ ...env, ...step.env }, fill), ...files });
      for (const [, output, text] of read('output')!.matchAll(/^(\w+)=(.*)$/gm)) {
        values[`steps.${step.id}.outputs.${output}`] = text;
      }
    }
    return values;
  }

  async function gitlab(name: string, jobName: string, given: StringMap) {
    const recipe = readRecipe(name);
    const job = recipe[jobName];
    const fill = (text: string) => text.replace(/\$(\w+)/g, (_, key) => given[key] ?? '');
    const variables = mapValues({ ...recipe[job.extends]?.variables, ...job.variables }, fill);
    await shell(job.script.join('\n'), { ...stack.env, ...given, ...variables });
  }

  return { read, github, gitlab };
}
