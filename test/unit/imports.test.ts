import { cpSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, relative, resolve } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { launch } from '../support/cli.js';

test('the linter holds imports to one direction', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'curfew-lint-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const file of ['.oxlintrc.json', 'scripts/layers.js', 'package.json']) cpSync(file, join(folder, file));
  const imports = {
    'model/bad-ours.ts': "{ a } from '../client/index.js'",
    'model/bad-node.ts': "{ a } from 'node:fs'",
    'kube/bad.ts': "{ a } from '../activities/index.js'",
    'worker/bad-sandbox.ts': "{ a } from '../sandbox/loopback.js'",
    'worker/bad-cli.ts': "{ a } from '../cli/program.js'",
    'sandbox/bad.ts': "{ a } from '../worker/service.js'",
    'workflows/bad-value.ts': "{ a } from '../activities/index.js'",
    'workflows/good-type.ts': "type { a } from '../activities/index.js'",
    'activities/bad.ts': "{ a } from '../workflows/index.js'",
    'client/bad-worker.ts': "{ a } from '../worker/service.js'",
    'client/bad-workflow.ts': "{ a } from '../workflows/loop/reconcile-loop.js'",
    'client/good-contract.ts': "{ a } from '../model/contract.js'",
    'model/policy/bad-later.ts': "type { a } from '../lifecycle/record.js'",
    'model/policy/bad-parent.ts': "{ a } from '../decide.js'",
    'model/policy/good-earlier.ts': "{ a } from '../values/text.js'",
    'model/unlisted/bad.ts': "{ a } from '../values/text.js'",
  };
  for (const [file, clause] of Object.entries(imports)) {
    mkdirSync(join(folder, file, '..'), { recursive: true });
    writeFileSync(join(folder, file), `import ${clause};\nexport type B = typeof a;\n`);
  }
  const args = ['--config', join(folder, '.oxlintrc.json'), '--format', 'json', folder];
  const { json } = await launch(resolve('node_modules/.bin/oxlint'), args).done;
  const flagged = json.diagnostics
    .filter(({ code }: { code: string }) => /no-restricted-imports|layers/.test(code))
    .map(({ filename }: { filename: string }) => relative(folder, resolve(filename)));
  expect(new Set(flagged)).toEqual(new Set(Object.keys(imports).filter((file) => file.includes('bad'))));
});

test('no exported name has two meanings', () => {
  const files = JSON.parse(readFileSync('tsconfig.json', 'utf8')).include.flatMap((folder: string) =>
    readdirSync(folder, { recursive: true, encoding: 'utf8' }).flatMap((file) =>
      file.endsWith('.ts') ? join(folder, file) : [],
    ),
  );
  const EXPORTED = /(?<=^export (?:async )?(?:function\*?|class|interface|type|const) )\w+/gm;
  const names: string[] = files.flatMap((file: string) => [...new Set(readFileSync(file, 'utf8').match(EXPORTED))]);
  expect(names).toContain('Deleter');
  expect(names.filter((name, index) => names.indexOf(name) < index)).toEqual([]);
});
